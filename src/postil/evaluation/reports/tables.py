"""The breakdowns as tables, for one system or for several side by side."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from postil.errors import UsageError
from postil.evaluation.scores import COARSE_TAG
from postil.fields import LEMMA, TAG, TAG_LAYERS, select_tag_layers

ResultData = Mapping[str, Any]
"""The `to_dict()` of an evaluation, of a comparison, or of a record in them."""

TOPICS = {
    "group": "Token groups",
    "pos": "Parts of speech",
    "parts": "Contractions",
    "feature": "Features",
    "genre": "Genres",
    "text": "Texts",
    "confusion": "Most frequent confusions",
}
TOKEN_GROUPS = {
    "all": "every token that the gold annotates",
    "known": "the form is in the training data",
    "unknown": "the form is not in the training data",
    "ambiguous": "the form has several labels in the training data",
    "unseen tag": "the form is in the training data, but never with this tag",
    "foreign": "the gold tags the word as foreign",
    "without foreign": "all but the foreign words",
    "without punctuation": "all but the punctuation",
}
_ACCURACY_TITLES = {
    "group": "Accuracy by token group",
    "pos": "Accuracy by gold part of speech, for tags of one part",
    "parts": "Accuracy by a token's number of parts",
    "genre": "Accuracy by genre",
    "text": "Accuracy by text",
}
_PRF_SUBJECTS = {
    "pos": {"pos": "part of speech"},
    "parts": {"contraction_parts": "part of a contraction"},
    "feature": {"features": "feature", "feature_values": "feature value"},
}


class BreakdownRow(NamedTuple):
    label: str
    size: int
    percents: list[float | None]


class BreakdownTable(NamedTuple):
    title: str
    size_header: str
    headers: list[str]
    rows: list[BreakdownRow]


def parse_topics(by: str | Iterable[str]) -> list[str]:
    """Return the `TOPICS` that `by` names, in the singular or plural, or as `all`."""
    aliases = {topic.rstrip("s"): [topic] for topic in TOPICS} | {"all": list(TOPICS)}
    topics = []
    for name in (by if isinstance(by, str) else ",".join(by)).replace(",", " ").split():
        if (key := name.lower().rstrip("s")) not in aliases:
            hint = f"Use {', '.join(TOPICS)} or all."
            raise UsageError(f"There is no breakdown by '{name}'.", hint)
        topics += aliases[key]
    return list(dict.fromkeys(topics))


def build_tables(topic: str, evaluations: Sequence[ResultData]) -> list[BreakdownTable]:
    tables = [*_build_accuracies(topic, evaluations)] if topic in _ACCURACY_TITLES else []
    for key, subject in _PRF_SUBJECTS.get(topic, {}).items():
        tables.append(_build_prf_table(key, subject, evaluations))
    return [table for table in tables if table.rows]


def select_score_names(evaluations: Sequence[ResultData]) -> list[str]:
    """Return the names of the scores that do not merely repeat another, in any evaluation."""
    names = []
    for evaluation in evaluations:
        row, layers = evaluation["by_group"]["all"], select_tag_layers(evaluation["scores"])
        redundant = [*layers] if len(layers) == 1 else []
        if any(row[layer] == row.get(COARSE_TAG) for layer in layers):
            redundant.append(COARSE_TAG)
        names += [name for name in row if name not in redundant]
    return list(dict.fromkeys(names))


def format_system_name(comparison: ResultData, system: str, score_name: str) -> str:
    """Return `system`, with its layers in a row of `tag` scores whose layers differ."""
    layers = {name: select_tag_layers(scores) for name, scores in comparison["scores"].items()}
    is_mixed = score_name == TAG and len(set(layers.values()) - {()}) > 1
    return f"{system} ({', '.join(layers[system])})" if is_mixed else system


def select_confusions(evaluation: ResultData) -> dict[str, list[ResultData]]:
    """Return the confusions by score name, less those of later layers, which `tag` repeats."""
    relevant = (*select_tag_layers(evaluation["scores"])[:1], TAG, LEMMA)
    names = filter(relevant.__contains__, select_score_names([evaluation]))
    return {name: confusions for name in names if (confusions := evaluation["confusions"][name])}


def is_significant(difference: ResultData) -> bool:
    """Return whether the interval `difference` excludes 0."""
    return not difference["low"] <= 0 <= difference["high"]


def _build_accuracies(topic: str, evaluations: Sequence[ResultData]) -> Iterator[BreakdownTable]:
    breakdowns = [evaluation[f"by_{topic}"] for evaluation in evaluations]
    layers = [select_tag_layers(evaluation["scores"]) for evaluation in evaluations]
    labels = dict.fromkeys(label for breakdown in breakdowns for label in breakdown)

    def get_cells(label: str, name: str) -> list[ResultData | None]:
        """Return each system's score, or None where it is not comparable with the first's."""
        cells = [breakdown.get(label, {}).get(name) for breakdown in breakdowns]
        # `ambiguous` and `unseen tag` depend on a system's layers, and so does `tag` itself.
        keys = [c and (c["tokens"], name == TAG and x) for c, x in zip(cells, layers, strict=True)]
        first_key = next(filter(None, keys), None)
        return [cell if key == first_key else None for cell, key in zip(cells, keys, strict=True)]

    def build_rows(names: Sequence[str]) -> list[BreakdownRow]:
        rows = []
        for label in labels:
            cells = [cell for name in names for cell in get_cells(label, name)]
            if size := max((cell["tokens"] for cell in cells if cell), default=0):
                percents = [cell["percent"] if cell else None for cell in cells]
                rows.append(BreakdownRow(label, size, percents))
        return rows

    title, names = _ACCURACY_TITLES[topic], select_score_names(evaluations)
    if len(evaluations) == 1:
        yield BreakdownTable(title, "tokens", names, build_rows(names))
        return
    # If the tag layers differ, the shared layers are compared, and `tag` only where they are equal.
    layer_sets = [system_layers for system_layers in layers if system_layers]
    is_mixed = len(set(layer_sets)) > 1
    counts = Counter(layer for system_layers in layer_sets for layer in system_layers)
    if is_mixed and layer_sets.count(layer_sets[0]) == 1:
        names.remove(TAG)
    systems = [evaluation["system"] for evaluation in evaluations]
    for name in names:
        if name not in TAG_LAYERS or (is_mixed and counts[name] > 1):
            yield BreakdownTable(f"{title}: {name}", "tokens", systems, build_rows([name]))


def _build_prf_table(key: str, subject: str, evaluations: Sequence[ResultData]) -> BreakdownTable:
    breakdowns = [evaluation[key] for evaluation in evaluations]
    if len(evaluations) == 1:
        title, headers = f"Precision and recall by {subject}", ["precision", "recall", "F"]
        rows = [
            BreakdownRow(label, score["gold"], [score["precision"], score["recall"], score["f"]])
            for label, score in breakdowns[0].items()
        ]
    else:
        title, headers = f"F1 by {subject}", [evaluation["system"] for evaluation in evaluations]
        sizes = {label: size for by in breakdowns for label in by if (size := by[label]["gold"])}
        rows = [
            BreakdownRow(label, size, [by.get(label, {}).get("f") for by in breakdowns])
            for label, size in sizes.items()
        ]
    return BreakdownTable(title, "in gold", headers, rows)
