"""Candidate labels that contradict the gold ones, their features, and their error probabilities.

The weights are those of a logistic regression, which `experiments/fit_check_weights.py` fits.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel

from postil.auditing.cross_validation import OutOfFoldPredictions
from postil.auditing.gold import NO_LABEL, GoldCorpus
from postil.fields import LEMMA, TAG
from postil.systems.baselines.labelling import get_neighbor_indices
from postil.text.normalization import fold_form
from postil.utils.loglinear import build_weight_vector, compute_scores, compute_segment_softmax
from postil.utils.ragged import BoolArray, FloatArray, IntArray, PairCounts

WEIGHTS_PATH = Path(__file__).with_name("weights.json")
MIN_REPORTED_SCORE = 0.1
MIN_TYPO_SIMILARITY = 0.75
CERTAINTY_SMOOTHING = 1e-3


class LabelCandidates(NamedTuple):
    """Words, each with a tag or lemma that contradicts its gold one: shape (candidate_count,)."""

    field: str
    word_indices: IntArray
    label_ids: IntArray
    features: dict[str, NDArray[Any]]


class SuspectedErrors(NamedTuple):
    """Words by descending error probability, each with its highest-scoring candidate."""

    word_indices: IntArray
    is_tag: BoolArray
    label_ids: IntArray
    scores: FloatArray


class ContextGroups:
    """Label counts among the other annotated words that have a word's group id."""

    def __init__(self, group_ids: IntArray, label_ids: IntArray) -> None:
        self._group_ids, self._label_ids = group_ids, label_ids
        is_annotated = label_ids != NO_LABEL
        self._counts = PairCounts(group_ids, label_ids, is_annotated)
        self.other_counts = np.bincount(group_ids, is_annotated)[group_ids] - is_annotated

    def count_occurrences(self, word_indices: IntArray, label_ids: IntArray) -> FloatArray:
        """Return how many other words in each word's group have its entry of `label_ids`."""
        counts = self._counts.get_counts(self._group_ids[word_indices], label_ids)
        counts -= (label_ids == self._label_ids[word_indices]) & (counts > 0)
        return counts

    def find_examples(self, word_indices: IntArray, label_ids: IntArray) -> IntArray:
        """Return the first word of each word's group with that label; any word if none has it."""
        size = max(self._label_ids.max(), label_ids.max(initial=0)) + 1
        keys, first_indices = np.unique(self._group_ids * size + self._label_ids, return_index=True)
        queries = self._group_ids[word_indices] * size + label_ids
        examples: IntArray = first_indices.take(np.searchsorted(keys, queries), mode="clip")
        return examples

    def find_alternatives(self) -> IntArray:
        """Return the most frequent other label in each word's group, or `NO_LABEL`."""
        label_ids, group_ids = self._label_ids, self._group_ids
        order = np.lexsort((-label_ids, self._counts.get_counts(group_ids, label_ids)))

        def find_last_ids(word_indices: IntArray) -> IntArray:
            last = np.full(group_ids.max() + 1, -1)
            np.maximum.at(last, group_ids[word_indices], np.arange(len(word_indices)))
            return np.append(label_ids[word_indices], NO_LABEL).take(last[group_ids])

        best = find_last_ids(order)
        return np.where(best == label_ids, find_last_ids(order[(best != label_ids)[order]]), best)


class CandidateFeatureExtractor:
    def __init__(self, gold: GoldCorpus, predictions: OutOfFoldPredictions) -> None:
        self.gold, self.predictions, self.tag_pos_ids = gold, predictions, gold.compute_pos_ids()
        forms, tags, lemmas = gold.folded_form_ids, gold.label_ids[TAG], gold.label_ids[LEMMA]
        pos, padded = self.tag_pos_ids[tags], np.append(forms + 1, 0)
        window = [padded[get_neighbor_indices(gold.sentence_lengths, n)] for n in (-1, 1, -2, 2)]
        trigrams = _combine_ids(forms, *window[:2])
        shared = {"corpus": np.zeros_like(forms), "form": forms, "trigram": trigrams}
        shared["five_gram"] = _combine_ids(trigrams, *window[2:])
        # The form is the fallback for a missing lemma.
        lexemes = np.where(lemmas == NO_LABEL, len(gold.lemma_index.label_to_id) + forms, lemmas)
        tag_contexts = shared | {"lemma": lexemes, "form_lemma": _combine_ids(forms, lexemes)}
        lemma_contexts = shared | {"pos": pos, "form_pos": _combine_ids(forms, pos)}
        lemma_contexts["form_tag"] = _combine_ids(forms, tags)
        self.groups = {
            TAG: {context: ContextGroups(ids, tags) for context, ids in tag_contexts.items()},
            LEMMA: {context: ContextGroups(ids, lemmas) for context, ids in lemma_contexts.items()},
        }
        """By field, and by the context that the words of a group share."""
        self.lemma_pos_groups = ContextGroups(lexemes, pos)

    def extract_candidates(self) -> Iterator[LabelCandidates]:
        """Yield the predicted labels, and each context's most frequent, where the gold differs."""
        for field, contexts in (TAG, ["trigram"]), (LEMMA, ["form_pos", "trigram"]):
            alternatives = (self.groups[field][context].find_alternatives() for context in contexts)
            for label_ids in self.predictions.label_ids[field], *alternatives:
                indices = np.flatnonzero(self.gold.find_conflicts(field, label_ids))
                features = self._compute_features(field, indices, label_ids[indices])
                yield LabelCandidates(field, indices, label_ids[indices], features)

    def _compute_features(
        self, field: str, indices: IntArray, candidate_ids: IntArray
    ) -> dict[str, NDArray[Any]]:
        gold_ids, labels = self.gold.label_ids[field][indices], self.gold.format_labels(field)
        similarity = _compute_similarities(labels[candidate_ids], labels[gold_ids])
        features: dict[str, Any] = {"bias": np.ones(len(indices)), "label_similarity": similarity}
        for context, groups in self.groups[field].items():
            totals, gold_counts = (
                groups.other_counts[indices],
                groups.count_occurrences(indices, gold_ids),
            )
            # Relative frequencies, for the groups whose counts grow with the corpus.
            offset = np.log1p(totals) * (context in ("corpus", "pos"))
            candidate_counts = groups.count_occurrences(indices, candidate_ids)
            features[f"{context}.candidate_count"] = np.log1p(candidate_counts) - offset
            features[f"{context}.gold_count"] = np.log1p(gold_counts) - offset
            features[f"{context}.gold_is_unique"] = (gold_counts == 0) & (totals > 0)
        is_similar = similarity >= MIN_TYPO_SIMILARITY
        features["is_probable_typo"] = features["corpus.gold_is_unique"] & is_similar

        predicted_ids = self.predictions.label_ids[field][indices]
        probs, is_predicted = self.predictions.probs[field][indices], predicted_ids == candidate_ids
        features["candidate_is_predicted"] = is_predicted
        features["candidate_prob"] = probs * is_predicted
        features["candidate_certainty"] = -np.log(1 + CERTAINTY_SMOOTHING - probs) * is_predicted
        features["gold_prob"] = probs * (predicted_ids == gold_ids)

        sides = {"candidate": candidate_ids, "gold": gold_ids}
        if field == LEMMA:
            forms = [fold_form(self.gold.forms[index]) for index in indices.tolist()]
            lemmas = np.array([*map(fold_form, labels)], object)
            for side, ids in sides.items():
                features[f"{side}_form_similarity"] = _compute_similarities(forms, lemmas[ids])
            return features
        log_odds = np.log(self.predictions.tag_odds[indices].clip(min=1e-9))
        features["gold_is_not_in_tagset"] = np.isnan(log_odds)
        features["log_odds"] = np.nan_to_num(log_odds) * (predicted_ids != NO_LABEL)
        for side, tag_ids in sides.items():
            counts = self.lemma_pos_groups.count_occurrences(indices, self.tag_pos_ids[tag_ids])
            features[f"{side}_lemma_pos_count"] = np.log1p(counts)
        is_new = features["gold_lemma_pos_count"] == 0
        features["gold_pos_is_new_to_lemma"] = is_new * features["candidate_lemma_pos_count"]
        return features


def rank_candidates(candidate_sets: Iterable[LabelCandidates]) -> SuspectedErrors:
    weights, selected = json.loads(WEIGHTS_PATH.read_text("utf-8")), []
    for candidates in candidate_sets:
        features, indices = candidates.features, candidates.word_indices
        weight_vector = build_weight_vector([*features], weights[candidates.field])
        logits = compute_scores(np.column_stack([*features.values()]), weight_vector)
        scores = compute_segment_softmax(np.ones_like(indices), logits)
        # An inconsistently labelled five-gram is reported at any score.
        is_outvoted = features["five_gram.candidate_count"] > features["five_gram.gold_count"]
        keep_mask = (scores >= MIN_REPORTED_SCORE) | is_outvoted
        is_tag = np.full(len(indices), candidates.field == TAG)
        columns = indices, is_tag, candidates.label_ids, scores
        selected.append([column[keep_mask] for column in columns])
    errors = SuspectedErrors(*map(np.concatenate, zip(*selected, strict=True)))
    order = np.lexsort((errors.word_indices, -errors.scores))
    best = order[np.sort(np.unique(errors.word_indices[order], return_index=True)[1])]
    return SuspectedErrors._make(column[best] for column in errors)


def _combine_ids(ids: IntArray, *other_ids: IntArray) -> IntArray:
    """Return ids that are equal exactly where all of the arrays are."""
    for other in other_ids:
        ids = np.unique(ids * (other.max() + 1) + other, return_inverse=True)[1]
    return ids


def _compute_similarities(first: Iterable[str], second: Iterable[str]) -> FloatArray:
    return np.fromiter(map(Indel.normalized_similarity, first, second), float)
