"""A memory-based tagger after MBT (Daelemans, Zavrel, Berck and Gillis 1996).

It labels greedily from left to right: known words by IGTree, and unknown words by IB1. The tables
`known` and `unknown` have a column per unique instance: its features, its label and its count.
`classes` has each form's ambiguity class.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from postil.pipeline.batch import TokenBatch
from postil.pipeline.lexicon import CorpusLexicon
from postil.pipeline.system import ArchiveEntries
from postil.systems.baselines import labelling
from postil.systems.baselines.labelling import LabellerOutput, LabellerParameters, LabellingSystem
from postil.systems.baselines.trie import ROOT_NODE, CountTrie
from postil.tagsets.tagset import Tagset
from postil.utils.ragged import BoolArray, FloatArray, IntArray

UNKNOWN_CLASS_ID = 0
"""The ambiguity class of a form that never had a label."""
_SHAPE_COUNT = 8
_TOTAL_WEIGHT = 10_000
"""The sum of IB1's feature weights. With integer weights, equal distances compare as equal."""
_DISTANCE_DECAY = 18 / _TOTAL_WEIGHT
"""An instance's contribution to a label's probability decays exponentially with its distance."""
_MAX_EXTRA_DISTANCE = 0.3 * _TOTAL_WEIGHT


def compute_gain_ratios(table: IntArray) -> FloatArray:
    """Return each feature's information gain about the label, divided by its own entropy."""
    label_ids, counts = table[-2:]

    def compute_entropy(values: IntArray) -> float:
        probs = np.bincount(np.unique(values, return_inverse=True)[1], counts) / counts.sum()
        return float(-probs @ np.log2(probs))

    label_entropy, ratios = compute_entropy(label_ids), []
    for values in table[:-2].astype(np.int64):
        entropy = compute_entropy(values)
        joint_entropy = compute_entropy(values * (int(label_ids.max()) + 1) + label_ids)
        ratios.append(max(label_entropy + entropy - joint_entropy, 0) / max(entropy, 1e-9))
    return np.array(ratios)


class IGTree:
    """Tests features in order of gain ratio, and predicts from the deepest node that matches."""

    def __init__(self, table: IntArray, label_count: int) -> None:
        self._label_count = label_count
        self._feature_order = np.argsort(-compute_gain_ratios(table), kind="stable")
        self._trie = trie = CountTrie(table[self._feature_order], table[-2], table[-1])
        parent_counts = trie.get_counts(trie.parents[trie.entry_nodes], trie.entry_outcomes)
        order = np.lexsort((-parent_counts, -trie.entry_counts, trie.entry_nodes))
        self._majority_ids = trie.entry_outcomes[order[np.diff(trie.entry_nodes, prepend=-1) > 0]]

    def classify(self, features: IntArray) -> tuple[IntArray, FloatArray]:
        """Return a label id and its probability for each column of `features`."""
        paths = self._trie.find_paths(features[self._feature_order])
        deepest_nodes = np.where(paths == self._trie.null_node, ROOT_NODE, paths).max(axis=0)
        label_ids = self._majority_ids[deepest_nodes]
        return label_ids, self._trie.estimate_probs(paths, label_ids, self._label_count)

    def classify_masked(self, features: IntArray, masks: Sequence[Any]) -> list[tuple[int, float]]:
        """As `classify`, from the deepest node that has a label in the column's mask."""
        trie, results = self._trie, []
        for path, mask in zip(trie.find_paths(features[self._feature_order]).T, masks, strict=True):
            probs = trie.estimate_distribution(path, self._label_count) * mask
            best_id = int(probs.argmax())
            for entries in map(trie.get_entries, path[::-1]):
                label_ids = trie.entry_outcomes[entries]
                if (counts := trie.entry_counts[entries] * mask[label_ids]).any():
                    best_id = _select_majority_label(label_ids, counts, probs)
                    break
            results.append((best_id, probs[best_id] / probs.sum()))
        return results


class NearestNeighborClassifier:
    """IB1: the nearest instances vote. Distance is the total weight of the differing features."""

    def __init__(self, table: IntArray, label_count: int) -> None:
        ratios = compute_gain_ratios(table) + 1e-9
        self._weights = np.round(_TOTAL_WEIGHT * ratios / ratios.sum()).astype(np.int16)
        self._features = np.ascontiguousarray(table[:-2], np.int32)
        self._label_ids, self._counts = table[-2:]
        label_counts = np.bincount(self._label_ids, self._counts, label_count) + 1 / label_count
        self._prior = label_counts / label_counts.sum()

    def classify(self, features: IntArray, mask: BoolArray | None) -> tuple[int, float]:
        """Return a label id within `mask` and its probability, for one word's `features`."""
        overlaps, prior = np.ones(len(self._label_ids), np.int16), self._prior
        for row, x, weight in zip(self._features, features.tolist(), self._weights, strict=True):
            overlaps += (row == x) * weight
        if mask is not None:
            overlaps *= mask[self._label_ids]
            prior = prior * mask
        if not (max_overlap := int(overlaps.max())):
            return int(prior.argmax()), prior.max() / prior.sum()

        neighbors = np.flatnonzero(overlaps > int(max(max_overlap - _MAX_EXTRA_DISTANCE, 0)))
        label_ids, counts = self._label_ids[neighbors], self._counts[neighbors]
        distances = max_overlap - overlaps[neighbors]
        weights = counts * np.exp(-_DISTANCE_DECAY * distances)
        scores = np.bincount(label_ids, weights, len(prior)) + prior
        nearest_ids, indices = np.unique(label_ids[distances == 0], return_inverse=True)
        votes = np.bincount(indices, counts[distances == 0])
        best_id = _select_majority_label(nearest_ids, votes, scores)
        return best_id, scores[best_id] / scores.sum()


def _select_majority_label(label_ids: IntArray, votes: IntArray, scores: FloatArray) -> int:
    """Return the label with the most `votes`. `scores`, indexed by label id, breaks ties."""
    tied_ids = label_ids[votes == votes.max()]
    return int(tied_ids[scores[tied_ids].argmax()])


class MbtFeatures:
    """The features that a recipe's `known` or `unknown` pattern selects for a batch's words."""

    def __init__(
        self,
        config: dict[str, Any],
        pattern_name: str,
        batch: TokenBatch,
        vocabulary_ids: IntArray,
        class_ids: IntArray,
    ) -> None:
        forms, lengths, pattern = batch.unique_forms, batch.sentence_lengths, config[pattern_name]
        # A word that is not frequent is represented by its shape: capital, hyphen and digit.
        shapes = [f[:1].istitle() + 2 * ("-" in f) + 4 * any(map(str.isdigit, f)) for f in forms]
        is_frequent = vocabulary_ids < min(config["common_words"], len(class_ids) - 1)
        word_ids = np.where(is_frequent, vocabulary_ids + _SHAPE_COUNT, shapes)

        def gather_neighbors(form_values: IntArray, offsets: Sequence[int]) -> list[IntArray]:
            values = np.append(form_values[batch.form_ids] + 1, 0)  # 0 is the sentence boundary.
            return [values[labelling.get_neighbor_indices(lengths, offset)] for offset in offsets]

        reversed_forms = [form[::-1] for form in forms]
        rows = [
            *gather_neighbors(class_ids[vocabulary_ids], pattern["classes"]),
            *gather_neighbors(word_ids, pattern["words"]),
            *labelling.encode_prefixes(forms, pattern["first_letters"])[:, batch.form_ids],
            *labelling.encode_prefixes(reversed_forms, pattern["last_letters"])[:, batch.form_ids],
        ]
        self._static_features = np.array(rows, np.intp).reshape(-1, batch.word_count)
        history = [
            labelling.get_neighbor_indices(lengths, -n - 1) for n in range(pattern["labels_before"])
        ]
        offsets = [-1] * len(history) + pattern["classes"] + pattern["words"]
        self.context_rows = np.flatnonzero(offsets)
        """The features that describe another word."""
        self._history_indices = np.array(history, np.intp).reshape(-1, batch.word_count)

    def extract(self, word_indices: IntArray, label_ids: IntArray) -> IntArray:
        """Return a column per word. `label_ids` has one id per word, then the boundary's."""
        history = label_ids[self._history_indices[:, word_indices]]
        return np.vstack([history, self._static_features[:, word_indices]])


class MbtLabeller:
    def __init__(self, forms: Sequence[str], parameters: LabellerParameters) -> None:
        label_count, tables = parameters.label_count, parameters.tables
        self._boundary_id, self._config = label_count, parameters.config
        self._class_ids = tables["classes"]
        if len(self._class_ids) != len(forms) + 1:
            raise ValueError(f"its table classes does not match its {len(forms)} forms")
        for name in "known", "unknown":
            labelling.check_ids(name, tables[name][-2], label_count)
            sizes = (x if isinstance(x, int) else len(x) for x in self._config[name].values())
            if sum(sizes) != len(tables[name]) - 2:
                raise ValueError(f"its table {name} does not match its feature pattern")
        self._tree = IGTree(tables["known"], label_count)
        self._nearest_neighbor = NearestNeighborClassifier(tables["unknown"], label_count)

    def predict_labels(self, batch: TokenBatch, vocabulary_ids: IntArray) -> LabellerOutput:
        known_features, unknown_features = (
            MbtFeatures(self._config, name, batch, vocabulary_ids, self._class_ids)
            for name in ("known", "unknown")
        )
        is_known = (self._class_ids[vocabulary_ids] != UNKNOWN_CLASS_ID)[batch.form_ids]
        masks, mask_ids = labelling.get_tag_masks(batch)
        is_masked = np.array([mask is not None for mask in masks])[mask_ids]
        label_ids = np.full(batch.word_count + 1, self._boundary_id)
        probs = np.zeros(batch.word_count)
        for step_indices in labelling.iter_time_steps(batch.sentence_lengths):
            known_indices = step_indices[is_known[step_indices]]
            indices = known_indices[~is_masked[known_indices]]
            features = known_features.extract(indices, label_ids)
            label_ids[indices], probs[indices] = self._tree.classify(features)
            if len(indices := known_indices[is_masked[known_indices]]):
                features = known_features.extract(indices, label_ids)
                pairs = self._tree.classify_masked(features, [masks[i] for i in mask_ids[indices]])
                label_ids[indices], probs[indices] = zip(*pairs, strict=True)
            indices = step_indices[~is_known[step_indices]]
            features = unknown_features.extract(indices, label_ids)
            for index, column in zip(indices, features.T, strict=True):
                mask = masks[mask_ids[index]]
                label_ids[index], probs[index] = self._nearest_neighbor.classify(column, mask)
        return LabellerOutput(label_ids=label_ids[:-1], probs=probs, is_known=is_known)


def load(entries: ArchiveEntries, tagset: Tagset, lexicon: CorpusLexicon) -> LabellingSystem:
    return LabellingSystem.from_archive_entries(MbtLabeller, entries, tagset, lexicon.lemmas)
