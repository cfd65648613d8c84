"""The public `Index`."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from postil.errors import OutputError, UsageError
from postil.indexing.entries import IndexContents, IndexEntry
from postil.indexing.tables import iter_rows
from postil.utils.atomic_write import OTHER_OUTPUT_HINT, write_atomically
from postil.utils.overwrite import check_output

_WRITERS = {
    "html": ("html", "write"),
    "xml": ("tei", "write"),
    "docx": ("docx", "write"),
    "tsv": ("tables", "write_tsv"),
    "xlsx": ("tables", "write_xlsx"),
}
"""The module and function for each suffix. Only the one in use is imported."""
SUFFIXES = tuple(_WRITERS)


class Index:
    """The entries of a word index, in dictionary order."""

    def __init__(
        self,
        contents: IndexContents,
        word_count: int,
        model_names: list[str],
        inputs: Sequence[Path],
    ) -> None:
        """`inputs` are the files that were read, which no output may replace."""
        self.entries = [entry for entries in contents.sections.values() for entry in entries]
        self.word_count, self.model_names = word_count, model_names
        self._contents, self._inputs = contents, inputs

    def __iter__(self) -> Iterator[IndexEntry]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"<postil index: {len(self):,} entries for {self.word_count:,} words>"

    def list_rows(self) -> list[dict[str, str | int]]:
        """Return the rows of the table formats, as `pandas.DataFrame` takes them."""
        return list(iter_rows(self._contents))

    def write(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write atomically, in the format that the suffix of `path` names."""
        suffix = check_index_path(Path(path), self._inputs, force)
        with write_atomically(Path(path), self._inputs) as stream:
            self.write_stream(stream, suffix)

    def write_stream(self, stream: BinaryIO, suffix: str) -> None:
        """Write to `stream` in the format of `suffix`, one of `SUFFIXES`."""
        module, function = _WRITERS[suffix]
        getattr(import_module(f"{__package__}.{module}"), function)(self._contents, stream)


def check_index_path(path: Path, inputs: Sequence[Path], force: bool) -> str:
    """Return the suffix of `path`, if a run that reads `inputs` may write an index there."""
    if (suffix := path.suffix.lower()[1:]) not in SUFFIXES:
        hint = f"End its name in one of {', '.join(f'.{name}' for name in SUFFIXES)}."
        raise UsageError("The output's suffix names no index format.", hint, path)
    check_output(path, inputs, force=force)
    if path.is_dir():
        raise OutputError("This is a directory, and an index is one file.", OTHER_OUTPUT_HINT, path)
    return suffix
