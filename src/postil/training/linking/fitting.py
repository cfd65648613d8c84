"""Fitting a linker to the predictions of a trained system on held-out text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from postil.document import Sentence
from postil.pipeline.annotator import Annotator, strip_input_labels
from postil.pipeline.calibration import compute_log_odds
from postil.pipeline.linking.lemma_features import FEATURE_NAMES
from postil.pipeline.linking.linker import AssignmentBatch, Linker, LinkFeatureExtractor
from postil.pipeline.linking.pair_features import compute_conflict_features, decode_groups
from postil.training.linking.counting import count_link_statistics
from postil.training.linking.gold import GoldWords
from postil.utils.loglinear import build_weight_vector, compute_segment_softmax, fit_loglinear
from postil.utils.ragged import BoolArray, FloatArray, IntArray, compute_segment_argmax

FitFunction = Callable[[Annotator, Sequence[Sentence]], Annotator]
"""Returns an annotator whose rankers are fitted on the given dev sentences."""

L2_STRENGTH = 2.0
MIN_DEV_GROUPS = 40
"""If the dev part has fewer groups, training sentences are added."""
_UNPAIRED_PRIOR = {"is_unchanged": 1}
_GROUP_PRIOR = {
    "forms_fraction": 2,
    "components_fraction": 2,
    "same_components": 1.5,
    "is_known_and_composed": 1,
    "has_other_components": -3,
}


class LinkTrainer:
    def __init__(self, train: Sequence[Sentence]) -> None:
        gold = GoldWords(train)
        self._convention = gold.detect_convention()
        if self._convention:
            self._statistics = count_link_statistics(gold, self._convention)
            sentence_ids = (gold.sentence_ids[g[0]] for g in gold.find_groups(self._convention))
            self._sentences_with_groups = [train[index] for index in dict.fromkeys(sentence_ids)]

    def fit_linker(self, annotator: Annotator, dev: Sequence[Sentence]) -> Linker | None:
        """Return a linker for `annotator`, or None if the corpus has no groups or no lemmas."""
        convention = self._convention
        if not (convention and annotator.lexicon.lemmas and self._statistics.max_distances):
            return None
        gold = GoldWords(dev)
        if (missing_count := MIN_DEV_GROUPS - len(gold.find_groups(convention))) > 0:
            gold = GoldWords([*dev, *self._sentences_with_groups[:missing_count]])
        batch = strip_input_labels(gold.batch)
        predictions = annotator.run_system(batch)
        predictions.is_lemma_mutable &= np.array(gold.lemmas, bool)
        extractor = LinkFeatureExtractor(self._statistics, annotator.tagset, annotator.lexicon)
        words = extractor.build_words(batch, predictions)
        pairs, features = extractor.extract_pairs(words)

        links = {link for group in gold.find_groups(convention) for link in pairwise(group)}
        is_link = np.array([tuple(pair) in links for pair in np.transpose(pairs).tolist()], bool)
        pair_weights = _fit_weights(features, is_link, [])
        conflict_features = compute_conflict_features(pairs, features @ pair_weights)
        conflict_weights = _fit_weights(conflict_features, is_link, [1])
        group_probs = decode_groups(pairs, features, pair_weights, conflict_weights)
        grouped = extractor.extract_assignments(words, group_probs)
        unpaired = extractor.extract_unpaired(words, list(group_probs))
        group_weights = _fit_assignment_weights(grouped, gold, _GROUP_PRIOR)
        return Linker(
            statistics=self._statistics,
            pair_weights=pair_weights,
            conflict_weights=conflict_weights,
            group_weights=group_weights,
            unpaired_weights=_fit_assignment_weights(unpaired, gold, _UNPAIRED_PRIOR),
            calibration_weights=_fit_calibration(grouped, gold, group_weights),
        )

    def wrap_fit_function(self, fit: FitFunction) -> FitFunction:
        """Return `fit` followed by `fit_linker`, so that scores and calibration include links."""

        def fit_with_linker(annotator: Annotator, dev: Sequence[Sentence]) -> Annotator:
            annotator = fit(annotator, dev)
            linker = self.fit_linker(annotator, dev)
            return replace(annotator, linker=linker) if linker else annotator

        return fit_with_linker


def _compare_with_gold(candidates: AssignmentBatch, gold: GoldWords) -> BoolArray:
    expected = [
        tuple(gold.lemmas[index] for index in group)
        for group, count in zip(candidates.groups, candidates.counts.tolist(), strict=True)
        for _ in range(count)
    ]
    return np.fromiter(map(tuple.__eq__, candidates.assignments, expected), bool)


def _fit_assignment_weights(
    candidates: AssignmentBatch, gold: GoldWords, prior: Mapping[str, float]
) -> FloatArray:
    is_correct = _compare_with_gold(candidates, gold)
    prior_weights = build_weight_vector(FEATURE_NAMES, prior).tolist()
    return _fit_weights(candidates.features, is_correct, prior_weights, candidates.counts)


def _fit_calibration(
    candidates: AssignmentBatch, gold: GoldWords, weights: FloatArray
) -> FloatArray:
    probs = compute_segment_softmax(candidates.counts, candidates.features @ weights)
    best_rows = compute_segment_argmax(probs, candidates.counts)
    features = np.column_stack([compute_log_odds(probs[best_rows]), np.ones(len(best_rows))])
    return _fit_weights(features, _compare_with_gold(candidates, gold)[best_rows], [1])


def _fit_weights(
    features: FloatArray, is_correct: BoolArray, prior: list[float], counts: IntArray | None = None
) -> FloatArray:
    """Fit and round weights. `prior` has the first prior weights, and the others are 0."""
    weights = np.array(prior + [0] * (features.shape[1] - len(prior)), float)
    weights = fit_loglinear(features, is_correct, weights, L2_STRENGTH, segment_lengths=counts)
    return weights.round(5)
