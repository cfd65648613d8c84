"""The records of an index: entries, their forms, and the occurrences of those."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

MIN_CONFIDENCE = 0.7
"""A lemma with a lower probability is uncertain."""
UNCERTAIN_MARK = "?"


@dataclass(eq=False)
class IndexedText:
    """One text, with what citations and concordance lines need of it."""

    number: int
    """Its order among the index's texts."""
    label: str = ""
    """The prefix of its citations, in an index of several texts."""
    has_refs: bool = False
    """Whether the source numbers any of its words."""
    has_confidences: bool = False
    forms: list[str] = field(default_factory=list, repr=False)
    """Each token's form, with any space that follows it."""


class Occurrence(NamedTuple):
    text: IndexedText
    position: int
    """The token's index in `text.forms`."""
    source_ref: str | None
    line: int
    is_uncertain: bool
    linked_positions: tuple[int, ...] = ()
    """The positions of all members of a split word or particle verb."""

    @property
    def ref(self) -> str:
        """The edition's citation, or else the line in the source, after the text's label."""
        line = f"line {self.line}" if self.text.has_refs else str(self.line)
        return f"{self.text.label} {self.source_ref or line}".lstrip()


class IndexForm(NamedTuple):
    """One spelling of a headword with one analysis."""

    form: str
    composition: str
    """A contraction's headwords (`ze + der`) or a word's members if their headwords differ."""
    tag: str
    description: str
    occurrences: list[Occurrence]


@dataclass(repr=False)
class IndexEntry:
    headword: str
    homograph: str
    """The number that distinguishes the lemma from others with this headword, or nothing."""
    pos: str
    """The word class in English or, for a tagset without a mapping, its code."""
    lemmas: list[str]
    lemma_ref: str | None
    forms: list[IndexForm]

    @property
    def occurrences(self) -> list[Occurrence]:
        return sort_occurrences(item for form in self.forms for item in form.occurrences)

    @property
    def frequency(self) -> int:
        return sum(len(form.occurrences) for form in self.forms)

    @property
    def refs(self) -> list[str]:
        """The citation of each occurrence, in text order."""
        return [occurrence.ref for occurrence in self.occurrences]

    @property
    def is_uncertain(self) -> bool:
        """Whether the lemma is uncertain in every occurrence."""
        return all(item.is_uncertain for form in self.forms for item in form.occurrences)

    def __repr__(self) -> str:
        return f"IndexEntry({self.headword!r}, pos={self.pos!r}, frequency={self.frequency})"


class IndexContents(NamedTuple):
    """What a writer needs."""

    title: str
    language: str | None
    sections: dict[str, list[IndexEntry]]
    """The sorted entries under each initial letter."""
    notes: list[str]
    """A summary with the legend, and then each model's credit."""


def sort_occurrences(occurrences: Iterable[Occurrence]) -> list[Occurrence]:
    return sorted(occurrences, key=lambda item: (item.text.number, item.position))


def format_refs(occurrences: Iterable[Occurrence]) -> str:
    """Return the citations as in `12; 14 (2×); 31?`."""
    refs = (item.ref + UNCERTAIN_MARK * item.is_uncertain for item in occurrences)
    runs = ((ref, len(list(run))) for ref, run in groupby(refs))
    return "; ".join(ref if count == 1 else f"{ref} ({count}×)" for ref, count in runs)
