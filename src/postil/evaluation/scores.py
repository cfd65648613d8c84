"""Accuracy on all, known and unknown tokens; precision, recall and F1."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from postil.evaluation.token_scores import Correctness, TokenScore
from postil.fields import LEMMA, NORM, TAG, TAG_LAYERS
from postil.text.normalization import normalize_unicode
from postil.utils.json_records import JsonRecord
from postil.utils.text_tables import format_percent, format_table

OOV_GROUPS = ("all", "known", "unknown")
SCORE_NAMES = (*TAG_LAYERS, TAG, LEMMA, NORM)
COARSE_TAG = "short"
"""The public name of the score on tags without their features."""


@dataclass(frozen=True)
class Accuracy(JsonRecord):
    json_keys = ("percent", "right", "tokens")

    percent: float
    right: int
    tokens: int


AccuracyRow = dict[str, Accuracy]
"""The accuracies on one set of tokens, by score name. A score without tokens is missing."""


@dataclass(frozen=True)
class PRFScore(JsonRecord):
    """Precision, recall and F1 in percent (None if undefined), and the counts behind them."""

    json_keys = ("precision", "recall", "f", "gold", "predicted", "right")

    precision: float | None
    recall: float | None
    f: float | None
    gold: int
    predicted: int
    right: int


@dataclass(frozen=True)
class Scores(JsonRecord):
    json_keys: ClassVar[tuple[str, ...]] = ("scores", "tokens")

    scores: dict[str, dict[str, float | None]]
    """Accuracy in percent, by score name and OOV group; None for an empty group."""
    tokens: dict[str, dict[str, int]]
    """The token count of each entry of `scores`."""

    def __str__(self) -> str:
        rows = [["", *OOV_GROUPS, "tokens", "unknown"]]
        for name, percents in self.scores.items():
            counts = [f"{self.tokens[name][group]:,}" for group in ("all", "unknown")]
            rows.append([name, *map(format_percent, percents.values()), *counts])
        return format_table(rows)


def compute_accuracies(counts: Mapping[Correctness, int]) -> AccuracyRow:
    totals: Counter[str] = Counter()
    correct: Counter[str] = Counter()
    for correctness, count in counts.items():
        for name, is_correct in correctness:
            totals[name] += count
            correct[name] += count * is_correct
    return {
        name: Accuracy(percent=100 * correct[name] / total, right=correct[name], tokens=total)
        for name in (*TAG_LAYERS, TAG, COARSE_TAG, LEMMA, NORM)
        if (total := totals[name])
    }


def compute_prf(gold_count: int, predicted_count: int, correct_count: int) -> PRFScore:
    precision, recall, f1 = (
        100 * correct_count / total if total else None
        for total in (predicted_count, gold_count, (gold_count + predicted_count) / 2)
    )
    counts = {"gold": gold_count, "predicted": predicted_count, "right": correct_count}
    return PRFScore(precision=precision, recall=recall, f=f1, **counts)


def summarize_groups(by_group: Mapping[str, AccuracyRow]) -> Scores:
    """Regroup the accuracies of the `OOV_GROUPS` by score name."""
    summary = Scores(scores={}, tokens={})
    for name in filter(by_group.get("all", {}).__contains__, SCORE_NAMES):
        for group in OOV_GROUPS:
            accuracy = by_group.get(group, {}).get(name)
            summary.scores.setdefault(name, {})[group] = accuracy.percent if accuracy else None
            summary.tokens.setdefault(name, {})[group] = accuracy.tokens if accuracy else 0
    return summary


def summarize_token_scores(scores: Iterable[TokenScore], known_forms: Container[str]) -> Scores:
    """Return the accuracies without breakdowns. `known_forms` are the training forms, in NFC."""
    counts: dict[str, Counter[Correctness]] = defaultdict(Counter)
    for score in scores:
        is_known = normalize_unicode("NFC", score.form) in known_forms
        counts["known" if is_known else "unknown"][score.correctness] += 1
    counts["all"] = counts["known"] + counts["unknown"]
    return summarize_groups({group: compute_accuracies(counts[group]) for group in counts})
