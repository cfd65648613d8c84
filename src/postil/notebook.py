"""HTML display of tokens in a notebook: the text, with each word's analysis beneath it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from typing import SupportsIndex, overload

from postil.document import Token

MAX_DISPLAYED_TOKENS = 300
LOW_CONFIDENCE = 0.7

# Styles are inline and colours translucent, to suit any notebook and any theme.
_SENTENCE = "display:flex;flex-wrap:wrap;gap:.6em .3em;padding:.6em 0;border-top:1px solid #8884"
_WORD = "padding:.1em .35em;border-radius:4px;line-height:1.35;text-align:left"
_FORM = "font:1.3em Junicode,Charter,Cambria,Georgia,serif"
_TAG = "font-size:.8em;opacity:.7"


class TokenList(list[Token]):
    """A list of tokens that a notebook displays as annotated text."""

    @overload
    def __getitem__(self, index: SupportsIndex, /) -> Token: ...

    @overload
    def __getitem__(self, index: slice, /) -> "TokenList": ...

    def __getitem__(self, index: SupportsIndex | slice, /) -> "Token | TokenList":
        if isinstance(index, slice):
            return TokenList(super().__getitem__(index))
        return super().__getitem__(index)

    def _repr_html_(self) -> str:
        return render_html([self])


def render_html(sentences: Iterable[Sequence[Token]]) -> str:
    """Render the first `MAX_DISPLAYED_TOKENS` tokens of `sentences`, and read no further."""
    from postil.tagsets.mapping import select_mapping

    displayed = []
    remaining = MAX_DISPLAYED_TOKENS
    for tokens in sentences:
        if remaining:
            displayed.append(tokens[:remaining])
        if (remaining := remaining - len(tokens)) < 0:
            break
    parts = (part for tokens in displayed for token in tokens for part in token.analyses)
    mapping = select_mapping(Counter(part for part in parts if part.has_tag))
    describe_tag = mapping.describe_tag if mapping else lambda analyses: ""
    words = ("".join(_render_token(t, describe_tag(t.analyses)) for t in s) for s in displayed)
    rows = [f'<div style="{_SENTENCE}">{row}</div>' for row in words]
    if remaining < 0:
        rows.append(f'<div style="{_TAG}">… after {MAX_DISPLAYED_TOKENS} tokens</div>')
    # The classes keep MathJax from parsing the text between two dollar signs as a formula.
    return f'<div class="postil tex2jax_ignore mathjax_ignore">{"".join(rows)}</div>'


def _render_token(token: Token, description: str) -> str:
    texts = token.form, token.lemma, token.pos, token.morph, description
    styles = _FORM, "font-style:italic", f"{_TAG};font-weight:600", _TAG, f"{_TAG};max-width:11em"
    lines = "".join(
        f'<div style="{style}">{escape(text)}</div>'
        for text, style in zip(texts, styles, strict=True)
        if text
    )
    if token.confidence is None:
        return f'<div style="{_WORD}">{lines}</div>'
    style = f"{_WORD};background:#e5a32c44" if token.confidence < LOW_CONFIDENCE else _WORD
    return f'<div style="{style}" title="confidence {token.confidence:.0%}">{lines}</div>'
