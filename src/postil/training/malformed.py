"""Finding and repairing the malformed labels of a training corpus."""

from collections import Counter

from postil.document import Analyses, Analysis
from postil.fields import POS
from postil.pipeline.plausibility.labels import (
    attach_leading_marks,
    is_placeholder,
    repair_tag_label,
)
from postil.tagsets.parsing import is_foreign
from postil.text.normalization import is_punctuation

MIN_CONVENTION_FRACTION = 0.8
"""A placeholder that this fraction of a part of speech has as its lemma is a convention."""


def find_repairs(token_counts: Counter[tuple[str, Analyses]]) -> dict[Analysis, Analysis]:
    """Map each malformed analysis among the counted (form, analyses) pairs to its repair.

    A placeholder as the lemma of an ordinary word becomes a missing lemma.
    """
    word_counts: Counter[str | None] = Counter()
    placeholder_counts: Counter[str | None] = Counter()
    for (form, analyses), count in token_counts.items():
        for part in () if is_punctuation(form) else analyses:
            word_counts[part.get_label(POS)] += count * (part.lemma is not None)
            placeholder_counts[part.get_label(POS)] += count * is_placeholder(part.lemma or "")

    def repair_part(part: Analysis) -> Analysis:
        pos, lemma = part.get_label(POS), part.lemma and attach_leading_marks(part.lemma)
        is_convention = placeholder_counts[pos] >= MIN_CONVENTION_FRACTION * word_counts[pos]
        if lemma and is_placeholder(lemma) and not (is_convention or is_foreign((part,))):
            lemma = None
        return part._replace(lemma=lemma, morph=part.morph and repair_tag_label(part.morph))

    parts = {p for form, analyses in token_counts if not is_punctuation(form) for p in analyses}
    return {part: repaired for part in parts if (repaired := repair_part(part)) != part}


def describe_repairs(repairs: dict[Analysis, Analysis]) -> str:
    changes = sorted(
        {
            f"{old!r} is {f'read as {new!r}' if new else 'ignored'}"
            for pair in repairs.items()
            for old, new in zip(*(part.get_labels() for part in pair), strict=True)
            if old != new
        }
    )
    more = f", and {len(changes) - 5} more" if len(changes) > 5 else ""
    return f"The corpus has malformed labels: {', '.join(changes[:5])}{more}."
