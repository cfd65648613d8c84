"""Tables as plain text."""

from collections.abc import Container, Sequence

from rich.cells import cell_len

from postil.errors import escape_control_chars


def format_table(rows: Sequence[Sequence[str]], flush_left: Container[int] = (0,)) -> str:
    """Align `rows`: the columns whose index is in `flush_left` to the left, the others right."""
    rows = [[*map(escape_control_chars, row)] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad_cell(column_index: int, cell: str) -> str:
        padding = " " * (widths[column_index] - cell_len(cell))
        return cell + padding if column_index in flush_left else padding + cell

    return "\n".join("   ".join(map(pad_cell, range(len(row)), row)).rstrip() for row in rows)


def format_percent(percent: float | None) -> str:
    return "-" if percent is None else f"{percent:.2f}"
