"""How often each folded form has each lemma and tag in the training corpus."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from postil.tagsets.tagset import Tagset
from postil.text.normalization import normalize_unicode
from postil.utils.ragged import BoolArray, IntArray, PairCounts, expand_segments
from postil.utils.string_index import NeighbourIndex, PackedStrings, SortedStringIndex


class CorpusLexicon:
    def __init__(
        self,
        folded_forms: Sequence[str],
        lemmas: Sequence[str],
        entries: IntArray,
        tagset: Tagset,
        form_orders: IntArray | None = None,
        lemma_orders: IntArray | None = None,
    ) -> None:
        """Index the sorted `folded_forms`. The orders are precomputed `NeighbourIndex.orders`.

        `entries` has shape (4, entry_count). Its rows are form ids (ascending), lemma ids, tag ids
        (-1 if unknown) and counts.
        """
        self.folded_forms = folded_forms
        self.lemmas = lemmas
        self.entries = entries
        self.entry_form_ids, self.entry_lemma_ids, self.entry_tag_ids, self.entry_counts = entries
        for name, ids, min_id, count in (
            ("lemma", self.entry_lemma_ids, 0, len(lemmas)),
            ("tag", self.entry_tag_ids, -1, len(tagset)),
        ):
            if ids.size and not min_id <= ids.min() <= ids.max() < count:
                raise ValueError(f"its lexicon has {name} id {ids.max()}, but {count} {name}s")
        _check_orders(form_orders, len(folded_forms), "forms")
        _check_orders(lemma_orders, len(lemmas), "lemmas")
        if not (isinstance(lemmas, list | tuple) and set(map(type, lemmas)) <= {str}):
            raise ValueError("its lemmas are not a list of strings")
        self._is_contraction_tag = np.append(tagset.part_counts > 1, False)
        self._pos_ids = np.append(tagset.pos_ids, -1).astype(np.int32)
        self.entry_pos_ids = self._pos_ids[self.entry_tag_ids]
        self.form_to_id = SortedStringIndex(folded_forms)
        self.form_neighbours = NeighbourIndex(folded_forms, form_orders)
        self._lemma_orders = lemma_orders
        entries_per_form = np.bincount(self.entry_form_ids, minlength=len(folded_forms))
        self._entry_starts = np.append(0, entries_per_form.cumsum())

    def get_form_ids(self, folded_forms: Sequence[str]) -> IntArray:
        """Return the id of each of `folded_forms`, or -1 if the corpus lacks it."""
        form_ids = map(self.form_to_id.get, folded_forms, repeat(-1))
        return np.fromiter(form_ids, np.intp, len(folded_forms))

    def list_abbreviations(self) -> list[str]:
        """Return the short folded forms that occur more often with a final point than without."""
        forms, abbreviations = self.folded_forms, []
        indices = forms.find_by_last_char(".") if isinstance(forms, PackedStrings) else None
        for index in range(len(forms)) if indices is None else indices:
            stem, point = (form := forms[index])[:-1], form[-1:]
            if point == "." and 1 < len(stem) < 7 and stem.isalpha():
                before = index - 1  # The stem sorts before all forms that start with it.
                while before > 0 and forms[before].startswith(stem) and forms[before] != stem:
                    before -= 1
                stem_count = self.form_counts[before] if forms[before] == stem else 0
                if self.form_counts[index] > max(stem_count, len(stem) > 4):
                    abbreviations.append(form)
        return abbreviations

    def get_lemma_ids(self, lemmas: Iterable[str]) -> IntArray:
        """Return the id of each of `lemmas`, in any normal form, or -1 if the corpus lacks it."""
        keys = map(partial(normalize_unicode, "NFD"), lemmas)
        return np.fromiter(map(self.lemma_to_id.get, keys, repeat(-1)), np.intp)

    def has_substring(self, substring: str, min_count: int) -> bool:
        """Return whether `substring` occurs at least `min_count` times in the distinct forms."""
        pattern, index = substring.encode(errors="replace"), -1
        for _ in range(min_count):
            if (index := self._form_bytes.find(pattern, index + 1)) < 0:
                return False
        return True

    @cached_property
    def _form_bytes(self) -> bytes:
        forms = self.folded_forms
        return forms.data if isinstance(forms, PackedStrings) else "\n".join(forms).encode()

    def find_entries(self, form_ids: IntArray) -> tuple[IntArray, IntArray]:
        """Return (indices in `form_ids`, entry ids) of all entries of these forms. -1 has none."""
        starts, ends = self._entry_starts[form_ids], self._entry_starts[form_ids + 1]
        return expand_segments(starts, np.where(form_ids < 0, 0, ends - starts))

    def find_most_frequent_lemma(self, folded_form: str, pos_id: int) -> tuple[int, int]:
        """Return (lemma_id, count) of the form's most frequent entry with `pos_id`, or (-1, 0)."""
        best_lemma_id, best_count = -1, 0
        if (form_id := self.form_to_id.get(folded_form, -1)) >= 0:
            rows = slice(self._entry_starts[form_id], self._entry_starts[form_id + 1])
            columns = self.entry_lemma_ids[rows], self.entry_counts[rows], self.entry_pos_ids[rows]
            for lemma_id, count, entry_pos_id in zip(*map(np.ndarray.tolist, columns), strict=True):
                if entry_pos_id == pos_id and count > best_count:
                    best_lemma_id, best_count = lemma_id, count
        return best_lemma_id, best_count

    @cached_property
    def nfd_lemmas(self) -> list[str]:
        return list(map(partial(unicodedata.normalize, "NFD"), self.lemmas))

    @cached_property
    def lemma_to_id(self) -> dict[str, int]:
        """The id of each NFD lemma. Of two canonically equivalent lemmas, the more frequent."""
        return dict(zip(reversed(self.nfd_lemmas), reversed(range(len(self.lemmas))), strict=True))

    @cached_property
    def lemma_neighbours(self) -> NeighbourIndex:
        return NeighbourIndex(self.nfd_lemmas, self._lemma_orders)

    @cached_property
    def form_counts(self) -> NDArray[Any]:
        """Shape (form_count + 1,), with a final 0 for the id -1."""
        return np.bincount(self.entry_form_ids, self.entry_counts, len(self.folded_forms) + 1)

    @cached_property
    def is_contraction(self) -> BoolArray:
        """Whether most of a form's tokens are contractions, with a final False for the id -1."""
        counts = self.entry_counts * self._is_contraction_tag[self.entry_tag_ids]
        totals = np.bincount(self.entry_form_ids, counts, len(self.form_counts))
        is_majority: BoolArray = 2 * totals > self.form_counts
        return is_majority

    @cached_property
    def lemma_counts(self) -> NDArray[Any]:
        return np.bincount(self.entry_lemma_ids, self.entry_counts, len(self.lemmas))

    @cached_property
    def lemma_tag_counts(self) -> PairCounts:
        return PairCounts(self.entry_lemma_ids, self.entry_tag_ids, self.entry_counts)

    @cached_property
    def lemma_pos_counts(self) -> PairCounts:
        lemma_ids, tag_ids, counts = self.lemma_tag_counts.get_items()
        return PairCounts(lemma_ids, self._pos_ids[tag_ids], counts)


def _check_orders(orders: IntArray | None, count: int, name: str) -> None:
    """Raise ValueError unless both rows of `orders` are permutations of `count` ids."""
    if orders is None:
        return
    has_shape = orders.shape == (2, count) and orders.max(initial=0) < max(count, 1)
    if not (has_shape and all(np.bincount(row, minlength=count).all() for row in orders)):
        raise ValueError(f"its lexicon's sort orders do not match its {count} {name}")
