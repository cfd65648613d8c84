"""The public results of `evaluate` and `compare`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike

from postil.evaluation.confusions import Confusion
from postil.evaluation.reports.text import format_breakdowns, format_intervals
from postil.evaluation.scores import AccuracyRow, PRFScore, Scores
from postil.utils.json_records import JsonRecord


@dataclass(frozen=True, repr=False)
class Evaluation(Scores):
    """One system's scores and their breakdowns."""

    json_keys = (
        *("scores", "tokens", "system", "gold", "without"),
        *("by_group", "by_pos", "by_parts", "by_text", "by_genre"),
        *("pos", "contraction_parts", "features", "feature_values", "pos_matrix", "confusions"),
        "warnings",
    )

    system: str
    gold: list[str]
    without: list[str]
    """The token categories that all scores exclude."""
    by_group: dict[str, AccuracyRow]
    """An empty group is missing."""
    by_pos: dict[str, AccuracyRow]
    """By gold part of speech, for tags of one part."""
    by_parts: dict[str, AccuracyRow]
    by_text: dict[str, AccuracyRow]
    by_genre: dict[str, AccuracyRow]
    pos: dict[str, PRFScore]
    """By part of speech, outside contractions; `contraction_parts` has it inside them."""
    contraction_parts: dict[str, PRFScore]
    features: dict[str, PRFScore]
    feature_values: dict[str, PRFScore]
    pos_matrix: dict[str, dict[str, int]]
    """Token counts by gold and predicted coarse tag."""
    confusions: dict[str, list[Confusion]]
    """The most frequent confusions, by score name."""
    warnings: list[str] = field(default_factory=list, compare=False)

    def report(self, by: str | Iterable[str] = ()) -> str:
        """Format the scores and the breakdowns that `by` names, such as `pos,genre` or `all`."""
        return "\n\n".join([str(self), *format_breakdowns([self.to_dict()], by)])

    def write_html(self, path: str | PathLike[str], *, force: bool = False) -> None:
        from postil.evaluation.reports.html import write_report

        write_report(path, force, [self.to_dict()])

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {groups['all']:.2f}" for name, groups in self.scores.items())
        return f"<postil evaluation of {self.system!r}: {scores}>"


@dataclass(frozen=True)
class Interval(JsonRecord):
    """An estimate in percent, with its 95% bootstrap percentile interval."""

    json_keys = ("value", "low", "high")

    value: float
    low: float
    high: float


Intervals = dict[str, dict[str, Interval]]
"""By score name and OOV group. An empty group is missing."""


@dataclass(frozen=True, repr=False)
class Comparison(JsonRecord):
    """The evaluations of several systems on one gold corpus."""

    json_keys = (
        *("baseline", "sentences", "samples", "seed"),
        *("scores", "differences", "evaluations", "warnings"),
    )

    baseline: str
    """The name of the first system."""
    sentences: int
    samples: int
    seed: int
    scores: dict[str, Intervals]
    differences: dict[str, Intervals]
    """Each other system's scores minus the baseline's, in percentage points."""
    evaluations: dict[str, Evaluation]
    warnings: list[str] = field(default_factory=list, compare=False)

    def report(self, by: str | Iterable[str] = ()) -> str:
        """Format the intervals, and side by side the breakdowns that `by` names."""
        data = self.to_dict()
        breakdowns = format_breakdowns([*data["evaluations"].values()], by)
        return "\n\n".join([format_intervals(data), *breakdowns])

    def write_html(self, path: str | PathLike[str], *, force: bool = False) -> None:
        from postil.evaluation.reports.html import write_report

        data = self.to_dict()
        write_report(path, force, [*data["evaluations"].values()], data)

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<postil comparison of {', '.join(map(repr, self.scores))}>"
