"""Output streams, and the text encoding that the line-based writers share."""

import codecs
import gzip
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from operator import attrgetter, not_
from os import PathLike
from pathlib import Path
from typing import BinaryIO, TypeVar, cast

from postil.document import Sentence, Token
from postil.errors import OutputError
from postil.fields import GROUP, LABEL_FIELDS, LABEL_METADATA_FIELDS, PROBABILITY_FIELDS
from postil.formats.registry import WriteTarget
from postil.formats.source import Source
from postil.utils.atomic_write import write_atomically

CLEARABLE_FIELDS = frozenset((GROUP, *LABEL_METADATA_FIELDS))
"""The fields whose value a patcher removes from the source if the token has none."""
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_MAX_CACHE_SIZE = 1 << 15
_BREAKS = re.compile(r"[\t\r\n]+")


class BoundedCache(dict[_Key, _Value]):
    """Memoizes `function` by subscript, which is faster than a call, in bounded memory."""

    def __init__(self, function: Callable[[_Key], _Value]) -> None:
        self._function = function

    def __missing__(self, key: _Key) -> _Value:
        if len(self) >= _MAX_CACHE_SIZE:
            self.clear()
        value = self[key] = self._function(key)
        return value


def write_text(strings: Iterable[str], target: WriteTarget, encoding: str = "utf-8") -> None:
    target.stream.writelines(encode_text(strings, target, encoding))


def encode_text(
    strings: Iterable[str], target: WriteTarget, encoding: str = "utf-8"
) -> Iterator[bytes]:
    encoder = codecs.getincrementalencoder(encoding)()
    strings = iter(strings)
    while batch := list(islice(strings, 256)):
        try:
            yield encoder.encode("".join(batch))
        except UnicodeEncodeError as error:
            before, after = error.object[: error.start], error.object[error.start :]
            word, line = (
                re.split(separator, before)[-1] + re.split(separator, after)[0]
                for separator in (r'[\s,;"]', r"[\r\n]")
            )
            location = f"{word[:80]!r}, in the line {' '.join(line.split())[:80]!r}"
            message = f"The input's encoding, {encoding}, has no {after[0]!r} for {location}."
            hint = "Save the input as UTF-8, or choose another format with --to."
            raise OutputError(message, hint, target.name) from error


def format_field(token: Token, field: str) -> str | None:
    """Return the `field` of `token` as text; a probability has four decimals."""
    value: str | float | None = getattr(token, field)
    return value if value is None or isinstance(value, str) else f"{value:.4f}"


def parse_field(field: str, text: str | None) -> str | float | None:
    """Invert `format_field`. A probability that is not a number from 0 to 1 gives None."""
    if text and field in PROBABILITY_FIELDS:
        return float(text) if re.fullmatch(r"0(\.\d+)?|1(\.0+)?", text) else None
    return text or None


def build_detail_predicate(fields: Iterable[str]) -> Callable[[Token], object]:
    """Return a fast test of whether a token may have one of the `fields` that are not labels."""
    details = set(fields).difference(LABEL_FIELDS)
    return attrgetter(GROUP if details == {GROUP} else "form") if details else not_


def replace_line_breaks(text: str) -> str:
    """Replace tabs and line ends in `text` by a space, for a format that cannot escape them."""
    return text if text.isprintable() else _BREAKS.sub(" ", text)


def rename_custom_column(name: str) -> str:
    """Return a new heading for a custom column whose `name` is needed for a field."""
    return f"own_{name}"


def iter_tokens(sentences: Iterable[Sentence]) -> Iterator[Token]:
    return chain.from_iterable(sentence.tokens for sentence in sentences)


Destination = str | PathLike[str] | BinaryIO


def get_destination_name(target: Destination) -> str:
    return str(Path(target)) if isinstance(target, str | PathLike) else "<output>"


@contextmanager
def open_destination(target: Destination, sources: Iterable[Source] = ()) -> Iterator[BinaryIO]:
    """Open `target`. A new file gives others no access that the files of `sources` deny them."""
    if not isinstance(target, str | PathLike):
        try:
            yield target
            target.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            message = f"Cannot write the output: {error.strerror or error}."
            raise OutputError(message, "Free some space, or choose another output.") from error
        return
    path = Path(target)
    with write_atomically(path, [item.path for item in sources if item.has_directory]) as stream:
        if path.suffix.lower() == ".gz":
            # No name and no time in the header, so that the same text gives the same bytes.
            with gzip.GzipFile("", "wb", 6, stream, mtime=0) as compressed:
                yield cast(BinaryIO, compressed)
        else:
            yield stream
