"""An input file, its read options, and the decoding of its bytes."""

import codecs
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from gzip import GzipFile
from itertools import chain
from pathlib import Path
from typing import IO, Any, BinaryIO

from postil.errors import InputError

MAX_LINE_CHARACTERS = 16_000_000
_BLOCK_BYTES = 1 << 16
_GZIP_SIGNATURE = b"\x1f\x8b"
_ENCODING_HINT = "Name the file's encoding, such as --encoding cp1252 or --encoding utf-16."
_NON_CHARSET_CODECS = ("idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape")


@dataclass(frozen=True, slots=True)
class ReadOptions:
    format: str | None = None
    encoding: str | None = None
    columns: tuple[str, ...] | None = None
    dialect: str | None = None
    branches: tuple[str, ...] = ()
    """The TEI elements to read where an edition offers alternatives."""
    skip: tuple[str, ...] = ()
    """TEI elements, and patterns for running text, that are left without labels."""
    with_references: bool = False
    """Whether to give each token its `ref`, which takes another pass over the file."""
    languages: tuple[str, ...] | None = None
    """The codes of the languages that the tagging model covers, if there is a model."""
    elisions: frozenset[str] = frozenset()
    """Forms such as `l'` that the model's corpus separates from the word that follows."""
    max_bytes: int | None = None
    """How far an archive or entities may expand, where a server allows less than the format."""


@dataclass(frozen=True, slots=True)
class Source:
    """A file that can be read any number of times."""

    path: Path
    name: str
    """The input's name, for messages."""
    options: ReadOptions = field(default_factory=ReadOptions)
    spool: object = field(default=None, repr=False, compare=False)
    """The owner of `path` where that is a temporary copy, which lasts as long as its owner."""
    on_open: Callable[[BinaryIO], None] | None = field(default=None, repr=False, compare=False)
    """Called with each raw stream that is opened; its offset gives the progress."""

    attachments: Mapping[str, bytes] | None = field(default=None, repr=False, compare=False)
    """For an upload: the DTD and entity files that were sent with it, by file name."""

    def open(self) -> BinaryIO:
        """Open the file's bytes, decompressed if it is gzipped."""
        try:
            stream = self.path.open("rb")
        except OSError as error:
            message = f"Cannot read this file: {error.strerror}."
            raise InputError(message, "Check its name and permissions.", self.name) from error
        if self.on_open:
            self.on_open(stream)
        if stream.peek(2).startswith(_GZIP_SIGNATURE):
            reader = DecompressingReader(GzipFile(fileobj=stream), self._build_gzip_error, stream)
            return io.BufferedReader(reader, _BLOCK_BYTES)
        return stream

    @property
    def has_directory(self) -> bool:
        """Whether it may refer to files beside it. A stream, such as an upload, may not."""
        return self.spool is None

    def check_size_limit(self, size: int) -> None:
        if (max_bytes := self.options.max_bytes) is not None and size > max_bytes:
            message = f"This file expands past the limit of {max_bytes / 10**6:g} MB."
            raise InputError(message, "Send it in parts, or use postil tag.", self.name)

    def get_size(self) -> int:
        return self.path.stat().st_size

    def read_head(self, size: int = _BLOCK_BYTES) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def get_version(self) -> tuple[int, int] | None:
        """Return the size and the modification time, or None if the file is gone."""
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

    @property
    def encoding(self) -> str:
        """The codec that reads the text, and that writes it back with its byte-order mark."""
        name = codecs.lookup(self.options.encoding or "utf-8").name
        if name.startswith("utf-8"):
            return "utf-8-sig" if self.read_head(3) == codecs.BOM_UTF8 else "utf-8"
        return name

    def iter_blocks(self, encoding: str | None = None) -> Iterator[str]:
        """Yield the text in non-empty blocks of bounded size, with line ends unchanged.

        Raises InputError with the line and column of a byte that is not text in `encoding`.
        """
        encoding = encoding or self.encoding
        decoder = codecs.getincrementaldecoder(encoding)()
        line, column, data = 1, 1, b" "
        with self.open() as stream:
            while data:
                data, invalid_byte = stream.read(_BLOCK_BYTES), None
                try:
                    text = decoder.decode(data, final=not data)
                except UnicodeDecodeError as error:
                    text = error.object[: error.start].decode(encoding, "replace")
                    invalid_byte = error.object[error.start]
                except UnicodeError:
                    text, invalid_byte = "", data[0]
                if "\0" in text:
                    text, invalid_byte = text[: text.index("\0")], 0
                line += text.count("\n")
                column = len(text) - text.rfind("\n") if "\n" in text else column + len(text)
                if invalid_byte is not None:
                    charset = encoding.upper().removesuffix("-SIG")
                    message = f"The byte 0x{invalid_byte:02X} is not {charset} text."
                    raise InputError(message, _ENCODING_HINT, self.name, line, column)
                if text:
                    yield text

    def iter_lines(self) -> Iterator[str]:
        """Yield the lines, each with its line end: LF, CRLF, CR, or none on the last."""
        return chain.from_iterable(self._iter_line_batches())

    def _iter_line_batches(self) -> Iterator[list[str]]:
        line_count = 0
        pending: list[str] = []
        for block in self.iter_blocks():
            pending.append(block)
            if "\n" in block or "\r" in block:
                lines = _split_lines(pending)
                pending = [lines.pop()]  # Even a CR may be half of a line end.
                line_count += len(lines)
                yield lines
            elif sum(map(len, pending)) > MAX_LINE_CHARACTERS:
                message = f"This line is longer than {MAX_LINE_CHARACTERS:,} characters."
                hint = "Break it into lines, or name the right format with --from."
                raise InputError(message, hint, self.name, line_count + 1)
        yield _split_lines(pending)

    def _build_gzip_error(self, error: Exception) -> InputError:
        message = f"The gzip archive is damaged or truncated ({error})."
        return InputError(message, "Copy or download it again.", self.name)


@dataclass(frozen=True, slots=True, kw_only=True)
class MemorySource(Source):
    """A file's decompressed bytes. Its `path` only locates a DTD beside it."""

    content: bytes

    def open(self) -> BinaryIO:
        return io.BufferedReader(io.BytesIO(self.content))

    def get_size(self) -> int:
        return len(self.content)


def get_codec_name(name: str) -> str:
    """Return Python's name for the encoding `name`; raise LookupError if it is no charset."""
    io.TextIOWrapper(io.BytesIO(), name)
    if (codec_name := codecs.lookup(name).name) in _NON_CHARSET_CODECS:
        raise LookupError(name)
    return codec_name


def _split_lines(blocks: list[str]) -> list[str]:
    # Unlike `str.splitlines`, this leaves form feeds and Unicode's separators inside their line.
    return io.StringIO("".join(blocks), newline="").readlines()


class DecompressingReader(io.RawIOBase):
    """A decompressed stream that reports corruption as the error that `build_error` returns."""

    def __init__(
        self, stream: Any, build_error: Callable[[Exception], InputError], *owned: IO[bytes]
    ):
        self._stream, self._build_error, self._owned = stream, build_error, (stream, *owned)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._stream.readinto(buffer))
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
            raise self._build_error(error) from error

    def close(self) -> None:
        for stream in self._owned:
            stream.close()
        super().close()
