"""A model's tags and features, with their meanings, UD equivalents, frequencies and examples."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from postil.document import Analyses, Analysis
from postil.fields import UPOS, XPOS
from postil.models.model import Model
from postil.tagsets import parsing
from postil.tagsets.mapping import MappingEntry, TagMapping, format_ud_features, select_mapping
from postil.utils.text_tables import format_table

EXAMPLE_COUNT = 3
_TITLES = {"pos": "part of speech", "feature": "feature", XPOS: "XPOS"}
_UNKNOWN = MappingEntry(upos="", features={})


class TagsetRow(NamedTuple):
    """The field names are the keys of `postil info --tagset --json`."""

    kind: str
    code: str
    meaning: str
    ud: str
    frequency: int
    examples: list[str]


def build_tagset_report(model: Model) -> list[TagsetRow]:
    """Return a row per part of speech, feature and treebank tag, the most frequent first."""
    tagset, tag_counts = model.annotator.tagset, model.count_tags()
    xpos_mapping = None
    if has_xpos := {UPOS, XPOS} <= set(tagset.layers):
        xpos_counts: Counter[Analysis] = Counter()
        for tag, count in zip(tagset.tags, tag_counts, strict=True):
            xpos_counts.update({Analysis(pos=part.xpos): count for part in tag})
        xpos_mapping = select_mapping(xpos_counts)

    def iter_codes(tag: Analyses) -> Iterator[tuple[str, str]]:
        for part in tag:
            pos, features = _split_tag(part, model.tag_mapping)
            yield from (("pos", pos), *(("feature", code) for code in features if code != "_"))
            if has_xpos:
                yield XPOS, _split_tag(Analysis(pos=part.xpos), xpos_mapping)[0]

    list_codes = cache(lambda tag_id: [*dict.fromkeys(iter_codes(tagset.tags[tag_id]))])
    frequencies: Counter[tuple[str, str]] = Counter()
    for tag_id, count in enumerate(tag_counts):
        frequencies.update(dict.fromkeys(list_codes(tag_id), count))
    examples: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for form, tag_id in _iter_frequent_forms(model):
        for key in list_codes(tag_id):
            if len(examples[key]) < EXAMPLE_COUNT:
                examples[key][unicodedata.normalize("NFC", form)] = None

    rows = []
    for (kind, code), frequency in frequencies.most_common():
        mapping = xpos_mapping if kind == XPOS else model.tag_mapping
        entries = (
            {}
            if not mapping
            else mapping.feature_entries
            if kind == "feature"
            else mapping.pos_entries
        )
        entry = entries.get(code, _UNKNOWN)
        ud = f"{entry.upos} {format_ud_features(entry.features)}".strip()
        if code:
            rows.append(
                TagsetRow(kind, code, entry.description, ud, frequency, [*examples[kind, code]])
            )
    return rows


def format_tagset_report(rows: Sequence[TagsetRow]) -> str:
    tables = []
    for kind, title in _TITLES.items():
        cells = [
            [row.code, row.meaning, row.ud, f"{row.frequency:,}", " ".join(row.examples)]
            for row in rows
            if row.kind == kind
        ]
        if cells:
            header = [title, "meaning", "UD", "tokens", "examples"]
            tables.append(format_table([header, *cells], (0, 1, 2, 4)))
    return "\n\n".join(tables) or "This model predicts no tags."


def _split_tag(part: Analysis, mapping: TagMapping | None) -> tuple[str, list[str]]:
    if mapping:
        return mapping.split_tag(part)
    features = [f"{name}={value}".lstrip("=") for name, value in parsing.get_features(part)]
    return parsing.get_coarse_pos(part) or "", features


def _iter_frequent_forms(model: Model) -> Iterator[tuple[str, int]]:
    """Yield (folded form, tag id) of the lexicon's single-part entries, the most frequent first."""
    lexicon, part_counts = model.annotator.lexicon, model.annotator.tagset.part_counts
    order = (-lexicon.entry_counts).argsort(kind="stable")
    forms = list(lexicon.folded_forms)
    for form_id, tag_id in zip(
        lexicon.entry_form_ids[order].tolist(), lexicon.entry_tag_ids[order].tolist(), strict=True
    ):
        if tag_id >= 0 and part_counts[tag_id] == 1:
            yield forms[form_id], tag_id
