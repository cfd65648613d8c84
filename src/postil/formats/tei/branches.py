"""Selecting the one branch to read where an edition offers alternatives."""

from dataclasses import dataclass, field
from typing import NamedTuple

from postil.errors import InputError, UsageError
from postil.formats.tei.elements import COUNTERPARTS

_DEFAULTS = ("expan", "corr", "orig", "lem", "add", "ex", "dipl", "facs", "norm")
_FALLBACKS = ("reg", "abbr", "sic", "am", "rdg", "del")
_MENOTA_LEVELS = ("facs", "dipl", "norm", "pal")


class BufferedText(NamedTuple):
    text: str
    start: int
    line: int
    is_literal: bool


@dataclass(slots=True)
class BufferedElement:
    """An element that is buffered until it closes, since a later child may be the one to read."""

    tag: str
    attributes: dict[str, str]
    start: int
    line: int
    children: "list[BufferedElement | BufferedText | InputError]" = field(default_factory=list)
    close: int = 0
    is_read: bool = True

    @property
    def name(self) -> str:
        return self.tag.rpartition(":")[2]

    @property
    def initial(self) -> str:
        return self.get_text().lstrip()[:1].lower()

    def list_elements(self) -> "list[BufferedElement]":
        return [child for child in self.children if isinstance(child, BufferedElement)]

    def get_text(self) -> str:
        parts = [child for child in self.children if not isinstance(child, InputError)]
        return "".join(p.text if isinstance(p, BufferedText) else p.get_text() for p in parts)


class BranchSelector:
    """Selects by `preferences`: element names, and witnesses as `#A`, the strongest first."""

    def __init__(self, preferences: tuple[str, ...]) -> None:
        self.unmatched_witnesses = [name for name in preferences if name.startswith("#")]
        self._preferences = [
            p if p.startswith("#") else p.lower().removeprefix("me:") for p in preferences
        ]
        known = (*_DEFAULTS, *_FALLBACKS)
        for name in self._preferences:
            if name not in known and not name.startswith("#"):
                raise UsageError(
                    f"TEI has no branch called {name}.",
                    f"Choose from {', '.join(sorted(known))}, or name a witness as #A.",
                )
        self._order = (*self._preferences, *_DEFAULTS, "", *_FALLBACKS)
        self._ranks = {name: self._order.index(name) for name in self._order}
        self.reads_deletions = self.prefers("del", "add")
        self.reads_abbreviations = any(self.prefers(name, "expan") for name in ("abbr", "am"))

    def prefers(self, name: str, other: str) -> bool:
        return self._ranks[name] < self._ranks[other]

    def select_branch(self, element: BufferedElement) -> None:
        """Clear `is_read` on the children of `element` that are not selected."""
        children = element.list_elements()
        if element.name == "choice":
            self._select_best(children)
        elif element.name == "app":
            self._select_reading(element)
        elif element.name == "abbr":
            self._select_expansion(element)
        else:
            self._select_best([child for child in children if child.name in _MENOTA_LEVELS])

    def merge_into_choice(
        self, first: BufferedElement, second: BufferedElement
    ) -> BufferedElement | None:
        """Return a `choice` of two siblings such as `orig` and `reg`, if they are a pair."""
        if COUNTERPARTS.get(first.name) != second.name or not (first.children and second.children):
            return None
        # An expansion that starts otherwise may be just the rest of the word.
        if first.name in ("abbr", "expan") and first.initial != second.initial:
            return None
        self._select_best([first, second])
        return BufferedElement("choice", {}, first.start, first.line, [first, second], second.close)

    def _select_reading(self, app: BufferedElement) -> None:
        readings = _collect_readings(app)
        self._select_best(readings)
        # With no lemma, the base text is one of several readings, or else it stands outside.
        is_single = len(readings) == 1
        is_unrequested = is_single and self._get_rank(readings[0]) >= len(self._preferences)
        is_outside = is_unrequested or "loc" in app.attributes
        if "from" in app.attributes or (is_outside and all(r.name == "rdg" for r in readings)):
            for reading in readings:
                reading.is_read = False

    def _select_expansion(self, abbr: BufferedElement) -> None:
        """Handle Perseus's `expan` inside `abbr`, beside the text that it replaces."""
        expansions = [child for child in abbr.list_elements() if child.name == "expan"]
        texts = [child for child in abbr.children if isinstance(child, BufferedText)]
        initial = "".join(child.text for child in texts).lstrip()[:1].lower()
        words = expansions[0].get_text().split() if len(expansions) == 1 else []
        if not words or expansions[0].initial != initial:
            return
        if self.reads_abbreviations or len(words) > 1:  # No `w` can stand within one `ex`.
            expansions[0].is_read = False
        else:
            abbr.children = [
                child._replace(text="") if isinstance(child, BufferedText) else child
                for child in abbr.children
            ]

    def _select_best(self, alternatives: list[BufferedElement]) -> None:
        best = min(alternatives, key=self._get_rank, default=None)
        for alternative in alternatives:
            alternative.is_read = alternative is best

    def _get_rank(self, element: BufferedElement) -> int:
        rank = self._ranks.get(element.name, self._ranks[""])
        for witness in element.attributes.get("wit", "").split():
            siglum = "#" + witness.removeprefix("#")
            rank = min(rank, self._ranks.get(siglum, rank))
            if siglum in self.unmatched_witnesses:
                self.unmatched_witnesses.remove(siglum)
        return rank


def _collect_readings(group: BufferedElement) -> list[BufferedElement]:
    readings = []
    for child in group.list_elements():
        if child.name == "rdgGrp":
            readings += _collect_readings(child)
        elif child.name in ("lem", "rdg"):
            readings.append(child)
        else:
            child.is_read = False
    return readings
