import gc
import io
import threading
import warnings

import pytest

import postil

PARALLEL_OPTIONS = [{"jobs": 2}, {"threads": 3}, {"jobs": 3, "threads": 2}]


def tag_to_bytes(model, inputs, **options):
    stream = io.BytesIO()
    postil.tag_files(model, inputs, stream, confidence=True, **options)
    return stream.getvalue()


@pytest.mark.parametrize("name", ["a.txt", "a.tsv.gz", "a.conllu", "a.xlsx", "a.cora.xml"])
def test_file_output_is_independent_of_jobs_and_threads(
    toy_model, small_chunks, write_text, tmp_path, name
):
    source, expected = write_text(tmp_path / name, 300), io.BytesIO()
    model = postil.load(toy_model)
    model.annotate(postil.read(source), overwrite=True, confidence=True).write(expected)
    for options in {}, *PARALLEL_OPTIONS:
        assert tag_to_bytes(toy_model, source, overwrite=True, **options) == expected.getvalue()


def test_directory_output_is_independent_of_jobs_and_threads(
    toy_model, small_chunks, write_text, read_tree, tmp_path
):
    write_text(tmp_path / "in/long.tsv", 800)
    for index in range(5):
        write_text(tmp_path / f"in/box/{index % 2}/{index}.txt", 30, index)
    trees = []
    for index, options in enumerate([{}, *PARALLEL_OPTIONS]):
        output = tmp_path / f"out{index}"
        summary = postil.tag_files(toy_model, tmp_path / "in", output, confidence=True, **options)
        trees.append(read_tree(output))
        assert summary.tokens == sum(
            len(sentence) for name in trees[-1] for sentence in postil.read(output / name)
        )
    assert sorted(trees[0]) == [
        *(f"box/{index % 2}/{index}.tsv" for index in (0, 2, 4, 1, 3)),
        "long.tsv",
    ]
    assert all(other == trees[0] for other in trees)
    assert trees[0]["box/1/3.tsv"] == tag_to_bytes(toy_model, tmp_path / "in/box/1/3.txt")


def test_concatenated_files_keep_their_order(toy_model, small_chunks, write_text, tmp_path):
    sources = [write_text(tmp_path / f"{index}.txt", 200 // index, index) for index in range(1, 9)]
    assert tag_to_bytes(toy_model, sources, jobs=2) == tag_to_bytes(toy_model, sources)


def test_jobs_in_threaded_program_spawn_processes(toy_model, write_text, tmp_path):
    source, results = write_text(tmp_path / "a.txt", 50), []
    thread = threading.Thread(
        target=lambda: results.append(tag_to_bytes(toy_model, source, jobs=2))
    )
    thread.start()
    thread.join()
    assert results == [tag_to_bytes(toy_model, source)]


def test_auto_with_jobs_uses_selected_model(tmp_path):
    text = "Uns ist in alten mæren wunders vil geseit von helden lobebæren, von grôzer arebeit."
    (source := tmp_path / "a.txt").write_text(text, "utf-8")
    assert tag_to_bytes("auto", source, jobs=2) == tag_to_bytes("middle-high-german", source)


@pytest.mark.parametrize("jobs", [1, 2])
def test_warning_from_several_files_is_issued_once(toy_model, tmp_path, jobs):
    (tmp_path / "in").mkdir()
    for index in range(4):
        rows = "the\tPD(type=d-p)\tthe\nquick\tAA(degree=pos)\tquick\nfox\tNOU-C(number=sg)\tfox\n"
        words = "jumps over seven lazy dogs while nobody watches them through any window"
        rows += "".join(f"{word}\tADV(type=reg)\t{word}\n" for word in words.split())
        (tmp_path / f"in/{index}.tsv").write_text(rows * 20)
    with warnings.catch_warnings(record=True, action="always") as caught:
        postil.tag_files(toy_model, tmp_path / "in", tmp_path / "out", jobs=jobs, overwrite=True)
    messages = [str(warning.message) for warning in caught]
    assert sum("GaLAHaD's order" in message for message in messages) == 1
    assert sum("fits this text badly" in message for message in messages) == 1


@pytest.mark.parametrize("name", ["a.txt", "a.tsv.gz", "a.cora.xml"])
def test_progress_reports_rate_and_remaining_time(
    toy_model, small_chunks, write_text, tmp_path, monkeypatch, name
):
    monkeypatch.setattr("postil.jobs.progress.PROGRESS_INTERVAL_SECONDS", 0)
    source, events = write_text(tmp_path / name, 1000), []
    summary = postil.tag_files(toy_model, source, f"{tmp_path}/out/", progress=events.append)
    halfway = next(progress for progress in events if progress.tokens > summary.tokens / 2)
    seconds_so_far = halfway.tokens / halfway.rate
    assert halfway.seconds_left == pytest.approx(seconds_so_far, rel=0.1)
    assert (halfway.files_done, events[-1].files_done, events[-1].tokens) == (0, 1, summary.tokens)
    assert events[-1].seconds_left == pytest.approx(0, abs=1e-6)


def test_write_restores_gc_thresholds(toy_model, write_text, tmp_path):
    before, during = gc.get_threshold(), []

    def record_threshold(sentences):
        during.append(gc.get_threshold())
        yield from sentences

    postil.read(write_text(tmp_path / "a.txt", 5)).add_transform(record_threshold).write(
        tmp_path / "a.tsv"
    )
    assert (gc.get_threshold(), during[0][0] >= 100_000) == (before, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"jobs": -1}, "jobs must be at least 0, got -1"),
        ({"threads": 0}, "threads must be at least 1, got 0"),
        ({"jobs": 2, "scheduler": "unused"}, "Omit --jobs"),
    ],
)
def test_tag_files_rejects_invalid_parallelism(toy_model, options, message):
    with pytest.raises(postil.UsageError, match=message):
        tag_to_bytes(toy_model, io.BytesIO(b"di"), **options)
