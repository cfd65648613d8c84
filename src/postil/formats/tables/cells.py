"""Conversion between a token's analyses and the text of table cells."""

from collections.abc import Sequence

from postil.document import PART_JOINER, Analyses, Analysis, join_labels, split_labels
from postil.fields import FEATS, LABEL_FIELDS, LEMMA, MORPH, POS, UPOS, XPOS
from postil.formats.dialects import DOTTED_TAG, Dialect
from postil.tagsets.parsing import split_dotted_tag

LABEL_COLUMNS = (*LABEL_FIELDS, DOTTED_TAG)
NOT_ANNOTATED = ("", "_")
NO_FEATURES = ("--", "_", "MORPH=empty")


def parse_analyses(columns: tuple[str, ...], cells: Sequence[str]) -> Analyses:
    """Parse `cells`, one for each of the label `columns`."""
    texts = {column: cell.strip() for column, cell in zip(columns, cells, strict=True)}
    labels = {column: text for column, text in texts.items() if text not in NOT_ANNOTATED}
    if labels.get(LEMMA) == "<unknown>":  # TreeTagger's value for a missing lemma.
        del labels[LEMMA]
    if texts.get(FEATS) == "_" and (UPOS in labels or XPOS in labels):
        labels[FEATS] = "_"  # As in CoNLL-U: a tagged word without features.
    dotted_tag = labels.pop(DOTTED_TAG, None)
    if dotted_tag is None:
        return split_labels(tuple(labels), tuple(labels.values()))
    return tuple(map(_split_tag, split_labels((POS, *labels), (dotted_tag, *labels.values()))))


def _split_tag(part: Analysis) -> Analysis:
    pos, morph = split_dotted_tag(part.pos or "")
    return part._replace(pos=pos or None, morph=morph or NO_FEATURES[0])


def format_label(analyses: Analyses, column: str) -> str | None:
    """Return the text of the label `column`, or None if it is not annotated."""
    if column != DOTTED_TAG:
        return join_labels(analyses, column)
    return PART_JOINER.join(map(_join_tag, analyses)) if join_labels(analyses, POS) else None


def _join_tag(part: Analysis) -> str:
    pos, morph = part.get_label(POS) or "_", part.get_label(MORPH)
    return pos if morph is None or morph in NO_FEATURES else f"{pos}.{morph}"


def select_columns(fields: Sequence[str], dialect: Dialect | None) -> list[str]:
    """Return the columns after the form that a new table needs for `fields`, labels first."""
    if dialect is None:
        return list(fields)
    mapped = dialect.map_fields(fields)
    extra = [field for field in fields if field not in mapped] if dialect.has_header else []
    return sorted([*dialect.columns[1:], *extra], key=lambda column: column not in LABEL_COLUMNS)
