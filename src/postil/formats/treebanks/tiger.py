"""TIGER-XML: the words of each sentence's graph."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from postil.document import Sentence, Token
from postil.errors import InputError
from postil.formats import xml
from postil.formats.sentences import build_sentences, parse_dashed_analysis, require_root
from postil.formats.source import Source


def read(source: Source) -> Iterator[Sentence]:
    is_empty = True
    for parent, nodes in groupby(xml.iter_subtrees(source, "t"), lambda node: node.parent):
        if parent and parent.name == "terminals":
            is_empty = False
            yield from build_sentences(_iter_tokens(nodes, source), _get_text_id(parent))
    if is_empty:
        require_root(source, "TIGER-XML", "corpus", "subcorpus", "s")
        for part in xml.iter_subtrees(source, "subcorpus"):
            if address := part.get("external"):
                raise InputError(
                    f"The sentences are in {address}, and postil never includes a file.",
                    "Name the subcorpora's own files.",
                    source.name,
                    part.line,
                )


def _get_text_id(terminals: xml.Element) -> str | None:
    text = terminals.find_ancestor("subcorpus", "corpus")
    return (text.get("name") or text.get("id") or text.get("corpusname")) if text else None


def _iter_tokens(terminals: Iterable[xml.Element], source: Source) -> Iterator[Token]:
    for terminal in terminals:
        get = terminal.attributes.get
        if (form := get("word", get("tiger2:word", get("form")))) is None:
            raise InputError(
                "This terminal has no attribute `word`.",
                "Give that name to the feature that holds the word as it is written.",
                source.name,
                terminal.line,
            )
        if form := form.strip():
            analysis = parse_dashed_analysis(get("pos"), get("morph"), get("lemma"))
            yield Token(form, (analysis,) if any(analysis) else (), terminal.line, terminal.start)
