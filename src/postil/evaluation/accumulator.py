"""Accumulating a stream of token scores into the breakdowns of an `Evaluation`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from postil.document import PART_JOINER, Analyses, Sentence
from postil.evaluation.confusions import ConfusionCounter
from postil.evaluation.genres import TextKey, assign_genres, build_text_names
from postil.evaluation.reports.tables import TOKEN_GROUPS
from postil.evaluation.results import Evaluation
from postil.evaluation.scores import (
    COARSE_TAG,
    AccuracyRow,
    PRFScore,
    compute_accuracies,
    compute_prf,
    summarize_groups,
)
from postil.evaluation.token_scores import Correctness, OovClassifier, TokenScore, get_scored_layers
from postil.fields import LEMMA, POS_LAYERS, TAG, XPOS
from postil.tagsets.parsing import Feature, is_foreign, parse_tag
from postil.tagsets.tagset import extract_tag
from postil.text.normalization import is_punctuation

MAX_PENDING_SCORES = 30_000
"""Equal token scores are counted and analysed once, in batches of this many distinct ones."""

_CountsByLabel = dict[str, Counter[Correctness]]
_extract_tag = lru_cache(maxsize=1 << 15)(extract_tag)


class _ParsedTagPair(NamedTuple):
    """The coarse POS of each part (none without a POS layer), and the (part index, feature)s."""

    gold_pos: tuple[str, ...]
    predicted_pos: tuple[str, ...]
    gold_features: frozenset[tuple[int, Feature]]
    predicted_features: frozenset[tuple[int, Feature]]


class ScoreAccumulator:
    def __init__(self, oov_classifier: OovClassifier | None) -> None:
        self._oov_classifier = oov_classifier
        self._text = TextKey("", None)
        self._pending: Counter[tuple[str, Analyses, Analyses, Correctness, int]] = Counter()
        self._confusions = ConfusionCounter()
        self._tag_pairs: Counter[_ParsedTagPair] = Counter()
        self._by_group: _CountsByLabel = defaultdict(Counter)
        self._by_pos: _CountsByLabel = defaultdict(Counter)
        self._by_parts: dict[int, Counter[Correctness]] = defaultdict(Counter)
        self._by_text: dict[TextKey, Counter[Correctness]] = defaultdict(Counter)

    def add_sentence(self, file: str, sentence: Sentence, scores: Sequence[TokenScore]) -> None:
        if self._text != (file, sentence.text_id) or len(self._pending) > MAX_PENDING_SCORES:
            self._flush_pending()
            self._text = TextKey(file, sentence.text_id)
        for score in scores:
            correctness = score.correctness
            part_count = len(sentence.tokens[score.token_index].analyses)
            self._pending[score.form, score.gold, score.predicted, correctness, part_count] += 1
            if (TAG, False) in correctness or (LEMMA, False) in correctness:
                self._confusions.add_errors(score, sentence, file)

    def build_evaluation(
        self, system_name: str, excluded: Sequence[str], genres: Mapping[str, str] | None
    ) -> Evaluation:
        self._flush_pending()
        rows = {group: compute_accuracies(self._by_group[group]) for group in TOKEN_GROUPS}
        summary, texts = summarize_groups(rows), list(self._by_text)
        return Evaluation(
            scores=summary.scores,
            tokens=summary.tokens,
            system=system_name,
            gold=list(dict.fromkeys(text.file for text in texts)),
            without=list(excluded),
            by_group={group: row for group, row in rows.items() if row},
            by_pos=_sort_by_size(_compute_rows(self._by_pos)),
            by_parts=_compute_rows({str(n): self._by_parts[n] for n in sorted(self._by_parts)}),
            by_text=self._merge_texts(build_text_names(texts)),
            by_genre=_sort_by_size(self._merge_texts(assign_genres(texts, genres))),
            confusions={name: self._confusions.get_most_frequent(name) for name in summary.scores},
            warnings=[],
            pos_matrix=_build_pos_matrix(self._tag_pairs),
            **_compute_prf_breakdowns(self._tag_pairs),
        )

    def _flush_pending(self) -> None:
        for (form, gold, predicted, correctness, part_count), count in self._pending.items():
            if layers := get_scored_layers(correctness):
                is_dotted = layers == (XPOS,) and any(part.pos for part in gold + predicted)
                tags = _extract_tag(gold, layers), _extract_tag(predicted, layers)
                pair = _parse_tag_pair(*tags, layers, is_dotted)
                self._tag_pairs[pair] += count
                if pair.gold_pos:
                    correctness = (*correctness, (COARSE_TAG, pair.gold_pos == pair.predicted_pos))
                if len(pair.gold_pos) == 1:
                    self._by_pos[pair.gold_pos[0]][correctness] += count
            self._by_parts[part_count][correctness] += count
            self._by_text[self._text][correctness] += count
            for group, counted in self._iter_groups(form, gold, layers, correctness):
                self._by_group[group][counted] += count
        self._pending.clear()

    def _iter_groups(
        self, form: str, gold: Analyses, layers: Sequence[str], correctness: Correctness
    ) -> Iterator[tuple[str, Correctness]]:
        """Yield each of a word's `TOKEN_GROUPS`, with the part of `correctness` that it counts."""
        yield "all", correctness
        yield "foreign" if is_foreign(gold) else "without foreign", correctness
        if not is_punctuation(form):
            yield "without punctuation", correctness
        if (classifier := self._oov_classifier) is None:
            return
        if not classifier.is_known(form):
            yield "unknown", correctness
            return
        yield "known", correctness
        ambiguous = [
            (name, is_correct)
            for name, is_correct in correctness
            if classifier.is_ambiguous(form, layers[0] if name == COARSE_TAG else name)
        ]
        yield "ambiguous", tuple(ambiguous)
        if classifier.has_unseen_tag(form, gold, layers):
            yield "unseen tag", correctness

    def _merge_texts(self, text_to_label: Mapping[TextKey, str]) -> dict[str, AccuracyRow]:
        counts: _CountsByLabel = defaultdict(Counter)
        for text, label in text_to_label.items():
            counts[label].update(self._by_text[text])
        return _compute_rows(counts)


@lru_cache(maxsize=1 << 15)
def _parse_tag_pair(
    gold: Analyses, predicted: Analyses, layers: tuple[str, ...], is_dotted: bool
) -> _ParsedTagPair:
    gold_pos, gold_features = parse_tag(gold, layers, is_dotted)
    predicted_pos, predicted_features = parse_tag(predicted, layers, is_dotted)
    if set(POS_LAYERS).isdisjoint(layers):
        gold_pos = predicted_pos = ()
    return _ParsedTagPair(gold_pos, predicted_pos, gold_features, predicted_features)


def _compute_rows(counts: _CountsByLabel) -> dict[str, AccuracyRow]:
    return {label: compute_accuracies(counts[label]) for label in counts}


def _sort_by_size(rows: Mapping[str, AccuracyRow]) -> dict[str, AccuracyRow]:
    sizes = {label: max((a.tokens for a in rows[label].values()), default=0) for label in rows}
    return {label: rows[label] for label in sorted(rows, key=lambda label: (-sizes[label], label))}


def _iter_labels(pair: _ParsedTagPair) -> Iterator[tuple[str, str, bool, bool]]:
    """Yield (breakdown name, label, is_gold, is_predicted) for all labels of either tag."""
    tags = pair.gold_pos, pair.predicted_pos
    for pos in {*pair.gold_pos, *pair.predicted_pos}:
        yield "pos", pos, pair.gold_pos == (pos,), pair.predicted_pos == (pos,)
        is_gold, is_predicted = (len(tag) > 1 and pos in tag for tag in tags)
        yield "contraction_parts", pos, is_gold, is_predicted
    for feature in pair.gold_features | pair.predicted_features:
        _, (name, value) = feature
        is_gold, is_predicted = feature in pair.gold_features, feature in pair.predicted_features
        yield "feature_values", f"{name}={value}" if name else value, is_gold, is_predicted
        if name:
            yield "features", name, is_gold, is_predicted


def _compute_prf_breakdowns(pairs: Counter[_ParsedTagPair]) -> dict[str, dict[str, PRFScore]]:
    gold, predicted, correct = (Counter[tuple[str, str]]() for _ in range(3))
    for pair, count in pairs.items():
        for name, label, is_gold, is_predicted in _iter_labels(pair):
            gold[name, label] += count * is_gold
            predicted[name, label] += count * is_predicted
            correct[name, label] += count * (is_gold and is_predicted)
    names = ("pos", "contraction_parts", "features", "feature_values")
    breakdowns: dict[str, dict[str, PRFScore]] = {name: {} for name in names}
    for key in sorted(gold + predicted, key=lambda key: (-gold[key], key)):
        breakdowns[key[0]][key[1]] = compute_prf(gold[key], predicted[key], correct[key])
    return breakdowns


def _build_pos_matrix(pairs: Counter[_ParsedTagPair]) -> dict[str, dict[str, int]]:
    matrix: dict[str, Counter[str]] = defaultdict(Counter)
    for pair, count in pairs.items():
        if gold := PART_JOINER.join(pair.gold_pos):
            matrix[gold][PART_JOINER.join(pair.predicted_pos) or "_"] += count
    labels = sorted(matrix, key=lambda gold: (-matrix[gold].total(), gold))
    return {gold: dict(matrix[gold].most_common()) for gold in labels}
