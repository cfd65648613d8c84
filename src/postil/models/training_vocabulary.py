"""The forms of the training data, by which evaluation classifies tokens as known or ambiguous."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from postil.document import Analyses, Sentence, join_labels
from postil.fields import LEMMA
from postil.text.normalization import normalize_unicode

FullTag = tuple[str | None, ...]
"""A word's label in each tag layer."""


@dataclass(frozen=True)
class TrainingVocabulary:
    """Forms are in NFC, with their original case."""

    form_to_tags: Mapping[str, Sequence[FullTag]]
    ambiguous_lemma_forms: frozenset[str]

    @classmethod
    def from_sentences(cls, sentences: Iterable[Sentence], layers: Sequence[str]) -> Self:
        """Count a multiword token both whole and as each of its words."""
        tokens = (token for sentence in sentences for token in sentence.tokens)
        words = {(token.form, token.analyses) for token in tokens}
        words |= {(part.form, (part,)) for _, parts in words for part in parts if part.form}
        tags: dict[str, set[FullTag]] = defaultdict(set)
        lemmas: dict[str, set[str | None]] = defaultdict(set)
        for form, analyses in words:
            key, tag = normalize_unicode("NFC", form), get_full_tag(analyses, layers)
            tags[key].update([tag] if any(tag) else [])
            lemmas[key].add(join_labels(analyses, LEMMA))
        ambiguous = frozenset(form for form in lemmas if len(lemmas[form] - {None}) > 1)
        return cls({form: sorted(tags[form], key=repr) for form in sorted(tags)}, ambiguous)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        tags, forms = [tuple(tag) for tag in stored["tags"]], stored["forms"]
        form_tags = ([tags[tag_id] for tag_id in tag_ids] for tag_ids in stored["tags_of"])
        flags = zip(forms, stored["several_lemmas"], strict=True)
        ambiguous = frozenset(form for form, is_ambiguous in flags if is_ambiguous)
        return cls(dict(zip(forms, form_tags, strict=True)), ambiguous)

    def to_dict(self) -> dict[str, Any]:
        tag_to_id: dict[FullTag, int] = {}
        tag_ids = [
            [tag_to_id.setdefault(tag, len(tag_to_id)) for tag in tags]
            for tags in self.form_to_tags.values()
        ]
        forms = list(self.form_to_tags)
        flags = [int(form in self.ambiguous_lemma_forms) for form in forms]
        return {"forms": forms, "tags": [*tag_to_id], "tags_of": tag_ids, "several_lemmas": flags}

    def merge(self, other: Self) -> Self:
        merged = dict(self.form_to_tags)
        for form, tags in other.form_to_tags.items():
            merged[form] = sorted({*merged.get(form, ()), *tags}, key=repr)
        return type(self)(merged, self.ambiguous_lemma_forms | other.ambiguous_lemma_forms)

    def __contains__(self, form: object) -> bool:
        return form in self.form_to_tags


def get_full_tag(analyses: Analyses, layers: Sequence[str]) -> FullTag:
    return tuple(join_labels(analyses, layer) for layer in layers)
