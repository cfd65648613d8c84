"""The reading text as a flat list of nodes, each with its offset in the file."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from postil.document import Analyses, Token
from postil.formats.tei.attributes import LabelScheme
from postil.formats.tei.elements import ElementSpec, Role
from postil.text.normalization import is_punctuation
from postil.text.tokenizer import CONTINUATION_CHARS, BreakType, rejoin_broken_words, tokenize

JOIN_CONTEXT_CHARS = 60
"""The characters on either side of a line break that decide whether a word goes on."""


@dataclass(slots=True, eq=False)
class OpenElement:
    """An element, with what it inherits."""

    spec: ElementSpec
    role: Role
    parent: "OpenElement | None"
    prefix: str
    """The prefix that puts a new child in TEI's namespace."""
    is_foreign: bool
    allows_w: bool
    attributes: dict[str, str]
    is_paratext: bool = False

    def is_within(self, name: str) -> bool:
        """Return whether this element or an ancestor in the same text or note has `name`."""
        element: OpenElement | None = self
        while element and element.role is not Role.FLOATING:
            if element.spec.name == name:
                return True
            element = element.parent
        return False


class StartTag(NamedTuple):
    """The start tag of a token element in the source."""

    offset: int
    attributes: dict[str, str]


@dataclass(slots=True)
class SourceElements:
    """The origin of a token that has its elements, with the analyses that they gave."""

    tags: list[StartTag]
    analyses: Analyses
    is_literal: bool = True
    """Whether the tags stand in the file itself, and not in an entity."""
    is_per_word: bool = False
    """Whether the tags are a contraction's words, rather than one word's fragments."""
    group: str | None = None
    scheme: LabelScheme = LabelScheme.TABLE


@dataclass(slots=True)
class TokenRun:
    """Source tokens with only spaces between them, and the `join` value at either end."""

    tokens: list[Token]
    origins: list[SourceElements]
    first_join: str | None
    last_join: str | None


def has_space_between(
    left_join: str | None, right_join: str | None, form: str, has_gap: bool
) -> bool:
    """Return whether a space separates two source tokens. `form` is the second one's."""
    if left_join in ("right", "both") or right_join in ("left", "both"):
        return False
    # Many tokenized files have no spaces at all between their elements.
    return has_gap or form.isalpha() or not is_punctuation(form)


@dataclass(slots=True, eq=False)
class SourceToken:
    """A token that the edition marks itself."""

    element: OpenElement
    line: int
    tags: list[StartTag]
    """One for each fragment. A `seg` has none, since its `w` is yet to be added."""
    nodes: "list[TextNode]"
    words: "list[tuple[StartTag, int]]"
    """The `w` elements inside it, each with the number of nodes that precede it."""
    scheme: LabelScheme
    has_markup: bool = False
    group: str | None = None
    end: int = 0
    token: Token | None = None


class NodeType(IntEnum):
    TEXT = 0
    OPEN = 1
    CLOSE = 2
    LEAF = 3
    """A whole element that is empty or is not read."""
    BARRIER = 4
    """Something that no new `w` may enclose, such as a note that has words of its own."""
    TOKEN = 5
    """The start of a source token, or a whole run of them. It ends any word before it."""


@dataclass(slots=True, eq=False)
class TextNode:
    type: NodeType
    text: str
    """What it adds to the reading text. For a tag that is nothing, a space, or a verse's end."""
    start: int
    """Its offset. All that comes from one entity or CDATA section has the same."""
    element: OpenElement
    """The element that a tag belongs to, or that text stands in."""
    line: int = 0
    is_literal: bool = False
    """Whether the file has this text verbatim, so that a tag can go inside it."""
    source_token: SourceToken | None = None
    hyphen: str = ""
    """The hyphen that follows the text in the file, but is no part of the word."""
    skipped_bytes: int = 0
    """The bytes between `start` and the text."""
    run: TokenRun | None = None

    def skip_chars(self, char_count: int) -> None:
        """Remove the first `char_count` characters of the text."""
        self.skipped_bytes += len(self.text[:char_count].encode())
        self.text = self.text[char_count:]


def join_at_break(nodes: list[TextNode], index: int, is_certain: bool) -> None:
    """Remove the spaces and hyphen from a word that the line break at `index` divides."""
    before = index
    while before >= 0 and not (head := nodes[before].text.rstrip()):
        before -= 1
    left = nodes[max(before, 0)]
    if before < 0 or not (is_certain or head[-1] in CONTINUATION_CHARS or left.source_token):
        return
    after = index
    while after < len(nodes) and not nodes[after].text.strip():
        after += 1
    if after == len(nodes):
        return
    right = nodes[after]
    is_certain |= left.source_token is not None and left.source_token is right.source_token
    drops_hyphen = False
    if head[-1] in CONTINUATION_CHARS and left.source_token is right.source_token and not right.run:
        prefix, tail = _get_word_before(nodes, before), _get_word_after(nodes, after)
        rejoined = _rejoin_halves(prefix, tail)
        is_broken = is_certain and _is_broken(prefix, tail)
        drops_hyphen = rejoined != prefix + tail if rejoined else is_broken
        is_certain = is_certain or rejoined is not None
    if is_certain:
        left.text, left.hyphen = (head[:-1], head[-1]) if drops_hyphen else (head, "")
        for node in nodes[before + 1 : after]:
            node.text = ""
        right.skip_chars(len(right.text) - len(right.text.lstrip()))


def _is_broken(prefix: str, tail: str) -> bool:
    return len(prefix) > 1 and prefix[-2] not in CONTINUATION_CHARS and tail[0].isalnum()


def _rejoin_halves(prefix: str, tail: str) -> str | None:
    halves = [Token(prefix), Token(tail, origin=BreakType.LINE)]
    rejoined, *others = rejoin_broken_words(halves)
    return None if others else rejoined.form


def _get_word_before(nodes: list[TextNode], index: int) -> str:
    text = nodes[index].text.rstrip()[-JOIN_CONTEXT_CHARS:]
    while index and len(text) < JOIN_CONTEXT_CHARS and " " not in text:
        index -= 1
        text = nodes[index].text[-JOIN_CONTEXT_CHARS:] + text
    return text[-JOIN_CONTEXT_CHARS:].split()[-1]


def _get_word_after(nodes: list[TextNode], index: int) -> str:
    text = nodes[index].text.lstrip()[:JOIN_CONTEXT_CHARS]
    while index + 1 < len(nodes) and len(text) < JOIN_CONTEXT_CHARS and " " not in text:
        index += 1
        text += nodes[index].text[:JOIN_CONTEXT_CHARS]
    word = text[:JOIN_CONTEXT_CHARS].split()[0]
    return word if word.isalpha() else next(tokenize([word])).form
