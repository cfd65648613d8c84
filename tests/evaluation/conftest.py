import pytest

import postil


@pytest.fixture
def write_table(tmp_path):
    """Return a function that writes space-separated `rows` as a tsv file, and opens it."""

    def write_rows(name, rows, header="form pos morph lemma"):
        lines = [line.strip() for line in f"{header}\n{rows.strip()}\n".splitlines()]
        lines = [line if line.startswith("<text") else "\t".join(line.split()) for line in lines]
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n", "utf-8")
        return postil.read(path)

    return write_rows
