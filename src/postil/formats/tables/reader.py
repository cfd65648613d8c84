"""Reading the rows of a table as sentences."""

import html
import re
from collections.abc import Generator, Iterable, Iterator
from operator import itemgetter

from postil.document import MAX_SENTENCE_TOKENS, Analyses, Sentence, Token
from postil.errors import InputError, warn
from postil.fields import GROUP, PROBABILITY_FIELDS, TOKEN_FIELDS
from postil.formats.dialects import FORM, GALAHAD, SENTENCE_ID, TEXT_ID
from postil.formats.output import BoundedCache
from postil.formats.sentences import pop_leading_tokens
from postil.formats.source import Source
from postil.formats.tables.cells import LABEL_COLUMNS, NOT_ANNOTATED, parse_analyses
from postil.formats.tables.columns import NumberedRow, TableLayout
from postil.formats.tables.header import MARKUP

_TEXT_MARKUP = re.compile(r"<(?:text|doc)\s[^<>]*=[^<>]*>|</(?:text|doc)>")
_ID_ATTRIBUTE = re.compile(r"""\s(?:xml:)?id=(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")
_BOUNDARY = re.compile(r"</?(s|sentence|p|paragraph|head|div|chapter|text|doc)[\s/>]")
_GLUE = re.compile(r"<g\s*/>")
_PROBABILITY = re.compile(r"0([.,]\d+)?|1([.,]0+)?([eE]\+0+)?|\d([.,]\d+)?[eE]-\d{1,3}")
_HINT_BY_ESCAPED_QUOTE = {'""""': "read the file with --from csv", '\\"': "give --dialect pyrrha"}


def read_rows(
    rows: Iterable[NumberedRow], layout: TableLayout, source: Source, keep_cells: bool = False
) -> Iterator[Sentence]:
    """Yield the sentences in the `rows` after the header.

    `Token.origin` is the row's cells if `keep_cells` is set or the table has custom columns.
    """
    if layout.dialect and not source.options.dialect:
        warn(
            "A table with no header and with TDN tags is read in GaLAHaD's order: "
            "form, pos, lemma, group. --columns overrides this."
        )
    return _RowReader(layout, source).read(rows, keep_cells or bool(layout.other_columns))


class _RowReader:
    def __init__(self, layout: TableLayout, source: Source) -> None:
        self.layout, self.source = layout, source
        self.tokens: list[Token] = []
        self.text_id: str | None = None
        self.current_ids: dict[str, str] = {}
        self.lines_without_form: list[int] = []
        self.hint_by_quote = dict(_HINT_BY_ESCAPED_QUOTE)
        self.form_index = layout.fields.index(FORM)

    def read(self, rows: Iterable[NumberedRow], keep_cells: bool) -> Iterator[Sentence]:
        layout, tokens, form_index = self.layout, self.tokens, self.form_index
        width, header_line = len(layout.fields), layout.header_line
        id_columns = self._find_columns((TEXT_ID, SENTENCE_ID))
        token_columns = list(self._find_columns(TOKEN_FIELDS).items())
        label_columns = self._find_columns(LABEL_COLUMNS)
        # `itemgetter` returns a tuple only for two or more indices, so the last one is repeated.
        indices = list(label_columns.values())
        get_labels = itemgetter(*indices, indices[-1]) if indices else None
        analyses = BoundedCache[tuple[str, ...], Analyses](
            lambda labels: parse_analyses(tuple(label_columns), labels[:-1])
        )
        special_forms = {layout.headings[form_index], *_HINT_BY_ESCAPED_QUOTE}
        for line, cells in rows:
            if line <= header_line:
                continue
            form = cells[form_index].strip() if len(cells) == width else ""
            if not form or form[0] == "<" or "\n" in cells[form_index] or form in special_forms:
                form = yield from self._read_special_row(line, cells)
                if not form:
                    continue
            if id_columns:
                yield from self._update_ids(cells, id_columns)
            if len(tokens) == MAX_SENTENCE_TOKENS:
                yield Sentence(pop_leading_tokens(tokens), self.text_id)
            token = Token(form, analyses[get_labels(cells)] if get_labels else (), line)
            for field, index in token_columns:
                if (text := cells[index].strip()) not in NOT_ANNOTATED:
                    value = self._parse_number(text, line) if field in PROBABILITY_FIELDS else text
                    setattr(token, field, value)
            if keep_cells:
                token.origin = cells
            tokens.append(token)
        yield from self._end_sentence()
        if lines := self.lines_without_form:
            position = f"{self.source.name}:{lines[0]}"
            warn(f"{position}: Rows with no form hold no token ({len(lines)} in this file).")

    def _find_columns(self, names: Iterable[str]) -> dict[str, int]:
        fields = self.layout.fields
        return {name: fields.index(name) for name in names if name in fields}

    def _end_sentence(self) -> Iterator[Sentence]:
        if self.tokens:
            tokens = self.tokens.copy()
            self.tokens.clear()
            yield Sentence(tokens, self.text_id)

    def _read_special_row(self, line: int, cells: list[str]) -> Generator[Sentence, None, str]:
        """Handle a row that may not be a token. Return its form, or "" if it has none."""
        fields = self.layout.fields
        texts = [text for cell in cells if (text := cell.strip())]
        if not texts:
            if SENTENCE_ID not in fields:
                yield from self._end_sentence()
            return ""
        allows_markup = len(cells) == 1 and (self.layout.is_vertical or len(fields) > 1)
        if len(texts) == 1 and (MARKUP if allows_markup else _TEXT_MARKUP).fullmatch(texts[0]):
            yield from self._read_markup(texts[0])
            return ""
        if len(cells) == 1 < len(fields) and texts[0].startswith("# "):
            return ""
        if self._is_repeated_header(cells):
            yield from self._end_sentence()
            return ""
        self._pad_row(line, cells)
        form = cells[self.form_index].strip()
        if not form:
            self.lines_without_form.append(line)
            if not any(cell.strip() for cell, field in zip(cells, fields, strict=False) if field):
                yield from self._end_sentence()  # An empty row that the user has numbered.
        # Two unescaped `"` tokens in consecutive rows enclose a separator and a line end.
        if "\n" in (cells[self.form_index] if form.startswith((",", ";")) else form):
            hint = 'Put each token in a separate row. In CSV, write the token " as """".'
            raise InputError("This form spans several lines.", hint, self.source.name, line)
        if hint := self.hint_by_quote.pop(form, ""):
            warn(f'{self.source.name}:{line}: {form} is read literally. If it means ", {hint}.')
        return form

    def _is_repeated_header(self, cells: list[str]) -> bool:
        """Return whether `cells` repeat the header, as in concatenated tables."""
        pairs = zip(map(str.strip, cells), self.layout.headings, strict=False)
        matches = [cell == heading for cell, heading in pairs if cell]
        return bool(self.layout.header_line) and len(matches) > 1 and all(matches)

    def _read_markup(self, markup: str) -> Iterator[Sentence]:
        if boundary := _BOUNDARY.match(markup):
            yield from self._end_sentence()
            if boundary[1] in ("text", "doc"):
                match = _ID_ATTRIBUTE.search(markup)
                self.text_id = html.unescape("".join(match.groups(""))) or None if match else None
        elif self.tokens and _GLUE.fullmatch(markup):
            self.tokens[-1].space_after = False

    def _update_ids(self, cells: list[str], id_columns: dict[str, int]) -> Iterator[Sentence]:
        for field, index in id_columns.items():
            value = cells[index].strip()
            if value and value != self.current_ids.get(field):
                yield from self._end_sentence()
                self.current_ids[field] = value
                if field == TEXT_ID:
                    self.text_id = None if value == "_" else value

    def _pad_row(self, line: int, cells: list[str]) -> None:
        """Allow missing or extra empty trailing cells. Other widths may mean shifted columns."""
        layout, cell_count = self.layout, len(cells)
        width = len(layout.fields)
        missing = zip(layout.headings[cell_count:], layout.fields[cell_count:], strict=True)
        is_short = any(heading and field != GROUP for heading, field in missing)
        if (is_short and layout.dialect is not GALAHAD) or any(map(str.strip, cells[width:])):
            raise InputError(
                f"This row has {cell_count} {'cell' if cell_count == 1 else 'cells'}, but the "
                f"table has {width} ({', '.join(layout.headings)}).",
                "Give the row one cell for each column, with `_` where there is no label.",
                self.source.name,
                line,
            )
        cells += [""] * (width - cell_count)

    def _parse_number(self, text: str, line: int) -> float:
        if not _PROBABILITY.fullmatch(text):
            message = f"The confidence '{text}' is not a number from 0 to 1."
            raise InputError(message, "Fix it, or rename the column.", self.source.name, line)
        return float(text.replace(",", "."))
