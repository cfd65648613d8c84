import runpy
import shutil

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import postil
from postil.integrations import galahad

FRAGMENTS = [
    "di",
    "baro",
    "Ros",
    "e\u0302",
    "-\n",
    "¬\r\n",
    "\n",
    " ",
    "\t",
    "<s>",
    *"\"'=@#_.\\&\xad",
]


@pytest.fixture(scope="module")
def toy_tagger(toy_model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POSTIL_MODEL", str(toy_model))
        tagger = runpy.run_path(galahad.__file__)
        tagger["init"]()
    return tagger


@pytest.mark.parametrize("text", ['form pos lemma\nEr sprach: "zem künege."', ""])
def test_copied_module_serves_as_process_py(text, toy_model, tmp_path, monkeypatch):
    monkeypatch.setenv("POSTIL_MODEL", str(toy_model))
    tagger = runpy.run_path(shutil.copy(galahad.__file__, tmp_path / "process.py"))
    (source := tmp_path / "upload").write_text(text, "utf-8")
    result = tmp_path / f"upload{tagger['OUTPUT_EXTENSION']}"
    tagger["init"]()
    tagger["process"](str(source), str(result))
    header, *rows = (row.split("\t") for row in result.read_text("utf-8").splitlines() if row)
    labels = [[row[header.index(name)] for name in ("token", "pos", "lemma")] for row in rows]
    assert header[:3] == ["token", "pos", "lemma"]
    assert labels == [[t.form, t.pos, t.lemma] for t in postil.load(toy_model).tag(text)]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join))
@example("di ba-\nro fu¬\r\n net. Ros-\nLant-\nMor")
def test_tokens_concatenate_to_the_text(toy_tagger, tmp_path_factory, text):
    """GaLAHaD splits rows at tabs, without unquoting, and finds each token in the text in turn."""
    source = tmp_path_factory.mktemp("galahad") / "upload"
    source.write_bytes(text.encode())
    toy_tagger["process"](str(source), str(output := source.with_suffix(".tsv")))
    _, *rows = (line.split("\t") for line in output.read_text("utf-8").split("\n") if line)
    assert "".join(row[0] for row in rows) == "".join(text.split())
    assert all(row[0] in text and len(row) >= 3 for row in rows)


def test_pieces_of_hyphenated_word_share_labels_and_group(toy_tagger, tmp_path):
    (source := tmp_path / "upload").write_text("di ba-\nro funet.", "utf-8")
    toy_tagger["process"](str(source), str(output := tmp_path / "upload.tsv"))
    _, first, second, *_ = postil.read(output, dialect="galahad").sentences[0]
    assert (first.form, second.form, first.lemma, second.lemma) == ("ba-", "ro", "baro", "baro")
    assert first.group == second.group is not None
