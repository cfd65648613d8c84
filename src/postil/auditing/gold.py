"""The audited annotation, as flat arrays."""

from collections.abc import Iterable, Sequence
from typing import Generic

import numpy as np

from postil.document import Analyses, Sentence, join_labels
from postil.fields import LEMMA, POS, TAG, select_tag_layers
from postil.pipeline.batch import build_token_batch
from postil.tagsets.tagset import extract_tag
from postil.text.normalization import fold_form, normalize_unicode
from postil.utils.ragged import BoolArray, IntArray, Key, ObjectArray, factorize_items

NO_LABEL = 0
"""The id of a label that is not annotated, or not suggested."""


class LabelIndex(Generic[Key]):
    """Labels by id. It grows on lookup, since a prediction may be a label that the gold lacks."""

    def __init__(self) -> None:
        self.label_to_id: dict[Key | None, int] = {None: NO_LABEL}

    def encode_labels(self, labels: Iterable[Key | None]) -> IntArray:
        ids = self.label_to_id
        return np.array([ids.setdefault(label, len(ids)) for label in labels], np.intp)


class GoldCorpus:
    """The words of `sentences`. Each array has the shape (word_count,) unless stated otherwise."""

    def __init__(self, sentences: Sequence[Sentence], fields: Sequence[str]) -> None:
        self.sentences, self.fields, self.layers = sentences, fields, select_tag_layers(fields)
        batch = build_token_batch(sentences)
        self.forms, self.sentence_lengths = batch.forms, batch.sentence_lengths
        _, folded_ids = factorize_items(map(fold_form, batch.unique_forms))
        self.folded_form_ids = folded_ids[batch.form_ids]

        analyses, analyses_ids = factorize_items(batch.input_analyses)
        self.tag_index, self.lemma_index = LabelIndex[Analyses](), LabelIndex[str]()
        tags = [extract_tag(parts, self.layers) for parts in analyses]
        tag_ids = self.tag_index.encode_labels(tag if any(map(any, tag)) else None for tag in tags)
        lemmas = [join_labels(parts, LEMMA) if LEMMA in fields else None for parts in analyses]
        self.label_ids = {
            TAG: tag_ids[analyses_ids],
            LEMMA: self.encode_lemmas(lemmas)[analyses_ids],
        }
        """For `tag` and `lemma`, each word's id in `tag_index` or `lemma_index`."""

    @property
    def tags(self) -> list[Analyses]:
        return [tag or () for tag in self.tag_index.label_to_id]

    def encode_lemmas(self, lemmas: Iterable[str | None]) -> IntArray:
        return self.lemma_index.encode_labels(s and normalize_unicode("NFC", s) for s in lemmas)

    def format_labels(self, field: str) -> ObjectArray:
        """Return the string of each tag id or lemma id. Spaces separate a tag's layers."""
        if field == LEMMA:
            return np.array([lemma or "" for lemma in self.lemma_index.label_to_id], object)
        tags = ([join_labels(tag, layer) for layer in self.layers] for tag in self.tags)
        return np.array([" ".join(filter(None, labels)) for labels in tags], object)

    def compute_pos_ids(self) -> IntArray:
        """Return the POS id of each tag id, which may be `NO_LABEL`."""
        return factorize_items(join_labels(tag, POS) for tag in self.tags)[1]

    def find_conflicts(self, field: str, label_ids: IntArray) -> BoolArray:
        """Return whether each word's label differs from `label_ids`, where both are annotated."""
        gold_ids, tags = self.label_ids[field], self.tags
        if field == LEMMA:
            is_different: BoolArray = gold_ids != label_ids
            return is_different & (np.minimum(gold_ids, label_ids) > NO_LABEL)
        keys, key_ids = np.unique(gold_ids * len(tags) + label_ids, return_inverse=True)
        pairs = (divmod(key, len(tags)) for key in keys.tolist())
        return np.fromiter((_has_conflict(tags[i], tags[j]) for i, j in pairs), bool)[key_ids]


def _has_conflict(first: Analyses, second: Analyses) -> bool:
    if len(first) != len(second):
        return bool(first and second)
    missing = (None, "_") if len(first) > 1 else (None,)  # `_` is a part's placeholder.
    return any(
        label != other and label not in missing and other not in missing
        for parts in zip(first, second, strict=True)
        for label, other in zip(*parts, strict=True)
    )
