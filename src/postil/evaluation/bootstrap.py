"""Paired bootstrap intervals: all systems are scored on the same resampled sentences."""

from array import array
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from postil.errors import warn
from postil.evaluation.results import Comparison, Evaluation, Interval, Intervals
from postil.evaluation.scores import OOV_GROUPS, SCORE_NAMES
from postil.evaluation.token_scores import OovClassifier, TokenScore
from postil.fields import TAG, select_tag_layers
from postil.utils.ragged import FloatArray, IntArray

MIN_RELIABLE_SENTENCES = 30
_COLUMNS = {key: index for index, key in enumerate(product(SCORE_NAMES, OOV_GROUPS))}


class SentenceCounts:
    """The total and correct token counts of each sentence, by score name and OOV group."""

    def __init__(self, oov_classifier: OovClassifier | None) -> None:
        self._oov_classifier = oov_classifier
        self._counts = array("I")

    def add_sentence(self, scores: Sequence[TokenScore]) -> None:
        totals, correct = [0] * len(_COLUMNS), [0] * len(_COLUMNS)
        for score in scores:
            groups = ["all"]
            if self._oov_classifier:
                groups.append("known" if self._oov_classifier.is_known(score.form) else "unknown")
            for (name, is_correct), group in product(score.correctness, groups):
                totals[_COLUMNS[name, group]] += 1
                correct[_COLUMNS[name, group]] += is_correct
        self._counts.extend(totals + correct)

    def to_matrix(self) -> IntArray:
        """Return the counts with shape (sentence_count, 2 * column_count), totals first."""
        return np.asarray(self._counts).reshape(-1, 2 * len(_COLUMNS))


def compare_evaluations(
    evaluations: Mapping[str, Evaluation],
    counts: Sequence[SentenceCounts],
    sample_count: int,
    seed: int,
) -> Comparison:
    """Compare each system with the first. `counts` is in the order of `evaluations`."""
    matrix = np.hstack([system_counts.to_matrix() for system_counts in counts])
    matrix = matrix[matrix.any(axis=1)]
    if len(matrix) < MIN_RELIABLE_SENTENCES:
        size = f"{len(matrix)} sentence{'s' * (len(matrix) != 1)}"
        warn(f"The gold has only {size} to resample, so the intervals are unreliable.")
    sums = _sum_resamples(matrix, sample_count, seed).reshape(sample_count + 1, len(counts), 2, -1)
    with np.errstate(invalid="ignore"):  # A sample may have no token of a group.
        percents = (100 * sums[:, :, 1] / sums[:, :, 0]).swapaxes(0, 1)

    baseline, *others = evaluations
    differences = percents[1:] - percents[0]
    baseline_layers = select_tag_layers(evaluations[baseline].scores)
    for name, difference in zip(others, differences, strict=True):
        layers = select_tag_layers(evaluations[name].scores)
        if baseline_layers and layers and layers != baseline_layers:
            difference[:, [_COLUMNS[TAG, group] for group in OOV_GROUPS]] = np.nan
            warn(
                f"{name} ({', '.join(layers)}) and {baseline} ({', '.join(baseline_layers)}) "
                "have different tag layers, so `tag` is not compared."
            )
    return Comparison(
        baseline=baseline,
        sentences=len(matrix),
        samples=sample_count,
        seed=seed,
        scores=dict(zip(evaluations, map(_compute_intervals, percents), strict=True)),
        differences=dict(zip(others, map(_compute_intervals, differences), strict=True)),
        evaluations=dict(evaluations),
    )


def _sum_resamples(matrix: IntArray, sample_count: int, seed: int) -> FloatArray:
    """Return the column sums of `matrix` in row 0, and of a resample of its rows in each other."""
    is_used = matrix.any(axis=0)
    rows = matrix[:, is_used].astype(float)
    rng = np.random.default_rng(seed)
    sums = np.zeros((sample_count + 1, matrix.shape[1]))
    sums[0, is_used] = rows.sum(axis=0)
    for sample in sums[1:]:
        row_indices = rng.integers(len(rows), size=len(rows))
        sample[is_used] = np.bincount(row_indices, minlength=len(rows)) @ rows
    return sums


def _compute_intervals(values: FloatArray) -> Intervals:
    """Summarize `values` of shape (1 + sample_count, column_count), with the estimate in row 0."""
    intervals: Intervals = {}
    for (name, group), column in _COLUMNS.items():
        if not np.isnan(value := float(values[0, column])):
            low, high = np.nanpercentile(values[1:, column], [2.5, 97.5]).tolist()
            intervals.setdefault(name, {})[group] = Interval(value=value, low=low, high=high)
    return intervals
