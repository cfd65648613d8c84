import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest

import postil


@pytest.fixture
def texts(write_text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, name in enumerate(["a.txt", "b.txt", "sub/c.conllu"]):
        write_text(Path("in", name), 5, index)


def list_rewritten(model, **options):
    return [Path(name).name for name in postil.tag_files(model, "in", "out", **options).written]


@pytest.mark.parametrize("jobs", [1, 2])
def test_invalid_file_is_reported_and_others_continue(
    run_postil, toy_model, texts, read_tree, jobs
):
    Path("in/a0.txt").write_bytes(b"di baro\nw\xeepo")
    Path("in/a1.xml").write_text("<TEI><text>")
    Path("in/a2.txt").symlink_to("gone.txt")
    process = run_postil("tag", "-m", toy_model, "in", "-o", "out", "--jobs", jobs)
    assert (process.returncode, process.stdout) == (1, "")
    *lines, last_line = process.stderr.splitlines()
    errors = [line for line in lines if line.startswith("postil: error")]
    assert sorted(error.split(":")[2] for error in errors) == [
        f" {Path('in', name)}" for name in ("a0.txt", "a1.xml", "a2.txt")
    ]
    assert last_line == "Files: 3 written, 3 failed."
    assert sorted(read_tree("out")) == ["a.tsv", "b.tsv", "sub/c.conllu"]


def test_invalid_option_is_reported_once(run_postil, toy_model, texts):
    process = run_postil("tag", "-m", toy_model, "in", "-o", "out", "--encoding", "runic")
    assert (process.returncode, process.stderr.count("\n"), Path("out").exists()) == (2, 1, False)


def test_rerun_processes_only_changed_files(toy_model, texts):
    assert list_rewritten(toy_model) == ["a.tsv", "b.tsv", "c.conllu"]
    assert [path.name for path in Path("out").glob(".*")] == [".postil-record.json"]
    Path("in/a.txt").touch()
    assert list_rewritten(toy_model, jobs=2, threads=2) == []

    status = Path("in/b.txt").stat()
    Path("in/b.txt").write_bytes(Path("in/b.txt").read_bytes().replace(b"di", b"ze", 1))
    os.utime("in/b.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    Path("out/sub/c.conllu").unlink()
    assert list_rewritten(toy_model) == ["b.tsv", "c.conllu"]


@pytest.mark.parametrize(
    "change", [{"confidence": True}, {"overwrite": True}, {"encoding": "cp1252"}, {"to": "tsv"}]
)
def test_rerun_with_other_options_processes_all_files(toy_model, texts, change):
    counts = [len(list_rewritten(toy_model, **options)) for options in ({}, change, change)]
    assert counts == [3, 3, 0]
    assert {"a.tsv", "b.tsv"} <= {*list_rewritten(toy_model)}


def test_rerun_compares_model_by_contents(toy_model, texts):
    list_rewritten(toy_model)
    assert list_rewritten(shutil.copy(toy_model, "copy.postil")) == []
    with zipfile.ZipFile("copy.postil", "a") as archive:
        archive.writestr("note.json", "1")
    assert len(list_rewritten("copy.postil")) == 3


def test_rerun_compares_lexicon_by_contents(toy_model, texts):
    counts = []
    for lemma in "baro", "baro", "bära":
        Path("words.tsv").write_text(f"form\tlemma\nbaro\t{lemma}\n", "utf-8")
        counts.append(len(list_rewritten(toy_model, lexicon="words.tsv")))
    assert counts == [3, 0, 3]


def test_rerun_keeps_corrected_output(toy_model, texts):
    list_rewritten(toy_model)
    Path("out/a.tsv").write_text("my corrections")
    with pytest.warns(postil.PostilWarning, match=r"a\.tsv: This was changed after tagging"):
        assert list_rewritten(toy_model) == []
    assert Path("out/a.tsv").read_text() == "my corrections"
    assert list_rewritten(toy_model, force=True) == ["a.tsv"]


@pytest.mark.parametrize("contents", [b"", b"[1]", b'{"a.txt": {"output": 1}}', b"\xff"])
def test_rerun_with_corrupted_manifest_processes_all_files(toy_model, texts, contents):
    list_rewritten(toy_model)
    Path("out/.postil-record.json").write_bytes(contents)
    assert len(list_rewritten(toy_model)) == 3


def test_directory_tagged_in_place_resumes(toy_model, texts):
    first, second = (postil.tag_files(toy_model, "in", "in") for _ in range(2))
    assert (len(first.written), second.written, len(second.skipped)) == (3, [], 3)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")
@pytest.mark.parametrize("target", ["parent", "all", "worker", "sigterm"])
def test_killed_run_resumes(toy_model, texts, write_text, read_tree, wait_until, target):
    write_text(Path("in/long.txt"), 4000)
    postil.tag_files(toy_model, "in", "expected")
    program = "import postil.cli, postil.pipeline.annotator as a; a.CHUNK_TOKENS = 500; "
    command = [sys.executable, "-c", program + "postil.cli.main()", "tag", "-m", toy_model]
    run = psutil.Popen(
        [*command, "in", "-o", "out", "--jobs", "2"], stderr=subprocess.PIPE, text=True
    )
    wait_until(Path("out/.postil-record.json").exists)
    wait_until(lambda: any(get_size(path) > 10_000 for path in Path("out").glob(".*.part")))
    run.suspend()
    workers = run.children()
    if target == "sigterm":
        run.send_signal(signal.SIGTERM)
    for process in {"parent": [run], "all": [run, *workers], "worker": workers}.get(target, []):
        process.kill()
    run.resume()
    messages = run.communicate(timeout=120)[1]
    wait_until(lambda: not any(map(is_running, workers)))

    assert "Traceback" not in messages
    assert read_tree("out").items() <= read_tree("expected").items()
    assert run.returncode != 0
    assert "long.tsv" not in read_tree("out")
    assert ("A worker process died" in messages) == (target == "worker")
    if target in ("worker", "sigterm"):
        assert not any(Path("out").glob(".*.part"))
    summary = postil.tag_files(toy_model, "in", "out")
    assert read_tree("out") == read_tree("expected")
    assert len(summary.skipped) >= 1
    assert not any(Path("out").rglob(".*.part"))


def get_size(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
