"""The Corpus Gysseling's own markup, `<C 810+403_DAT+ZIJ> datsi`, which is not well-formed XML."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

import regex

from postil.document import Analyses, Sentence, Token, split_labels
from postil.errors import InputError
from postil.fields import LEMMA, POS
from postil.formats.source import Source
from postil.text.normalization import is_punctuation
from postil.text.segmenter import split_sentences
from postil.text.tokenizer import BreakType

_TEXT_ID = re.compile(r"<docId>([^<]*)<")
_WORD_TAG = re.compile(r"<(?:C\s+([^<>\s][^<>]*)|q|(L)\s[^<>]*)>")
_OTHER_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_NO_LEMMA = ("", "ZZZ")
# Points on both sides mark a numeral or a word of one letter, and several points mark a gap.
_ENCLOSED_IN_POINTS = regex.compile(r"\.[^.]+\.(?=[,:;?!]*$)")
_TRAILING_PUNCTUATION = regex.compile(r"(?r)(?:(?<!\.)\.)?[,:;?!-]*")


def read(source: Source) -> Iterator[Sentence]:
    for text_id, pairs in groupby(_iter_tokens(source), itemgetter(0)):
        for tokens in split_sentences(map(itemgetter(1), pairs)):
            yield Sentence(tokens, text_id)


def _iter_tokens(source: Source) -> Iterator[tuple[str | None, Token]]:
    """Yield each token with the id of its text."""
    text_id = labels = None
    in_header = is_marked_up = False
    preceding_break: BreakType | None = BreakType.PARAGRAPH
    for line_number, line in enumerate(source.iter_lines(), 1):
        if in_header or "<header>" in line:
            is_marked_up = True
            if match := _TEXT_ID.search(line):
                text_id = match[1].strip() or None
            _, ended, line = line.partition("</header>")
            in_header = not ended
        # Each tag gives its labels and whether it starts a line, and then comes its text.
        parts: list[Any] = [labels, None, *_WORD_TAG.split(line)]
        is_marked_up = is_marked_up or len(parts) > 3
        for labels, starts_line, marked_up in zip(
            parts[::3], parts[1::3], parts[2::3], strict=True
        ):
            preceding_break = preceding_break or (BreakType.LINE if starts_line else None)
            forms = _parse_forms(marked_up)
            if forms is None or (forms and not is_marked_up):
                raise InputError(
                    f"`{marked_up.strip()[:40]}` is not in the form `<C code_LEMMA> word`.",
                    "Fix the markup here, or name the file's true format with --from.",
                    source.name,
                    line_number,
                )
            for form, space_after in forms:
                analyses = _parse_analyses(labels) if labels else ()
                yield (
                    text_id,
                    Token(form, analyses, line_number, None, None, space_after, preceding_break),
                )
                labels = preceding_break = None
    if in_header:
        raise InputError("The <header> is never closed.", "End it with </header>.", source.name)


@lru_cache(maxsize=1 << 16)
def _parse_forms(marked_up: str) -> tuple[tuple[str, bool], ...] | None:
    """Return (form, space_after) for a word and its punctuation, or None for invalid markup."""
    text = _OTHER_TAG.sub("", marked_up)
    if "<" in text or ">" in text:
        return None
    forms = []
    for chunk in text.split():
        chunk = chunk.replace("+", "") or chunk  # The scribe left a space within the word.
        if pointed := _ENCLOSED_IN_POINTS.match(chunk):
            end = pointed.end()
        else:
            punctuation = None if is_punctuation(chunk) else _TRAILING_PUNCTUATION.match(chunk)
            end = punctuation.start() if punctuation else len(chunk)
        *attached, last = chunk[:end], *chunk[end:]
        forms += [*((form, False) for form in attached), (last, True)]
    return tuple(forms)


@lru_cache(maxsize=1 << 16)
def _parse_analyses(labels: str) -> Analyses:
    code, _, lemma = labels.strip().partition("_")
    return split_labels((POS, LEMMA), (code or None, None if lemma in _NO_LEMMA else lemma))
