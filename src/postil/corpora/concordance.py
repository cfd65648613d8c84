"""Formatting search hits and counts: as a concordance, a text table, CSV, TSV or JSON."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import regex
from rich.cells import cell_len

from postil.corpora.search import Hit
from postil.errors import escape_control_chars
from postil.fields import LEMMA, MORPH, POS, REF
from postil.formats.output import replace_line_breaks
from postil.formats.tables.escaping import QuotedSyntax
from postil.utils.text_tables import format_table

# Widths are in terminal cells, of which a combining mark takes none.
_TOKEN_WIDTH = 6
_KEYWORD_WIDTH = 12
_GRAPHEME = regex.compile(r"\X")


def format_concordance(
    hits: Iterable[Hit], context_size: int, fields: Sequence[str]
) -> Iterator[str]:
    """Yield one line a hit. The context has a fixed width, so that the lines can be streamed."""
    left_width, location_width = context_size * _TOKEN_WIDTH, 0
    right_width = _KEYWORD_WIDTH + 2 + left_width
    label_fields = [field for field in fields or (LEMMA, POS, MORPH) if field != REF]
    for hit in hits:
        row = hit.row(*fields)
        left = _truncate_text(row["left"], left_width, keep_end=True)
        right = _pad_text(_escape_text(row["form"]), _KEYWORD_WIDTH) + "  "
        right += _truncate_text(row["right"], right_width - cell_len(right))
        line = "" if hit.token.line is None else f":{hit.token.line}"
        location = _escape_text(
            " ".join(filter(None, (f"{hit.file}{line}", hit.text_id, row[REF])))
        )
        location_width = max(location_width, cell_len(location))
        labels = _escape_text(" ".join(filter(None, map(row.get, label_fields))))
        cells = [" " * (left_width - cell_len(left)) + left] if context_size else []
        cells += [_pad_text(right, right_width), _pad_text(location, location_width), labels]
        yield "  ".join(cells).rstrip() + "\n"


def _escape_text(text: str) -> str:
    return escape_control_chars(replace_line_breaks(text))


def _pad_text(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def _truncate_text(text: str, width: int, keep_end: bool = False) -> str:
    text = _escape_text(text)
    if cell_len(text) <= width:
        return text
    step = -1 if keep_end else 1
    graphemes, remaining = [], width - 1
    for grapheme in _GRAPHEME.findall(text)[::step]:
        if (remaining := remaining - cell_len(grapheme)) < 0:
            break
        graphemes.append(grapheme)
    return "".join([*graphemes, "…"][::step]) if width > 0 else ""


def format_counts(rows: Sequence[Mapping[str, Any]], fields: Sequence[str]) -> str:
    table = [[*fields, "hits", "tokens", "per 10,000"]]
    for row in rows:
        keys = [_escape_text(row[field] or "_") for field in fields]
        table.append([*keys, f"{row['hits']:,}", f"{row['tokens']:,}", f"{row['per_10000']:,.2f}"])
    return format_table(table, range(len(fields)))


def serialize_rows(
    rows: Iterable[Mapping[str, Any]], headers: Sequence[str], data_format: str
) -> Iterator[str]:
    """Yield `rows` as `json`, or as `csv` or `tsv` in which no value is a spreadsheet formula."""
    if data_format == "json":
        prefix = "["
        for row in rows:
            yield f"{prefix}\n  {escape_control_chars(json.dumps(row, ensure_ascii=False))}"
            prefix = ","
        yield "[]\n" if prefix == "[" else "\n]\n"
        return
    separator = "," if data_format == "csv" else "\t"
    encode = QuotedSyntax(separator).encode
    yield separator.join(headers) + "\n"
    for row in rows:
        yield separator.join("" if row[k] is None else encode(str(row[k])) for k in headers) + "\n"
