"""A system made of two independent sequence labellers: one for tags, one for lemmas."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from postil.fields import LEMMA, TAG
from postil.pipeline.batch import BatchPredictions, TokenBatch
from postil.pipeline.lemma_source import get_lemma_sources
from postil.pipeline.system import ArchiveEntries
from postil.utils.ragged import BoolArray, FloatArray, IntArray, compute_segment_starts
from postil.utils.string_index import StringVocabulary

MASKED_ID = np.iinfo(np.int32).max
"""Replaces a context that a model file must not reveal. Inference never meets it."""
_FORMS_ENTRY = "forms.json"


class LabellerOutput(NamedTuple):
    label_ids: IntArray
    probs: FloatArray
    is_known: BoolArray
    """Whether the word had a label in the training data."""


class LabellerParameters(NamedTuple):
    label_count: int
    """In a context, this id stands for a sentence boundary."""
    config: dict[str, Any]
    """The system's settings, under their recipe keys."""
    tables: dict[str, IntArray]


class Labeller(Protocol):
    def __init__(self, forms: Sequence[str], parameters: LabellerParameters) -> None: ...

    def predict_labels(self, batch: TokenBatch, vocabulary_ids: IntArray) -> LabellerOutput:
        """`vocabulary_ids` has the index in `forms` of each unique form, or `len(forms)`."""


class LabellingSystem:
    def __init__(
        self,
        labeller_class: type[Labeller],
        forms: Sequence[str],
        lemmas: Sequence[str],
        task_parameters: Mapping[str, LabellerParameters],
    ) -> None:
        """`forms` is in order of frequency. The lemma id `len(lemmas)` copies the form."""
        self._vocabulary = StringVocabulary(forms, lower_case_fallback=True)
        self._lemmas = np.array([*lemmas, None], object)
        self._task_parameters = task_parameters
        self._labellers = {
            task: labeller_class(forms, parameters) for task, parameters in task_parameters.items()
        }

    @classmethod
    def from_archive_entries(
        cls,
        labeller_class: type[Labeller],
        entries: ArchiveEntries,
        tags: Sized,
        lemmas: Sequence[str],
    ) -> Self:
        task_parameters = {}
        for task, label_count in (TAG, len(tags)), (LEMMA, len(lemmas) + 1):
            if f"{task}/about.json" in entries:
                header = entries[f"{task}/about.json"]
                if header["size"] != label_count:
                    raise ValueError(
                        f"it has {header['size']} {task} labels, expected {label_count}"
                    )
                tables = {name: entries[f"{task}/{name}.npy"] for name in header["tables"]}
                task_parameters[task] = LabellerParameters(label_count, header["settings"], tables)
        return cls(labeller_class, entries[_FORMS_ENTRY], lemmas, task_parameters)

    def to_archive_entries(self) -> dict[str, Any]:
        entries: dict[str, Any] = {_FORMS_ENTRY: self._vocabulary.strings}
        for task, parameters in self._task_parameters.items():
            entries[f"{task}/about.json"] = {
                "size": parameters.label_count,
                "settings": parameters.config,
                "tables": list(parameters.tables),
            }
            for name, table in parameters.tables.items():
                entries[f"{task}/{name}.npy"] = table.astype(np.int32)
        return entries

    def predict(self, batch: TokenBatch) -> BatchPredictions:
        nfc_forms = [unicodedata.normalize("NFC", form) for form in batch.unique_forms]
        nfc_batch = batch._replace(unique_forms=nfc_forms)
        vocabulary_ids = self._vocabulary.encode(nfc_forms)
        if tagger := self._labellers.get(TAG):
            tag_ids, tag_probs, _ = tagger.predict_labels(nfc_batch, vocabulary_ids)
        else:
            tag_ids, tag_probs = np.zeros_like(batch.form_ids), np.ones(batch.word_count)
        predictions = BatchPredictions.from_tags(tag_ids, tag_probs)
        if batch.needs_lemmas and (lemmatizer := self._labellers.get(LEMMA)):
            unconstrained_batch = nfc_batch._replace(tag_constraints=None)
            output = lemmatizer.predict_labels(unconstrained_batch, vocabulary_ids)
            is_label = output.label_ids < len(self._lemmas) - 1
            forms = np.array(batch.unique_forms, object)[batch.form_ids]
            lemmas = np.where(is_label, self._lemmas[output.label_ids], forms)
            sources = get_lemma_sources(is_label & output.is_known, is_label)
            predictions.set_lemmas(lemmas, output.probs, sources)
        return predictions


def check_ids(name: str, ids: IntArray, id_count: int) -> None:
    """Raise ValueError unless all `ids` of the table `name` are in `range(id_count)`."""
    if ids.min() < 0 or ids.max() >= id_count:
        raise ValueError(f"its table {name} has an id outside 0 to {id_count - 1}")


def iter_time_steps(sentence_lengths: IntArray) -> Iterator[IntArray]:
    """Yield the indices of all first words, then of all second words, and so on.

    The longest sentence comes first, so a sentence has the same rank in every step.
    """
    order = np.argsort(-sentence_lengths, kind="stable")
    starts = compute_segment_starts(sentence_lengths)[order]
    active_counts = np.searchsorted(-sentence_lengths[order], -np.arange(sentence_lengths.max()))
    for step, active_count in enumerate(active_counts):
        yield starts[:active_count] + step


def get_neighbor_indices(sentence_lengths: IntArray, offset: int) -> IntArray:
    """Return the index of the word at `offset` from each word, or -1 outside its sentence."""
    sentence_ids = np.repeat(np.arange(len(sentence_lengths)), sentence_lengths)
    indices = np.arange(len(sentence_ids)) + offset
    is_in_range = (indices >= 0) & (indices < len(sentence_ids))
    is_same_sentence = sentence_ids.take(indices, mode="clip") == sentence_ids
    return np.where(is_in_range & is_same_sentence, indices, -1)


def encode_prefixes(texts: Sequence[str], length: int) -> IntArray:
    """Return the first code points of `texts`, padded with 0: shape (length, text_count)."""
    prefixes = np.array([text[:length] for text in texts], f"U{max(length, 1)}")
    return prefixes.view(np.int32).reshape(-1, max(length, 1)).T[:length]


def get_tag_masks(batch: TokenBatch) -> tuple[list[BoolArray | None], IntArray]:
    """Return the unique masks, with None for one that allows all, and each word's mask id."""
    if (constraints := batch.tag_constraints) is None:
        return [None], np.zeros_like(batch.form_ids)
    return [None if mask.all() else mask for mask in constraints.masks], constraints.mask_ids
