"""Extending a sheet's Tables and filters over its label columns (ECMA-376 part 1, 18.3 and 18.5).

A sort moves only the cells in such a range, so labels outside it would lose their forms.
"""

import re
from html import escape, unescape

from postil.errors import OutputError
from postil.formats.xlsx.cells import CELL_RANGE, escape_controls, format_column, parse_column
from postil.formats.xlsx.sheet import ExcelTable, Sheet
from postil.formats.xlsx.workbook import Workbook

_RANGE_ATTRIBUTE = re.compile(
    r"""(<(?:\w+:)?(?:table|autoFilter|sortState)(?:\s[^<>]*?)?\sref=["'])([^"']*)"""
)
_FILTER_NAME = re.compile(r"""(["']_xlnm\._FilterDatabase["'][^<>]*>([^<]*)!)([^<!]*)""")
_COLUMN_COUNT = re.compile(r"""(<(?:\w+:)?tableColumns\s[^<>]*?count=["'])\d+""")
_COLUMNS_END = re.compile(r"</(\w+:|)tableColumns>")


class RangeExtender:
    """Extends each range of `sheet` that contains `form_column` to `last_column` (indices)."""

    def __init__(self, sheet: Sheet, form_column: int, last_column: int) -> None:
        self._sheet, self._form_column, self._last_column = sheet, form_column, last_column
        self.header_cells: dict[int, dict[int, str]] = {}
        """By row and column index, the texts that must equal the names of new Table columns."""

    def extend_attributes(self, xml: str) -> str:
        return _RANGE_ATTRIBUTE.sub(lambda match: match[1] + self._extend_range(match[2]), xml)

    def extend_parts(self, workbook: Workbook, headings: dict[int, str]) -> dict[str, bytes]:
        """Return the changed parts besides the sheet. `headings` names columns by index."""
        parts = {}
        for part, table in [(workbook.part, None), *((t.part, t) for t in self._sheet.tables)]:
            old_xml = "".join(part.iter_blocks())
            if table is None:
                new_xml = _FILTER_NAME.sub(self._extend_filter_name, old_xml)
            else:
                new_xml = self._extend_table(old_xml, table, headings)
            if new_xml != old_xml:
                parts[part.entry_name] = new_xml.encode(part.encoding)
        return parts

    def _extend_range(self, text: str) -> str:
        if match := CELL_RANGE.fullmatch(text):
            first, first_row, last, last_row = match.groups()
            last, last_row = (last, last_row) if last else (first, first_row)
            if parse_column(first) <= self._form_column <= parse_column(last) < self._last_column:
                sign, last = "$" * text.startswith("$"), format_column(self._last_column)
                return f"{sign}{first}{first_row}:{sign}{last}{last_row}"
        return text

    def _extend_filter_name(self, match: re.Match[str]) -> str:
        names = self._sheet.name, "'" + self._sheet.name.replace("'", "''") + "'"
        return match[1] + self._extend_range(match[3]) if unescape(match[2]) in names else match[0]

    def _extend_table(self, xml: str, table: ExcelTable, headings: dict[int, str]) -> str:
        if not table.columns.start <= self._form_column < table.columns.stop <= self._last_column:
            return xml
        new_columns = range(table.columns.stop, self._last_column + 1)
        if table.is_external or any(
            other.columns.start in new_columns
            and max(other.rows.start, table.rows.start) < min(other.rows.stop, table.rows.stop)
            for other in self._sheet.tables
        ):
            raise OutputError(
                f"The Table '{table.name}' cannot grow to column {format_column(self._last_column)}"
                ": it has an external data source, or another Table is in the way.",
                "Add empty columns for the labels to it, such as pos, morph and lemma.",
                self._sheet.part.name,
            )
        names = {name.casefold() for name in table.column_names}
        elements, end = [], _COLUMNS_END.search(xml)
        if end is None:
            raise self._sheet.part.build_error(f"the Table '{table.name}' has no columns")
        for column_id, index in enumerate(new_columns, table.max_column_id + 1):
            name = headings.get(index) or f"column {index + 1}"
            while name.casefold() in names:  # Excel requires unique names, whatever their case.
                name += f" {index + 1}"
            names.add(name.casefold())
            if table.has_header:
                self.header_cells.setdefault(table.rows.start, {})[index] = name
            name = escape(escape_controls(name)).replace("\n", "_x000a_")
            elements.append(f'<{end[1]}tableColumn id="{column_id}" name="{name}"/>')
        xml = xml[: end.start()] + "".join(elements) + xml[end.start() :]
        column_count = len(table.column_names) + len(elements)
        return self.extend_attributes(_COLUMN_COUNT.sub(rf"\g<1>{column_count}", xml))
