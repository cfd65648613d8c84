"""Which column of a table holds which field. The order is never guessed silently."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from postil.errors import InputError, UsageError
from postil.fields import LEMMA, MORPH, POS, sort_fields
from postil.formats.dialects import DIALECTS, DOTTED_TAG, FORM, GALAHAD, PIE, SENTENCE_ID, Dialect
from postil.formats.registry import SourceContents
from postil.formats.source import Source
from postil.formats.tables import header
from postil.formats.tables.header import MARKUP, get_field, map_headings, normalize_heading

SAMPLE_ROWS = 1000
_CONVERTIBLE_MARKUP = re.compile(r'</?s>|<g\s*/>|<(text|doc)( id="[^"]*")?>|</(text|doc)>')
NumberedRow = tuple[int, list[str]]
"""A row's line number and its cells."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TableLayout:
    headings: tuple[str, ...]
    fields: tuple[str | None, ...]
    """Each column's field, or None for a custom column."""
    header_line: int = 0
    """The header's line number, or 0 if there is no header."""
    dialect: Dialect | None
    is_vertical: bool
    """Whether every line of markup is structure, even if token rows also have only one cell."""

    @property
    def other_columns(self) -> dict[str, int | str]:
        columns: dict[str, int | str] = {}
        for index, (heading, field) in enumerate(zip(self.headings, self.fields, strict=True)):
            if field in (None, SENTENCE_ID) and heading:
                columns[f"{heading} {index + 1}" if heading in columns else heading] = index
        return columns


def infer_layout(
    sample: Sequence[NumberedRow], source: Source, is_vertical: bool = False
) -> TableLayout:
    """Infer the layout from `sample`, a table's first rows, and from --columns and --dialect."""
    options = source.options
    dialect = DIALECTS[options.dialect] if options.dialect else None
    is_vertical = is_vertical or (dialect is not None and dialect.format == "vertical")
    rows = [cells for _, cells in sample]
    columns = [column.strip() for column in options.columns or ()]
    header_index = _find_header_index(rows[: header.HEADER_SEARCH_ROWS], columns, is_vertical)
    if header_index is not None:
        header_line, cells = sample[header_index]
        headings = header.parse_attributes_comment(cells) or [cell.strip() for cell in cells]
        fields = map_headings(_rename_headings(headings, columns))
        body = rows[header_index + 1 :]
        used = {index for row in body for index, cell in enumerate(row) if cell.strip()}
    elif any("=" in column for column in columns):
        message = f"No row has the headings in --columns {','.join(columns)}."
        raise InputError(message, "Check their spelling.", source.name)
    else:
        data_rows = [row for row in sample if _is_data_row(row[1])]
        width = len(data_rows[0][1]) if data_rows else 1
        if columns:
            fields = map_headings(columns)
        else:
            dialect = dialect or (GALAHAD if header.has_tdn_tags(rows) else None)
            if dialect is GALAHAD:
                width = max((len(cells) for _, cells in data_rows), default=1)
            columns = _get_default_columns(data_rows, dialect, source)[:width]
            fields = [name if name == DOTTED_TAG else get_field(name) for name in columns]
        header_line, used = 0, set(range(len(columns), width))
        headings, fields = columns + [""] * len(used), fields + [None] * len(used)
    _validate_fields(fields, source, header_line)
    return TableLayout(
        headings=tuple(
            heading or (f"column {index + 1}" if index in used else "")
            for index, heading in enumerate(headings)
        ),
        fields=tuple(fields),
        header_line=header_line,
        dialect=dialect,
        is_vertical=is_vertical,
    )


def _is_data_row(cells: Sequence[str]) -> bool:
    is_comment = len(cells) == 1 and (MARKUP.fullmatch(cells[0].strip()) or cells[0][:2] == "# ")
    return any(cell.strip() for cell in cells) and not is_comment


def _parse_column_pairs(columns: Sequence[str]) -> dict[str, str]:
    """Map the normalized heading of each `name=heading` in `columns` to its name."""
    pairs = (column.split("=", 1) for column in columns if "=" in column)
    return {normalize_heading(heading): name for name, heading in pairs}


def _find_header_index(
    rows: list[list[str]], columns: Sequence[str], is_vertical: bool
) -> int | None:
    if expected := _parse_column_pairs(columns).keys():
        headings = (set(map(normalize_heading, cells)) for cells in rows)
        return next((index for index, names in enumerate(headings) if expected <= names), None)
    index = header.find_header(rows)
    if index is not None:
        cells = rows[index]
        known_count = sum(get_field(cell) is not None for cell in cells)
        # Where no header is expected, a first token `word` is a token.
        if not (known_count == 1 and (is_vertical or (columns and len(cells) == 1))):
            return index
        if columns and normalize_heading(cells[0]) == normalize_heading(columns[0]):
            return index
    index = next((index for index, cells in enumerate(rows) if len(cells) > 1 and any(cells)), None)
    if index is not None and len(columns) > 1 and _matches_columns(rows[index], columns):
        return index
    return None


def _matches_columns(cells: Sequence[str], columns: Sequence[str]) -> bool:
    """Return whether a header such as `Beleg Lemma` agrees with `columns` on a label column."""
    pairs = zip(map(get_field, cells), map(get_field, columns), strict=False)
    has_match = any(field == expected and field not in (None, FORM) for field, expected in pairs)
    return has_match and len(set(map(normalize_heading, cells))) == len(cells)


def _rename_headings(headings: Sequence[str], columns: Sequence[str]) -> list[str]:
    """Apply `columns`, which name headings by index (`form`) or by heading (`form=Beleg`)."""
    names = _parse_column_pairs(columns)
    if not names:
        return [*columns, *headings[len(columns) :]][: len(headings)]
    assigned_fields = set(map(get_field, names.values()))
    return [
        names.get(normalize_heading(old), "" if get_field(old) in assigned_fields else old)
        for old in headings
    ]


def _validate_fields(fields: Sequence[str | None], source: Source, line: int) -> None:
    if FORM not in fields:
        message = f"--columns {','.join(source.options.columns or ())} names no column `form`."
        raise UsageError(message, "Name it, as in --columns form,pos,lemma.", source.name)
    if duplicate := next((field for field in fields if field and fields.count(field) > 1), None):
        hint = "Rename one, or name the columns in order with --columns."
        raise InputError(f"Two columns are named `{duplicate}`.", hint, source.name, line)


def _get_default_columns(
    rows: Sequence[NumberedRow], dialect: Dialect | None, source: Source
) -> list[str]:
    """Return the columns of a table with neither a header nor --columns."""
    if dialect and dialect is not PIE:  # PIE's users differ on the order.
        return list(dialect.columns)
    line, cells = next((row for row in rows if any(row[1][1:])), (0, []))
    if not cells:
        return [FORM]
    example = ",".join([FORM, POS, LEMMA, MORPH][: len(cells)])
    preview = " | ".join(cell[:30] for cell in cells[:8])
    raise InputError(
        f"No header names the column of forms. The first row is: {preview}.",
        f"Name the columns in their order, as in --columns {example}; or by their "
        f"headings, as in --columns form=HEADING; or name the tool that wrote the file with "
        f"--dialect ({', '.join(name for name in DIALECTS if name != PIE.name)}).",
        source.name,
        line,
    )


def inspect_rows(rows: Iterable[NumberedRow], layout: TableLayout) -> SourceContents:
    """Describe a table's fields, its custom columns, and what a conversion would drop."""
    width = len(layout.fields)
    unnamed_indices = [index for index, heading in enumerate(layout.headings) if not heading]
    structure: dict[str, None] = {}
    for line, cells in rows:
        first_cell = cells[0].strip() if cells else ""
        if line < layout.header_line:
            if any(map(str.strip, cells)):
                structure["the rows above the header"] = None
        elif len(cells) == 1 and first_cell and (width > 1 or layout.is_vertical):
            if width > 1 and first_cell.startswith("# "):
                structure["the comments"] = None
            elif MARKUP.fullmatch(first_cell) and not (
                _CONVERTIBLE_MARKUP.fullmatch(first_cell) or header.parse_attributes_comment(cells)
            ):
                structure["the markup"] = None
        elif unnamed_indices or len(cells) > width:
            for index in (*unnamed_indices, *range(width, len(cells))):
                if index < len(cells) and cells[index].strip():
                    structure[f"column {index + 1} (which has no heading)"] = None
    fields = sort_fields(name for field in layout.fields if field for name in field.split("."))
    return SourceContents(fields, other_columns=layout.other_columns, structure=tuple(structure))
