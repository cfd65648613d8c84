"""Readers and writers of file formats, behind the protocols in `registry`."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from postil.errors import InputError, UsageError
from postil.formats.concatenation import write_concatenated
from postil.formats.detection import detect_format
from postil.formats.dialects import DIALECT_NAMES, get_dialect
from postil.formats.document import Document, get_output_name
from postil.formats.paths import list_input_files, require_existing
from postil.formats.registry import FORMAT_NAMES, get_format
from postil.formats.source import ReadOptions, Source, get_codec_name

__all__ = [
    "DIALECT_NAMES",
    "FORMAT_NAMES",
    "Document",
    "get_output_name",
    "list_input_files",
    "parse_read_options",
    "read",
    "write_concatenated",
]


def read(
    source: str | PathLike[str] | BinaryIO,
    format: str | None = None,
    *,
    encoding: str | None = None,
    columns: str | Iterable[str] | None = None,
    dialect: str | None = None,
    branches: str | Iterable[str] | None = None,
    skip: str | Iterable[str] | None = None,
) -> Document:
    """Open a file or a binary stream as a document, whose sentences are read on demand.

    `format` defaults to the one that the file's name or signature implies. `columns` names the
    columns of a table without a header, `dialect` the tool that wrote a table, and `branches` the
    TEI elements to read where an edition has alternatives. `skip` names TEI elements, or
    regular expressions for running text, to leave without labels.
    """
    options = parse_read_options(format, encoding, columns, dialect, branches, skip)
    opened_source = _open_source(source, options)
    return Document(opened_source, detect_format(opened_source))


def parse_read_options(
    format: str | None = None,
    encoding: str | None = None,
    columns: str | Iterable[str] | None = None,
    dialect: str | None = None,
    branches: str | Iterable[str] | None = None,
    skip: str | Iterable[str] | None = None,
) -> ReadOptions:
    try:
        get_codec_name(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        hint = "Try utf-8, utf-16, cp1252 or latin-1."
        raise UsageError(f"There is no encoding '{encoding}'.", hint) from error
    if isinstance(columns, str):
        columns = columns.split(",")
    if isinstance(branches, str):
        branches = branches.replace(",", " ").split()
    skipped = tuple(filter(None, [skip] if isinstance(skip, str) else skip or ()))
    if skipped:
        from postil.text.paratext import compile_skip_pattern

        for pattern in skipped:
            compile_skip_pattern(pattern)
    return ReadOptions(
        format=get_format(format).name if format else None,
        encoding=encoding,
        columns=tuple(columns) if columns else None,
        dialect=get_dialect(dialect).name if dialect else None,
        branches=tuple(branches or ()),
        skip=skipped,
    )


def _open_source(source: str | PathLike[str] | BinaryIO, options: ReadOptions) -> Source:
    if not isinstance(source, str | PathLike):
        name = getattr(source, "name", None)
        return _spool_stream(source, name if isinstance(name, str) else "<input>", options)
    path = Path(source)
    require_existing(path)
    if path.is_dir():
        raise InputError("The input is a directory.", "Name one of the files in it.", path)
    if path.is_file():
        return Source(path.absolute(), str(path), options)
    with path.open("rb") as pipe:
        return _spool_stream(pipe, str(path), options)


def _spool_stream(stream: BinaryIO, name: str, options: ReadOptions) -> Source:
    spool = _Spool()
    with spool.path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return Source(spool.path, name, options, spool)


class _Spool:
    """A private temporary file for a stream that cannot be read twice."""

    def __init__(self) -> None:
        directory = tempfile.mkdtemp(prefix="postil-")
        self.path = Path(directory, "input")
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
