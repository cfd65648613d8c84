import os
import random
import sys
import unicodedata
import zipfile

import pytest
import toy

import postil

WORDS = "meet me behind north gate at dawn bring both keys but tell no one of our plan until then"


def read_entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("system", ["default", "memory"])
def test_stored_lists_are_independent_of_word_order(format_table, tmp_path, system):
    words = WORDS.split()
    rows = [(word, f"T{index % 9}", "_", word.upper()) for index, word in enumerate(words)]
    rows += rows[:6]
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(toy.RECIPE if system == "default" else f'base = "{system}"')
    (dev := tmp_path / "dev.tsv").write_text(format_table([rows[:5], rows[5:9]]), "utf-8")
    entries = []
    for seed in 1, 2:
        shuffled = random.Random(seed).sample(rows, len(rows))
        (tmp_path / "note.tsv").write_text(format_table([shuffled]), "utf-8")
        output = tmp_path / "note.postil"
        postil.train(tmp_path / "note.tsv", dev, recipe=recipe, output=output, quiet=True)
        entries.append(read_entries(output))
    lists = ("lexicon/", "tagset", "vocabulary", "forms", "seen", "profile", "lemmatizer/edits")
    names = [name for name in entries[0] if name.startswith(lists)]
    assert len(names) > 10
    assert [name for name in names if entries[0][name] != entries[1][name]] == []


def test_lemma_order_does_not_reveal_held_out_tail(format_table, toy_corpus, tmp_path):
    words = ["dear"] * 9 + WORDS.split()
    (corpus := tmp_path / "note.tsv").write_text(
        format_table([[(word, "X", "_", word) for word in words]])
    )
    model = postil.train(corpus, recipe=toy_corpus / "small.toml", quiet=True)
    assert list(model.annotator.lexicon.lemmas) == ["dear", *sorted(WORDS.split())]


def test_equivalent_label_spellings_become_most_frequent_one(format_table, tmp_path):
    def build_sentence(normal_form, form):
        pos, lemma = (unicodedata.normalize(normal_form, label) for label in ("Präp", "über"))
        return [(form, pos, "_", lemma), ("see", "N", "_", "see")]

    sentences = [build_sentence("NFD", "uber")] * 12 + [build_sentence("NFC", "ubir")] * 8
    (corpus := tmp_path / "corpus.tsv").write_text(format_table(sentences), "utf-8")
    model = postil.train(corpus, corpus, recipe="hmm", quiet=True)
    token = model.tag([["ubir", "see"]])[0]
    assert (token.pos, token.lemma) == ("Pra\u0308p", "u\u0308ber")
    assert len(model.annotator.lexicon.lemmas) == 2


def test_goeswith_fragment_does_not_teach_lemma_of_whole_word(tmp_path):
    split = ["1\tnote\tnotebook\tNOUN\t_\tTypo=Yes\t0\troot", "2\tbook\t_\tX\t_\t_\t1\tgoeswith"]
    plain = ["1\tnote\tnote\tNOUN\t_\t_\t0\troot", "2\tbook\tbook\tNOUN\t_\t_\t1\tdep"]
    blocks = ("".join(f"{row}\t_\t_\n" for row in rows) for rows in [split] * 30 + [plain] * 12)
    (corpus := tmp_path / "corpus.conllu").write_text("\n".join(blocks) + "\n")
    tokens = postil.train(corpus, corpus, recipe="hmm", quiet=True).tag("note book")
    assert [(token.lemma, token.upos) for token in tokens] == [("note", "NOUN"), ("book", "NOUN")]


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
def test_train_accepts_latin1_file_names(toy_corpus, tmp_path):
    corpus, output = (
        tmp_path / os.fsdecode(b"b\xe4r" + suffix) for suffix in (b".tsv", b".postil")
    )
    corpus.write_bytes((toy_corpus / "dev.tsv").read_bytes())
    postil.train(corpus, output=output, recipe="hmm", quiet=True)
    assert postil.load(output).card.corpus == "b?r.tsv"
