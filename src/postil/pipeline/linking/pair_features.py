"""Candidate pairs of group members, and their features.

`linker.json` stores weights by position, so the order of features is part of the model format.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from postil.pipeline.batch import Group
from postil.pipeline.lexicon import CorpusLexicon
from postil.pipeline.linking.statistics import LinkableWords, LinkStatistics, PosLinkTable, look_up
from postil.utils.loglinear import compute_scores, compute_segment_softmax
from postil.utils.ragged import BoolArray, FloatArray, IntArray, compute_segment_ids

MIN_PARTICLE_RATE = 0.15
"""Only a word with this rate of distant links is paired with words that are not adjacent."""
CONFIDENT_TAG_PROB, UNCERTAIN_TAG_PROB = 0.8, 0.7
MIN_LINK_PROB = 0.5
PAIR_FEATURE_COUNT, CONFLICT_FEATURE_COUNT = 100, 7


class WordPairs(NamedTuple):
    left: IntArray
    right: IntArray

    def select(self, mask: BoolArray) -> "WordPairs":
        return WordPairs(self.left[mask], self.right[mask])


class PairFeatureExtractor:
    def __init__(
        self,
        statistics: LinkStatistics,
        pos_table: PosLinkTable,
        lexicon: CorpusLexicon,
        lemma_counts: Mapping[str, float],
        punctuation_tag_id: int,
    ) -> None:
        self._statistics, self._pos_table, self._lexicon = statistics, pos_table, lexicon
        self._lemma_counts, self._punctuation_tag_id = lemma_counts, punctuation_tag_id
        self._counts_by_forms, self._counts_by_components = (
            dict(zip(table, map(sum, map(dict.values, table.values())), strict=True))
            for table in (statistics.lemmas_by_forms, statistics.lemmas_by_components)
        )

    def extract(self, words: LinkableWords) -> tuple[WordPairs, FloatArray]:
        """Return the candidate pairs, and their features with shape (pair_count, feature_count)."""
        pairs, pos_ids = self._find_nearby_pairs(words), words.coarse_pos_ids
        max_distances = self._pos_table.max_distances[pos_ids[pairs.left], pos_ids[pairs.right]]
        has_link_pos = max_distances >= pairs.right - pairs.left
        keep_mask = has_link_pos.copy()
        if self._statistics.shares_tag:
            keep_mask[~has_link_pos] = self._may_be_mistagged(words, pairs.select(~has_link_pos))
        pairs = pairs.select(keep_mask)
        return pairs, self._compute_features(words, pairs, has_link_pos[keep_mask])

    def _find_nearby_pairs(self, words: LinkableWords) -> WordPairs:
        """Pair all adjacent words, and each probable particle with all words in range."""
        is_linkable, word_count = words.is_linkable, words.batch.word_count
        is_particle = (words.distant_pos_rates >= MIN_PARTICLE_RATE) | words.has_group_lemma
        is_listed = look_up(self._statistics.particles, words.components) > 0
        listed = np.flatnonzero(is_linkable & is_listed)
        is_particle[listed] |= words.get_member_rates(listed)[1] >= MIN_PARTICLE_RATE
        if self._statistics.shares_tag:
            is_particle[listed] |= words.predictions.tag_probs[listed] < UNCERTAIN_TAG_PROB
        particles = np.flatnonzero(is_linkable & is_particle)
        offsets = np.arange(2, self._pos_table.max_distances.max() + 1)
        partners = (particles[:, None] + np.concatenate([-offsets, offsets])).ravel()
        particles = np.repeat(particles, 2 * len(offsets))
        left = np.concatenate([np.arange(word_count - 1), np.minimum(particles, partners)])
        right = np.concatenate([np.arange(1, word_count), np.maximum(particles, partners)])
        left, right = WordPairs(left, right).select((left >= 0) & (right < word_count))
        sentence_ids = compute_segment_ids(words.batch.sentence_lengths)
        mask = is_linkable[left] & is_linkable[right] & (sentence_ids[left] == sentence_ids[right])
        keys = np.sort(left[mask] * word_count + right[mask])
        return WordPairs(*np.divmod(keys[np.diff(keys, prepend=-1) > 0], word_count))

    def _may_be_mistagged(self, words: LinkableWords, pairs: WordPairs) -> BoolArray:
        """Return which `pairs`, whose POS are never linked, have lexical evidence for a link."""
        left, right = pairs
        probs, is_mutable = words.predictions.tag_probs, words.predictions.is_tag_mutable
        is_adjacent = right - left == 1
        mask: BoolArray = np.minimum(probs[left], probs[right]) < CONFIDENT_TAG_PROB
        mask &= is_mutable[left] & is_mutable[right]
        limits = self._pos_table.max_distances.max(axis=1)[words.coarse_pos_ids]
        mask &= is_adjacent | (np.maximum(limits[left], limits[right]) >= right - left)
        first, second = words.components[left[mask]], words.components[right[mask]]
        is_known = look_up(self._counts_by_components, first, second) > 0
        for feature in self._compute_form_features(words, pairs.select(mask & is_adjacent)):
            is_known[is_adjacent[mask]] |= feature > 0
        mask[mask] = is_known | (look_up(self._lemma_counts, first + second) > 0)
        return mask

    def _compute_form_features(self, words: LinkableWords, pairs: WordPairs) -> list[NDArray[Any]]:
        first, second = words.folded_forms[pairs.left], words.folded_forms[pairs.right]
        next_pos = words.coarse_pos[pairs.right]
        return [
            np.log1p(look_up(self._counts_by_forms, first, second)),
            np.sqrt(look_up(self._statistics.next_word_rates, first, next_pos)),
            self._lexicon.get_form_ids((first + second).tolist()) >= 0,
        ]

    def _compute_features(
        self, words: LinkableWords, pairs: WordPairs, has_link_pos: BoolArray
    ) -> FloatArray:
        left, right = pairs
        statistics, lemmas, tag_ids = self._statistics, words.lemmas, words.predictions.tag_ids
        first, second = words.components[left], words.components[right]
        pos, forms = self._pos_table.names[words.pos_ids], words.folded_forms
        form_features = self._compute_form_features(words, pairs)
        component_counts = np.log1p(look_up(self._counts_by_components, first, second))

        def is_in_lemma(components: NDArray[Any], indices: IntArray) -> Any:
            is_substring = np.fromiter(map(str.__contains__, lemmas[indices], components), bool)
            return words.has_group_lemma[indices] & is_substring

        is_particle = [look_up(statistics.particles, side) > 0 for side in (first, second)]
        rates = [np.sqrt([*words.get_member_rates(side), words.pos_rates[side]]) for side in pairs]
        columns = [
            np.ones(len(left)),
            *form_features,
            form_features[0] > 0,
            component_counts,
            component_counts > 0,
            np.log1p(look_up(statistics.unlinked_counts, forms[left], forms[right])),
            look_up(self._lemma_counts, first + second) > 0,
            look_up(self._lemma_counts, second + first) > 0,
            np.log(look_up(statistics.pos_pair_rates, pos[left], pos[right]) + 1e-3) / 3,
            (lemmas[left] == lemmas[right]) & (first != second),
            first == second,
            is_in_lemma(first, right) | is_in_lemma(second, left),
            tag_ids[left] == tag_ids[right],
            *is_particle,
            is_particle[0] & is_particle[1],
            *(words.has_group_lemma[side] for side in pairs),
            *np.minimum(*rates),
            *np.maximum(*rates),
            *rates[0][:2],
            np.minimum(words.lemma_log_odds[left], words.lemma_log_odds[right]) / 4,
            np.maximum(words.lemma_log_odds[left], words.lemma_log_odds[right]) / 4,
            *(words.tag_log_odds[side] / 4 for side in pairs),
            np.log(right - left),
        ]
        features = np.column_stack(columns)
        punctuation_counts = np.cumsum(tag_ids == self._punctuation_tag_id)
        punctuation_between = np.minimum(punctuation_counts[right] - punctuation_counts[left], 2)
        # All pairs share the weights, with offsets for adjacent and for mistagged pairs.
        offsets = [features * (mask[:, None] - 0.5) for mask in (right - left == 1, has_link_pos)]
        return np.column_stack([features, *offsets, punctuation_between])


def compute_conflict_features(pairs: WordPairs, scores: FloatArray) -> FloatArray:
    """Return each pair's score, with features of the other pairs that claim its words."""
    left, right = pairs
    word_count = int(right.max(initial=0)) + 1
    odds = np.exp(np.clip(scores, -20, 20))
    is_adjacent = right - left == 1
    left_odds, right_odds = (np.bincount(side, odds, word_count) for side in pairs)
    same_side = np.log1p(np.maximum(left_odds[left] + right_odds[right] - 2 * odds, 0))
    chained = np.log1p(right_odds[left] + left_odds[right])
    best_odds = np.zeros(word_count)
    for side in pairs:
        np.maximum.at(best_odds, side, odds)
    wins = (odds == best_odds[left]).astype(float) + (odds == best_odds[right])
    columns = chained * is_adjacent, chained * ~is_adjacent, wins, wins * is_adjacent
    return np.column_stack([scores, np.ones(len(left)), same_side, *columns])


def decode_groups(
    pairs: WordPairs, features: FloatArray, pair_weights: FloatArray, conflict_weights: FloatArray
) -> dict[Group, float]:
    """Greedily chain the most probable compatible links. Return each chain's lowest probability."""
    conflict_features = compute_conflict_features(pairs, compute_scores(features, pair_weights))
    scores = compute_scores(conflict_features, conflict_weights)
    probs = compute_segment_softmax(np.ones(len(scores), np.intp), scores)
    rows = np.flatnonzero(probs >= MIN_LINK_PROB)
    rows = rows[np.argsort(-probs[rows], kind="stable")]
    links: dict[int, tuple[int, float]] = {}
    targets: set[int] = set()
    for left, right, prob in zip(*(a[rows].tolist() for a in (*pairs, probs)), strict=True):
        if left not in links and right not in targets:
            links[left] = right, prob
            targets.add(right)
    groups = {}
    for first_index in sorted(links.keys() - targets):
        indices, min_prob = [first_index], 1.0
        while indices[-1] in links:
            next_index, prob = links[indices[-1]]
            indices.append(next_index)
            min_prob = min(min_prob, prob)
        groups[tuple(indices)] = min_prob
    return groups
