"""A user's list of headwords, or of forms with their analyses, as rows of cells."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from postil.document import join_labels
from postil.errors import InputError
from postil.fields import LABEL_FIELDS, LEMMA
from postil.formats import read
from postil.formats.registry import FORMATS, get_format_by_suffix, has_xml_suffix
from postil.formats.source import Source
from postil.formats.tables import escaping
from postil.formats.tables.cells import NOT_ANNOTATED
from postil.formats.tables.columns import NumberedRow
from postil.formats.tables.header import HEADER_SEARCH_ROWS, map_headings, normalize_heading

MAX_ROWS = 5_000_000
COLUMNS = ("form", *LABEL_FIELDS)
_HEADER_ONLY_WORDS = (LEMMA, "headword", "stichwort")
_HEADWORD_HEADINGS = re.compile("headwords?|head_word|entry|stichwort|grundform|trefwoord|vedette")


class WordList(NamedTuple):
    name: str
    fields: list[str | None] | None
    """The field of each column, if there is a header."""
    rows: list[list[str]]
    """No row is empty, and neither is a row's last cell."""


def read_word_list(path: str | PathLike[str]) -> WordList:
    format = get_format_by_suffix(Path(path))
    is_corpus = format and format != "tokens" and not FORMATS[format].is_table
    if is_corpus or has_xml_suffix(Path(path)):
        word_list = _read_corpus_entries(path)
    else:
        source = read(path, "text").source
        try:
            is_xlsx = format == "xlsx"
            rows = _read_sheet(source) if is_xlsx else _detect_syntax(source).iter_rows(source)
            word_list = _split_header(source.name, list(islice(_clean_rows(rows), MAX_ROWS + 1)))
        except InputError as error:
            if "--encoding" not in error.remedy:
                raise
            hint = "Save the lexicon as UTF-8 text, or as xlsx."
            raise InputError(error.problem, hint, error.file, error.line) from error
    if not 0 < len(word_list.rows) <= MAX_ROWS:
        size = f"more than {MAX_ROWS:,}" if word_list.rows else "no"
        hint = "Give one headword per row, or a table with the columns form, lemma and pos."
        raise InputError(f"This lexicon has {size} entries.", hint, word_list.name)
    return word_list


def _read_corpus_entries(path: str | PathLike[str]) -> WordList:
    document = read(path)
    words = dict.fromkeys((token.form, token.analyses) for s in document.stream() for token in s)
    rows = (
        [form, *(join_labels(analyses, field) or "" for field in LABEL_FIELDS)]
        for form, analyses in words
        if analyses and analyses[0].lemma
    )
    return WordList(document.source.name, list(COLUMNS), list(rows))


def _detect_syntax(source: Source) -> escaping.CellSyntax:
    """Detect the separator from a header or any tab, since most rows may have one cell."""
    lines = list(islice(source.iter_lines(), HEADER_SEARCH_ROWS))
    for separator in ";,|":
        rows = ([cell.strip('" \r\n') for cell in line.split(separator)] for line in lines)
        if any(len(cells) > 1 and _parse_header(cells) for cells in rows):
            return escaping.QuotedSyntax(separator)
    if any("\t" in block for block in source.iter_blocks()):
        return escaping.detect_tab_quoting(source)
    return escaping.detect_csv_syntax(source)


def _read_sheet(source: Source) -> Iterator[NumberedRow]:
    """Yield the rows of the first sheet with a header, else of the first that is not empty."""
    from postil.formats.xlsx.workbook import Workbook
    from postil.formats.zip_archive import open_archive

    def rank_sheet(rows: Iterable[NumberedRow]) -> tuple[bool, bool]:
        head = list(islice(_clean_rows(rows), HEADER_SEARCH_ROWS))
        return any(map(_parse_header, head)), bool(head)

    with open_archive(source) as archive:
        if sheets := Workbook(archive, source).sheets:
            yield from max(sheets, key=lambda sheet: rank_sheet(sheet.iter_rows())).iter_rows()


def _clean_rows(rows: Iterable[NumberedRow]) -> Iterator[list[str]]:
    for _, cells in rows:
        cells = ["" if (text := cell.strip()) in NOT_ANNOTATED else text for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith("# "):
            yield cells


def _parse_header(cells: list[str]) -> list[str | None] | None:
    """Return the fields that `cells` names, or None. A lone `word` names the headwords."""
    names = [LEMMA if _HEADWORD_HEADINGS.fullmatch(normalize_heading(c)) else c for c in cells]
    fields = [field if field in COLUMNS else None for field in map_headings(names)]
    if LEMMA not in fields:
        fields = [LEMMA if field == "form" else field for field in fields]
    return fields if LEMMA in fields else None


def _split_header(name: str, rows: list[list[str]]) -> WordList:
    """Find the header, which may follow a title; a headword such as `mot` is not one."""
    for index, cells in enumerate(rows[:HEADER_SEARCH_ROWS]):
        fields = _parse_header(cells)
        if fields and len(set(fields) - {None}) == 1:
            titles = [row for row in rows[:index] if " " in " ".join(row) and len(row) < 3]
            is_word = normalize_heading(cells[fields.index(LEMMA)]) not in _HEADER_ONLY_WORDS
            if is_word and len(titles) < index:
                continue
        if fields:
            return WordList(name, fields, rows[index + 1 :])
    return WordList(name, None, rows)
