import time
from pathlib import Path

import pytest
import toy

import postil
from postil.pipeline import annotator


@pytest.fixture
def small_chunks(monkeypatch):
    """Split a short text into many batches."""
    monkeypatch.setattr(annotator, "CHUNK_TOKENS", 700)


@pytest.fixture(scope="session")
def write_text():
    def write_file(path, sentence_count, seed=0):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".txt":
            sentences = toy.generate_sentences(sentence_count, seed)
            lines = (" ".join(row[0] for row in rows) + "\n\n" for rows in sentences)
            path.write_text("".join(lines), "utf-8")
        else:
            table = path.with_name(".table.tsv")
            table.write_text(toy.generate_table(sentence_count, seed), "utf-8")
            postil.read(table).write(path)
            table.unlink()
        return path

    return write_file


@pytest.fixture(scope="session")
def read_tree():
    """Return a function that reads the bytes of each visible file below a directory."""
    return lambda directory: {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in Path(directory).rglob("[!.]*")
        if path.is_file()
    }


@pytest.fixture(scope="session")
def wait_until():
    def poll_condition(condition):
        deadline = time.monotonic() + 180
        while not (result := condition()):
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.005)
        return result

    return poll_condition
