import io
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import postil
from postil.utils.overwrite import MANIFEST_NAME, compute_digest

TEI = (
    '<!DOCTYPE TEI SYSTEM "{}"><TEI xmlns="http://www.tei-c.org/ns/1.0">'
    "<text><body><p>di &noun; funet.</p></body></text></TEI>"
)
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and signals")


@pytest.fixture(autouse=True)
def texts(write_text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["in/a.txt", "in/b.txt", "other/a.txt"]):
        write_text(Path(name), 3, seed)
    Path("out").mkdir()


def assert_kept(summary, reason):
    [error] = summary.failed
    assert Path(error.file) == Path("out/a.tsv")
    assert reason in error.problem
    assert "--force" in error.remedy


@pytest.mark.parametrize("jobs", [1, 2])
def test_directory_keeps_foreign_file_unless_forced(toy_model, jobs):
    Path("out/a.tsv").write_text("gold")
    summary = postil.tag_files(toy_model, "in", "out", jobs=jobs)
    assert_kept(summary, "no record")
    assert (Path("out/a.tsv").read_text(), len(summary.written)) == ("gold", 1)
    assert len(postil.tag_files(toy_model, "in", "out", force=True).written) == 1
    assert Path("out/a.tsv").read_text().startswith("form")


@pytest.mark.parametrize("change", ["option", "input"])
def test_directory_keeps_corrected_output_when_run_changes(toy_model, write_text, change):
    postil.tag_files(toy_model, "in", "out")
    Path("out/a.tsv").write_text("corrected")
    if change == "input":
        write_text(Path("in/a.txt"), 4, 7)
    summary = postil.tag_files(toy_model, "in", "out", confidence=change == "option")
    assert_kept(summary, "changed after")
    assert Path("out/a.tsv").read_text() == "corrected"


def test_directory_keeps_output_of_other_input_with_same_name(toy_model):
    postil.tag_files(toy_model, "in", "out")
    first = Path("out/a.tsv").read_bytes()
    assert_kept(postil.tag_files(toy_model, "other", "out"), "another input (../in/a.txt)")
    assert Path("out/a.tsv").read_bytes() == first


def test_directory_replaces_recorded_output_after_project_moves(toy_model, write_text):
    postil.tag_files(toy_model, "in", "out")
    Path("moved").mkdir()
    for name in "in", "out":
        shutil.move(name, "moved")
    write_text(Path("moved/in/a.txt"), 4, 7)
    summary = postil.tag_files(toy_model, "moved/in", "moved/out")
    assert (len(summary.written), len(summary.skipped), summary.failed) == (1, 1, [])


def test_convert_follows_directory_policy():
    assert all(len(postil.convert_files("in", "out", to="tsv").written) == 2 for _ in range(2))
    Path("out/a.tsv").write_text("corrected")
    assert_kept(postil.convert_files("in", "out", to="tsv"), "changed after")


def test_stream_into_directory_keeps_earlier_output(toy_model):
    [output] = postil.tag_files(toy_model, io.BytesIO(b"di baro"), "out").written
    with pytest.raises(postil.OutputError, match="is kept"):
        postil.tag_files(toy_model, io.BytesIO(b"ze gasto"), "out")
    assert "baro" in Path(output).read_text()


def test_released_manifest_identifies_recorded_outputs(toy_model):
    Path("out/a.tsv").write_text("an earlier release's output")
    digest = compute_digest(Path("out/a.tsv"))
    entry = {"input_digest": "0", "output": "a.tsv", "output_digest": digest, "settings": "0"}
    Path("out", MANIFEST_NAME).write_text(json.dumps({"a.txt": entry}))
    assert len(postil.tag_files(toy_model, "in", "out").written) == 2


@pytest.mark.parametrize("name", ["model.postil", "words.tsv", "link.tsv", "locked.tsv"])
def test_output_never_replaces_read_or_read_only_file(toy_model, name):
    shutil.copy(toy_model, "model.postil")
    for table in "words.tsv", "locked.tsv":
        Path(table).write_text("form\tlemma\nbaro\tbar\n")
    os.link("words.tsv", "link.tsv")
    Path("locked.tsv").chmod(0o444)
    before = Path(name).read_bytes()
    with pytest.raises(postil.OutputError, match=r"the run reads|read-only"):
        postil.tag_files("model.postil", "in/a.txt", name, lexicon="words.tsv", force=True)
    assert Path(name).read_bytes() == before


def test_directory_never_replaces_lexicon(toy_model):
    Path("out/a.tsv").write_text("form\tlemma\nbaro\tbar\n")
    summary = postil.tag_files(toy_model, "in", "out", lexicon="out/a.tsv", force=True)
    assert ["the run reads" in error.problem for error in summary.failed] == [True]
    assert Path("out/a.tsv").read_text().endswith("bar\n")


def test_named_output_replaces_ordinary_file_but_model_only_if_forced(toy_model):
    Path("notes.tsv").write_text("old")
    assert postil.tag_files(toy_model, "in/a.txt", "notes.tsv").written == ["notes.tsv"]
    shutil.copy(toy_model, "other.postil")
    with pytest.raises(postil.OutputError, match="--force"):
        postil.tag_files(toy_model, "in/a.txt", "other.postil")
    assert postil.tag_files(toy_model, "in/a.txt", "other.postil", force=True).written


def test_train_never_replaces_its_inputs(toy_model, toy_corpus):
    corpus, model = shutil.copy(toy_corpus / "dev.tsv", "."), shutil.copy(toy_model, ".")
    for output in corpus, model:
        with pytest.raises(postil.OutputError, match="the run reads"):
            postil.train(corpus, from_model=model, output=output, force=True)
    with pytest.raises(postil.OutputError, match=r"not a \.postil file"):
        postil.train(corpus, recipe="hmm", output="in/a.txt")
    postil.train(corpus, recipe="hmm", output="in/a.txt", force=True, quiet=True)
    assert postil.load(Path("in/a.txt")).card.system == "hmm"


def test_dtd_is_tracked_and_copied_beside_output(toy_model):
    Path("tei/schema").mkdir(parents=True)
    Path("tei/poem.xml").write_text(TEI.format("schema/names.dtd"))
    for noun, written_count in ("baro", 1), ("baro", 0), ("gasto", 1):
        Path("tei/schema/names.dtd").write_text(f'<!ENTITY noun "{noun}">')
        assert len(postil.tag_files(toy_model, "tei", "out").written) == written_count
        token = postil.read("out/poem.xml").sentences[0].tokens[1]
        assert (token.form, token.lemma) == (noun, noun)
    with pytest.raises(postil.OutputError, match="the run reads"):
        postil.tag_files(toy_model, "tei/poem.xml", "tei/schema/names.dtd", force=True)
    postil.tag_files(toy_model, "tei/poem.xml", "single/tagged.xml")
    assert postil.read("single/tagged.xml").sentences[0].tokens[1].form == "gasto"


def test_dtd_outside_output_directory_is_reported_and_not_copied(toy_model):
    Path("names.dtd").write_text('<!ENTITY noun "baro">')
    Path("in/poem.xml").write_text(TEI.format("../names.dtd"))
    with pytest.warns(postil.PostilWarning, match=r"needs a copy of .*names\.dtd"):
        postil.tag_files(toy_model, "in/poem.xml", "out/deep/")
    assert not Path("out/names.dtd").exists()


@posix_only
def test_private_source_gives_private_output_and_model(toy_model, toy_corpus):
    corpus = Path(shutil.copy(toy_corpus / "dev.tsv", "."))
    corpus.chmod(0o600)
    postil.train(corpus, recipe="hmm", output="private.postil", quiet=True)
    postil.tag_files(toy_model, corpus, "out")
    modes = [stat.S_IMODE(Path(name).stat().st_mode) for name in ("private.postil", "out/dev.tsv")]
    assert modes == [0o600, 0o600]


@posix_only
@pytest.mark.parametrize(
    ("statement", "status"),
    [
        ("write(lambda: signal.raise_signal(signal.SIGTERM))", -signal.SIGTERM),
        ("threading.Thread(target=write, args=[pause], daemon=True).start(); started.wait()", 0),
    ],
)
def test_terminated_write_leaves_no_temporary_file(statement, status):
    program = f"""
import pathlib, signal, threading
from postil.utils.atomic_write import write_atomically

started = threading.Event()

def pause():
    started.set()
    threading.Event().wait()

def write(interrupt):
    with write_atomically(pathlib.Path("out/a.tsv")):
        interrupt()

{statement}
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=120).returncode == status
    assert list(Path("out").iterdir()) == []
