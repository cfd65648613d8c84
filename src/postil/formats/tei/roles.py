"""Resolving an element's type by its namespace, and its role by its attributes and context."""

import re
import sys

from postil.formats.tei.branches import BranchSelector, BufferedElement
from postil.formats.tei.elements import (
    AFTER_EDITION,
    COUNTERPARTS,
    EDITORS_NOTE,
    SECTION_UNIT,
    TOKEN_SEGS,
    ElementSpec,
    Role,
    get_element_spec,
)
from postil.formats.tei.languages import LanguageFilter, get_declared_language
from postil.formats.tei.text_nodes import OpenElement

_LARGE_GAP_UNIT = re.compile("word|line|verse|page|col|para|span")
_WITHIN_WORD = re.compile(r"(?i)worddiv|inword|hyphen|nobreak")
_NOTE_ANCHOR = re.compile(r"(?i)note.?(?:anchor|ref|mark)|footnote|^fn$")
_MAPPING_TYPES = ("standard", "diplomatic", "dipl", "unicode", "exact", "normalized", "norm")
_CODE_POINT = re.compile(r"U\+([0-9A-Fa-f]{4,6})")


class NameResolver:
    def __init__(self) -> None:
        self.specs: dict[str, ElementSpec] = {}
        """A cache by qualified name, under the current default namespace."""
        self.token_tags: set[str] = set()
        """Those of the cached names that stand for `w` and `pc`."""
        self.has_xinclude = False

    def resolve_tag(self, tag: str, attributes: dict[str, str], parent: OpenElement) -> ElementSpec:
        prefix, colon, name = tag.rpartition(":")
        declaration = f"xmlns{colon}{prefix}"
        if "xmlns" in attributes:
            self.clear_cache()
        element: OpenElement | None = parent
        while element and declaration not in attributes:
            attributes, element = element.attributes, element.parent
        namespace = attributes.get(declaration, "")
        self.has_xinclude |= name == "include" and namespace.endswith("/XInclude")
        self.specs[tag] = spec = get_element_spec(prefix + colon, name, namespace)
        if spec.role is Role.TOKEN and name in ("w", "pc"):
            self.token_tags.add(tag)
        return spec

    def clear_cache(self) -> None:
        self.specs.clear()
        self.token_tags.clear()


class RoleResolver:
    def __init__(self, languages: LanguageFilter, branches: BranchSelector) -> None:
        self.glyphs: dict[str, str] = {}
        """The text of each glyph that the header declares, by the `ref` that points to it."""
        self.unmapped_glyph: str | None = None
        self._languages = languages
        self._branches = branches
        self._has_edition = False

    def get_role(
        self,
        spec: ElementSpec,
        attributes: dict[str, str],
        parent: OpenElement,
        is_chosen: bool,
        in_token: bool,
    ) -> Role:
        """Return the role of an element in `CONTEXT_DEPENDENT`."""
        type_value = attributes.get("type", "")
        match spec.name:
            case "seg" | "c" if type_value in TOKEN_SEGS:
                return Role.TOKEN
            case "rdg" | "del" | "add" | "am" | "ex" if is_chosen:
                return Role.INLINE
            case "del" if self._branches.reads_deletions or parent.spec.name == "restore":
                return Role.INLINE
            case "add" if self._branches.reads_deletions:
                return Role.IGNORED
            case "am" if not self._branches.reads_abbreviations and parent.is_within("expan"):
                return Role.IGNORED
            case "ex" if self._branches.reads_abbreviations:
                return Role.IGNORED
            case "ref" if _NOTE_ANCHOR.search(type_value):
                return Role.IGNORED
            case "gap":
                if _LARGE_GAP_UNIT.search(attributes.get("unit") or attributes.get("extent", "")):
                    return Role.SPACE
            case "note":
                is_editors = "resp" in attributes and "auth" not in attributes["resp"].lower()
                if is_editors or EDITORS_NOTE.search(type_value):
                    return Role.IGNORED
            case "milestone" if "break" in attributes or attributes.get("unit") == "line":
                return Role.BREAK
            case "milestone" if SECTION_UNIT.match(attributes.get("unit", "")) and not in_token:
                return Role.BREAK
            case "g" if "EOL" in attributes.get("ref", ""):  # The Text Creation Partnership's way.
                return Role.BREAK
            case "g" if "interpunct" in type_value + attributes.get("ref", ""):
                if not in_token:  # In an inscription it only separates words.
                    return Role.SPACE
            case "div" if type_value == "edition":
                self._has_edition = True
            case "div" if self._has_edition and type_value in AFTER_EDITION:
                if not get_declared_language(attributes):
                    return Role.SPACE
        return spec.role

    def is_foreign(
        self, spec: ElementSpec, attributes: dict[str, str], parent: OpenElement
    ) -> bool:
        if spec.name == "foreign":
            return True
        if not (language := get_declared_language(attributes)):
            return parent.is_foreign
        # A translation is never the main text, though it often has the root's language.
        if self._has_edition and spec.name == "div" and attributes.get("type") in AFTER_EDITION:
            return not self._languages.covers(language)
        return self._languages.is_foreign(language)

    def get_counterpart(self, spec: ElementSpec, attributes: dict[str, str]) -> str:
        """Return the word in a P4 attribute such as `expan` if that branch is selected, or ''."""
        other = COUNTERPARTS.get(spec.name)
        if other not in attributes or not self._branches.prefers(other, spec.name):
            return ""
        return attributes[other].strip() if len(attributes[other].split()) == 1 else ""

    def read_glyphs(self, char_declaration: BufferedElement) -> None:
        for declared in char_declaration.list_elements():
            mappings = [child for child in declared.list_elements() if child.name == "mapping"]
            mappings.sort(key=_rank_mapping)
            if text := next(filter(None, map(_parse_mapping, mappings)), None):
                self.glyphs[f"#{declared.attributes.get('xml:id')}"] = text

    def get_glyph_text(self, attributes: dict[str, str]) -> str:
        """Return the text of an empty `g`. Unmapped punctuation still separates words."""
        ref = attributes.get("ref", "")
        if ref in self.glyphs:
            return self.glyphs[ref]
        if "punc" in ref + attributes.get("type", ""):
            return " "
        self.unmapped_glyph = self.unmapped_glyph or ref
        return ""


def _rank_mapping(mapping: BufferedElement) -> int:
    type_value = mapping.attributes.get("type", "standard").lower()
    return (*_MAPPING_TYPES, type_value).index(type_value)


def _parse_mapping(mapping: BufferedElement) -> str:
    text = "" if mapping.list_elements() else mapping.get_text().strip()
    if match := _CODE_POINT.fullmatch(text):
        code = int(match[1], 16)
        return chr(code) if code <= sys.maxunicode and not 0xD800 <= code <= 0xDFFF else ""
    return text


def continues_word(line_break: OpenElement) -> bool:
    attributes = line_break.attributes
    if "break" in attributes:
        return attributes["break"] == "no"
    return line_break.spec.name == "g" or bool(_WITHIN_WORD.search(attributes.get("type", "")))
