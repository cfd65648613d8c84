"""Streaming tokenization of running text, with offsets."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import lru_cache

import regex

from postil.document import Token
from postil.text import word_boundaries
from postil.text.paratext import ParatextFinder


class BreakType(Enum):
    """The break before a line's first token, which stores it as its `origin`."""

    LINE = "\n"
    PARAGRAPH = "\n\n"


_CHUNK_OR_LINE_END = re.compile(r"\S+|\r\n?|[\n\u2028\u2029]")
_UP_TO_LAST_SPACE = re.compile(r".*(?:[^\S\r]|\r(?=.))", re.DOTALL)
_UP_TO_LAST_LINE_END = re.compile(r".*(?:\n|\r(?=.))", re.DOTALL)
_MIN_PART_CHARS = 20_000
"""The context in which line numbers and speakers are recognized."""
_MAX_CACHED_CHUNK_CHARS = 64

CONTINUATION_CHARS = frozenset(word_boundaries.HYPHENS + word_boundaries.BREAK_SIGNS)
_LETTER = regex.compile(r"[\p{L}\p{Co}]")
_WORD_START = regex.compile(r"[(\[<{⟨]*[\p{L}\p{Co}]")
# After these a hyphen stands for a compound's shared half: "Haus- und Hofmeister".
_CONJUNCTION = re.compile("and|eða|en|ende|oder|of|ofte|og|or|[uv]nn?de?")
_ENDINGS = ("en", "ende", "or")
_LINKING_END = re.compile(
    r"(?i)(?:^(?:in|[uv][iy]+t|op|af|aan|voor|oost|west|noord|zuid)|ings|heids)$"
)
_MAX_PREFIX_CHARS = 200
_MAX_PARATEXT_IN_WORD = 4


def tokenize(
    buffers: Iterable[str],
    elisions: frozenset[str] = frozenset(),
    finder: ParatextFinder | None = None,
) -> Iterator[Token]:
    """Yield the tokens of the concatenated `buffers`, which may end anywhere.

    `elisions` are a model's folded forms that end in an apostrophe or, for abbreviations, a point.
    Each span that `finder` reports is one token of paratext.
    """
    quotes = word_boundaries.QuoteTracker(elisions)
    offset, line = 0, 1
    line_break: BreakType | None = BreakType.PARAGRAPH
    for text in _align_buffers(buffers):
        is_beta_code = word_boundaries.is_beta_code(text)
        position, length = 0, len(text)
        spans = finder.find_spans(text) if finder and not is_beta_code else []
        for span_start, span_end in (*spans, (length, length)):
            paratext_start = offset + span_start if span_start < length else -1
            for match in _CHUNK_OR_LINE_END.finditer(text, position, span_start):
                chunk = match[0]
                start = offset + match.start()
                end = start + len(chunk)
                if chunk.isalpha() and "ʼ" not in chunk:
                    yield Token(chunk, (), line, start, end, end != paratext_start, line_break)
                    line_break = None
                elif chunk.isspace():
                    line += 1
                    if line_break:
                        quotes.reset()
                    line_break = BreakType.PARAGRAPH if line_break else BreakType.LINE
                else:
                    chunk_end = -1 if end == paratext_start else end
                    split = _split_cached if len(chunk) <= _MAX_CACHED_CHUNK_CHARS else _split_forms
                    forms, has_quotes = split(chunk, elisions, is_beta_code)
                    for form in quotes.resolve_quotes(forms, start) if has_quotes else forms:
                        end = start + len(form)
                        yield Token(form, (), line, start, end, end == chunk_end, line_break)
                        start, line_break = end, None
            if span_end > span_start:
                form, is_spaced = (
                    text[span_start:span_end],
                    not text[span_end : span_end + 1].strip(),
                )
                token = Token(
                    form, (), line, offset + span_start, offset + span_end, is_spaced, line_break
                )
                token.is_paratext = token.context_only = True
                yield token
                position, line_break = span_end, None
        offset += length


def _split_forms(
    chunk: str, elisions: frozenset[str], is_beta_code: bool
) -> tuple[tuple[str, ...], bool]:
    """Return the forms in `chunk`, and whether a single quotation mark may be among them."""
    if is_beta_code:
        return tuple(word_boundaries.split_beta_code(chunk)), False
    forms = word_boundaries.split_chunk(chunk, elisions)
    return tuple(forms), word_boundaries.SINGLE_QUOTE.search(chunk) is not None


_split_cached = lru_cache(maxsize=1 << 15)(_split_forms)


def _align_buffers(buffers: Iterable[str]) -> Iterator[str]:
    """Yield the same text in parts that end with a line or, in a very long one, with a space."""
    pending: list[str] = []
    char_count, min_count = 0, _MIN_PART_CHARS
    for buffer in buffers:
        if char_count >= min_count:
            text = "".join(pending)
            match = _UP_TO_LAST_LINE_END.match(text) or _UP_TO_LAST_SPACE.match(text)
            pending = [text[match.end() :] if match else text]
            char_count = len(pending[0])
            min_count = max(_MIN_PART_CHARS, 2 * char_count)
            if match:
                yield match[0]
        pending.append(buffer)
        char_count += len(buffer)
    yield "".join(pending)


def rejoin_broken_words(tokens: Iterable[Token]) -> Iterator[Token]:
    """Merge the halves of each word that is hyphenated at a line end, and their spans.

    Paratext between the halves, such as a line number, follows the word.
    """
    previous: Token | None = None
    paratext: list[Token] = []
    for token in tokens:
        if previous is not None:
            if previous.form[-1] in CONTINUATION_CHARS and not previous.is_paratext:
                if token.is_paratext and len(paratext) < _MAX_PARATEXT_IN_WORD:
                    paratext.append(token)
                    continue
                line_break = next((item.origin for item in (*paratext, token) if item.origin), None)
                if line_break and (form := _join_halves(previous.form, token, line_break)):
                    previous.form, previous.end = form, token.end
                    previous.space_after = token.space_after or bool(paratext)
                    continue
            yield previous
            if paratext:
                yield from paratext
                paratext = []
        previous = token
    if previous is not None:
        yield from (previous, *paratext)


def _join_halves(head: str, token: Token, line_break: BreakType) -> str | None:
    prefix, sign, tail = head[:-1], head[-1], token.form
    if len(prefix) > _MAX_PREFIX_CHARS or not _LETTER.search(prefix) or not _WORD_START.match(tail):
        return None
    if sign in word_boundaries.BREAK_SIGNS:
        return prefix + tail
    # `en` and `or` are also endings, and one that punctuation follows is no conjunction.
    is_ending = not token.space_after or (tail in _ENDINGS and not _LINKING_END.search(prefix))
    if _CONJUNCTION.fullmatch(tail) and not is_ending:
        return None
    if not tail[0].isupper() or (prefix.isupper() and tail.isupper()):
        return prefix + tail
    return head + tail if line_break is BreakType.LINE else None
