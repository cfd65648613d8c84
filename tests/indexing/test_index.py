from pathlib import Path

import pytest
import toy
from cli_runner import run_cli

import postil

FROZEN_MODEL = Path(__file__).parents[1] / "fixtures" / "models" / "default.postil"


def get_entry(index, lemma):
    [entry] = (entry for entry in index if lemma in entry.lemmas)
    return entry


def test_index_tagged_edition_has_cited_entries(edition_index):
    assert [(entry.lemmas, entry.pos, entry.refs) for entry in edition_index] == [
        (["dër"], "determiner", ["10", "11"]),
        (["künic"], "noun", ["11"]),
        (["sprëchen"], "verb", ["11", "12"]),
        (["vrouwe"], "noun", ["10", "12"]),
        (["ze"], "preposition", ["10"]),
    ]
    assert edition_index.word_count == 7
    form = get_entry(edition_index, "vrouwe").forms[0]
    assert form[:4] == ("vrouwen", "", "NA Dat.Pl", "noun, dative plural")


def test_index_entry_is_uncertain_only_if_all_occurrences_are(edition_index):
    assert [entry.lemmas for entry in edition_index if entry.is_uncertain] == [["künic"]]
    rows = [row for row in edition_index.list_rows() if row["lemmas"] == "sprëchen"]
    assert [row["refs"] for row in rows] == ["11", "12?"]


def test_index_short_file_without_confidences_gets_no_links_or_legend(write_table, tmp_path):
    [entry] = postil.index(write_table("form|lemma", "der|dër"), tmp_path / "index.html")
    assert entry.lemma_ref is None
    assert "no confidences" in (tmp_path / "index.html").read_text("utf-8")


def test_index_reviewed_token_is_certain(write_table):
    header = "form|lemma|confidence|label_source"
    path = write_table(header, "a|a|0.1|reviewed", "b|b|0.1|predicted")
    assert [entry.is_uncertain for entry in postil.index(path)] == [False, True]


def test_index_frequencies_equal_search_counts(write_table):
    rows = ["nam|V|opnemen|w1", "hijt|P+P|hij+het|", "op|V|opnemen|w1", "tt|P+P|het+het|"]
    path = write_table("form|pos|lemma|group", *rows)
    index = postil.index(path)
    assert [entry.headword for entry in index] == ["het", "hij", "opnemen"]
    for entry in index:
        assert entry.frequency == postil.search(path, lemma=entry.lemmas).count()[0]["hits"]
    assert get_entry(index, "hij").forms[0].composition == "hij + het"
    assert get_entry(index, "opnemen").forms[0].form == "nam … op"


def test_index_particle_verb_is_one_verb_entry(write_table):
    rows = ["ûf|PTKVZ|ûf/stân|ûf stân|w1", "stuont|VVFIN|stân/ûf|ûf stân|w1"]
    [entry] = postil.index(write_table("form|pos|lemma|headword|group", *rows))
    assert (entry.headword, entry.pos, entry.refs) == ("ûf stân", "verb", ["3"])
    assert entry.forms[0].form == "ûf stuont"


def test_index_homographs_have_separate_entries(write_table):
    rows = ["port|NOMcom|port1|port", "port|NOMcom|port2|port", "Port|NOMcom|port2|port"]
    path = write_table("form|pos|lemma|headword", *rows, "port|VERcjg|port1|port")
    entries = [(e.headword, e.homograph, e.pos, len(e.forms)) for e in postil.index(path)]
    assert entries == [("port", "1", "noun", 1), ("port", "1", "verb", 1), ("port", "2", "noun", 1)]


def test_index_several_texts_prefixes_references(write_table):
    first = write_table("form|lemma", "a|a", name="one/song.tsv")
    texts = ['<text id="I">', "a|a", "</text>", '<text id="II">', "a|a", "</text>"]
    second = write_table("form|lemma", *texts, name="two/song.tsv")
    [entry] = postil.index([first.parent, second])
    assert entry.refs == ["one/song 2", "two/song I 3", "two/song II 6"]


def test_index_words_without_lemmas_warn(write_table):
    with pytest.warns(postil.PostilWarning, match="not indexed: 1. Tag them too with -m"):
        assert len(postil.index(write_table("form|lemma", "a|a", "b|", ".|"))) == 1


def test_index_model_keeps_input_labels_unless_overwrite(write_table):
    path = write_table("form|lemma", "di|", "gastet|mine", "ze|")
    assert "mine" in [entry.headword for entry in postil.index(path, model=FROZEN_MODEL)]
    index = postil.index(path, model=FROZEN_MODEL, overwrite=True)
    assert "mine" not in [entry.headword for entry in index]
    assert index.word_count == 3


def test_index_raw_text_without_model_selects_one_and_links_the_dictionary(tmp_path):
    text = "Dû bist mîn, ich bin dîn:\ndes solt dû gewis sîn.\ndû bist beslozzen in mînem herzen."
    (path := tmp_path / "song.txt").write_text(text, "utf-8")
    index = postil.index(path)
    assert index.model_names == ["middle-high-german"]
    assert {ref for entry in index for ref in entry.refs} == {"1", "2", "3"}
    assert all("Lexer" in entry.lemma_ref for entry in index)


def test_index_command_raw_and_tagged_files_give_the_same_rows(tmp_path):
    lines = (" ".join(word[0] for word in words) for words in toy.generate_sentences(20, 0))
    (raw := tmp_path / "raw.txt").write_text("\n".join(lines), "utf-8")
    tagged, outputs = tmp_path / "tagged.tsv", [tmp_path / "1.tsv", tmp_path / "2.tsv"]
    fields = "pos,morph,lemma,ref"
    postil.load(FROZEN_MODEL).annotate(postil.read(raw), fields=fields, confidence=True).write(
        tagged
    )
    result = run_cli("index", "-m", FROZEN_MODEL, raw, "-o", outputs[0])
    assert (result.returncode, result.stdout) == (0, "")
    assert "entries" in result.stderr
    assert run_cli("index", tagged, "-o", outputs[1]).returncode == 0
    assert outputs[0].read_text("utf-8") == outputs[1].read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "exit_code", "expected"),
    [
        (["text.tsv", "-o", "index.pdf"], 2, ".html, .xml, .docx"),
        (["text.tsv", "-o", "text.tsv", "--force"], 1, "would replace this input"),
        (["text.tsv", "-o", "index.html", "--overwrite"], 2, "needs a model"),
        (["marks.tsv", "-o", "index.html"], 1, "no word with a lemma"),
        (["missing.tsv", "-o", "index.html"], 1, "no such file"),
    ],
)
def test_index_command_invalid_arguments_write_nothing(
    write_table, tmp_path, monkeypatch, arguments, exit_code, expected
):
    paths = write_table("form|lemma", "a|a"), write_table("form|lemma", ".|.", name="marks.tsv")
    contents = {path: path.read_bytes() for path in paths}
    monkeypatch.chdir(tmp_path)
    result = run_cli("index", *arguments)
    assert result.returncode == exit_code
    assert expected in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents
