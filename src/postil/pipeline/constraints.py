"""Masks of the tags that agree with a word's input labels. None stands for "all tags"."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice

import numpy as np

from postil.document import Analyses, Sentence, join_labels
from postil.errors import InputError
from postil.fields import LEMMA, POS, TABLE_LAYERS, TAG_LAYERS, XPOS
from postil.pipeline.batch import TagConstraints
from postil.pipeline.lexicon import CorpusLexicon
from postil.tagsets.tagset import Tagset
from postil.utils.ragged import BoolArray, IntArray, factorize_items

CHECKED_SENTENCES = 200


class TagMaskBuilder:
    def __init__(self, tagset: Tagset, lexicon: CorpusLexicon) -> None:
        self._tagset, self._lexicon = tagset, lexicon
        self._get_mask = lru_cache(maxsize=2048)(self._compute_mask)

    def build_mask(self, analyses: Analyses, is_contraction: bool = False) -> BoolArray | None:
        """Return the tags that agree with `analyses`. Equal labels share one mask object.

        If the form `is_contraction` in the corpus but has one analysis, that describes its first
        part. A tag of a single word would select the lemma of another word with that form.
        """
        if not analyses:
            return None
        tag = tuple(part.select_fields(TAG_LAYERS) for part in analyses)
        lemma = None if join_labels(analyses, POS) else join_labels(analyses, LEMMA)
        return self._get_mask(tag, lemma, is_contraction and len(tag) == 1)

    def _compute_mask(
        self, tag: Analyses, lemma: str | None, is_first_part: bool
    ) -> BoolArray | None:
        allowed = np.ones(len(self._tagset), bool)
        for mask in self._iter_label_masks(tag, lemma, is_first_part):
            if (intersection := allowed & mask).any():  # Ignore a label from another tagset.
                allowed = intersection
        return None if allowed.all() else allowed

    def _iter_label_masks(
        self, tag: Analyses, lemma: str | None, is_first_part: bool
    ) -> Iterator[BoolArray]:
        tagset = self._tagset
        if pos := join_labels(tag, POS):
            if is_first_part and self._first_parts.match_label(POS, pos).any():
                tagset = self._first_parts
            yield tagset.part_counts == len(tag)
        for layer in dict.fromkeys([*tagset.layers, XPOS]):
            if (label := join_labels(tag, layer)) is not None:
                yield tagset.match_label(layer, label)
        if lemma is not None:
            lemma_ids = self._lexicon.get_lemma_ids([lemma])
            yield self._lexicon.lemma_pos_counts.get_counts(lemma_ids, self._tagset.pos_ids) > 0

    @cached_property
    def _first_parts(self) -> Tagset:
        return Tagset(self._tagset.layers, [tag[:1] for tag in self._tagset.tags], 0)


def intersect_masks(mask: BoolArray | None, other: BoolArray | None) -> BoolArray | None:
    """Return the tags that both masks allow, or `mask` if there are none."""
    if mask is None or other is None:
        return other if mask is None else mask
    intersection = mask & other
    return intersection if intersection.any() else mask


def stack_masks(masks: Sequence[BoolArray | None], mask_ids: IntArray) -> TagConstraints | None:
    """Return constraints in which word `i` has `masks[mask_ids[i]]`, or None if all are None."""
    tag_count = next((len(mask) for mask in masks if mask is not None), None)
    if tag_count is None:
        return None
    all_tags = np.ones(tag_count, bool)
    unique_masks = {id(mask): all_tags if mask is None else mask for mask in masks}
    _, unique_ids = factorize_items(map(id, masks))
    return TagConstraints(np.array(list(unique_masks.values())), unique_ids[mask_ids])


def check_tag_column(
    sentences: Iterable[Sentence], tagset: Tagset, source_name: str
) -> Iterator[Sentence]:
    """Pass on a table's `sentences`, unless its first tag column has no value of `tagset`.

    Such a column probably holds something else, such as positions. Only a column that is filled
    for most tokens of the first `CHECKED_SENTENCES` is checked.
    """
    remaining = iter(sentences)
    opening = list(islice(remaining, CHECKED_SENTENCES))
    tokens = [token for sentence in opening for token in sentence.tokens]
    for layer in TABLE_LAYERS:
        labelled = [t for t in tokens if t.analyses and getattr(t.analyses[0], layer)]
        if 2 * len(labelled) <= len(tokens):
            continue
        parts = {part for tag in tagset.tags for part in tag}
        known = {part.get_label(name) for part in parts for name in (layer, XPOS)} - {None}
        values = dict.fromkeys(part.get_label(layer) for t in labelled for part in t.analyses)
        if any(part.get_label(layer) for part in parts) and known.isdisjoint(values):
            examples = ", ".join(f"{value!r:.20}" for value in islice(values, 3))
            raise InputError(
                f"No value of the column {layer} is in the model's tagset: it has {examples}.",
                "To keep the column, give it another name in the header or with --columns. "
                "To replace its values, use --overwrite.",
                source_name,
                labelled[0].line,
            )
        break
    yield from chain(opening, remaining)
