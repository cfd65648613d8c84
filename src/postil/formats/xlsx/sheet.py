"""A worksheet's rows and cells, as a stream.

Only programs write this XML, and it has up to three elements per cell. Regular expressions read it
several times as fast as a parser that calls back for each element.
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from postil.formats.output import BoundedCache
from postil.formats.tables.columns import NumberedRow
from postil.formats.xlsx.archive import WorkbookPart
from postil.formats.xlsx.cells import MAX_COLUMNS, parse_column, unescape_controls

MAX_ROW_CHARACTERS = 10_000_000
STYLE = re.compile(r"""\ss=["'](\d+)["']""")
_MAX_TAG_LENGTH = 10_000
_SHEET_DATA = re.compile(r"<(\w+:|)sheetData\b[^<>]*>")
_ROW_NUMBER = re.compile(r"""\sr=["'](\d{1,7})["']""")
_TYPE = re.compile(r"""\st=["'](\w+)""")
_CHAR_REFERENCE = re.compile(r"&(?:#x([0-9a-fA-F]{1,5})|#(\d{1,6})|(lt|gt|amp|quot|apos));")
_ENTITIES = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}
_CELL_REFERENCE = re.compile(r"""\sr=["']([A-Z]{1,3})\d+["']""")


class ExcelTable(NamedTuple):
    part: WorkbookPart
    name: str
    rows: range
    columns: range
    """Column indices, from 0; `rows` has row numbers, from 1."""
    column_names: list[str]
    max_column_id: int
    has_header: bool
    has_totals: bool
    is_external: bool


class Sheet:
    def __init__(
        self, name: str, part: WorkbookPart, strings: list[str], date_styles: dict[str, datetime]
    ) -> None:
        self.name, self.part = name, part
        self._strings, self._date_styles = strings, date_styles
        self.tables: list[ExcelTable] = []
        self.prolog = self._read_prolog()
        """The XML before the first row."""
        start = _SHEET_DATA.search(self.prolog)
        self.prefix = p = start[1] if start else ""
        # A leading reference is captured separately, so that the rest of the cell can be cached.
        self._cell_pattern = re.compile(
            rf'<{p}c(?: r="([A-Z]{{1,3}})\d+")?((?=[\s/>])[^<>]*+'
            rf"(?:(?<=/)>|[^<]*+(?:<(?!/{p}c>)[^<]*+)*+(?:</{p}c>)?))"
        )
        self._row_pattern = re.compile(rf'<{p}row\b(?: r="(\d{{1,7}})")?([^<>]*)>')
        self._text_pattern = re.compile(rf"(?s)<{p}rPh\b.*?(?:</{p}rPh>|\Z)|<{p}t\b[^<>]*>([^<]*)")
        self._value_pattern = re.compile(rf"<{p}v\b[^<>]*>([^<]+)")
        self.formula_pattern = re.compile(rf"<{p}f\b[^<>]*>([^<]*)")
        self._values = BoundedCache(self._parse_cell)

    def iter_fragments(self) -> Iterator[tuple[int, str, str]]:
        """Yield each row's number, start tag and remaining XML. Other XML has the number 0."""
        end_tag, number, remainder = f"</{self.prefix}row>", 0, ""
        skip_count = len(self.prolog)
        for block in self.part.iter_blocks():
            *rows, remainder = (remainder + block[skip_count:]).split(end_tag)
            skip_count = max(0, skip_count - len(block))
            for row in rows:
                offset = 0
                while tag := self._row_pattern.search(row, offset):
                    number_match = tag if tag[1] else _ROW_NUMBER.search(tag[2])
                    previous, number = number, int(number_match[1]) if number_match else number + 1
                    if number <= previous:
                        raise self.part.build_error(f"row {number} is out of order")
                    if tag[2][-1:] != "/":
                        break
                    yield 0, "", row[offset : tag.end()]
                    offset = tag.end()
                else:
                    raise self.part.build_error(f"row {number + 1} has no start")
                end = tag.end()
                yield number, row[offset:end], row[end:]
            if len(remainder) > MAX_ROW_CHARACTERS:
                yield 0, "", (remainder := self._require_no_cells(remainder))[:-_MAX_TAG_LENGTH]
                remainder = remainder[-_MAX_TAG_LENGTH:]
        if not remainder.rstrip().endswith("worksheet>"):
            raise self.part.build_error(f"the sheet '{self.name}' is truncated")
        yield 0, "", self._require_no_cells(remainder)

    def iter_rows(self, width: int = 0, truncate: bool = True) -> Iterator[NumberedRow]:
        """Yield each row's texts, padded to `width` if given. Missing rows yield one empty row."""
        last, totals_rows = 0, {table.rows.stop - 1 for table in self.tables if table.has_totals}
        for number, _, content in self.iter_fragments():
            if number:
                if number > last + 1:
                    yield last + 1, []
                last = number
                cells = [] if number in totals_rows else self.parse_row(content)
                if width and len(cells) != width:
                    cells = (cells[:width] if truncate else cells) + [""] * (width - len(cells))
                yield number, cells

    def is_within(self, width: int) -> bool:
        """Return True only if every cell, even an empty one, is in the first `width` columns."""
        find_columns = re.compile(rf'<{self.prefix}c(?: r="([A-Z]{{1,3}})\d|[\s/>])').findall
        columns: set[str] = set()
        remainder = ""
        for block in self.part.iter_blocks():
            complete, bracket, remainder = (remainder + block).rpartition("<")
            remainder = bracket + remainder[:_MAX_TAG_LENGTH]
            columns.update(find_columns(complete))
        return all(0 <= parse_column(column) < width for column in columns)

    def parse_row(self, content: str) -> list[str]:
        """Return the texts in a row's XML `content`, up to the last that is not empty."""
        texts: list[str] = []
        index = -1
        for column, remainder in self._cell_pattern.findall(content):
            index = parse_column(column) if column else self._parse_cell_column(remainder, index)
            if text := self._values[remainder]:
                if index != len(texts):
                    if not len(texts) < index < MAX_COLUMNS:
                        raise self.part.build_error("a cell is out of order")
                    texts += [""] * (index - len(texts))
                texts.append(text)
        return texts

    def find_cell_spans(self, content: str) -> dict[int, tuple[int, int]]:
        """Map each column index to its cell's (start, end) in the row's XML `content`."""
        spans = {}
        index = -1
        for cell in self._cell_pattern.finditer(content):
            index = parse_column(cell[1]) if cell[1] else self._parse_cell_column(cell[2], index)
            spans[index] = cell.span()
        return spans

    def ends_before(self, content: str, index: int) -> bool:
        """Return True only if `content` ends with a cell to the left of the column `index`."""
        last = self._cell_pattern.match(content, content.rfind(f"<{self.prefix}c "))
        return bool(last and last.end() == len(content) and 0 <= parse_column(last[1]) < index)

    def _parse_cell_column(self, remainder: str, previous: int) -> int:
        reference = _CELL_REFERENCE.search(remainder, 0, remainder.find(">"))
        return parse_column(reference[1]) if reference else previous + 1

    def _read_prolog(self) -> str:
        text = ""
        for block in self.part.iter_blocks():
            text += block
            if start := _SHEET_DATA.search(text):
                return text[: start.end()]
            if len(text) > MAX_ROW_CHARACTERS:
                break
        raise self.part.build_error(f"the sheet '{self.name}' has no data")

    def _require_no_cells(self, text: str) -> str:
        if self._cell_pattern.search(text):
            raise self.part.build_error(f"a row of the sheet '{self.name}' does not end")
        return text

    def _parse_cell(self, cell: str) -> str:
        """Return the text of `cell`. A formula gives its cached result, or else its own text."""
        type_match = _TYPE.search(cell, 0, cell.find(">"))
        type_name = type_match[1] if type_match else "n"
        if "<!" in cell:
            raise self.part.build_error("a cell has a comment or CDATA section")
        if type_name == "inlineStr":
            return _unescape_text("".join(self._text_pattern.findall(cell)))
        value = self._value_pattern.search(cell)
        formula = self.formula_pattern.search(cell)
        if formula and (type_name == "e" or (type_name != "str" and not value)):
            return "=" + _unescape_text(formula[1])
        if not value:
            return ""
        try:
            if type_name == "s":
                return self._strings[int(value[1])]
            if type_name == "n":
                style, number = STYLE.search(cell, 0, cell.find(">")), float(value[1])
                epoch = self._date_styles.get(style[1]) if style else None
                return (_format_date(number, epoch) if epoch else None) or f"{number:.15g}"
        except (ValueError, IndexError) as error:
            raise self.part.build_error(f"a cell has the value '{value[1][:20]}'") from error
        if type_name == "b":
            return "TRUE" if value[1] == "1" else "FALSE"
        return _unescape_text(value[1])


def _format_date(days: float, epoch: datetime) -> str | None:
    """Return the ISO 8601 date and time `days` after `epoch`, or None if it is out of range."""
    if not 0 <= days < 2_900_000:
        return None
    moment = epoch + timedelta(seconds=round(days * 86_400))
    if days < 1:
        return moment.time().isoformat()
    if days < 60 and epoch.year < 1900:  # Excel treats 1900 as a leap year.
        moment += timedelta(1)
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def _unescape_text(text: str) -> str:
    return unescape_controls(_CHAR_REFERENCE.sub(_resolve_reference, text) if "&" in text else text)


def _resolve_reference(reference: re.Match[str]) -> str:
    hexadecimal, decimal, name = reference.groups()
    if name:
        return _ENTITIES[name]
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return reference[0] if 0xD800 <= code <= 0xDFFF else chr(code)
