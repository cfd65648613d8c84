"""Annotating a table in place."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from postil.document import Analyses, Sentence, Token
from postil.fields import LABEL_METADATA_FIELDS, PROBABILITY_FIELDS
from postil.formats.conversion import ConversionLosses
from postil.formats.dialects import DOTTED_TAG
from postil.formats.output import CLEARABLE_FIELDS, BoundedCache, format_field, iter_tokens
from postil.formats.registry import FORMATS, SourceContents, WriteTarget
from postil.formats.source import Source
from postil.formats.tables.cells import (
    LABEL_COLUMNS,
    NOT_ANNOTATED,
    format_label,
    parse_analyses,
    select_columns,
)
from postil.formats.tables.columns import TableLayout
from postil.formats.tables.escaping import CellSyntax
from postil.formats.tables.header import format_attributes_comment, parse_attributes_comment


class TablePatch:
    """The existing columns that receive the target's fields, and the columns to add."""

    def __init__(self, layout: TableLayout, target: WriteTarget, source: Source) -> None:
        self.layout, dialect = layout, layout.dialect
        fields = tuple(
            dict.fromkeys(
                (*target.fields, *(f for f in target.optional_fields if f in layout.fields))
            )
        )
        columns = select_columns(fields, dialect)
        if dialect:
            requested = {*fields, *dialect.map_fields(fields).values()}
            columns = [column for column in columns if column in requested]
            # Patching keeps the source's sentence breaks, whatever the dialect.
            format_spec = FORMATS["tsv"], replace(dialect, sentence_delimiter="blank line")
            ConversionLosses(SourceContents(fields=fields), *format_spec).warn(source.name)
        self.new_columns = [column for column in columns if column not in layout.fields]
        headings = dialect.headings if dialect else {}
        self.new_headings = [headings.get(column, column) for column in self.new_columns]
        self.existing_columns = {
            layout.fields.index(column): column for column in columns if column in layout.fields
        }
        self.metadata_columns = {
            index: field
            for index, field in enumerate(layout.fields)
            if field in LABEL_METADATA_FIELDS and field not in columns
        }
        """Columns that were not requested, but that must follow a row's labels."""
        self._adds_labels = any(column in LABEL_COLUMNS for column in self.new_columns)
        self.missing_value = dialect.missing_value if dialect else "_"
        label_columns = [column for column in columns if column in LABEL_COLUMNS]
        self._labels = BoundedCache[Analyses, dict[str, str | None]](
            lambda analyses: {column: format_label(analyses, column) for column in label_columns}
        )

    def format_cell(self, token: Token, column: str) -> str | None:
        labels = self._labels[token.analyses]
        return labels[column] if column in labels else format_field(token, column)

    def find_changes(self, token: Token, cells: Sequence[str]) -> dict[int, str]:
        """Return the new text, by column index, of the `cells` that differ from `token`."""
        changes = self._compare_cells(token, cells, self.existing_columns)
        if self.metadata_columns and (
            self._adds_labels or any(self.existing_columns[i] in LABEL_COLUMNS for i in changes)
        ):
            changes |= self._compare_cells(token, cells, self.metadata_columns)
        return changes

    def _compare_cells(
        self, token: Token, cells: Sequence[str], columns: dict[int, str]
    ) -> dict[int, str]:
        labels, changes = self._labels[token.analyses], {}
        for index, column in columns.items():
            cell = cells[index]
            text = labels[column] if column in labels else format_field(token, column)
            if text is None:
                if column in CLEARABLE_FIELDS and cell.strip() not in NOT_ANNOTATED:
                    changes[index] = self.missing_value
            elif text != cell and text != _normalize_cell(cell.strip(), column):
                changes[index] = text
        return changes


def _normalize_cell(cell: str, column: str) -> str | None:
    """Return `cell` as postil would write its value, such as `0.5000` for `0,5`."""
    if column == DOTTED_TAG:
        return format_label(parse_analyses((column,), (cell,)), column)
    if column in PROBABILITY_FIELDS and cell not in NOT_ANNOTATED:
        return f"{float(cell.replace(',', '.')):.4f}"
    return cell


def patch_records(
    source: Source, sentences: Iterable[Sentence], syntax: CellSyntax, patch: TablePatch
) -> Iterator[str]:
    """Yield the records of the text table `source`, annotated from `sentences`."""
    layout, new_columns = patch.layout, patch.new_columns
    separator, width = syntax.separator, len(layout.fields)
    encoded = BoundedCache[str | None, str](
        lambda text: syntax.encode(patch.missing_value if text is None else text)
    )
    headings = [*layout.headings, *patch.new_headings]
    if layout.is_vertical:
        new_header = format_attributes_comment(headings)
    else:
        new_header = separator.join(map(syntax.encode, headings))
    tokens = iter_tokens(sentences)
    token = next(tokens, None)
    # Without a header, the added columns could not be identified later.
    lacks_header = not layout.header_line and (not layout.dialect or layout.dialect.has_header)
    needs_header = lacks_header and token is not None and bool(new_columns)
    for line, record in syntax.iter_records(source):
        body = record.rstrip("\r\n")
        line_end = record[len(body) :]
        if needs_header and not body.startswith("<?xml"):
            needs_header = False
            yield new_header + (line_end or "\n")
        cells = syntax.split(body)
        if token is not None and line == token.line:
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            changes = None
            if patch.existing_columns or patch.metadata_columns:
                changes = patch.find_changes(token, [*map(syntax.decode, cells)])
                for index, text in changes.items():
                    cells[index] = encoded[text]
            if changes or new_columns:
                cells[width:width] = [encoded[patch.format_cell(token, new)] for new in new_columns]
                record = separator.join(cells) + line_end
            token = next(tokens, None)
        elif line == layout.header_line and new_columns:
            if parse_attributes_comment(cells):
                record = new_header + line_end
            else:
                record = separator.join([body, *map(syntax.encode, patch.new_headings)]) + line_end
        elif len(cells) == width > 1:
            record = body + separator * len(new_columns) + line_end
        yield record
