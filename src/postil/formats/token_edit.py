"""Records that describe how the tokens of a source are split or joined."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from postil.document import Token

_Word = TypeVar("_Word", bound=Any)


class EditedWord(NamedTuple):
    """A word that covers part of one source token, or several of them."""

    token: Token
    """Its form and fields. Without a `label_source`, the source's labels are kept."""
    first_index: int
    """The index, in the file, of the source token in which it starts."""
    start: int
    last_index: int
    stop: int
    """With `start`, character offsets into its first and its last source token."""


class TokenEdit(NamedTuple):
    """Consecutive source tokens, by index in the file, and the words that replace them."""

    tokens: dict[int, Token]
    words: list[EditedWord]

    @property
    def first_token(self) -> Token:
        return self.tokens[self.words[0].first_index]

    def get_words(self, token_index: int) -> list[EditedWord]:
        """Return the words that overlap the source token at `token_index`."""
        return [word for word in self.words if word.first_index <= token_index <= word.last_index]


def iter_spans(words: Iterable[_Word]) -> Iterator[list[_Word]]:
    """Yield the shortest spans of `words` that share no token, by `first_index`/`last_index`."""
    span: list[_Word] = []
    for word in words:
        if span and word.first_index > span[-1].last_index:
            yield span
            span = []
        span.append(word)
    if span:
        yield span
