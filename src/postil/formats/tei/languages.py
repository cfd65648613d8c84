"""Which of an edition's languages are tagged: its main one, and those that the model covers."""

import re
from collections import Counter
from functools import lru_cache

from postil.formats import xml
from postil.formats.source import Source
from postil.formats.tei.elements import Role, get_element_spec

# Editions write a language with two letters, with three or in full, often all in one file.
_EQUIVALENT_CODES = """
    ar:ara ca:cat cs:ces:cze cu:chu cy:cym:wel da:dan de:deu:ger:german el:ell:gre
    en:eng:english es:spa fr:fra:fre:french ga:gle grc:greek he:heb hy:hye:arm is:isl:ice
    it:ita:italian la:lat:latin nl:nld:dut:dutch no:nor oc:oci pl:pol pt:por ru:rus sa:san sv:swe"""
_SHORT_CODES = {
    code: codes.partition(":")[0]
    for codes in _EQUIVALENT_CODES.split()
    for code in codes.split(":")
}
_TEXT_START = re.compile(rb"<(?:\w+:)?(?:front|body)[\s>]")
_FOREIGN_OR_LANGUAGE = re.compile(rb"foreign [^<>]*|(lang\s*=)")
_OVERLAP = 200

# A character's weight in the vote on the main language, by where its language is declared.
# The root's language is often that of the header alone.
_EDITION, _TEXT, _ROOT, _DIVISION, _BLOCK, _INLINE = 10**6, 100, 12, 8, 3, 1


def get_declared_language(attributes: dict[str, str]) -> str | None:
    code = attributes.get("xml:lang") or attributes.get("lang")
    return _normalize_code(code) if code else None


@lru_cache(maxsize=256)
def _normalize_code(code: str) -> str:
    primary = code.strip().lower()
    if not primary.startswith("x-"):
        primary = re.split("[-_]", primary)[0]
    return _SHORT_CODES.get(primary, primary)


class LanguageFilter:
    def __init__(self, source: Source) -> None:
        self._covered = {"und", *map(_normalize_code, source.options.languages or ())}
        self._is_mixed = _may_change_language(source)
        self._main = _LanguageVote(source).find_main_language() if self._is_mixed else None

    def covers(self, language: str) -> bool:
        return language in self._covered

    def is_foreign(self, language: str) -> bool:
        return self._is_mixed and language != self._main and language not in self._covered


def _may_change_language(source: Source) -> bool:
    """Return whether an element other than `foreign` may declare a language, by a quick scan."""
    in_text, overlap = False, b""
    for chunk in xml.iter_utf8_chunks(source):
        data = overlap + chunk
        if not in_text and (match := _TEXT_START.search(data)):
            in_text, data = True, data[match.start() :]
        if in_text and b"lang" in data and any(_FOREIGN_OR_LANGUAGE.findall(data)):
            return True
        overlap = data[max(data.rfind(b"<"), len(data) - _OVERLAP, 0) :]
    return not in_text


class _LanguageVote(xml.Parser[None]):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.expat.buffer_text = True
        self._votes: Counter[str | None] = Counter()
        self._stack: list[tuple[str | None, int]] = [(None, _ROOT)]

    def find_main_language(self) -> str | None:
        list(self)
        return max(self._votes, key=self._votes.__getitem__, default=None)

    def start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        language, weight = self._stack[-1]
        if name in ("teiHeader", "foreign", "note"):
            weight = 0
        elif weight and attributes:
            declared = get_declared_language(attributes)
            if name == "div" and attributes.get("type") == "edition":
                language, weight = declared or language, _EDITION if declared else weight
            elif declared:
                inherited = weight if declared == language else 0
                language, weight = declared, max(inherited, self._get_weight(name))
        self._stack.append((language, weight))
        if len(self._stack) > xml.MAX_DEPTH + 1:
            raise self.make_depth_error()

    def end(self, name: str) -> None:
        self._stack.pop()

    def on_text(self, text: str) -> None:
        language, weight = self._stack[-1]
        if weight and not text.isspace():
            self._votes[language] += weight * len("".join(text.split()))

    def on_unknown_entity(self, name: str) -> None:
        """Ignore the entity. The main parse reports it if it matters."""

    def _get_weight(self, name: str) -> int:
        if name in ("text", "body"):
            return _TEXT
        if len(self._stack) == 1:
            return _ROOT
        if name.startswith("div"):
            return _DIVISION
        return _BLOCK if get_element_spec("", name, "").role in (Role.BLOCK, Role.LINE) else _INLINE
