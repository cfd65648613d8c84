"""Opening the zip archive of an Office file, within limits."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from postil.errors import InputError
from postil.formats.source import Source

MAX_UNCOMPRESSED_BYTES = 1_000_000_000
MAX_EXPANSION = 100
MAX_PARTS = 10_000
_ALWAYS_SAFE_BYTES = 10_000_000
ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError)


def build_corruption_error(source: Source, reason: object, suffix: str = "xlsx") -> InputError:
    hint = f"Save it again as .{suffix}, without a password."
    return InputError(f"This is not a valid .{suffix} file ({reason}).", hint, source.name)


@contextmanager
def open_archive(source: Source, suffix: str = "xlsx") -> Iterator[ZipFile]:
    with source.open() as stream:
        seekable = stream if stream.seekable() else io.BytesIO(stream.read(MAX_UNCOMPRESSED_BYTES))
        try:
            archive = ZipFile(seekable)
        except ZIP_ERRORS as error:
            raise build_corruption_error(source, error, suffix) from error
        _check_limits(archive.infolist(), source, suffix)
        yield archive


def _check_limits(entries: list[ZipInfo], source: Source, suffix: str) -> None:
    """Check the declared sizes, which `zipfile` never exceeds when it decompresses."""
    if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
        raise build_corruption_error(source, "Office does not use its compression method", suffix)
    size = sum(entry.file_size for entry in entries)
    source.check_size_limit(size)
    max_expanded_size = max(source.get_size() * MAX_EXPANSION, _ALWAYS_SAFE_BYTES)
    if len(entries) > MAX_PARTS or size > min(MAX_UNCOMPRESSED_BYTES, max_expanded_size):
        raise InputError(
            f"This file would expand to {size // 10**6:,} MB in {len(entries):,} parts, past "
            f"the limits of {MAX_EXPANSION} times its size, "
            f"{MAX_UNCOMPRESSED_BYTES // 10**6:,} MB and {MAX_PARTS:,} parts.",
            "Save its text as CSV or as plain text.",
            source.name,
        )
