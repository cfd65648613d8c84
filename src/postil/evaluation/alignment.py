"""Aligning the tokens of another tool's output with the gold tokens."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from postil.document import Analysis, Token, has_fixed_words
from postil.errors import InputError
from postil.formats import Document
from postil.text.normalization import fold_form

_HINT = "Run the tool on the gold tokens, which `postil convert --to tokens` writes."


class _OutputToken(NamedTuple):
    token: Token
    file: str


class TokenAligner:
    """Consumes `output` one gold token at a time, ignoring file and sentence boundaries."""

    def __init__(self, output: Iterable[Document], is_excluded: Callable[[Token], bool]) -> None:
        """A token for which `is_excluded` holds may be missing on either side."""
        self._is_excluded = is_excluded
        self._tokens = self._iter_tokens(output)
        self._lookahead: deque[_OutputToken] = deque()
        self._file = ""
        self._line: int | None = None

    def align_token(self, gold: Token, gold_file: str) -> Token:
        """Return the output's token for the next `gold` token, or raise InputError."""
        while item := self._read_next():
            token = item.token
            if token.form == gold.form or _match_forms(token.form, gold.form):
                return token
            if has_fixed_words(gold) and (merged := self._merge_words(gold, item)):
                return merged
            if has_fixed_words(token) and _match_forms(token.analyses[0].form, gold.form):
                words = [Token(word.form or "", (word,), token.line) for word in token.analyses]
                self._lookahead.extendleft(_OutputToken(word, item.file) for word in words[::-1])
            elif self._is_excluded(gold) or not self._is_excluded(token):
                self._lookahead.appendleft(item)
                break
        if self._is_excluded(gold):
            return Token(gold.form)
        expected = f"'{gold.form:.40}' at {gold_file}" + (f":{gold.line}" if gold.line else "")
        if item is None:
            message = f"The output ends here, but the gold continues with {expected}."
            raise InputError(message, _HINT, self._file, self._line)
        message = f"The output has the token '{item.token.form:.40}', but the gold has {expected}."
        raise InputError(message, _HINT, item.file, item.token.line)

    def check_exhausted(self) -> None:
        while item := self._read_next():
            if not self._is_excluded(token := item.token):
                message = f"The gold has ended, but the output continues with '{token.form:.40}'."
                raise InputError(message, _HINT, item.file, token.line)

    def _merge_words(self, gold: Token, first: _OutputToken) -> Token | None:
        """Merge `first` and the following tokens, if they are the words of the token `gold`."""
        following = list(filter(None, (self._read_next() for _ in gold.analyses[1:])))
        tokens = [item.token for item in (first, *following)]
        forms, gold_forms = [token.form for token in tokens], [part.form for part in gold.analyses]
        if len(forms) < len(gold_forms) or not all(map(_match_forms, forms, gold_forms)):
            self._lookahead.extendleft(reversed(following))
            return None
        parts = (
            part._replace(form=form)
            for token, form in zip(tokens, gold_forms, strict=True)
            for part in token.analyses or (Analysis(),)
        )
        return Token(gold.form, tuple(parts))

    def _read_next(self) -> _OutputToken | None:
        return self._lookahead.popleft() if self._lookahead else next(self._tokens, None)

    def _iter_tokens(self, output: Iterable[Document]) -> Iterator[_OutputToken]:
        for document in output:
            self._file, self._line = document.source.name, None
            for sentence in document.stream():
                for token in sentence.tokens:
                    self._line = token.line
                    yield _OutputToken(token, self._file)


def _match_forms(first: str | None, second: str | None) -> bool:
    """Compare forms without case, Unicode normalization and spaces, all of which tools change."""
    return len({"".join(fold_form(form or "").split()) for form in (first, second)}) == 1
