"""Splitting and joining tokens in a text table."""

from collections.abc import Iterable, Sequence

from postil.fields import NORM
from postil.formats.dialects import FORM
from postil.formats.source import Source
from postil.formats.tables.cells import LABEL_COLUMNS, NOT_ANNOTATED
from postil.formats.tables.columns import TableLayout
from postil.formats.tables.escaping import CellSyntax
from postil.formats.token_edit import TokenEdit


def retokenize_records(
    source: Source, edits: Sequence[TokenEdit], syntax: CellSyntax, layout: TableLayout
) -> Iterable[str]:
    """Return the raw rows of `source`, with an unlabelled row for each word of `edits`."""
    records = dict(syntax.iter_records(source))
    newline = "\r\n" if any(record.endswith("\r\n") for record in records.values()) else "\n"
    for edit in edits:
        lines = {index: token.line or 0 for index, token in edit.tokens.items()}
        old = {index: records[line] for index, line in lines.items()}
        records.update(dict.fromkeys(lines.values(), ""))
        for word in edit.words:
            line = lines[word.first_index]
            covered = [old[index] for index in range(word.first_index, word.last_index + 1)]
            records[line] += _merge_records(covered, word.token.form, syntax, layout) + newline
        if not old[word.last_index].endswith(("\r", "\n")):
            records[line] = records[line].removesuffix(newline)
    return records.values()


def _merge_records(records: list[str], form: str, syntax: CellSyntax, layout: TableLayout) -> str:
    """Return one unlabelled row for `form`, with the custom cells of all `records`."""
    cells, *others = (syntax.split(record.rstrip("\r\n")) for record in records)
    for index, cell in enumerate(cells):
        field = layout.fields[index] if index < len(layout.fields) else None
        if field == FORM:
            cells[index] = syntax.encode(form)
        elif field in (None, NORM) and others:
            texts = [syntax.decode(row[index]) for row in (cells, *others) if index < len(row)]
            values = dict.fromkeys(text for text in texts if text.strip() not in NOT_ANNOTATED)
            if values and [*values] != [syntax.decode(cell)]:
                cells[index] = syntax.encode(" ".join(values))
        elif field in LABEL_COLUMNS:
            cells[index] = syntax.encode("_")
    return syntax.separator.join(cells)
