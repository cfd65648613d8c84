"""Copying some of a file's texts byte for byte, with the header that all texts share."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from itertools import islice, pairwise
from typing import BinaryIO

from postil.formats import xml
from postil.formats.document import Document
from postil.formats.output import write_text
from postil.formats.registry import FORMATS, WriteTarget
from postil.formats.source import Source

TokenSpan = tuple[int, int]
"""The line numbers, or in XML the byte offsets, of a text segment's first and last token."""

# In a spreadsheet's table, a line of markup is a cell, which may have quotes and empty neighbours.
_CELL = r"""[\s"',;]*"""
_TABLE_TEXT_END = re.compile(_CELL + r"</(?:text|doc)>")
_MARKUP = re.compile(_CELL + r"</?\w")


def copy_segments(
    document: Document, spans: Sequence[TokenSpan], selected: Container[int], stream: BinaryIO
) -> bool:
    """Write the source with only the `spans` whose index is `selected`, or return False."""
    source, format = document.source, FORMATS[document.format]
    if any(end >= start for (_, end), (start, _) in pairwise(spans)):
        return False
    if format.is_xml:
        _copy_elements(source, spans, selected, stream)
    elif format.text_start:
        lines = _select_lines(source, spans, selected, re.compile(format.text_start))
        write_text(lines, WriteTarget(stream, source.name, ()), source.encoding)
    else:
        return False
    return True


def _select_lines(
    source: Source, spans: Sequence[TokenSpan], selected: Container[int], start: re.Pattern[str]
) -> Iterator[str]:
    """Yield the selected segments, and all markup outside texts, so that it stays balanced."""
    lines, previous_last = source.iter_lines(), 0
    for index, (first, last) in enumerate(spans):
        # The gap has the previous text's trailer, lines between the texts, and this one's header.
        gap = list(islice(lines, first - previous_last - 1))
        trailer_end = _find_text_end(gap) if index else 0
        starts = (i for i in range(trailer_end, len(gap)) if start.match(gap[i]))
        header_start = next(starts, len(gap))
        trailer, shared, header = (
            gap[:trailer_end],
            gap[trailer_end:header_start],
            gap[header_start:],
        )
        if trailer:
            header = [line for line in shared if not _MARKUP.match(line)] + header
            shared = [*filter(_MARKUP.match, shared)]
        elif index:
            trailer, shared = shared, []
        yield from trailer if index - 1 in selected else ()
        yield from shared
        if index in selected:
            yield from header
        yield from (line for line in islice(lines, last - first + 1) if index in selected)
        previous_last = last
    tail = list(lines)
    trailer_end = _find_text_end(tail) or len(tail)
    yield from tail if len(spans) - 1 in selected else filter(_MARKUP.match, tail[trailer_end:])


def _find_text_end(lines: list[str]) -> int:
    """Return the index after the last `</text>` and the blank lines that follow it, or 0."""
    end = 0
    for index, line in enumerate(lines):
        if _TABLE_TEXT_END.match(line) or (index == end > 0 and line.isspace()):
            end = index + 1
    return end


def _copy_elements(
    source: Source, spans: Sequence[TokenSpan], selected: Container[int], stream: BinaryIO
) -> None:
    outermost: list[tuple[int, int, int]] = []
    for start, close, span_index in _SingleSpanElementParser(source, spans):
        while outermost and outermost[-1][0] >= start:
            outermost.pop()
        outermost.append((start, close, span_index))
    with xml.Patcher(source, stream) as patcher:
        for start, close, span_index in outermost:
            patcher.flush(start - len(patcher.get_indentation(start)))
            if span_index not in selected:
                patcher.remove(xml.Element("", "", {}, None, [], 0, start, close))


class _SingleSpanElementParser(xml.Parser[tuple[int, int, int]]):
    """Yields (start offset, end tag offset, span index) of each element that overlaps one span."""

    def __init__(self, source: Source, spans: Sequence[TokenSpan]) -> None:
        super().__init__(source)
        self._span_starts, self._span_ends = zip(*spans, strict=True)
        self._open_offsets: list[int] = []

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self._open_offsets.append(self.expat.CurrentByteIndex)

    def end(self, name: str) -> None:
        start, close = self._open_offsets.pop(), self.expat.CurrentByteIndex
        span_index = bisect_left(self._span_ends, start)
        if bisect_left(self._span_starts, close) == span_index + 1:
            self.results.append((start, close, span_index))

    def on_unknown_entity(self, name: str) -> None:
        """Ignore it: the format's reader has already validated the file."""
