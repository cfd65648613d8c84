"""Converting tokens to a pandas DataFrame."""

from collections.abc import Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from postil.document import Analyses, Sentence, Token, join_labels
from postil.errors import PostilError
from postil.fields import ALL_FIELDS, LABEL_FIELDS, PROBABILITY_FIELDS
from postil.formats import Document
from postil.formats.conversion import find_present_fields
from postil.formats.output import BoundedCache

if TYPE_CHECKING:
    from pandas import DataFrame

_POSITION_COLUMNS = ("line", "start", "end")
_OPTIONAL_COLUMNS = (*ALL_FIELDS, *_POSITION_COLUMNS)
_DTYPES = {
    **dict.fromkeys(PROBABILITY_FIELDS, "float64"),
    **dict.fromkeys(_POSITION_COLUMNS, "Int64"),
    "sentence": "int64",
    "space_after": "bool",
}


def to_pandas(text: Document | Iterable[Token]) -> "DataFrame":
    """Return a row for each token of `text`, with a column for each field that some token has."""
    try:
        import pandas as pd
    except ModuleNotFoundError as error:
        message = f"to_pandas needs {error.name}, which is not installed."
        raise PostilError(message, "Run pip install pandas.") from error

    columns: dict[str, list[Any]] = {}
    sentences = list(text.stream()) if isinstance(text, Document) else [Sentence(list(text))]
    if any(sentence.text_id is not None for sentence in sentences):
        columns["text_id"] = [sentence.text_id for sentence in sentences for _ in sentence]
    if isinstance(text, Document):
        columns["sentence"] = [n for n, sentence in enumerate(sentences, 1) for _ in sentence]
    tokens = [token for sentence in sentences for token in sentence]
    present = find_present_fields(sentences, _OPTIONAL_COLUMNS)
    for field in ("form", *filter(present.__contains__, _OPTIONAL_COLUMNS), "space_after"):
        columns[field] = _get_column(tokens, field)
    return pd.DataFrame({key: pd.Series(columns[key], dtype=_DTYPES.get(key)) for key in columns})


def _get_column(tokens: list[Token], field: str) -> list[Any]:
    if field not in LABEL_FIELDS:
        return list(map(attrgetter(field), tokens))
    labels = BoundedCache[Analyses, str | None](lambda analyses: join_labels(analyses, field))
    return [labels[token.analyses] for token in tokens]
