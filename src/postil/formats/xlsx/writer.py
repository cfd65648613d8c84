"""A new workbook with one sheet of tokens."""

from collections.abc import Iterable, Iterator, Sequence

from postil.document import Sentence
from postil.errors import OutputError
from postil.formats.output import encode_text
from postil.formats.registry import WriteTarget
from postil.formats.tables.writer import encode_sheet_rows
from postil.formats.xlsx.archive import write_archive
from postil.formats.xlsx.cells import MAX_ROWS, encode_number, encode_string, format_column

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPES = "application/vnd.openxmlformats"
_SHEET = "xl/worksheets/sheet1.xml"


def _format_rels(**targets: str) -> str:
    links = "".join(
        f'<Relationship Id="{type_name}" Type="{_LINKS}/{type_name}" Target="{target}"/>'
        for type_name, target in targets.items()
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'


def _format_content_type(part: str, type_name: str) -> str:
    content_type = f"{_TYPES}-officedocument.spreadsheetml.{type_name}+xml"
    return f'<Override PartName="/{part}" ContentType="{content_type}"/>'


_FIXED_PARTS = {
    "[Content_Types].xml": (
        f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        f'<Default Extension="rels" ContentType="{_TYPES}-package.relationships+xml"/>'
        f"{_format_content_type('xl/workbook.xml', 'sheet.main')}"
        f"{_format_content_type('xl/styles.xml', 'styles')}"
        f"{_format_content_type(_SHEET, 'worksheet')}</Types>"
    ),
    "_rels/.rels": _format_rels(officeDocument="xl/workbook.xml"),
    "xl/workbook.xml": (
        f'<workbook xmlns="{_MAIN}" xmlns:r="{_LINKS}">'
        '<sheets><sheet name="tokens" sheetId="1" r:id="worksheet"/></sheets></workbook>'
    ),
    "xl/_rels/workbook.xml.rels": _format_rels(
        worksheet="worksheets/sheet1.xml", styles="styles.xml"
    ),
    "xl/styles.xml": (
        f'<styleSheet xmlns="{_MAIN}">'
        '<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>'
        '<fills count="2"><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills>'
        '<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>'
        '<cellXfs count="1"><xf xfId="0"/></cellXfs>'
        '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
        "</styleSheet>"
    ),
}


def write(sentences: Iterable[Sentence], target: WriteTarget) -> None:
    write_rows(encode_sheet_rows(sentences, target, encode_string, encode_number), target)


def write_rows(rows: Iterable[Sequence[str]], target: WriteTarget) -> None:
    """Write a header and data `rows`, whose cells come from `encode_string` or `encode_number`."""
    fixed = [(name, [(_DECLARATION + xml).encode()]) for name, xml in _FIXED_PARTS.items()]
    sheet = encode_text(_iter_sheet_xml(rows, target), target)
    write_archive([*fixed, (_SHEET, sheet)], target.stream)


def _iter_sheet_xml(rows: Iterable[Sequence[str]], target: WriteTarget) -> Iterator[str]:
    yield (
        f'{_DECLARATION}<worksheet xmlns="{_MAIN}"><sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView>'
        '</sheetViews><sheetFormatPr baseColWidth="18" defaultRowHeight="15"/><sheetData>'
    )
    template = ""
    for row, cells in enumerate(rows, 1):
        if not cells:
            continue
        if row > MAX_ROWS:
            message = f"A sheet holds at most {MAX_ROWS:,} rows, and this text needs more."
            raise OutputError(message, "Write it as csv or tsv.", target.name)
        if not template:
            tags = (f'<c r="{format_column(i)}{{0}}"{{{i + 1}}}' for i in range(len(cells)))
            template = f'<row r="{{0}}">{"".join(tags)}</row>'
        yield template.format(str(row), *cells)
    yield "</sheetData></worksheet>"
