"""Candidate lemma assignments for the members of one group, and their features."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from postil.pipeline.lexicon import CorpusLexicon
from postil.pipeline.linking.statistics import (
    KEY_SEPARATOR,
    MIRRORED,
    GroupMember,
    LinkStatistics,
    compute_similarity,
    join_key,
)

LemmaAssignment = tuple[str, ...]
"""One lemma for each member."""
Members = Sequence[GroupMember]
NamedFeatures = dict[str, float]
FEATURE_NAMES = (
    *("bias", "has_many_members", "keeps_first", "keeps_last", "is_unchanged"),
    *("forms_count", "forms_fraction", "components_count", "components_fraction", "is_composed"),
    *("joiner_rate", "is_reversed", "same_components", "joined_form_similarity", "lemma_count"),
    *("is_known_and_composed", "similarity", "is_marked", "has_other_components"),
)
"""`linker.json` stores weights by position, so this order is part of the model format."""
NEIGHBOUR_LIMIT = 2


@dataclass(frozen=True)
class AssignmentGenerator:
    statistics: LinkStatistics
    lexicon: CorpusLexicon
    lemma_counts: Mapping[str, float]

    def generate(self, members: Members) -> dict[LemmaAssignment, list[float]]:
        """Return each candidate with its features. A single member is one without a partner."""
        candidates: dict[LemmaAssignment, NamedFeatures] = defaultdict(dict)
        predicted = tuple(member.lemma for member in members)
        if len(members) == 1:
            candidates[predicted]["is_unchanged"] = 1
            for component in self._list_components(members[0]):
                is_same = component == members[0].component
                candidates[component,] |= {"is_composed": 1, "same_components": is_same}
        else:
            for lemmas, features in self._iter_assignments(members):
                candidates[lemmas] = features | candidates[lemmas]
        for lemmas, features in candidates.items():
            full_lemma = max(lemmas, key=len)
            lemma_count = self.lemma_counts.get(full_lemma, 0)
            features |= {
                "bias": 1,
                "has_many_members": len(members) > 2,
                "keeps_first": lemmas[0] == predicted[0],
                "keeps_last": lemmas[-1] == predicted[-1],
                "lemma_count": math.log1p(lemma_count) / 2,
                "is_known_and_composed": lemma_count > 0 and "is_composed" in features,
            }
            if self.statistics.convention == MIRRORED:
                features["is_marked"] = len(members) > 1 and "is_composed" not in features
            else:
                features["similarity"] = 3 * _compute_joined_similarity(members, full_lemma)
        return {
            lemmas: [features.get(name, 0) for name in FEATURE_NAMES]
            for lemmas, features in candidates.items()
        }

    def _iter_assignments(
        self, members: Members
    ) -> Iterator[tuple[LemmaAssignment, NamedFeatures]]:
        statistics = self.statistics
        is_attested = False
        for name, table, key_parts in (
            ("forms", statistics.lemmas_by_forms, [member.folded_form for member in members]),
            ("components", statistics.lemmas_by_components, [m.component for m in members]),
        ):
            counts = table.get(join_key(*key_parts), {})
            for lemmas, count in counts.items():
                fraction = count / (sum(counts.values()) + 0.5)
                is_attested = is_attested or count > 2
                features = {f"{name}_count": math.log1p(count) / 2, f"{name}_fraction": fraction}
                yield tuple(lemmas.split(KEY_SEPARATOR)), features
        if statistics.convention == MIRRORED:
            yield from self._iter_mirrored(members)
            return
        is_hosted = [member.coarse_pos in statistics.hosted_pos for member in members]
        for lemma, features in self._iter_full_lemmas(members, is_attested):
            yield tuple(statistics.marker if hosted else lemma for hosted in is_hosted), features

    def _iter_mirrored(self, members: Members) -> Iterator[tuple[LemmaAssignment, NamedFeatures]]:
        """Let the first and last members name each other, and any others name the last."""
        marker, first, last = self.statistics.marker, members[0], members[-1]
        named = [member.lemma.partition(marker)[2].strip(".") for member in (last, first)]
        components = [
            dict.fromkeys(filter(None, [*self._list_components(member), name]))
            for member, name in zip((first, last), named, strict=True)
        ]
        for front, back in product(*components):
            middle = (member.component + marker + back for member in members[1:-1])
            same_count = (front == first.component) + (back == last.component)
            lemmas = (front + marker + back, *middle, back + marker + front)
            yield lemmas, {"is_composed": 1, "same_components": same_count}

    def _iter_full_lemmas(
        self, members: Members, is_attested: bool
    ) -> Iterator[tuple[str, NamedFeatures]]:
        """Yield lemmas of the whole word: predicted for a member, composed, or a similar form's."""
        lexicon = self.lexicon
        for member in members:
            member_similarity = compute_similarity(member.folded_form, member.lemma)
            if _compute_joined_similarity(members, member.lemma) > member_similarity:
                split = self.statistics.lemma_splits.get(member.lemma)
                components = map(self._list_components, members)
                is_other = split is not None and any(map(set(split).isdisjoint, components))
                yield member.lemma, {"has_other_components": is_other}
        composed = list(self._iter_composed_lemmas(members))
        yield from composed
        if is_attested or any(lemma in self.lemma_counts for lemma, _ in composed):
            return
        joined_form = "".join(member.folded_form for member in members)
        for form_id, similarity in lexicon.form_neighbours.search(joined_form, NEIGHBOUR_LIMIT):
            if similarity > 0.8:
                _, entry_ids = lexicon.find_entries(np.array([form_id]))
                best_entry_id = entry_ids[lexicon.entry_counts[entry_ids].argmax()]
                lemma = lexicon.lemmas[lexicon.entry_lemma_ids[best_entry_id]]
                yield lemma, {"joined_form_similarity": similarity**4}

    def _iter_composed_lemmas(self, members: Members) -> Iterator[tuple[str, NamedFeatures]]:
        """Join the components in the most probable way, and in any that gives a known lemma."""
        joiner_rates = self.statistics.joiner_rates.get(members[-1].coarse_pos) or {"": 1.0}
        get_front_count = self.statistics.front_counts.get
        predicted = tuple(member.component for member in members)
        is_pair = len(members) == 2
        for parts in product(*map(self._list_components, members)) if is_pair else [predicted]:
            first_count, last_count = get_front_count(parts[0], 0), get_front_count(parts[-1], 0)
            step = -1 if is_pair and last_count > first_count and first_count <= 0 else 1
            same_fraction = sum(map(str.__eq__, parts, predicted)) / len(predicted)
            for is_reversed, (front, *others) in enumerate((parts[::step], parts[::-step])):
                for rank, (joiner, rate) in enumerate(joiner_rates.items()):
                    backs = others if joiner in (" ", "-") else map(str.lower, others)
                    lemma = joiner.join([front, *backs])
                    is_probable = not is_reversed and (rank == 0 or rate > 0.15)
                    if is_probable or lemma in self.lemma_counts:
                        features = {"joiner_rate": rate, "same_components": same_fraction}
                        yield lemma, {"is_composed": 1, "is_reversed": is_reversed, **features}

    def _list_components(self, member: GroupMember) -> list[str]:
        key = join_key(member.coarse_pos, member.folded_form)
        default = self.statistics.default_components.get(key, member.component)
        return [member.component] if default == member.component else [member.component, default]


def _compute_joined_similarity(members: Members, lemma: str) -> float:
    forms = [member.folded_form for member in members]
    return max(compute_similarity("".join(forms[::step]), lemma) for step in (1, -1))
