import io
import re
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from openpyxl.worksheet.filters import AutoFilter, SortState
from openpyxl.worksheet.table import Table, TableColumn

from postil.errors import InputError, OutputError, PostilWarning

pytestmark = pytest.mark.filterwarnings("error::postil.errors.PostilWarning")

SHEET = "xl/worksheets/sheet1.xml"


def build_workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def save_workbook(book):
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def load_sheet(data):
    return openpyxl.load_workbook(io.BytesIO(data)).worksheets[0]


def read_parts(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_parts(parts):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return stream.getvalue()


def test_write_stores_strings_and_numbers(read_data, serialize):
    table = "form\tconfidence\n=1+1\t0.25\n<script>\t1\n\n007\t0\n"
    data = serialize(read_data(table), "xlsx")
    sheet = load_sheet(data)
    assert list(sheet.values) == [
        ("form", "confidence"),
        ("=1+1", 0.25),
        ("<script>", 1),
        (None, None),
        ("007", 0),
    ]
    assert sheet["A2"].data_type == "s"
    assert serialize(read_data(table), "xlsx") == data


def test_patch_changes_only_label_cells(read_data, serialize, add_labels):
    book = build_workbook(
        ["Das Lied"], [], ["Vers", "Word", "Lemma", "Summe"], [1, "Uns", "wir", "=A4*2"], [2, 1200]
    )
    book.active["C5"].font = Font(bold=True)
    chart = BarChart()
    chart.add_data(Reference(book.active, 1, 4, 1, 5))
    book.create_sheet("Bild").add_chart(chart)
    data = save_workbook(book)
    tagged = serialize(add_labels(read_data(data)))
    sheet = load_sheet(tagged)
    assert list(sheet.values)[2:] == [
        ("Vers", "Word", "Lemma", "Summe", "pos", "morph"),
        (1, "Uns", "wir", "=A4*2", "X", "Nom.Sg"),
        (2, 1200, "1200", None, "X", "Nom.Sg"),
    ]
    assert sheet["C5"].font.bold
    assert read_parts(tagged) | {SHEET: b""} == read_parts(data) | {SHEET: b""}
    assert serialize(add_labels(read_data(tagged))) == tagged


def test_patch_keeps_value_beyond_sampled_rows(read_data, serialize, add_labels):
    data = save_workbook(build_workbook(["form"], *[["a"]] * 1100, ["b", "note"]))
    assert list(load_sheet(serialize(add_labels(read_data(data)))).values)[-1][:3] == (
        "b",
        "note",
        "X",
    )
    with pytest.warns(PostilWarning, match=r"column 2 \(which has no heading\)"):
        serialize(read_data(data), "tsv")


def test_read_formats_dates_numbers_and_booleans(read_data, serialize):
    values = [date(1999, 3, 1), datetime(2020, 1, 2, 3, 4), time(9, 30), 2.5, True, "a & <b>"]
    data = save_workbook(build_workbook(["form", "note"], *[["a", value] for value in values]))
    assert [line[2:] for line in serialize(read_data(data), "tsv").splitlines()[1:-1]] == [
        "1999-03-01",
        "2020-01-02 03:04:00",
        "09:30:00",
        "2.5",
        "TRUE",
        "a & <b>",
    ]


def test_patch_supports_prefixes_rich_text_and_missing_references(read_data, serialize, add_labels):
    rows = (
        '<x:row><x:c t="inlineStr"><x:is><x:t>form</x:t></x:is></x:c></x:row>'
        '<x:row><x:c t="inlineStr"><x:is><x:r><x:t>W</x:t></x:r><x:r><x:t>&#238;p</x:t></x:r>'
        "</x:is></x:c></x:row>"
    )
    sheet = (
        '<x:worksheet xmlns:x="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
        f"<x:sheetData>{rows}</x:sheetData></x:worksheet>"
    )
    data = write_parts(read_parts(save_workbook(build_workbook())) | {SHEET: sheet})
    tagged = load_sheet(serialize(add_labels(read_data(data))))
    assert list(tagged.values)[1] == ("Wîp", "X", "Nom.Sg", "wîp")


def test_read_selects_first_sheet_with_header(read_data, list_tokens):
    book = build_workbook(["About", "this file"])
    for name in ("A", "B"):
        sheet = book.create_sheet(name)
        sheet.append(["form"])
        sheet.append([name])
    with pytest.warns(PostilWarning, match="Only the sheet 'A' is read, not 'B'"):
        assert list_tokens(read_data(save_workbook(book))) == [["A"]]


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda parts: write_parts(parts)[:-30], "not a valid .xlsx file"),
        (lambda parts: write_parts(parts | {SHEET: parts[SHEET][:-20]}), "is truncated"),
        (lambda parts: write_parts({SHEET: parts[SHEET]}), "not a valid .xlsx file"),
        (lambda parts: write_parts(parts | {"filler": bytes(20_000_000)}), "would expand to 20 MB"),
        (
            lambda parts: write_parts(parts | dict.fromkeys(map(str, range(10_000)), "")),
            "10,000 parts",
        ),
    ],
)
def test_read_corrupt_or_oversized_workbook_is_refused(read_data, list_tokens, corrupt, message):
    with pytest.raises(InputError, match=f"a.xlsx: .*{message}"):
        list_tokens(
            read_data(corrupt(read_parts(save_workbook(build_workbook(["form"], ["a"])))), "a.xlsx")
        )


@pytest.mark.parametrize("note", [None, "Lemma?", 1290])
def test_patch_extends_table_over_new_columns(read_data, serialize, add_labels, note):
    book = build_workbook(
        ["Titel"], ["Vers", "Wort", note], [1, "Ein", "x"], [2, "ritter"], ["Summe"]
    )
    table = Table(displayName="Text", ref="A2:B5", totalsRowCount=1)
    table.tableColumns = [TableColumn(id=4, name="Vers"), TableColumn(id=7, name="Wort")]
    table.autoFilter, table.sortState = AutoFilter("A2:B4"), SortState(ref="A3:B4")
    book.active.add_table(table)
    tagged = serialize(add_labels(read_data(save_workbook(book))))
    sheet = load_sheet(tagged)
    table = sheet.tables["Text"]
    assert (table.ref, table.autoFilter.ref, table.sortState.ref) == ("A2:F5", "A2:F4", "A3:F4")
    assert table.column_names == [cell.value for cell in sheet[2]]
    assert table.column_names[2:] == [str(note or "column 3"), "pos", "morph", "lemma"]
    assert [column.id for column in table.tableColumns] == [4, 7, 8, 9, 10, 11]
    assert b'tableColumns count="6"' in read_parts(tagged)["xl/tables/table1.xml"]
    assert [cell.value for cell in sheet["F"][2:]] == ["ein", "ritter", None]
    assert serialize(add_labels(read_data(tagged))) == tagged


def test_patch_extends_only_filter_of_token_sheet(read_data, serialize, add_labels):
    book = build_workbook(["form"], ["Ein"])
    book.active.title = "Hartmann's & Co"
    book.active.auto_filter.ref = book.create_sheet("Other").auto_filter.ref = "A1:A2"
    tagged = serialize(add_labels(read_data(save_workbook(book))))
    assert load_sheet(tagged).auto_filter.ref == "A1:D2"
    names = re.findall(rb"!([^<]*)</definedName>", read_parts(tagged)["xl/workbook.xml"])
    assert names == [b"$A$1:$D$2", b"$A$1:$A$2"]


def test_patch_table_blocked_by_another_is_refused(read_data, serialize, add_labels):
    book = build_workbook(["form", None, "siglum"], ["Ein", None, "B"])
    book.active.add_table(Table(displayName="Text", ref="A1:A2"))
    book.active.add_table(Table(displayName="Sigla", ref="C1:C2"))
    with pytest.raises(OutputError, match="The Table 'Text' cannot grow to column F"):
        serialize(add_labels(read_data(save_workbook(book))))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Iwein", "Token", "Swer"], ["Swer"]),
        (["Iwein", "Buch I", "form", "Swer"], ["Swer"]),
        (["Iwein", None, "Wort", "Swer"], ["Swer"]),
        (["Dieses", "Wort", "gilt"], ["Dieses", "Wort", "gilt"]),
        (["The", "form", "is"], ["The", "form", "is"]),
    ],
)
def test_read_one_word_title_is_not_a_token(read_data, list_tokens, cells, expected):
    data = save_workbook(build_workbook(*([cell] for cell in cells)))
    assert list_tokens(read_data(data)) == [expected]
