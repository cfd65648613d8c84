"""Splitting and joining tokens in annotated TEI, without changing its text or other markup.

A split `w` becomes two, and joined ones become the fragments of one word.
"""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from postil.document import Analyses, Analysis, Token
from postil.fields import LEMMA_METADATA_FIELDS, MORPH, NORM, POS, UPOS, XPOS, get_format_names
from postil.formats import xml
from postil.formats.registry import WriteTarget
from postil.formats.source import Source
from postil.formats.tei.attributes import (
    JOIN_VALUES,
    LABEL_ATTRIBUTES,
    POSTIL_CERT,
    LabelScheme,
    build_label_attributes,
    build_resp,
)
from postil.formats.tei.text_nodes import SourceElements
from postil.formats.token_edit import EditedWord, TokenEdit
from postil.text.normalization import is_punctuation

if TYPE_CHECKING:
    from postil.tagsets.tagset import Tagset

_NAME = re.compile(rb"<([^\s/>:]+:|)(?:w|pc)")
_HEAD, _TAIL = re.compile(rb"[^<&]*"), re.compile(rb"[^>;]*\Z")


class _Fragment(NamedTuple):
    """The characters of one word in one token, as byte offsets into the element's content."""

    word: EditedWord
    start: int
    stop: int


def map_labels(analyses: Analyses, tagset: "Tagset") -> Analyses:
    """Move the labels of `@pos` and `@msd` to the tag family of `tagset`."""
    if not tagset.layers:
        return analyses
    if POS in tagset.layers:
        tags = ((part.get_label(POS), part.get_label(MORPH), part) for part in analyses)
        return tuple(Analysis(pos, morph, lemma=p.lemma, form=p.form) for pos, morph, p in tags)
    layer = UPOS if UPOS in tagset.layers else XPOS
    return tuple(
        part._replace(
            pos=None,
            morph=None,
            feats=part.get_label(MORPH),
            **{layer: part.pos or getattr(part, layer)},
        )
        for part in analyses
    )


def retokenize(source: Source, edits: Sequence[TokenEdit], target: WriteTarget) -> list[TokenEdit]:
    unapplied = []
    with xml.Patcher(source, target.stream) as patcher:
        for edit in edits:
            plans = {index: _plan_fragments(patcher, edit, index) for index in edit.tokens}
            if all(plans.values()):
                for index, fragments in plans.items():
                    _rewrite_element(patcher, edit.tokens[index], index, fragments, target.fields)
            else:
                unapplied.append(edit)
    return unapplied


def _plan_fragments(patcher: xml.Patcher, edit: TokenEdit, token_index: int) -> list[_Fragment]:
    """Return the fragments of a token, or [] if it is not one element or a split is in markup."""
    token = edit.tokens[token_index]
    old = token.origin
    if not isinstance(old, SourceElements) or len(old.tags) != 1 or old.is_per_word:
        return []
    if old.scheme is LabelScheme.TEITOK:  # TEITOK has no fragments.
        return []
    if not old.is_literal or "part" in old.tags[0].attributes or token.end is None:
        return []
    content = patcher.read(patcher.find_content_start(old.tags[0][0]), token.end)
    fragments = []
    for word in edit.get_words(token_index):
        start = word.start if token_index == word.first_index else 0
        stop = word.stop if token_index == word.last_index else len(token.form)
        offsets = [next(_iter_offsets(content, token.form, length), -1) for length in (start, stop)]
        if -1 in offsets:
            return []
        fragments.append(_Fragment(word, *offsets))
    return fragments


def _iter_offsets(content: bytes, form: str, length: int) -> Iterator[int]:
    """Yield the offset in `content` at which the first `length` characters of `form` end."""
    before, after = form[:length].encode(), form[length:].encode()
    head, tail = _HEAD.match(content), _TAIL.search(content)
    if not after:
        yield len(content)
    elif head and head[0].startswith(before):
        yield len(before)
    elif tail and tail[0].endswith(after):
        yield len(content) - len(after)


def _rewrite_element(
    patcher: xml.Patcher,
    token: Token,
    token_index: int,
    fragments: list[_Fragment],
    fields: tuple[str, ...],
) -> None:
    """Replace the element of `token`. The first fragment keeps its other attributes."""
    start, old = token.origin.tags[0]
    content, end = patcher.find_content_start(start), token.end or 0
    opening = _NAME.match(patcher.read(start, content))
    assert opening is not None
    has_markup = b"<" in patcher.read(content, end)
    names = [
        opening[1].decode() + _select_element_name(fragment.word, has_markup)
        for fragment in fragments
    ]
    join, last = old.get("join"), len(fragments) - 1

    def build_attributes(index: int) -> dict[str, str | None]:
        word = fragments[index].word
        touches = index < last and fragments[index].stop == fragments[index + 1].start
        left = index == 0 and join in ("left", "both")
        right = touches or (index == last and join in ("right", "both"))
        part = {word.first_index: "I", word.last_index: "F"}.get(token_index, "M")
        values: dict[str, str | None] = {
            **build_label_attributes(word.token.analyses, fields, token.origin.scheme),
            "resp": build_resp(word.token.label_source or "", None if index else old.get("resp")),
            "join": JOIN_VALUES[left, right],
            "part": part if word.last_index > word.first_index else None,
        }
        for field, name in get_format_names("tei", (NORM, *LEMMA_METADATA_FIELDS)).items():
            if field in fields and (value := getattr(word.token, field)):
                values[name] = value
        if POSTIL_CERT.fullmatch(old.get("cert", "")) and word.token.confidence is not None:
            values["cert"] = f"{word.token.confidence:.4f}"
        return values

    patcher.replace(start + 1, start + opening.end(), names[0])
    first = build_attributes(0)
    unset = (key for key in (*LABEL_ATTRIBUTES, "join") if not first.get(key))
    is_relemmatized = "lemma" in old and old["lemma"] != first.get("lemma")
    patcher.remove_attributes(start, *unset, *(["lemmaRef"] if is_relemmatized else []))
    patcher.set_attributes(start, {key: v for key, v in first.items() if v != old.get(key)})
    for index in range(1, len(fragments)):
        patcher.insert(content + fragments[index - 1].stop, f"</{names[index - 1]}>")
        opened = f"<{names[index]}{xml.format_attributes(build_attributes(index))}>"
        patcher.insert(content + fragments[index].start, opened)
    patcher.replace(end + 2, end + 1 + opening.end(), names[-1])


def _select_element_name(word: EditedWord, has_markup: bool) -> str:
    return "pc" if is_punctuation(word.token.form) and not has_markup else "w"
