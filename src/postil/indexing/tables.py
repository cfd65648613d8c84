"""An index as a table, with one row for each form and analysis of an entry."""

from collections.abc import Iterator
from typing import BinaryIO

from postil.corpora.concordance import serialize_rows
from postil.errors import OutputError
from postil.formats.registry import WriteTarget
from postil.formats.xlsx.cells import MAX_CELL_CHARACTERS, encode_number, encode_string
from postil.formats.xlsx.writer import write_rows
from postil.indexing.entries import IndexContents, Occurrence, format_refs

COLUMNS = (
    *("headword", "pos", "frequency", "uncertain", "form", "composition"),
    *("tag", "description", "count", "refs", "lemmas", "lemma_ref"),
)


def iter_rows(contents: IndexContents) -> Iterator[dict[str, str | int]]:
    """Yield dicts with the keys `COLUMNS`. Citations that overflow a cell continue in a new row."""
    for entry in (entry for entries in contents.sections.values() for entry in entries):
        first = entry.headword, entry.pos, entry.frequency, "yes" if entry.is_uncertain else "no"
        last = " ".join(entry.lemmas), entry.lemma_ref or ""
        for form in entry.forms:
            analysis = form.form, form.composition, form.tag, form.description
            for count, refs in _split_refs(form.occurrences):
                yield dict(zip(COLUMNS, (*first, *analysis, count, refs, *last), strict=True))


def _split_refs(occurrences: list[Occurrence]) -> list[tuple[int, str]]:
    refs, middle = format_refs(occurrences), len(occurrences) // 2
    if len(refs) <= MAX_CELL_CHARACTERS or not middle:
        return [(len(occurrences), refs)]
    return _split_refs(occurrences[:middle]) + _split_refs(occurrences[middle:])


def write_tsv(contents: IndexContents, stream: BinaryIO) -> None:
    lines = serialize_rows(iter_rows(contents), COLUMNS, "tsv")
    stream.writelines(line.encode(errors="replace") for line in lines)


def write_xlsx(contents: IndexContents, stream: BinaryIO) -> None:
    def iter_cells() -> Iterator[list[str]]:
        yield [*map(encode_string, COLUMNS)]
        for row in iter_rows(contents):
            values = row.values()
            yield [
                encode_string(v) if isinstance(v, str) else encode_number(str(v)) for v in values
            ]

    try:
        write_rows(iter_cells(), WriteTarget(stream=stream, name="the index", fields=()))
    except OutputError as error:
        raise OutputError(error.problem, "Write the index as .tsv or .html.") from error
