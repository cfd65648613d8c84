"""Reading CoNLL-U. A range line and its words are one token."""

import re
from collections.abc import Iterator
from functools import partial

from postil.document import MAX_SENTENCE_TOKENS, Analyses, Analysis, Sentence, Token
from postil.errors import InputError
from postil.fields import UD_LAYERS
from postil.formats.conllu.fields import (
    DEPREL,
    FEATS,
    FORM,
    GOES_WITH,
    HEAD,
    ID,
    LABEL_COLUMNS,
    LEMMA,
    MISC,
    NEW_TEXT,
    NO_SPACE,
    UPOS,
    XPOS,
    has_space,
    read_attributes,
)
from postil.formats.output import BoundedCache
from postil.formats.registry import SourceContents
from postil.formats.sentences import pop_leading_tokens
from postil.formats.source import Source

_RANGE = re.compile(r"(\d{1,9})-(\d{1,9})")
_EMPTY_NODE = re.compile(r"\d+\.\d+")
_CONVERTIBLE_COMMENT = re.compile(r"#\s*(text\s*=|newdoc|sent_id\s*=\s*\d+\s*$)")


def read(source: Source) -> Iterator[Sentence]:
    """Yield the sentences of `source`. A token's `origin` is its analyses as they were read."""
    layers = _find_used_layers(source)
    analyses = BoundedCache[tuple[str, ...], Analyses](partial(_parse_word, layers))
    attributes = BoundedCache(read_attributes)
    tokens: list[Token] = []
    text_id = None
    pending_ids = range(0)  # The word ids of the last range line that are still to be read.
    for line, text in enumerate(source.iter_lines(), 1):
        cells = text.split("\t")
        if len(cells) != 10 or not cells[ID].isdecimal():
            if _EMPTY_NODE.fullmatch(cells[ID]):
                continue
            if text.startswith("#") and not NEW_TEXT.match(text):
                continue
            is_break = text.startswith("#") or text.isspace()
            if pending_ids and (is_break or len(cells) == 10):
                raise _build_range_error(source, tokens[-1])
            if is_break:
                if tokens:
                    yield Sentence(tokens, text_id)
                    tokens = []
                if new_text := NEW_TEXT.match(text):
                    text_id = (new_text[1] or "").strip() or None
                continue
            pending_ids = _parse_word_range(cells, source, line)
            words: Analyses = ()
        else:
            words = analyses[cells[FORM], cells[LEMMA], cells[UPOS], cells[XPOS], cells[FEATS]]
            if pending_ids:
                if cells[ID] != str(pending_ids[0]):
                    raise _build_range_error(source, tokens[-1])
                tokens[-1].origin = tokens[-1].analyses = tokens[-1].analyses + words
                pending_ids = pending_ids[1:]
                continue
            if cells[ID] == "1" and tokens:  # The blank line before it is missing.
                yield Sentence(tokens, text_id)
                tokens = []
        if not cells[FORM].strip():
            raise InputError("FORM is empty.", "Give the word, or `_`.", source.name, line)
        if len(tokens) == MAX_SENTENCE_TOKENS:
            yield Sentence(pop_leading_tokens(tokens), text_id)
        misc = cells[MISC]
        space_after = NO_SPACE not in misc or has_space(misc)
        token = Token(cells[FORM], words, line, None, None, space_after, words)
        if cells[DEPREL] == GOES_WITH and tokens:  # The fragments of a word are adjacent.
            token.is_fragment = tokens[-1].is_fragment = True
        if "=" in misc:
            for field, value in attributes[misc.rstrip("\r\n")].items():
                setattr(token, field, value)
        tokens.append(token)
    if pending_ids:
        raise _build_range_error(source, tokens[-1])
    if tokens:
        yield Sentence(tokens, text_id)


def inspect_contents(source: Source) -> SourceContents:
    fields: set[str] = set()
    structure: dict[str, None] = {}
    has_ranges = False
    for text in source.iter_lines():
        cells = text.rstrip("\r\n").split("\t")
        if len(cells) == 10 and not text.startswith("#"):
            fields.update(field for field, index in LABEL_COLUMNS.items() if cells[index] != "_")
            known = read_attributes(cells[MISC]) if cells[MISC] != "_" else {}
            fields.update(known)
            has_ranges = has_ranges or "-" in cells[ID]
            if cells[HEAD] != "_":
                structure["the syntax"] = None
            if cells[MISC].count("=") > len(known) + (not has_space(cells[MISC])):
                structure["the notes in MISC"] = None
        elif text.startswith("#") and not _CONVERTIBLE_COMMENT.match(text):
            structure["the comments"] = None
    return SourceContents(tuple(fields), structure=tuple(structure), has_part_forms=has_ranges)


def _find_used_layers(source: Source) -> frozenset[str]:
    """Return the tag layers in which some word has a label; the others are not annotated."""
    unseen = {layer: LABEL_COLUMNS[layer] for layer in UD_LAYERS}
    for text in source.iter_lines():
        cells = text.split("\t", HEAD)
        if len(cells) > HEAD and cells[ID].isdecimal():
            for layer, index in unseen.items():
                if cells[index] != "_" and cells[index]:
                    unseen = {other: column for other, column in unseen.items() if other != layer}
            if not unseen:
                break
    return frozenset(UD_LAYERS).difference(unseen)


def _parse_word(layers: frozenset[str], cells: tuple[str, ...]) -> Analyses:
    """Parse FORM to FEATS. In a tagged word, `_` in one of `layers` means "no features"."""
    form, lemma, upos, xpos, feats = (cell or "_" for cell in cells)
    is_tagged = (upos if "upos" in layers else xpos) != "_"
    analysis = Analysis(
        upos=None if upos == "_" else upos,
        xpos=xpos if xpos != "_" or (is_tagged and "xpos" in layers) else None,
        feats=feats if feats != "_" or (is_tagged and "feats" in layers) else None,
        lemma=lemma if lemma != "_" or (is_tagged and form == "_") else None,
        form=form,
    )
    return (analysis,)


def _parse_word_range(cells: list[str], source: Source, line: int) -> range:
    if len(cells) != 10:
        message = f"CoNLL-U has ten fields on a line, but this one has {len(cells)}."
        hint = "Separate them with tabs, and write `_` for an empty one."
        raise InputError(message, hint, source.name, line)
    span = _RANGE.fullmatch(cells[ID])
    words = range(int(span[1]), int(span[2]) + 1) if span else range(0)
    if not 0 < len(words) <= MAX_SENTENCE_TOKENS:
        hint = "Write a word's number, a range such as 1-2, or an empty node's such as 1.1."
        raise InputError(f"'{cells[ID][:30]}' is no ID.", hint, source.name, line)
    return words


def _build_range_error(source: Source, token: Token) -> InputError:
    message = f"The range of '{token.form}' is not followed by all of its words."
    return InputError(message, "Correct the range, or add their lines.", source.name, token.line)
