"""A workbook's sheets, shared strings and date styles."""

import posixpath
import re
from datetime import datetime
from zipfile import ZipFile

from postil.formats import xml
from postil.formats.source import ReadOptions, Source
from postil.formats.xlsx.archive import WorkbookPart
from postil.formats.xlsx.cells import CELL_RANGE, parse_column, unescape_controls
from postil.formats.xlsx.sheet import ExcelTable, Sheet
from postil.formats.zip_archive import build_corruption_error

_BUILT_IN_DATE_FORMATS = frozenset(map(str, (*range(14, 23), 45, 47)))
_FORMAT_LITERAL = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')


class Workbook:
    def __init__(self, archive: ZipFile, source: Source) -> None:
        self.archive, self._source = archive, source
        main_parts = self.find_related_parts("", "officeDocument")
        if not main_parts:
            raise build_corruption_error(source, "it has no workbook part")
        self.part = next(iter(main_parts.values()))
        sheet_parts = self.find_related_parts(self.part.entry_name, "worksheet")
        strings, date_styles = self._read_strings(), self._read_date_styles()
        self.sheets = [
            Sheet(sheet.get("name") or "", sheet_parts[value], strings, date_styles)
            for sheet in xml.iter_subtrees(self.part, "sheet")
            if sheet.get("state") in (None, "visible")
            for name, value in sheet.attributes.items()
            if name.endswith(":id") and value in sheet_parts
        ]
        """The visible worksheets, in tab order."""
        for sheet in self.sheets:
            parts = self.find_related_parts(sheet.part.entry_name, "table").values()
            sheet.tables = list(map(_read_table, parts))

    def get_part(self, entry_name: str) -> WorkbookPart:
        path, name = self._source.path, self._source.name
        options = ReadOptions(max_bytes=self._source.options.max_bytes)
        return WorkbookPart(path, name, options, archive=self.archive, entry_name=entry_name)

    def find_related_parts(self, entry_name: str, type_name: str) -> dict[str, WorkbookPart]:
        """Map relationship ids to the parts of type `type_name` that `entry_name` refers to."""
        directory, name = posixpath.split(entry_name)
        relationships = self.get_part(posixpath.join(directory, "_rels", f"{name}.rels"))
        if entry_name and relationships.entry_name not in self.archive.namelist():
            return {}
        return {
            link.get("Id") or "": self.get_part(
                posixpath.normpath(posixpath.join(directory, link.get("Target") or "")).lstrip("/")
            )
            for link in xml.iter_subtrees(relationships, "Relationship")
            if (link.get("Type") or "").endswith(f"/{type_name}")
        }

    def _read_strings(self) -> list[str]:
        return [
            unescape_controls(
                "".join(t.text for t in item.iter_descendants("t") if not t.find_ancestor("rPh"))
            )
            for part in self.find_related_parts(self.part.entry_name, "sharedStrings").values()
            for item in xml.iter_subtrees(part, "si")
        ]

    def _read_date_styles(self) -> dict[str, datetime]:
        """Map the id of each date style to its epoch. Only the style tells a date from a number."""
        styles = next(iter(self.find_related_parts(self.part.entry_name, "styles").values()), None)
        if styles is None:
            return {}
        properties = xml.iter_subtrees(self.part, "workbookPr")
        is_1904 = any(element.get("date1904") in ("1", "true") for element in properties)
        date_formats = _BUILT_IN_DATE_FORMATS | {
            element.get("numFmtId") or ""
            for element in xml.iter_subtrees(styles, "numFmt")
            if re.search("(?i)[dmyhs]", _FORMAT_LITERAL.sub("", element.get("formatCode") or ""))
        }
        return {
            str(style_id): datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
            for cell_styles in xml.iter_subtrees(styles, "cellXfs")
            for style_id, style in enumerate(cell_styles.iter_descendants("xf"))
            if style.get("numFmtId") in date_formats
        }


def _read_table(part: WorkbookPart) -> ExcelTable:
    table, columns = xml.read_root(part), list(xml.iter_subtrees(part, "tableColumn"))
    match = CELL_RANGE.fullmatch((table.get("ref") or "").replace("$", ""))
    try:
        first, first_row, last, last_row = match.groups() if match else ()
        return ExcelTable(
            part=part,
            name=table.get("displayName") or "",
            rows=range(int(first_row), int(last_row or first_row) + 1),
            columns=range(parse_column(first), parse_column(last or first) + 1),
            column_names=[unescape_controls(column.get("name") or "") for column in columns],
            max_column_id=max(int(column.get("id") or "") for column in columns),
            has_header=table.get("headerRowCount") != "0",
            has_totals=table.get("totalsRowCount") not in (None, "0"),
            is_external=table.get("tableType") not in (None, "worksheet"),
        )
    except ValueError as error:
        raise part.build_error(f"{part.entry_name} has an invalid range or column id") from error
