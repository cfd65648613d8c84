"""Descriptive statistics of a corpus and its parts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unicodedata import normalize

from postil.document import Analyses, join_labels
from postil.fields import LEMMA, TAG_LAYERS
from postil.formats import Document
from postil.tagsets.parsing import get_coarse_pos
from postil.utils.json_records import JsonRecord
from postil.utils.text_tables import format_table

TOTAL = "all"
_MAX_TABLE_COLUMNS = 6
_SIZE_KEYS = ("files", "texts", "sentences", "tokens", "types", "tags", "lemmas")
_to_nfc = partial(normalize, "NFC")


@dataclass(frozen=True)
class OovRate(JsonRecord):
    """The percentages of a part's tokens and types that are not in the training part."""

    json_keys = ("tokens", "types")

    tokens: float
    types: float


@dataclass(frozen=True)
class PartStatistics(JsonRecord):
    json_keys = (
        *(*_SIZE_KEYS, "labels", "tagged_tokens", "lemmatized_tokens", "unknown"),
        *("contractions", "subcategories", "forms_per_norm"),
    )

    files: int
    texts: int
    sentences: int
    tokens: int
    types: int
    """The number of distinct forms, in NFC."""
    tags: int
    """The number of distinct full tags: all layers, with a contraction's parts joined."""
    lemmas: int
    labels: dict[str, int]
    """The number of distinct labels in each tag layer in use."""
    tagged_tokens: int
    lemmatized_tokens: int
    unknown: dict[str, OovRate]
    """For `forms`, `tags` and `lemmas`. Empty for the training part and the total."""
    contractions: dict[int, int]
    """Token counts by part count."""
    subcategories: dict[str, int]
    """The number of distinct one-part tags of each part of speech, most frequent first."""
    forms_per_norm: float | None


@dataclass(frozen=True)
class CorpusStatistics(JsonRecord):
    json_keys = ("parts",)

    parts: dict[str, PartStatistics]
    """The training part is first. Several parts are followed by their total, `all`."""

    def __str__(self) -> str:
        names, blocks = [*self.parts], ["Corpus."]
        if len(names) > 1:
            blocks = [f"Corpus in {len(names) - 1} parts. Unknown means not in {names[0]}."]
        for start in range(0, len(names), _MAX_TABLE_COLUMNS):
            selected = names[start : start + _MAX_TABLE_COLUMNS]
            blocks.append(_format_parts({name: self.parts[name] for name in selected}))
        return "\n\n".join(blocks)


@dataclass
class _CorpusCounts:
    sizes: Counter[str] = field(default_factory=Counter)
    forms: Counter[str] = field(default_factory=Counter)
    tags: Counter[Analyses] = field(default_factory=Counter)
    lemmas: Counter[str] = field(default_factory=Counter)
    part_counts: Counter[int] = field(default_factory=Counter)
    norm_form_pairs: set[tuple[str, str]] = field(default_factory=set)


def compute_statistics(parts: Mapping[str, Sequence[Document]]) -> CorpusStatistics:
    """Describe each part, with the first as the training part, and their total."""
    statistics, total, training = {}, _CorpusCounts(), None
    for name, documents in parts.items():
        counts = _count_documents(documents)
        statistics[name] = _summarize_counts(counts, training)
        training = training or counts
        for attribute, counter in vars(total).items():
            counter.update(getattr(counts, attribute))
    if len(parts) > 1:
        statistics[f"{TOTAL} parts" if TOTAL in parts else TOTAL] = _summarize_counts(total, None)
    return CorpusStatistics(parts=statistics)


def _count_documents(documents: Sequence[Document]) -> _CorpusCounts:
    counts = _CorpusCounts(sizes=Counter(files=len(documents)))
    form_counts: Counter[tuple[str, str | None]] = Counter()
    analyses_counts: Counter[Analyses] = Counter()
    for document in documents:
        text_lengths: Counter[str | None] = Counter()
        for sentence in document.stream():
            text_lengths[sentence.text_id] += 1
            form_counts.update([(token.form, token.norm) for token in sentence.tokens])
            analyses_counts.update([token.analyses for token in sentence.tokens])
        counts.sizes.update(texts=len(text_lengths), sentences=text_lengths.total())
    for (form, norm), count in form_counts.items():
        counts.forms[_to_nfc(form)] += count
        if norm is not None:
            counts.norm_form_pairs.add((_to_nfc(norm), _to_nfc(form)))
    for analyses, count in analyses_counts.items():
        counts.part_counts[len(analyses)] += count
        if any(part.has_tag for part in analyses):
            counts.tags[tuple(part.select_fields(TAG_LAYERS) for part in analyses)] += count
        if (lemma := join_labels(analyses, LEMMA)) is not None:
            counts.lemmas[_to_nfc(lemma)] += count
    return counts


def _summarize_counts(counts: _CorpusCounts, training: _CorpusCounts | None) -> PartStatistics:
    labels = {
        layer: {join_labels(tag, layer) for tag in counts.tags if getattr(tag[0], layer)}
        for layer in TAG_LAYERS
    }
    pos_tag_counts = defaultdict(list)
    for tag, count in counts.tags.items():
        if len(tag) == 1 and (pos := get_coarse_pos(tag[0])):
            pos_tag_counts[pos].append(count)
    ranked_pos = sorted(pos_tag_counts, key=lambda pos: (-sum(pos_tag_counts[pos]), pos))
    norms = {norm for norm, _ in counts.norm_form_pairs}
    return PartStatistics(
        files=counts.sizes["files"],
        texts=counts.sizes["texts"],
        sentences=counts.sizes["sentences"],
        tokens=counts.forms.total(),
        types=len(counts.forms),
        tags=len(counts.tags),
        lemmas=len(counts.lemmas),
        labels={layer: len(labels[layer]) for layer in labels if labels[layer]},
        tagged_tokens=counts.tags.total(),
        lemmatized_tokens=counts.lemmas.total(),
        unknown=_compute_oov_rates(counts, training) if training else {},
        contractions={n: count for n, count in sorted(counts.part_counts.items()) if n > 1},
        subcategories={pos: len(pos_tag_counts[pos]) for pos in ranked_pos},
        forms_per_norm=len(counts.norm_form_pairs) / len(norms) if norms else None,
    )


def _compute_oov_rates(counts: _CorpusCounts, training: _CorpusCounts) -> dict[str, OovRate]:
    rates = {}
    for name in ("forms", "tags", "lemmas"):
        if counter := getattr(counts, name):
            unknown = [counter[key] for key in counter.keys() - getattr(training, name)]
            token_percent = 100 * sum(unknown) / counter.total()
            rates[name] = OovRate(tokens=token_percent, types=100 * len(unknown) / len(counter))
    return rates


def _format_parts(parts: Mapping[str, PartStatistics]) -> str:
    columns = [_build_sections(part) for part in parts.values()]
    rows = [["", *parts]]
    for title in columns[0]:
        # The last column sets the order, since the total has every row.
        labels = dict.fromkeys(label for column in columns[::-1] for label in column[title])
        if title and labels:
            rows += [[header, *[""] * len(parts)] for header in ("", title)]
        for label in labels:
            values = (column[title].get(label) for column in columns)
            rows.append([f"  {label}" if title else label, *map(_format_number, values)])
    return format_table(rows)


def _build_sections(part: PartStatistics) -> dict[str, Mapping[str, Any]]:
    """Return the values of one table column, by section title and row label."""
    sizes = {key: getattr(part, key) for key in _SIZE_KEYS}
    sizes |= {
        "tokens with a tag": part.tagged_tokens,
        "tokens with a lemma": part.lemmatized_tokens,
    }
    if part.forms_per_norm:
        sizes["forms per normalised form"] = part.forms_per_norm
    return {
        "": sizes,
        "labels per layer": part.labels,
        "unknown, % of tokens": {name: rate.tokens for name, rate in part.unknown.items()},
        "unknown, % of types": {name: rate.types for name, rate in part.unknown.items()},
        "contractions": {f"{n} parts": count for n, count in part.contractions.items()},
        "subcategories per POS": part.subcategories,
    }


def _format_number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"
