"""Detecting a table, its header row, and the fields that its headings name."""

import csv
import re
from collections.abc import Sequence

from postil.fields import ALL_FIELDS, GROUP, LEMMA, MORPH, NORM, POS
from postil.formats.dialects import DIALECTS, FORM, SENTENCE_ID, TEXT_ID
from postil.formats.source import ReadOptions

HEADER_SEARCH_ROWS = 30
MARKUP = re.compile(r"""</?[^\W\d](?:="[^"]*"|[^<>])*+>|<[!?].*>""")
_ALIASES = {
    FORM: "token tokens word words wordform word_form forms wort wortform woord forme mot",
    LEMMA: "lemmas lemmata lemme",
    POS: "pos_tag postag part_of_speech tag wortart",
    MORPH: "morphology morphologie msd",
    NORM: "normalised normalized",
    GROUP: "group_id",
    SENTENCE_ID: "sent_id sentence",
}
_HEADING_TO_FIELD = {
    **{field: field for field in (*ALL_FIELDS, FORM, TEXT_ID, SENTENCE_ID)},
    **{alias: field for field, aliases in _ALIASES.items() for alias in aliases.split()},
}
_COMMON_WORDS = ("word", "words", "wort", "woord", "forme", "mot")
_ATTRIBUTES_COMMENT = re.compile(r"<!--\s*#vrt positional-attributes:(.*?)-->")
_TDN_TAG = re.compile(r"NOU-[CP]\b|(AA|ADP|ADV|CONJ|NUM|PD|RES|VRB)\([a-zA-Z]+=")

_Rows = Sequence[Sequence[str]]


def normalize_heading(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def get_field(heading: str) -> str | None:
    return _HEADING_TO_FIELD.get(normalize_heading(heading))


def map_headings(headings: Sequence[str]) -> list[str | None]:
    """Return each heading's field. Of two aliases (`pos`, `tag`), only the first listed counts."""
    names = [normalize_heading(heading) for heading in headings]
    preferred = {field: key for key, field in reversed(_HEADING_TO_FIELD.items()) if key in names}
    return [_HEADING_TO_FIELD[name] if name in preferred.values() else None for name in names]


def parse_attributes_comment(cells: Sequence[str]) -> list[str] | None:
    """Return the column names if `cells` is a vertical file's `positional-attributes` comment."""
    comment = _ATTRIBUTES_COMMENT.fullmatch(cells[0].strip()) if cells else None
    return [name.rstrip("/") for name in comment[1].split()] if comment else None


def format_attributes_comment(headings: Sequence[str]) -> str:
    names = ("word" if name == FORM else normalize_heading(name) or "_" for name in headings)
    return f"<!-- #vrt positional-attributes: {' '.join(names)} -->"


def find_header(rows: _Rows) -> int | None:
    """Return the index of the row that names the columns. A title may precede it."""
    for index, cells in enumerate(rows[:HEADER_SEARCH_ROWS]):
        fields = [field for field in map(get_field, cells) if field]
        # Two distinct fields are required, since `word NN word` is a token with its lemma.
        if parse_attributes_comment(cells) or (FORM in fields and len(set(fields)) > 1):
            return index
        if fields == [FORM] and _can_be_header(cells, rows[:index], rows[index + 1 :]):
            return index
    return None


def _can_be_header(cells: Sequence[str], rows_above: _Rows, rows_below: _Rows) -> bool:
    """Distinguish a header with one known heading from the row of a token such as `Wort`."""
    unknown = {i: cell for i, cell in enumerate(cells) if cell.strip() and not get_field(cell)}
    texts = ([cell.strip() for cell in row if cell.strip()] for row in rows_above)
    titles = [title for title in texts if title]
    if any(len(title) > 1 for title in titles):
        return False
    if not unknown and (words := [title for [title] in titles if " " not in title]):
        # One word above a lone heading may be the first token of a list, as in `Das`, `Wort`.
        is_set_apart = not any(map(str.strip, rows_above[-1]))
        is_technical = len(words[0]) > 3 and normalize_heading("".join(cells)) not in _COMMON_WORDS
        if len(words) > 1 or not (is_set_apart or is_technical):
            return False
    # A label recurs in later rows; a heading recurs only with its entire row.
    return not any(
        cell == "_" or any(row[index : index + 1] == [cell] and row != cells for row in rows_below)
        for index, cell in unknown.items()
    )


def has_tdn_tags(rows: _Rows) -> bool:
    """Return whether `rows` are a GaLAHaD training file, with Dutch TDN tags in column 2."""
    is_narrow = all(len(cells) <= 4 for cells in rows)
    return is_narrow and any(len(cells) > 2 and _TDN_TAG.match(cells[1]) for cells in rows)


def detect_table_format(lines: Sequence[str], options: ReadOptions) -> str | None:
    """Return the table format that a file's first `lines` indicate, if any."""
    rows = [line.split("\t") for line in lines]
    if any(map(parse_attributes_comment, rows)):
        return "vertical"
    nonempty_lines = [line.strip() for line in lines if line.strip()]
    token_lines = [line for line in nonempty_lines if not MARKUP.fullmatch(line)]
    has_tabs = sum("\t" in line for line in token_lines) * 2 > len(token_lines)
    # A token may contain a space. With a dialect, one token per line is the likelier reading.
    space_score = sum(" " in line for line in token_lines) * (3 if options.dialect else 10)
    is_tokenized = len(token_lines) > 1 and space_score < len(token_lines)
    if _has_header(rows) or has_tdn_tags(rows) or (is_tokenized and nonempty_lines[0] == FORM):
        return "tsv"
    for separator in ",;":
        if _has_header([next(csv.reader([line], delimiter=separator)) for line in lines]):
            return "csv"
    if has_tabs or is_tokenized:
        if options.dialect:
            return DIALECTS[options.dialect].format
        if any(line.startswith(("<s>", "<s ")) for line in nonempty_lines):
            return "vertical"
    if options.columns:
        return "tsv" if has_tabs or len(options.columns) == 1 or not token_lines else "csv"
    return None


def _has_header(rows: _Rows) -> bool:
    """Require that the later rows match the headings, since prose too can start with `Word,`."""
    index = find_header(rows)
    if index is None or len(rows[index]) < 2:
        return False
    header, *body = (cells for cells in rows[index:] if any(cells))
    matches = [len(cells) == len(header) for cells in body if not MARKUP.fullmatch(cells[0])]
    if sum(get_field(cell) is not None for cell in header) > 1:
        return sum(matches) * 2 >= len(matches)
    is_prose = any(cell.startswith(" ") or not cell for cell in header)
    return not is_prose and bool(matches) and all(matches[:5])


def is_headerless_table(lines: Sequence[str]) -> bool:
    """Return whether `lines`, the last of which may be truncated, are all tab-separated cells."""
    rows = [line for line in lines[:-1] if line.strip() and not MARKUP.fullmatch(line)]
    return len(rows) > 2 and all(re.fullmatch(r"\S+(\t\S+)+", row) for row in rows)
