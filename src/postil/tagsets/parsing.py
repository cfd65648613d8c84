"""Parsing a tag of any tagset into its part of speech and features."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from postil.document import Analyses, Analysis
from postil.fields import FEATS, MORPH, POS, POS_LAYERS, TABLE_LAYERS, TAG_LAYERS

Feature = tuple[str, str]
"""A name, which is empty if the tagset gives none and none is known, and a value."""

_BRACKETED = re.compile(r"(?<=\w)\(([^()]*)\)")
_DOTTED = re.compile(r"(.+?)\.(.+)")
_SEPARATOR = re.compile(r"[.|,;:() ]+|(?<=\w)-(?=\w{1,3}$)")
_EMPTY_VALUES = frozenset({"", "_", "-", "--", "*", "empty"})
_FIXED_WIDTH = re.compile(r"[\w-]{5,16}")
# PROIEL has all ten of these columns; Perseus the first eight, after the part of speech.
_NAMED_COLUMNS = re.compile(r"(?=.*-)(?:([a-z\d-]{10})|[a-z-]?([a-z\d-]{8}))")
_COLUMN_NAMES = (
    *("Person", "Number", "Tense", "Mood", "Voice", "Gender", "Case", "Degree"),
    *("Strength", "Inflection"),
)
# STTS and HiTS give values without their names.
_VALUE_TO_NAME = {
    value: name
    for name, values in {
        "Case": "nom gen dat akk acc instr abl vok voc",
        "Number": "sg pl",
        "Gender": "masc fem neut",
        "Person": "1 2 3",
        "Tense": "pres past",
        "Mood": "ind subj konj",
        "Degree": "pos comp sup",
        "Inflection": "st wk sw 0 irr prpr",
    }.items()
    for value in values.split()
}
# STTS and HiTS (with any suffix after a dot), Penn, TDN, Gysseling, Cattex and PROIEL.
_FOREIGN_POS = re.compile(r"FM(\..*)?|FW|FOREIGN|RES\((.*,)?type=for\b.*\)|902|ETR|F-")


def strip_bracketed_features(pos: str) -> str:
    """Return `NOU-C` for `NOU-C(number=sg)`."""
    return pos.partition("(")[0]


def split_dotted_tag(tag: str) -> tuple[str, str | None]:
    """Return ("NA", "Nom.Sg") for `NA.Nom.Sg`, and (tag, None) if no dot is inside `tag`."""
    match = _DOTTED.fullmatch(tag)
    return (match[1], match[2]) if match else (tag, None)


def is_foreign(analyses: Analyses) -> bool:
    """Return whether all parts of a word are tagged as foreign."""
    return bool(analyses) and all(
        "Foreign=Yes" in (part.get_label(MORPH) or "")
        or any(_FOREIGN_POS.fullmatch(label) for label in (part.pos, part.xpos) if label)
        for part in analyses
    )


def parse_tag(
    analyses: Analyses, layers: Sequence[str], dotted: bool
) -> tuple[tuple[str, ...], frozenset[tuple[int, Feature]]]:
    """Return each part's coarse POS, and the set of (part_index, feature) in `layers`.

    `dotted` means that XPOS holds both table layers, as in `NA.Nom.Sg`.
    """
    parts = [_parse_part(part, tuple(layers), dotted) for part in analyses]
    indexed = ((i, feature) for i, (_, features) in enumerate(parts) for feature in features)
    return tuple(pos for pos, _ in parts), frozenset(indexed)


def get_coarse_pos(word: Analysis) -> str | None:
    return _parse_word(word)[0] if word.get_label(POS) else None


def get_features(word: Analysis) -> list[Feature]:
    return list(dict.fromkeys(_parse_word(word)[1]))


def _parse_word(word: Analysis) -> tuple[str, tuple[Feature, ...]]:
    return _parse_part(word.select_fields(TAG_LAYERS), TABLE_LAYERS, not (word.pos or word.upos))


@lru_cache(maxsize=1 << 14)
def _parse_part(
    part: Analysis, layers: tuple[str, ...], dotted: bool
) -> tuple[str, tuple[Feature, ...]]:
    labels = {layer: part.get_label(layer) or "" for layer in layers}
    pos = next((labels[layer] for layer in POS_LAYERS if layer in labels), "")
    pos, dotted_morph = split_dotted_tag(pos) if dotted else (pos, None)
    morph = dotted_morph or labels.get(MORPH) or labels.get(FEATS) or ""
    features = [f for text in _BRACKETED.findall(pos) for f in _parse_features(text.split(","))]
    if columns := _NAMED_COLUMNS.fullmatch(morph):
        named = zip(_COLUMN_NAMES, columns[1] or columns[2], strict=False)
        features += [(name, value) for name, value in named if value != "-"]
    else:
        features += _parse_features(morph.split("|" if re.search(r"=[\w-]", morph) else "."))
    return _BRACKETED.sub("", pos) or "_", tuple(features)


def _parse_features(items: Sequence[str]) -> Iterator[Feature]:
    for item in items:
        name, _, value = item.strip().rpartition("=")
        if value not in _EMPTY_VALUES:
            first_word = re.sub(r"^\W+|[-,)].*", "", value).lower()
            yield name or _VALUE_TO_NAME.get(first_word, ""), value


def extract_tag_features(tags: Sequence[Analyses], layers: Sequence[str]) -> list[list[str]]:
    """Return each tag's subtags and their conjunctions, by which related tags share parameters.

    Unlike `parse_tag` this needs no feature names, so it splits any fixed-width layer by column.
    """
    is_fixed_width = {layer: _is_fixed_width(tags, layer) for layer in layers}
    return [_extract_subtags(tag, is_fixed_width) for tag in tags]


def _is_fixed_width(tags: Sequence[Analyses], layer: str) -> bool:
    labels = {label for tag in tags for part in tag if (label := getattr(part, layer))}
    widths = [len(label) for label in labels if _FIXED_WIDTH.fullmatch(label)]
    return max(map(widths.count, set(widths)), default=0) > 0.8 * len(labels)


def _extract_subtags(tag: Analyses, is_fixed_width: dict[str, bool]) -> list[str]:
    features = [f"parts {len(tag)}"]
    for part_index, part in enumerate(tag):
        subtags = []
        for layer, has_columns in is_fixed_width.items():
            label = getattr(part, layer) or ""
            if has_columns:
                subtags += [f"{layer} {i}{value}" for i, value in enumerate(label) if value != "-"]
            else:
                subtags += [f"{layer} {value}" for value in _SEPARATOR.split(label) if value]
        features += subtags + [f"{subtags[0]} with {subtag}" for subtag in subtags[1:]]
        if len(tag) > 1 and subtags:
            features.append(f"{subtags[0]} in part {part_index}")
    return features
