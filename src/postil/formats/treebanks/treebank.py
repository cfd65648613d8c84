"""The dependency treebanks of Perseus (AGLDT, Arethusa) and of the PROIEL family."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from postil.document import Analyses, Analysis, Sentence, Token
from postil.errors import InputError
from postil.formats import xml
from postil.formats.sentences import build_sentences, require_root
from postil.formats.source import Source

_NUMBERED_NODE = re.compile(r"\[\d+\]")
_UNKNOWN_LEMMAS = ("", "?", "??", "undefined")


def read(source: Source) -> Iterator[Sentence]:
    is_empty = True
    nodes = xml.iter_subtrees(source, "word", "token")
    for sentence, sentence_nodes in groupby(nodes, lambda node: node.find_ancestor("sentence")):
        if sentence is None:
            continue
        is_empty = False
        if text := sentence.find_ancestor("source"):
            yield from build_sentences(_iter_proiel_tokens(sentence_nodes), text.get("id"))
        else:
            yield from build_sentences(
                _iter_perseus_tokens(sentence_nodes), sentence.get("document_id") or None
            )
    if is_empty:
        require_root(source, "a Perseus or PROIEL treebank", "treebank", "proiel")
        for sentence in xml.iter_subtrees(source, "sentence"):
            if sentence.children or sentence.text.strip():
                raise InputError(
                    "This <sentence> has neither Perseus's <word> nor PROIEL's <token>.",
                    "Convert a treebank of another kind to CoNLL-U.",
                    source.name,
                    sentence.line,
                )


def _iter_perseus_tokens(words: Iterable[xml.Element]) -> Iterator[Token]:
    for word in words:
        get = word.attributes.get
        form, tag, lemma = get("form", "").strip(), get("postag", ""), get("lemma", "")
        tag = "" if tag == "undefined" else tag
        # Older files know an artificial node only by its form.
        if not form or get("artificial") or (not tag.strip("-") and _NUMBERED_NODE.fullmatch(form)):
            continue
        lemma = "" if lemma in _UNKNOWN_LEMMAS and lemma != form else lemma
        yield Token(form, _parse_analyses(tag[:1], tag, lemma), word.line, word.start)


def _iter_proiel_tokens(nodes: Iterable[xml.Element]) -> Iterator[Token]:
    pending: Token | None = None
    for node in nodes:
        get = node.attributes.get
        if not (form := get("form", "").strip()):
            continue
        if pending:
            pending.space_after = pending.space_after or bool(get("presentation-before"))
            yield pending
        analyses = _parse_analyses(
            get("part-of-speech", ""), get("morphology", ""), get("lemma", "")
        )
        pending = Token(
            form, analyses, node.line, node.start, None, bool(get("presentation-after"))
        )
    if pending:
        pending.space_after = True
        yield pending


@lru_cache(maxsize=1 << 15)
def _parse_analyses(pos: str, morph: str, lemma: str) -> Analyses:
    """Parse labels; a positional tag of only dashes is not annotated."""
    analysis = Analysis(
        pos=pos if pos.strip("-") else None,
        morph=morph if morph.strip("-") else None,
        lemma=lemma or None,
    )
    return (analysis,) if any(analysis) else ()
