"""Excel workbooks.

Annotation goes into the XML of one sheet, and the other parts of the archive are copied. A library
that loads and saves the workbook would drop charts and whatever else it does not support.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

from postil.document import Sentence
from postil.errors import InputError, PostilError, warn
from postil.formats.output import encode_text
from postil.formats.registry import SourceContents, WriteTarget
from postil.formats.source import Source
from postil.formats.tables.cells import LABEL_COLUMNS
from postil.formats.tables.columns import SAMPLE_ROWS, TableLayout, infer_layout, inspect_rows
from postil.formats.tables.patcher import TablePatch
from postil.formats.tables.reader import read_rows
from postil.formats.xlsx.archive import write_archive
from postil.formats.xlsx.patcher import SheetPatch
from postil.formats.xlsx.sheet import Sheet
from postil.formats.xlsx.workbook import Workbook
from postil.formats.xlsx.writer import write as write
from postil.formats.zip_archive import open_archive


def read(source: Source) -> Iterator[Sentence]:
    if not source.read_head(1):
        return
    with _open_tables(source) as (_, ((sheet, layout), *others)):
        if unread := [f"'{other.name}'" for other, columns in others if columns.header_line]:
            warn(
                f"{source.name}: Only the sheet '{sheet.name}' is read, not {', '.join(unread)}. "
                "Save each sheet of tokens as a separate workbook."
            )
        # Parsing a row is slow, so the patcher gets the cells if it may change their labels.
        has_labels = not set(LABEL_COLUMNS).isdisjoint(layout.fields)
        yield from read_rows(sheet.iter_rows(len(layout.fields)), layout, source, has_labels)


def inspect_contents(source: Source) -> SourceContents:
    if not source.read_head(1):
        return SourceContents()
    with _open_tables(source) as (workbook, ((sheet, layout), *_)):
        contents = inspect_rows(sheet.iter_rows(len(layout.fields), truncate=False), layout)
        others = ("the other sheets",) if len(workbook.sheets) > 1 else ()
        return replace(contents, structure=(*contents.structure, *others))


def patch(source: Source, sentences: Iterable[Sentence], target: WriteTarget) -> None:
    if not source.read_head(1):
        return
    with _open_tables(source) as (workbook, ((sheet, layout), *_)):
        table_patch = TablePatch(layout, target, source)
        parts: dict[str, Iterable[bytes]]
        parts = {name: workbook.get_part(name).iter_bytes() for name in workbook.archive.namelist()}
        sheet_patch = SheetPatch(sheet, table_patch)
        parts |= {name: [data] for name, data in sheet_patch.extend_ranges(workbook).items()}
        sheet_xml = sheet_patch.iter_xml(sentences)
        parts[sheet.part.entry_name] = encode_text(sheet_xml, target, sheet.part.encoding)
        write_archive(parts.items(), target.stream)
    if table_patch.new_columns and not layout.header_line:
        columns = ",".join([*layout.headings, *table_patch.new_columns])
        warn(f"{source.name}: The sheet has no header row. Its columns are now {columns}.")


@contextmanager
def _open_tables(source: Source) -> Iterator[tuple[Workbook, list[tuple[Sheet, TableLayout]]]]:
    """Yield the workbook and its sheets that are tables, those with a header first."""
    with open_archive(source) as archive:
        workbook = Workbook(archive, source)
        tables: list[tuple[Sheet, TableLayout]] = []
        empty_tables, errors = tables.copy(), []
        for sheet in workbook.sheets:
            sample = list(islice(sheet.iter_rows(), SAMPLE_ROWS))
            width = max((len(cells) for _, cells in sample), default=0)
            for _, cells in sample:
                cells += [""] * (width - len(cells))
            try:
                (tables if width else empty_tables).append((sheet, infer_layout(sample, source)))
            except PostilError as error:
                errors.append(error)
        tables.sort(key=lambda table: not table[1].header_line)
        if errors and not (tables and tables[0][1].header_line):
            raise errors[0]
        if not workbook.sheets:
            raise InputError("This workbook has no visible sheet.", "Unhide one.", source.name)
        yield workbook, tables or empty_tables
