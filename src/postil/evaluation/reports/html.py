"""Reports as one self-contained HTML page."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from postil.errors import OutputError
from postil.evaluation.reports import tables
from postil.evaluation.reports.tables import ResultData
from postil.utils.atomic_write import write_atomically
from postil.utils.overwrite import check_output
from postil.utils.text_tables import format_percent

MAX_MATRIX_SIZE = 20


class PlotAxis(NamedTuple):
    low: float
    high: float
    ticks: list[float]

    def format_position(self, value: float) -> str:
        return f"{100 * (value - self.low) / (self.high - self.low):.2f}%"


class ErrorMatrix(NamedTuple):
    labels: list[str]
    errors: list[tuple[int, int, int]]
    """(row index, column index, count) of each non-zero cell off the diagonal."""


def check_report_path(path: Path, inputs: Iterable[Path], force: bool) -> None:
    """Apply the overwrite policy, so that `--html gold-1.tsv gold-2.tsv` replaces no corpus."""
    if path.is_dir():
        raise OutputError("This is a directory.", "Name a file, such as report.html.", path)
    suffix = ".htm" if path.suffix.lower() == ".htm" else ".html"
    check_output(path, inputs, force=force, suffix=suffix)


def write_report(
    path: str | PathLike[str],
    force: bool,
    evaluations: Sequence[ResultData],
    comparison: ResultData | None = None,
) -> None:
    gold_paths = [*map(Path, evaluations[0]["gold"])]
    check_report_path(Path(path), gold_paths, force)
    page = _render_page(evaluations, comparison)
    try:
        with write_atomically(Path(path), gold_paths) as stream:
            stream.write(page.encode("utf-8", "replace"))
    except OutputError as error:
        raise OutputError(error.problem, "Choose another path for the report.", path) from error


def _render_page(evaluations: Sequence[ResultData], comparison: ResultData | None) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_percent": format_percent,
        "format_count": "{:,}".format,
        "get_file_name": lambda file: Path(file).name,
    }
    environment.globals |= {
        "build_axis": _build_axis,
        "build_error_matrix": _build_error_matrix,
        "tables": tables,
    }
    breakdowns = {topic: tables.build_tables(topic, evaluations) for topic in tables.TOPICS}
    return environment.get_template("comparison.html" if comparison else "evaluation.html").render(
        comparison=comparison,
        evaluations=evaluations,
        score_names=tables.select_score_names(evaluations),
        breakdowns={  # A table of one row would only repeat the overall scores.
            topic: breakdown
            for topic, breakdown in breakdowns.items()
            if any(len(table.rows) > 1 or topic == "feature" for table in breakdown)
        },
    )


def _build_axis(values: Iterable[float | None]) -> PlotAxis:
    """Return an axis of at most six round ticks that encloses `values`."""
    defined = [value for value in values if value is not None] or [0, 100]
    for step in 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 25, 50:
        first, last = int(min(defined) // step), -int(-max(defined) // step)
        if last - first <= 5:
            break
    ticks = [tick * step for tick in range(min(first, last - 1), last + 1)]
    return PlotAxis(low=ticks[0], high=ticks[-1], ticks=ticks)


def _build_error_matrix(pos_matrix: ResultData) -> ErrorMatrix:
    labels = list(pos_matrix)[:MAX_MATRIX_SIZE]
    errors = [
        (row_index, column_index, count)
        for row_index, gold in enumerate(labels)
        for column_index, predicted in enumerate(labels)
        if gold != predicted and (count := pos_matrix[gold].get(predicted))
    ]
    return ErrorMatrix(labels=labels, errors=errors)
