"""The table conventions of other tools."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from postil.errors import UsageError
from postil.fields import FIELDS, GROUP, LEMMA, MORPH, POS

FORM, TEXT_ID, SENTENCE_ID = "form", "text_id", "sentence_id"
DOTTED_TAG = f"{POS}.{MORPH}"
"""A column that joins the part of speech and its features with dots."""


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    format: Literal["tsv", "vertical"]
    columns: tuple[str, ...]
    """The columns that the tool expects, in order."""
    has_header: bool = False
    headings: dict[str, str] = field(default_factory=dict)
    """The heading of each column that the tool does not name after its field."""
    escapes: Literal["xml", "backslash"] | None = None
    sentence_delimiter: Literal["blank line", "element"] | None = "blank line"
    has_text_ids: bool = False
    missing_value: str = "_"

    def map_fields(self, fields: Collection[str]) -> dict[str, str]:
        """Map those of `fields` that have a column, directly or as a fallback, to that column."""
        columns = {}
        for column in self.columns[1:]:
            for name in column.split("."):
                candidates = filter(fields.__contains__, (name, *FIELDS[name].fallbacks))
                if candidate := next(candidates, None):
                    columns[candidate] = column
        return columns


_COLUMNS = (FORM, POS, LEMMA)
_TOKEN_HEADING = {FORM: "token"}
_VERTICAL = partial(Dialect, format="vertical", columns=_COLUMNS)
_TSV = partial(Dialect, format="tsv", has_header=True)
PIE = _TSV("pie", columns=(FORM, LEMMA, POS), headings=_TOKEN_HEADING)
GALAHAD = _TSV("galahad", columns=(*_COLUMNS, GROUP), headings=_TOKEN_HEADING, missing_value="")
_DIALECTS = (
    _VERTICAL("rnntagger", columns=(FORM, DOTTED_TAG, LEMMA)),
    _VERTICAL("treetagger", sentence_delimiter=None),
    _VERTICAL("cwb", escapes="xml", sentence_delimiter="element", has_text_ids=True),
    PIE,
    _TSV("pyrrha", columns=(*PIE.columns, MORPH), headings={POS: "POS"}, escapes="backslash"),
    GALAHAD,
)
DIALECTS = {dialect.name: dialect for dialect in _DIALECTS}
DIALECT_NAMES = tuple(DIALECTS)


def get_dialect(name: str) -> Dialect:
    if name.lower() not in DIALECTS:
        hint = f"The dialects are {', '.join(DIALECT_NAMES)}."
        raise UsageError(f"There is no dialect '{name}'.", hint)
    return DIALECTS[name.lower()]
