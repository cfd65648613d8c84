"""The format of the CoNLL 2009 shared task, in which the Tiger corpus is released."""

from collections.abc import Iterator

from postil.document import MAX_SENTENCE_TOKENS, Analyses, Analysis, Sentence, Token
from postil.errors import InputError
from postil.fields import LEMMA, MORPH, POS
from postil.formats.output import BoundedCache
from postil.formats.sentences import pop_leading_tokens
from postil.formats.source import Source

# Each gold column is followed by a predicted one, which is ignored.
_ID, _FORM, _LEMMA, _POS, _FEAT = 0, 1, 2, 4, 6


def read(source: Source) -> Iterator[Sentence]:
    has_features = any(cells and cells[_FEAT] != "_" for _, cells in _iter_rows(source))
    analyses = BoundedCache[tuple[str, ...], Analyses](
        lambda labels: _parse_analyses(has_features, *labels)
    )
    tokens: list[Token] = []
    for line, cells in _iter_rows(source):
        if tokens and (not cells or cells[_ID] == "1"):
            yield Sentence(tokens)
            tokens = []
        if len(tokens) == MAX_SENTENCE_TOKENS:
            yield Sentence(pop_leading_tokens(tokens))
        if cells:
            labels = cells[_LEMMA], cells[_POS], cells[_FEAT]
            tokens.append(Token(cells[_FORM], analyses[labels], line))
    if tokens:
        yield Sentence(tokens)


def _iter_rows(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yield each line's number and cells; a blank line has no cells."""
    for line, text in enumerate(map(str.strip, source.iter_lines()), 1):
        if text.startswith("#"):
            continue
        cells = text.split("\t") if "\t" in text else text.split()
        if cells and (len(cells) <= _FEAT or not cells[_FORM].strip()):
            raise InputError(
                "This line lacks some of ID, FORM, LEMMA, PLEMMA, POS, PPOS and FEAT.",
                "Separate the fields with tabs, and write `_` for an empty one.",
                source.name,
                line,
            )
        yield line, cells


def _parse_analyses(has_features: bool, lemma: str, pos: str, morph: str) -> Analyses:
    """Parse labels. If the file `has_features`, a tagged word's `_` means "no features"."""
    labels = {LEMMA: lemma, POS: pos, MORPH: morph}
    present = {field: label for field, label in labels.items() if label not in ("", "_")}
    if has_features and POS in present:
        present.setdefault(MORPH, "_")
    return (Analysis(**present),) if present else ()
