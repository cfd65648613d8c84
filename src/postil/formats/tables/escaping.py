"""How text tables separate, quote and escape cells. Unlike `csv`, this keeps a row's raw text."""

import re
from collections import Counter
from collections.abc import Iterator
from html import escape, unescape
from itertools import islice

from postil.errors import InputError
from postil.formats.output import replace_line_breaks
from postil.formats.source import Source
from postil.formats.tables.columns import NumberedRow
from postil.formats.tables.header import HEADER_SEARCH_ROWS, MARKUP, find_header

MAX_CELL_LINES = 1000
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos);")
_QUOTED_CELL = re.compile(r'\s*"((?:[^"]|"")*+)"\s*')
# Text that a spreadsheet would evaluate. A leading apostrophe prevents that and is removed on
# reading, so text that already starts with apostrophes gets one more.
_FORMULA = re.compile(r"(?!-\d+(?:[.,]\d+)?\Z)'*\s*[=+\-@].*[^\s=+\-@]", re.DOTALL)


class CellSyntax:
    """Tab-separated cells without quoting, in which `"` is an ordinary token."""

    separator = "\t"
    special_chars = ""
    """A row without any of these characters only needs splitting."""

    def iter_records(self, source: Source) -> Iterator[tuple[int, str]]:
        """Yield each row's first line number and raw text, including its line end."""
        return enumerate(source.iter_lines(), 1)

    def iter_rows(self, source: Source) -> Iterator[NumberedRow]:
        separator, chars = self.separator, re.escape(self.special_chars)
        needs_decoding = re.compile(f"[{chars}]").search if chars else None
        for line, record in self.iter_records(source):
            if needs_decoding and needs_decoding(record):
                yield line, self._decode_record(record.rstrip("\r\n"))
            else:
                yield line, record.rstrip("\r\n").split(separator)

    def split(self, record: str) -> list[str]:
        """Return the raw cells of `record`."""
        return record.split(self.separator)

    def decode(self, cell: str) -> str:
        return cell

    def encode(self, text: str) -> str:
        return replace_line_breaks(text)

    def _decode_record(self, record: str) -> list[str]:
        return [*map(self.decode, self.split(record))]


class XmlEscapes(CellSyntax):
    special_chars = "&"

    def decode(self, cell: str) -> str:
        return _ENTITY.sub(lambda entity: unescape(entity[0]), cell)

    def encode(self, text: str) -> str:
        return escape(super().encode(text), quote=False)

    def _decode_record(self, record: str) -> list[str]:
        if "\t" in record:
            return super()._decode_record(record)
        # Markup is alone on its line, so an extra empty cell identifies `&lt;s&gt;` as a token.
        return [record] if MARKUP.fullmatch(record.strip()) else [self.decode(record), ""]


class BackslashEscapes(CellSyntax):
    special_chars = "\\"

    def decode(self, cell: str) -> str:
        return re.sub(r"\\(.)", r"\1", cell)

    def encode(self, text: str) -> str:
        return super().encode(text).replace("\\", "\\\\")


class QuotedSyntax(CellSyntax):
    special_chars = "\"'"

    def __init__(self, separator: str) -> None:
        self.separator = separator
        cell = f'(?: *"(?:[^"]|"")*+"|(?! *"))[^{separator}]*+'
        self._find_cells = re.compile(f"{separator}({cell})").findall
        self._is_complete = re.compile(f"{cell}(?:{separator}{cell})*+").fullmatch
        self._needs_quotes = re.compile('[,;\t"\r\n]').search

    def iter_records(self, source: Source) -> Iterator[tuple[int, str]]:
        lines = super().iter_records(source)
        for line, record in lines:
            if '"' in record and not self._is_complete(record):
                for _, next_line in islice(lines, MAX_CELL_LINES):  # A cell has a line break.
                    record += next_line
                    if '"' in next_line and self._is_complete(record):
                        break
                else:
                    message = "A quotation mark opens a cell here, and none closes it."
                    hint = 'Write the token " as """", as spreadsheets do.'
                    raise InputError(message, hint, source.name, line)
            yield line, record

    def split(self, record: str) -> list[str]:
        if '"' not in record:
            return record.split(self.separator)
        # With a separator before each cell, an empty first cell matches like the others.
        return self._find_cells(self.separator + record)

    def decode(self, cell: str) -> str:
        if '"' in cell and (match := _QUOTED_CELL.fullmatch(cell)):
            cell = match[1].replace('""', '"')
        return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell

    def encode(self, text: str) -> str:
        if _FORMULA.match(text):
            text = "'" + text
        return _quote_cell(text) if self._needs_quotes(text) else text


class SingleColumnSyntax(QuotedSyntax):
    """CSV whose header has no separator, so that an unquoted `,` or `"` is a token."""

    special_chars = "\"',"
    iter_records = CellSyntax.iter_records

    def split(self, record: str) -> list[str]:
        is_unquoted = ("," in record or '"' in record) and not _QUOTED_CELL.fullmatch(record)
        return [_quote_cell(record) if is_unquoted else record]


def _quote_cell(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def detect_tsv_syntax(source: Source) -> CellSyntax:
    """Return a syntax without quoting, unless the header itself is quoted, as R writes it."""
    rows = [line.split("\t") for line in islice(source.iter_lines(), HEADER_SEARCH_ROWS)]
    header_index = find_header([[cell.strip('"\r\n') for cell in cells] for cells in rows])
    is_quoted = header_index is not None and all(map(_QUOTED_CELL.fullmatch, rows[header_index]))
    return QuotedSyntax("\t") if is_quoted else CellSyntax()


def detect_csv_syntax(source: Source) -> CellSyntax:
    """Return the syntax whose separator splits the header or, failing that, most rows."""
    head = islice(source.iter_lines(), HEADER_SEARCH_ROWS)
    lines = [line.rstrip("\r\n") for line in head if line.strip()]
    scores = {}
    for separator in ",;\t|":
        rows = [[cell.strip('" ') for cell in line.split(separator)] for line in lines]
        header_index = find_header(rows)
        widths = Counter(len(cells) for cells in rows[header_index:] if len(cells) > 1)
        consistent_count = max(widths.values(), default=0)
        if header_index is not None and len(rows[header_index]) > 1:
            scores[separator] = (len(rows[header_index]), consistent_count)
        elif header_index is None and consistent_count * 2 > len(rows):
            scores[separator] = (0, consistent_count)
    if not scores:
        return SingleColumnSyntax(",")
    separator = max(scores, key=scores.__getitem__)
    return detect_tab_quoting(source) if separator == "\t" else QuotedSyntax(separator)


def detect_tab_quoting(source: Source) -> CellSyntax:
    """Decide by the first cell that starts with `"`: taggers too name their tables `.csv`."""
    cells = (cell for line in source.iter_lines() if '"' in line for cell in line.split("\t"))
    first_cell = next((cell for cell in cells if cell.startswith('"')), "")
    return QuotedSyntax("\t") if _QUOTED_CELL.fullmatch(first_cell) else CellSyntax()
