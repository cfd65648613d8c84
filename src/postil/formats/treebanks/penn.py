"""Penn-style brackets, as in the YCOE, IcePaHC and the Penn corpora of historical English."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from postil.document import MAX_SENTENCE_TOKENS, Analysis, Sentence, Token, split_labels
from postil.errors import InputError
from postil.fields import LEMMA, POS
from postil.formats.source import Source

MAX_DEPTH = 1000

_ITEM = re.compile(r"\(([^\s()]+)\s+([^\s()]+)\)|\(\s*([^\s()]*)|(\)|[^\s()]+)")
_RECORDS = frozenset(("METADATA", "VERSION"))
_NOT_A_WORD = re.compile("(?:CODE|CODING.*|COMMENT|ID|LB|-NONE-)$")
_INDEX = re.compile(r"(?<=.)(?:[-=]\d+)+$")
_SPLIT_MARKERS = "$@"
_SIGNS = {"dash": "-", "slash": "/", "asterisk": "*", "apostrophe": "'"}
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "<paren>": "(", "</paren>": ")", "</dash>": "-"}
_ESCAPES |= {f"<{name}{end}>": sign for name, sign in _SIGNS.items() for end in ("", "/")}
_ESCAPES |= {f"+{typed}": meant for typed, meant in zip("adgteADGTE", "æðȝþęÆÐȜÞĘ", strict=True)}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_SAMPLE_LEAF_COUNT = 500
_UNCLOSED = "The tree that starts here is never closed."


class _Tree(NamedTuple):
    leaves: list[tuple[str, str, int]]
    """Each word's tag, text and line."""
    text_id: str | None


def read(source: Source) -> Iterator[Sentence]:
    has_lemmas = _has_lemmas(source)
    for leaves, text_id in _iter_trees(source):
        tokens: list[Token] = []
        expected_marker = ""
        for tag, text, line in leaves:
            form, analyses, opening, closing = _parse_leaf(tag, text, has_lemmas)
            if expected_marker and opening == expected_marker:
                _attach_clitic(tokens[-1], Token(form, analyses))
            else:
                tokens.append(Token(form, analyses, line))
            expected_marker = closing
        yield Sentence(tokens, text_id)


def _has_lemmas(source: Source) -> bool:
    """Return whether leaves are `form-lemma`; otherwise a hyphen is part of the form."""
    leaves = chain.from_iterable(tree.leaves for tree in _iter_trees(source))
    sample = [text for _, text, _ in islice(leaves, _SAMPLE_LEAF_COUNT)]
    return sum("-" in text[1:-1] for text in sample) > len(sample) / 2


@lru_cache(maxsize=1 << 16)
def _parse_leaf(
    tag: str, text: str, has_lemmas: bool
) -> tuple[str, tuple[Analysis, ...], str, str]:
    """Return a leaf's form, its analyses, and the markers that join it to its neighbours."""
    lemma = None
    hyphens = [position for position in range(1, len(text) - 1) if text[position] == "-"]
    if has_lemmas and hyphens and text not in _ESCAPES:
        middle = hyphens[len(hyphens) // 2]
        text, lemma = text[:middle], _unescape_text(text[middle + 1 :])
    form = text.strip(_SPLIT_MARKERS)
    opening, closing = (
        end if form and end in _SPLIT_MARKERS else "" for end in (text[0], text[-1])
    )
    analyses = split_labels((POS, LEMMA), (_INDEX.sub("", tag), lemma))
    return _unescape_text(form or text), analyses, opening, closing


def _unescape_text(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _ESCAPES[escape[0]], text)


def _attach_clitic(token: Token, clitic: Token) -> None:
    """Rejoin a written word that the corpus has split, such as `konung$ $inn`."""
    words = token.analyses if token.analyses[0].form else (_build_part(token),)
    token.analyses = (*words, _build_part(clitic))
    token.form += clitic.form


def _build_part(token: Token) -> Analysis:
    return Analysis(pos=token.pos, lemma=token.lemma, form=token.form)


@lru_cache(maxsize=1 << 16)
def _is_word(tag: str, text: str) -> bool:
    is_empty = text[0] == "*" or (text == "0" and not tag.startswith(("NUM", "CD")))
    return not (is_empty or _NOT_A_WORD.match(tag))


def _iter_trees(source: Source) -> Iterator[_Tree]:
    """Yield each tree that has words, in several parts if it is too long."""
    labels: list[str] = []
    pending_text: list[str] = []  # The text of a leaf that has spaces or a line end in it.
    leaves: list[tuple[str, str, int]] = []
    text_id = None
    tree_line = 0
    for line_number, line in _iter_uncommented_lines(source):
        for tag, text, label, other in _ITEM.findall(line):
            if other and not labels:
                raise _build_syntax_error(
                    f"`{other[:40]}` stands outside any tree.", source, line_number
                )
            if other == ")" and (labels[-1] or not pending_text):
                tag, text = labels.pop(), " ".join(pending_text)
                pending_text.clear()
            elif other and other != ")":
                pending_text.append(other)
                continue
            elif pending_text:
                raise _build_syntax_error(
                    f"`{pending_text[0][:40]}` has no tag.", source, line_number
                )
            elif not tag:
                if not labels:
                    tree_line = line_number
                elif not label and line.startswith("("):
                    raise _build_syntax_error(_UNCLOSED, source, tree_line)
                elif len(labels) == MAX_DEPTH:
                    raise _build_syntax_error(
                        f"Brackets nest past the limit of {MAX_DEPTH}.", source, line_number
                    )
                labels.append(label)
                continue
            if tag == "ID":
                text_id = text.partition(",")[0] if "," in text else None
            elif text and _is_word(tag, text) and _RECORDS.isdisjoint(labels[:2]):
                leaves.append((tag, text, line_number))
            if leaves and (not labels or len(leaves) == MAX_SENTENCE_TOKENS):
                yield _Tree(leaves, text_id)
                leaves = []
    if labels:
        raise _build_syntax_error(_UNCLOSED, source, tree_line)


def _iter_uncommented_lines(source: Source) -> Iterator[tuple[int, str]]:
    """Yield numbered lines, without the comments that CorpusSearch puts between trees."""
    lines = enumerate(source.iter_lines(), 1)
    for line_number, line in lines:
        if line.startswith(("/*", "/~*")):
            end = "*/" if line[1] == "*" else "*~/"
            closing = next(
                (pair for pair in chain([(line_number, line)], lines) if end in pair[1]), None
            )
            if closing is None:
                raise InputError(
                    "This comment never ends.", f"End it with {end}.", source.name, line_number
                )
            line_number, line = closing[0], closing[1].partition(end)[2]
        yield line_number, line


def _build_syntax_error(message: str, source: Source, line: int) -> InputError:
    hint = "Fix the brackets here, or name the file's true format with --from."
    return InputError(message, hint, source.name, line)
