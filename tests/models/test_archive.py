import json
import random
import struct
import tracemalloc
import zipfile

import pytest

import postil


@pytest.fixture
def repack(toy_model, tmp_path):
    """Return a function that copies the toy model with replaced entries. None removes one."""
    with zipfile.ZipFile(toy_model) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}

    def write_copy(changes):
        with zipfile.ZipFile(tmp_path / "m.postil", "w", zipfile.ZIP_DEFLATED) as copy:
            for name, data in (entries | changes).items():
                if data is not None:
                    copy.writestr(name, data)
        return tmp_path / "m.postil"

    write_copy.entries = entries
    return write_copy


def change_card(repack, changes):
    return repack({"card.json": json.dumps(json.loads(repack.entries["card.json"]) | changes)})


def test_model_file_is_zip_with_card_and_no_pickle(repack):
    assert {name.rpartition(".")[2] for name in repack.entries} == {"json", "npy", "onnx", "txt"}
    card = json.loads(repack.entries["card.json"])
    assert (card["format_version"], card["name"], card["corpus"]) == (1, "toy", "train.tsv")
    assert card["fields"] == ["pos", "morph", "lemma"]
    assert card["scores"]["tag"]["all"] > 95


def test_loaded_model_saves_identical_bytes(toy_model, tmp_path):
    postil.load(toy_model).save(tmp_path / "copy.postil")
    assert (tmp_path / "copy.postil").read_bytes() == toy_model.read_bytes()


@pytest.mark.parametrize("changes", [{"format_version": 2, "name": []}, {"system": "os"}])
def test_load_newer_model_suggests_upgrade(repack, changes):
    with pytest.raises(postil.ModelError, match=r"m\.postil: .* Upgrade postil"):
        postil.load(change_card(repack, changes))


@pytest.mark.parametrize("changes", [{"languages": "gmh"}, {"scores": {"tag": {"all": "good"}}}])
def test_load_rejects_card_value_of_wrong_type(repack, changes):
    with pytest.raises(postil.ModelError, match=f"{next(iter(changes))} has the wrong type"):
        postil.load(change_card(repack, changes))


def test_card_of_timed_out_training_says_so(repack, toy_model):
    card = postil.load(change_card(repack, {"is_cut_short": True})).card
    assert "time limit" in str(card)
    assert "time limit" not in str(postil.load(toy_model).card)


def test_load_rejects_excessive_expansion(repack):
    with pytest.raises(postil.ModelError, match="decompress to"):
        postil.load(repack({"lexicon/lemmas.json": bytes(50 << 20)}))


@pytest.mark.parametrize("contents", [None, b"", b"[1, 2"])
def test_missing_or_malformed_entry_raises_model_error(repack, toy_corpus, contents):
    for name in repack.entries.keys() - {"checksums.json"}:
        with pytest.raises(postil.ModelError, match="new copy"):
            postil.evaluate(repack({name: contents}), toy_corpus / "dev.tsv")


def test_truncated_or_corrupted_file_is_rejected_or_unaffected(toy_model, tmp_path):
    data, rng, rejected_count = toy_model.read_bytes(), random.Random(0), 0
    for attempt in range(60):
        # Every other attempt hits the zip's central directory, at its end.
        offset = rng.randrange(attempt % 2 * (len(data) - 1200), len(data))
        tail = b"" if attempt % 5 == 0 else bytes([data[offset] ^ 0x55]) + data[offset + 1 :]
        (tmp_path / "m.postil").write_bytes(data[:offset] + tail)
        try:
            postil.load(tmp_path / "m.postil").save(tmp_path / "copy.postil")
        except postil.ModelError:
            rejected_count += 1
        else:
            assert (tmp_path / "copy.postil").read_bytes() == data
    assert rejected_count > 30


def test_false_entry_size_is_rejected_without_decompressing(repack):
    path = repack({"lexicon/lemmas.json": bytes(30 << 20)})
    data = bytearray(path.read_bytes())
    # In the central directory, the uncompressed size stands 22 bytes before the entry's name.
    struct.pack_into("<I", data, data.rindex(b"lexicon/lemmas.json") - 22, 100)
    path.write_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(postil.ModelError, match="new copy"):
            postil.load(path)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_load_rejects_entry_edited_to_same_length(repack):
    lemmas = json.loads(repack.entries["lexicon/lemmas.json"])
    with pytest.raises(postil.ModelError, match=r"lemmas\.json was changed"):
        postil.load(repack({"lexicon/lemmas.json": json.dumps(lemmas[::-1])}))


def test_load_rejects_card_fields_that_differ_from_tagset(repack):
    with pytest.raises(postil.ModelError, match="fields differ"):
        postil.load(change_card(repack, {"fields": ["upos", "lemma"]}))
