import io
import os
import shutil
import signal
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from upath import UPath

import postil


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Two worker processes, each with a nanny that replaces it when it dies."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    options["local_directory"] = tmp_path_factory.mktemp("dask")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_cluster_output_is_identical_after_worker_is_killed(
    client, toy_model, small_chunks, write_text, read_tree, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_text(Path("in/long.tsv"), 1500)
    for index in range(16):
        write_text(Path(f"in/{index % 3}/{index}.txt"), 100, index)
    Path("in/bad.txt").write_bytes(b"w\xeepo")
    postil.tag_files(toy_model, "in", "local")
    model, killed = Path(shutil.copy(toy_model, "client-only.postil")), []

    def kill_busy_worker(progress):
        if progress.files_done and not killed:
            model.unlink()  # The worker that replaces it must get the model from the scheduler.
            busy = max(client.processing().items(), key=lambda item: len(item[1]))
            pid = client.run(os.getpid, workers=[busy[0]])[busy[0]]
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            killed.append((pid, progress))

    address = client.scheduler.address
    summary = postil.tag_files(model, "in", "out", scheduler=address, progress=kill_busy_worker)
    [(pid, progress)] = killed
    assert progress.files_done < progress.files
    assert pid not in client.run(os.getpid).values()
    assert read_tree("out") == read_tree("local")
    assert [Path(error.file).name for error in summary.failed] == ["bad.txt"]
    assert not any(Path("out").rglob(".*.part"))
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not any("postil" in name for names in plugins.values() for name in names)


def test_cluster_tags_stream(client, toy_model):
    outputs = {None: io.BytesIO(), client.scheduler.address: io.BytesIO()}
    for scheduler, output in outputs.items():
        source = io.BytesIO(b"di baro funet.")
        postil.tag_files(toy_model, source, output, confidence=True, scheduler=scheduler)
    local, remote = (output.getvalue() for output in outputs.values())
    assert b"funen" in local
    assert remote == local


def test_scheduler_without_dask_gives_install_hint(client, run_postil, toy_model):
    arguments = "tag", "-m", toy_model, "--scheduler", client.scheduler.address
    process = run_postil(*arguments, stdin="di", without=["distributed"])
    assert (process.returncode, "pip install '.[cluster]'" in process.stderr) == (2, True)


def test_fsspec_urls_are_read_written_and_resumed(toy_model, write_text, read_tree, tmp_path):
    store = UPath(f"memory://{tmp_path.name}")
    for name in "a.txt", "sub/b.tsv.gz":
        (store / "in" / name).write_bytes(write_text(tmp_path / "in" / name, 9).read_bytes())
    (store / "in/README.md").write_bytes(b"No text.")
    postil.tag_files(toy_model, f"file://{tmp_path}/in", tmp_path / "out")
    first, second = (postil.tag_files(toy_model, f"{store}/in", f"{store}/out") for _ in range(2))
    assert (len(first.written), second.written, len(second.skipped)) == (2, [], 2)
    assert {
        name: (store / "out" / name).read_bytes() for name in ("a.tsv", "sub/b.tsv.gz")
    } == read_tree(tmp_path / "out")
    with pytest.raises(postil.OutputError, match="would replace this input"):
        postil.tag_files(toy_model, f"{store}/in/a.txt", f"{store}/in/a.txt")
    with pytest.raises(postil.InputError, match="no such file"):
        postil.tag_files(toy_model, f"{store}/gone", tmp_path / "out")
