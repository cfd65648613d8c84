"""The annotation fields of a token: one `FieldSpec` each, from which all field lists derive."""

from collections.abc import Iterable, Mapping
from enum import Enum
from types import MappingProxyType
from typing import NamedTuple

from postil.errors import UsageError

POS, MORPH, UPOS, XPOS, FEATS, LEMMA = "pos", "morph", "upos", "xpos", "feats", "lemma"
NORM, GROUP, LEMMA_SOURCE, LABEL_SOURCE = "norm", "group", "lemma_source", "label_source"
CONFIDENCE, TAG_CONFIDENCE, LEMMA_CONFIDENCE = "confidence", "tag_confidence", "lemma_confidence"
HEADWORD, LEMMA_REF, REF = "headword", "lemma_ref", "ref"
TAG = "tag"
"""All tag layers together, as a training task or a score. It is not a field."""


class FieldKind(Enum):
    """TAG and LEMMA values belong to an `Analysis`, TEXT and PROBABILITY values to a `Token`."""

    TAG = "tag"
    LEMMA = "lemma"
    TEXT = "text"
    PROBABILITY = "probability"


class FieldSpec(NamedTuple):
    name: str
    kind: FieldKind
    format_names: Mapping[str, str] = MappingProxyType({})
    """The column, MISC key or attribute in each format that does not use `name` itself."""
    fallbacks: tuple[str, ...] = ()
    """The layers of the other tag family that replace a missing value, in order of preference."""
    is_label_metadata: bool = False
    """Whether the value describes the labels, and is invalid once they change."""


_SPECS = (
    # FEATS takes only UD's feature names, so another tagset goes whole into XPOS.
    FieldSpec(POS, FieldKind.TAG, {"conllu": "XPOS", "tei": "pos"}, fallbacks=(UPOS, XPOS)),
    FieldSpec(MORPH, FieldKind.TAG, {"conllu": "XPOS", "tei": "msd"}, fallbacks=(FEATS,)),
    FieldSpec(UPOS, FieldKind.TAG, {"conllu": "UPOS", "tei": "pos"}),
    FieldSpec(XPOS, FieldKind.TAG, {"conllu": "XPOS", "tei": "pos"}),
    FieldSpec(FEATS, FieldKind.TAG, {"conllu": "FEATS", "tei": "msd"}),
    FieldSpec(LEMMA, FieldKind.LEMMA, {"conllu": "LEMMA", "tei": "lemma"}),
    FieldSpec(NORM, FieldKind.TEXT, {"conllu": "Norm", "tei": "norm"}),
    FieldSpec(HEADWORD, FieldKind.TEXT, {"conllu": "Headword"}, is_label_metadata=True),
    FieldSpec(
        LEMMA_REF, FieldKind.TEXT, {"conllu": "LemmaRef", "tei": "lemmaRef"}, is_label_metadata=True
    ),
    FieldSpec(REF, FieldKind.TEXT, {"conllu": "Ref"}),
    FieldSpec(GROUP, FieldKind.TEXT, {"conllu": "Group"}),
    *(
        FieldSpec(name, kind, format_names, is_label_metadata=True)
        for name, kind, format_names in (
            (CONFIDENCE, FieldKind.PROBABILITY, {"conllu": "Confidence", "tei": "cert"}),
            (TAG_CONFIDENCE, FieldKind.PROBABILITY, {"conllu": "TagConfidence"}),
            (LEMMA_CONFIDENCE, FieldKind.PROBABILITY, {"conllu": "LemmaConfidence"}),
            (LEMMA_SOURCE, FieldKind.TEXT, {"conllu": "LemmaSource"}),
            (LABEL_SOURCE, FieldKind.TEXT, {"conllu": "LabelSource", "tei": "resp"}),
        )
    ),
)
FIELDS = {spec.name: spec for spec in _SPECS}
"""All fields, in the order of a table's columns."""

ALL_FIELDS = tuple(FIELDS)
TAG_LAYERS = tuple(spec.name for spec in _SPECS if spec.kind is FieldKind.TAG)
LABEL_FIELDS = (*TAG_LAYERS, LEMMA)
TOKEN_FIELDS = tuple(name for name in FIELDS if name not in LABEL_FIELDS)
PROBABILITY_FIELDS = tuple(spec.name for spec in _SPECS if spec.kind is FieldKind.PROBABILITY)
CONFIDENCE_FIELDS = (*PROBABILITY_FIELDS, LEMMA_SOURCE)
LABEL_METADATA_FIELDS = tuple(spec.name for spec in _SPECS if spec.is_label_metadata)
LEMMA_METADATA_FIELDS = (HEADWORD, LEMMA_REF)
"""The label metadata that stays valid as long as the lemma does."""
SELECTABLE_FIELDS = tuple(
    name for name in FIELDS if name not in (GROUP, LABEL_SOURCE, *CONFIDENCE_FIELDS)
)
"""The fields that `--fields` chooses from."""

UD_TO_TABLE_LAYER = {fallback: spec.name for spec in _SPECS for fallback in spec.fallbacks}
TABLE_TO_UD_LAYER = {spec.name: spec.fallbacks[0] for spec in _SPECS if spec.fallbacks}
TABLE_LAYERS, UD_LAYERS = TAG_FAMILIES = tuple(TABLE_TO_UD_LAYER), tuple(UD_TO_TABLE_LAYER)
POS_LAYERS = (POS, *FIELDS[POS].fallbacks)


def select_tag_layers(fields: Iterable[str]) -> tuple[str, ...]:
    """Return those of `fields` that are tag layers, in their given order."""
    return tuple(field for field in fields if field in TAG_LAYERS)


def sort_fields(fields: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct `fields` in the order of `FIELDS`, without unknown names."""
    return tuple(filter(set(fields).__contains__, FIELDS))


def get_format_names(format_name: str, fields: Iterable[str] = ALL_FIELDS) -> dict[str, str]:
    """Map each of `fields` that has a name in the format `format_name` to that name."""
    names = {field: FIELDS[field].format_names for field in fields if field in FIELDS}
    return {field: names[field][format_name] for field in names if format_name in names[field]}


def parse_fields(fields: str | Iterable[str]) -> tuple[str, ...]:
    """Return the distinct names in a comma-separated string or in a list, in their order."""
    names = fields.split(",") if isinstance(fields, str) else fields
    parsed = tuple(dict.fromkeys(filter(None, (str(name).strip().lower() for name in names))))
    unknown = [name for name in parsed if name not in SELECTABLE_FIELDS]
    if unknown or not parsed:
        message = f"There is no field {unknown[0]!r}." if unknown else "fields is empty."
        raise UsageError(message, f"The fields are {', '.join(SELECTABLE_FIELDS)}.")
    return parsed
