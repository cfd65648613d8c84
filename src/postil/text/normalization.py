"""Form normalization: a model sees the diplomatic spelling, without irrelevant variation."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache
from typing import Literal

import regex

_GLYPH_VARIANTS = str.maketrans("ſẜẝꞅꝛꞃıȷɑꝺꝼᵹꞇʒς’ʼ᾽", "ssssrrijadfgtzσ'''")
_GLYPH_VARIANT = re.compile(f"[{''.join(map(chr, _GLYPH_VARIANTS))}]")
# Inside a word, `[12v]` and `|` mark the end of a manuscript's page or line. The lookahead
# keeps the lookbehind from taking quadratic time on a run of combining marks.
_EDITORIAL_SIGNS = regex.compile(
    r"(?=[\[{⟨|¦])(?<=\p{L}\p{M}*)(?:[\[{⟨]\d+[rv]?[ab]?[\]}⟩]|[|¦]+)(?=\p{L})|"
    r"[()\[\]<>{}⟨⟩〈〉⟦⟧⸢⸣⸤⸥⌊⌋⌈⌉\u0323\p{Cf}]"
)
_LETTER = regex.compile(r"[\p{L}\p{N}\p{Co}]")
# Unicode counts these as punctuation, but they are read aloud as words.
_PUNCTUATION = regex.compile(r"(?V1)[[\p{P}<>|`´¦¬~]--[&⁊⹒%‰@§#]]+")
_BOUNDED_MARKS = regex.compile(r"\P{M}*+\p{M}{0,200}")
_CONTROL_CHARS = regex.compile(r"\p{Cc}")


class Case(IntEnum):
    LOWER = 0
    TITLE = 1
    UPPER = 2


def normalize_unicode(normal_form: Literal["NFC", "NFD"], text: str) -> str:
    """Normalize `text` in linear time, by splitting any run of over 200 combining marks.

    `unicodedata.normalize` takes quadratic time to sort such a run.
    """
    if len(text) <= 200:
        return unicodedata.normalize(normal_form, text)
    return "".join([unicodedata.normalize(normal_form, s) for s in _BOUNDED_MARKS.findall(text)])


def is_punctuation(form: str) -> bool:
    return not form.isalpha() and _PUNCTUATION.fullmatch(form) is not None


def strip_editorial_signs(form: str) -> str:
    """Return `domine` for `d(omi)ne`. A form without letters is unchanged."""
    if form.isalpha() or not _LETTER.search(form):
        return form
    return _EDITORIAL_SIGNS.sub("", form)


@lru_cache(maxsize=1 << 15)
def fold_form(form: str) -> str:
    """Return the lookup key of `form`: lower-case NFD, no editorial signs or glyph variants."""
    if form.isascii() and form.isalpha():
        return form.lower()
    text = normalize_unicode("NFD", form)
    if not form.isalpha() or "\u0323" in text:
        text = _CONTROL_CHARS.sub(" ", strip_editorial_signs(text))
    # `translate` is slow on non-ASCII text, and the final sigma is the only frequent variant.
    text = text.lower().replace("ς", "σ")
    return text.translate(_GLYPH_VARIANTS) if _GLYPH_VARIANT.search(text) else text


def get_case(form: str) -> Case:
    if form.islower():
        return Case.LOWER
    text = strip_editorial_signs(normalize_unicode("NFC", form))
    if len(text) > 1 and text.isupper():
        return Case.UPPER
    return Case.TITLE if text[:1].istitle() else Case.LOWER
