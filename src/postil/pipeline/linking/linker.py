"""The post-processor that links the members of split words and chooses their lemmas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from postil.pipeline.batch import BatchPredictions, Group, TokenBatch
from postil.pipeline.calibration import IDENTITY_CALIBRATION, Calibration, compute_log_odds
from postil.pipeline.lemma_source import find_lemma_sources
from postil.pipeline.lexicon import CorpusLexicon
from postil.pipeline.linking.lemma_features import (
    FEATURE_NAMES,
    AssignmentGenerator,
    LemmaAssignment,
)
from postil.pipeline.linking.pair_features import (
    CONFLICT_FEATURE_COUNT,
    PAIR_FEATURE_COUNT,
    PairFeatureExtractor,
    decode_groups,
)
from postil.pipeline.linking.statistics import (
    SEPARATE,
    LinkableWords,
    LinkStatistics,
    PosLinkTable,
)
from postil.tagsets.tagset import Tagset
from postil.utils.loglinear import compute_scores, compute_segment_softmax
from postil.utils.ragged import FloatArray, IntArray

LAST_MEMBER_BONUS = 0.5
"""The extra vote for the last member's tag: a compound mostly inflects at its end."""
_STORED_WEIGHTS = {
    "pair_weights": ("pairs", PAIR_FEATURE_COUNT),
    "conflict_weights": ("rivalry", CONFLICT_FEATURE_COUNT),
    "group_weights": ("groups", len(FEATURE_NAMES) + 3),
    "unpaired_weights": ("strays", len(FEATURE_NAMES) + 3),
    "calibration_weights": ("calibration", 2),
}
"""The key in `linker.json` and the length of each weight vector."""


@dataclass(frozen=True)
class Linker:
    """The content of `linker.json`."""

    statistics: LinkStatistics
    pair_weights: FloatArray
    conflict_weights: FloatArray
    group_weights: FloatArray
    """For choosing a group's lemmas."""
    unpaired_weights: FloatArray
    """For choosing the lemma of a word that has a group's lemma but no partner."""
    calibration_weights: FloatArray
    """The slope and intercept for the probability of a group's lemmas."""

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Linker":
        weights = {}
        for name, (key, length) in _STORED_WEIGHTS.items():
            weights[name] = np.array(stored["weights"][key], float)
            if weights[name].shape != (length,) or not np.isfinite(weights[name]).all():
                raise ValueError(f"the linker's {key} weights must be {length} finite numbers")
        return cls(statistics=LinkStatistics.from_dict(stored["usage"]), **weights)

    def to_dict(self) -> dict[str, Any]:
        weights = {key: getattr(self, name).tolist() for name, (key, _) in _STORED_WEIGHTS.items()}
        return {"usage": self.statistics.to_dict(), "weights": weights}


class AssignmentBatch(NamedTuple):
    """Ragged candidates: `groups[i]` has `counts[i]` of the `assignments` and rows of features."""

    groups: list[Group]
    counts: IntArray
    assignments: list[LemmaAssignment]
    features: FloatArray


class LinkFeatureExtractor:
    """Builds the candidates that both inference and fitting score."""

    def __init__(self, statistics: LinkStatistics, tagset: Tagset, lexicon: CorpusLexicon) -> None:
        self._statistics, self._pos_table = statistics, PosLinkTable(tagset, statistics)
        lemma_counts = dict(zip(lexicon.lemmas, lexicon.lemma_counts.tolist(), strict=True))
        self.extract_pairs = PairFeatureExtractor(
            statistics, self._pos_table, lexicon, lemma_counts, tagset.punctuation_tag_id
        ).extract
        generator = AssignmentGenerator(statistics, lexicon, lemma_counts)
        self._generate_assignments = lru_cache(1 << 13)(generator.generate)

    def build_words(self, batch: TokenBatch, predictions: BatchPredictions) -> LinkableWords:
        return LinkableWords(batch, predictions, self._statistics, self._pos_table)

    def extract_assignments(
        self, words: LinkableWords, group_probs: Mapping[Group, float]
    ) -> AssignmentBatch:
        groups = list(group_probs)
        by_group = [self._generate_assignments(tuple(map(words.get_member, g))) for g in groups]
        counts = np.array(list(map(len, by_group)), np.intp)
        assignments = [lemmas for candidates in by_group for lemmas in candidates]
        features = np.array([row for candidates in by_group for row in candidates.values()], float)
        features = features.reshape(-1, len(FEATURE_NAMES))
        ends = np.array([(group[0], group[-1]) for group in groups], np.intp).reshape(-1, 2)
        link_log_odds = compute_log_odds(np.fromiter(group_probs.values(), float))
        keeps_ends = features[:, [FEATURE_NAMES.index(n) for n in ("keeps_first", "keeps_last")]]
        is_marked = features[:, FEATURE_NAMES.index("is_marked")]
        context_features = (
            np.repeat(link_log_odds / 2, counts),
            (np.repeat(words.lemma_log_odds[ends], counts, axis=0) / 4 * keeps_ends).sum(axis=1),
            # A corpus may mark the lemmas of members that are not adjacent.
            np.repeat(np.diff(ends)[:, 0] > 1, counts) * is_marked,
        )
        features = np.column_stack([features, *context_features])
        return AssignmentBatch(groups, counts, assignments, features)

    def extract_unpaired(self, words: LinkableWords, groups: Sequence[Group]) -> AssignmentBatch:
        """Return the candidates of words that have a group's lemma but are not in `groups`."""
        is_unpaired = words.is_linkable & words.has_group_lemma
        is_unpaired[[index for group in groups for index in group]] = False
        indices = np.flatnonzero(is_unpaired)
        rates = zip(indices.tolist(), words.get_member_rates(indices)[0].tolist(), strict=True)
        return self.extract_assignments(words, {(index,): rate for index, rate in rates})


class LinkPostProcessor:
    fields = ()

    def __init__(self, linker: Linker, tagset: Tagset, lexicon: CorpusLexicon) -> None:
        self._linker, self._tagset, self._lexicon = linker, tagset, lexicon
        self._extractor = LinkFeatureExtractor(linker.statistics, tagset, lexicon)

    def apply(self, batch: TokenBatch, predictions: BatchPredictions) -> None:
        """Set `predictions.groups`, and make the labels of these and of input groups agree."""
        linker, extractor = self._linker, self._extractor
        words = extractor.build_words(batch, predictions)
        pairs, features = extractor.extract_pairs(words)
        group_probs = decode_groups(pairs, features, linker.pair_weights, linker.conflict_weights)
        predictions.groups = list(group_probs)
        if linker.statistics.convention != SEPARATE:
            is_mutable = predictions.is_lemma_mutable
            group_probs |= {g: 1.0 for g in batch.input_groups if is_mutable[list(g)].any()}
            grouped = extractor.extract_assignments(words, group_probs)
            unpaired = extractor.extract_unpaired(words, predictions.groups)
            calibration = Calibration(*linker.calibration_weights.tolist())
            self._assign_lemmas(words, grouped, linker.group_weights, calibration)
            self._assign_lemmas(words, unpaired, linker.unpaired_weights, IDENTITY_CALIBRATION)
        if linker.statistics.shares_tag:
            tag_ids, is_tag_mutable = predictions.tag_ids.tolist(), predictions.is_tag_mutable
            for group in predictions.groups:
                if len({tag_ids[i] for i in group}) > 1 and is_tag_mutable[list(group)].all():
                    self._assign_shared_tag(predictions, np.array(group))

    def _assign_lemmas(
        self,
        words: LinkableWords,
        candidates: AssignmentBatch,
        weights: FloatArray,
        calibration: Calibration,
    ) -> None:
        predictions, lemmas, assignments = words.predictions, words.lemmas, candidates.assignments
        scores = compute_scores(candidates.features, weights)
        probs = calibration.apply(compute_segment_softmax(candidates.counts, scores)).tolist()
        ends = np.cumsum(candidates.counts).tolist()
        is_mutable = predictions.is_lemma_mutable.tolist()
        changed = []
        for group, start, end in zip(candidates.groups, [0, *ends], ends, strict=False):
            rows: Sequence[int] = range(start, end)
            for position, index in enumerate(group):
                if not is_mutable[index]:
                    rows = [row for row in rows if assignments[row][position] == lemmas[index]]
            if (best_row := max(rows, key=scores.__getitem__, default=None)) is not None:
                for index, lemma in zip(group, assignments[best_row], strict=True):
                    if lemma != lemmas[index]:
                        changed.append(index)
                    if is_mutable[index]:
                        lemmas[index], predictions.lemma_probs[index] = lemma, probs[best_row]
        sources = find_lemma_sources(self._lexicon, words.folded_forms[changed], lemmas[changed])
        predictions.lemma_sources[changed] = sources

    def _assign_shared_tag(self, predictions: BatchPredictions, indices: IntArray) -> None:
        """Choose a member's tag that the group's lemma has had, or else its most frequent tag."""
        lexicon, member_tag_ids = self._lexicon, predictions.tag_ids[indices]
        [lemma_id] = lexicon.get_lemma_ids([predictions.lemmas[indices[0]]]).tolist()
        entry_ids = np.flatnonzero(lexicon.entry_lemma_ids == lemma_id)
        tag_ids, counts = lexicon.entry_tag_ids[entry_ids], lexicon.entry_counts[entry_ids]
        is_simple = (tag_ids >= 0) & (self._tagset.part_counts[tag_ids] == 1)
        tag_counts = np.bincount(tag_ids[is_simple], counts[is_simple], len(self._tagset))
        weights = tag_counts / (tag_counts.sum() + 1)
        votes = predictions.tag_probs[indices]
        votes[-1] += LAST_MEMBER_BONUS
        np.add.at(weights, member_tag_ids, votes * (0.1 + 3 * weights[member_tag_ids]))
        predictions.tag_ids[indices] = weights.argmax()
        # The tag is correct if the link is, and if the vote chose correctly.
        link_prob = predictions.lemma_probs[indices[0]]
        predictions.tag_probs[indices] = link_prob * weights.max() / weights.sum()
