"""Rescoring a system's lemma candidates against similar headwords, with a log-linear model."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz.distance import Indel

from postil.document import PART_JOINER
from postil.pipeline.user_lexicon.entries import HeadwordIndex, PosMaskBuilder, fold_headword
from postil.utils.loglinear import compute_scores, compute_segment_softmax
from postil.utils.ragged import FloatArray

WEIGHTS = {
    "bias": 0.24,
    "log_prob": 1.05,
    "log_remaining_prob": -0.85,
    "listed_known": 0.17,
    "listed_new": 0.57,
    "listed_known_rarity": 0.19,
    "reliability": 2.53,
    "listed_new_reliability": 2.74,
    "is_respelled": -0.49,
    "is_new": -0.36,
    "pos_mismatch": -0.5,
    "added": -5.18,
    "added_known": -2.34,
    "distance_to_prediction": 0.35,
    "similarity_to_prediction": 1.85,
    "similarity_to_form": 1.72,
    "added_uncertainty": 0.68,
}
"""Fitted on the dev parts of ReM and the Dutch sets, with full, partial and irrelevant lexicons.
`pos_mismatch` is set manually, so that a listed POS decides between similar headwords.
`experiments/fit_headword_weights.py` fits such weights on any corpus."""
MIN_CANDIDATE_PROB = 0.002
SAMPLE_LEMMAS = 2_000
MIN_UNCERTAINTY = 0.1
"""Similar headwords are added if this probability falls outside the corpus and the lexicon."""

CandidateFeatures = dict[str, dict[str, float]]
"""The named features of each candidate lemma of one word."""


def build_feature_matrix(words: Iterable[CandidateFeatures]) -> FloatArray:
    """Return the features of all candidates, with shape (candidate_count, len(WEIGHTS))."""
    rows = [[row.get(name, 0) for name in WEIGHTS] for word in words for row in word.values()]
    return np.array(rows, float).reshape(-1, len(WEIGHTS))


def compute_candidate_probs(words: Collection[CandidateFeatures]) -> list[dict[str, float]]:
    scores = compute_scores(build_feature_matrix(words), np.array(list(WEIGHTS.values())))
    probs = iter(compute_segment_softmax(np.fromiter(map(len, words), np.intp), scores).tolist())
    return [{lemma: next(probs) for lemma in candidates} for candidates in words]


@dataclass(frozen=True)
class HeadwordFeatureExtractor:
    headwords: HeadwordIndex
    pos_masks: PosMaskBuilder
    corpus_lemmas: Mapping[str, None]

    def extract(self, form: str, tag_id: int, probs: Mapping[str, float]) -> CandidateFeatures:
        """Return features of the lemmas in `probs` and of added headwords; {} if none is listed."""
        predicted = max(probs, key=probs.__getitem__)
        uncertainty = remaining_prob = max(1 - sum(probs.values()), MIN_CANDIDATE_PROB)
        shared = {"bias": 1, "log_remaining_prob": math.log(remaining_prob)}
        candidates: CandidateFeatures = {}
        has_headword = False
        for lemma, prob in probs.items():
            features = {"log_prob": math.log(prob), **shared}
            headword, is_new = self.headwords.match_lemma(lemma), lemma not in self.corpus_lemmas
            if headword is None or PART_JOINER in lemma:
                features["is_new"] = is_new
                uncertainty += prob * is_new
            else:
                has_headword = True
                if is_new:
                    reliability = max(self._reliability, 0)
                    features |= {"listed_new": 1, "listed_new_reliability": reliability}
                else:
                    features |= {"listed_known": 1, "listed_known_rarity": 1 - self._coverage}
                features["is_respelled"] = headword != lemma
                features["pos_mismatch"] = self._has_pos_mismatch(headword, tag_id)
            # A lemma of the corpus keeps the corpus's spelling.
            candidates.setdefault(headword if headword and is_new else lemma, features)
        if uncertainty < MIN_UNCERTAINTY or PART_JOINER in predicted:
            return candidates if has_headword else {}
        targets = fold_headword(predicted), fold_headword(form)
        find_similar = self.headwords.find_similar
        for headword in (*find_similar(predicted), *find_similar(form)):
            folded = fold_headword(headword)
            to_prediction, to_form = (Indel.normalized_similarity(folded, t) for t in targets)
            if headword not in candidates and max(to_prediction, to_form) >= 0.6:
                has_headword = True
                candidates[headword] = {
                    "added": 1,
                    "reliability": self._reliability,
                    "added_known": headword in self.corpus_lemmas,
                    "distance_to_prediction": min(Indel.distance(folded, targets[0]), 6),
                    "similarity_to_prediction": 5 * to_prediction - 4,
                    "similarity_to_form": 5 * to_form - 4,
                    "added_uncertainty": math.log(uncertainty / remaining_prob),
                    "pos_mismatch": self._has_pos_mismatch(headword, tag_id),
                }
        return candidates if has_headword else {}

    @cached_property
    def _coverage(self) -> float:
        """The fraction of the corpus's lemmas that the user lexicon has."""
        sample = list(self.corpus_lemmas)[:: len(self.corpus_lemmas) // SAMPLE_LEMMAS + 1]
        return sum(self.headwords.match_lemma(lemma) is not None for lemma in sample) / len(sample)

    @cached_property
    def _reliability(self) -> float:
        """Low for a large lexicon with little coverage, whose matches are mostly accidental."""
        unrelated_count = len(self.headwords.pos_labels) - self._coverage * len(self.corpus_lemmas)
        accident_rate = min(max(unrelated_count, 300), 30_000) / 100_000
        return min(max(math.log((self._coverage + 0.02) / accident_rate), -2), 1.5)

    def _has_pos_mismatch(self, headword: str, tag_id: int) -> bool:
        masks = map(self.pos_masks.get_pos_mask, self.headwords.pos_labels.get(headword, ("",)))
        return all(mask is not None and not mask[tag_id] for mask in masks)
