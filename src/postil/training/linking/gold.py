"""Finding a corpus's groups, which it may mark with group ids or only in its lemmas."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple

from postil.document import Sentence, join_labels
from postil.fields import LEMMA, POS
from postil.pipeline.batch import Group, build_token_batch, list_word_tokens
from postil.pipeline.linking.statistics import HOSTED, MIRRORED, SEPARATE, WHOLE, compute_similarity
from postil.text.normalization import fold_form
from postil.utils.ragged import compute_segment_ids

MIN_GROUP_COUNT = 10
MAX_HOST_DISTANCE = 25
_MIRRORED_LEMMA = re.compile(r"(.*\w[^\w/|=_:~]*)([/|=_:~])\W*(\w.*)")
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")


class LinkConvention(NamedTuple):
    name: str
    marker: str = ""
    particle_pos: frozenset[str] = frozenset()
    """The parts of speech of hosted particles."""


class GoldWords:
    """Annotated words, end to end. The labels of a contraction, and missing ones, are empty."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.batch = batch = build_token_batch(sentences)
        self._sentences = sentences
        self.lemmas, self.pos = self._list_labels(LEMMA), self._list_labels(POS)
        self.sentence_ids = compute_segment_ids(batch.sentence_lengths).tolist()

    def _list_labels(self, field: str) -> list[str]:
        analyses = self.batch.input_analyses
        return [(len(parts) == 1 and join_labels(parts, field)) or "" for parts in analyses]

    @cached_property
    def folded_forms(self) -> list[str]:
        return self.batch._replace(unique_forms=list(map(fold_form, self.batch.unique_forms))).forms

    def detect_convention(self) -> LinkConvention | None:
        """Return how the corpus marks groups, or None if it has fewer than `MIN_GROUP_COUNT`."""
        if len(self._explicit_groups) >= MIN_GROUP_COUNT:
            return Counter(map(self._classify_group, self._explicit_groups)).most_common(1)[0][0]
        lemma_counts = Counter(self.lemmas)
        marker_counts: Counter[str] = Counter()
        for lemma, count in lemma_counts.items():
            if match := _MIRRORED_LEMMA.fullmatch(lemma):
                marker_counts[match[2]] += count
        for marker, count in marker_counts.most_common(2):
            if len(self._find_mirrored_groups(marker)) >= max(MIN_GROUP_COUNT, count / 4):
                return LinkConvention(MIRRORED, marker)
        for lemma, count in lemma_counts.items():
            is_marker = lemma and count >= MIN_GROUP_COUNT and not any(map(str.isalnum, lemma))
            if is_marker and (particle_pos := self._find_particle_pos(lemma)):
                return LinkConvention(HOSTED, lemma, particle_pos)
        return None

    def find_groups(self, convention: LinkConvention) -> list[Group]:
        if self._explicit_groups:
            return self._explicit_groups
        if convention.name == MIRRORED:
            return self._find_mirrored_groups(convention.marker)
        return self._find_hosted_groups(convention.marker, convention.particle_pos)

    @cached_property
    def _explicit_groups(self) -> list[Group]:
        members = defaultdict(list)
        for index, token in enumerate(list_word_tokens(self._sentences)):
            if token and token.group and self.lemmas[index]:
                members[self.sentence_ids[index], token.group].append(index)
        return [tuple(indices) for indices in members.values() if len(indices) > 1]

    def _classify_group(self, group: Group) -> LinkConvention:
        first, last = self.lemmas[group[0]], self.lemmas[group[-1]]
        if first == last:
            return LinkConvention(WHOLE)
        match = _MIRRORED_LEMMA.fullmatch(first)
        if match and _split_mirrored(first) == _split_mirrored(last)[::-1]:
            return LinkConvention(MIRRORED, match[2])
        markers = [lemma for lemma in (first, last) if not any(map(str.isalnum, lemma))]
        return LinkConvention(HOSTED, markers[0]) if markers else LinkConvention(SEPARATE)

    def _find_mirrored_groups(self, marker: str) -> list[Group]:
        """Pair the nearest two words of a sentence whose lemmas name each other."""
        by_sentence = defaultdict(list)
        for index, lemma in enumerate(self.lemmas):
            if marker in lemma and (components := _split_mirrored(lemma)):
                by_sentence[self.sentence_ids[index]].append((index, components))
        pairs: list[Group] = [
            (left, right)
            for words in by_sentence.values()
            for (left, left_components), (right, right_components) in combinations(words, 2)
            if left_components == right_components[::-1]
        ]
        return _select_disjoint(pairs)

    def _find_particle_pos(self, marker: str) -> frozenset[str]:
        """Return the parts of speech whose words mostly have the lemma `marker` and a host."""
        totals = Counter(self.pos)
        words = zip(self.pos, self.lemmas, self.batch.forms, strict=True)
        counts = Counter(pos for pos, lemma, form in words if lemma == marker and form.isalpha())
        return frozenset(
            pos
            for pos, count in counts.items()
            if count >= max(MIN_GROUP_COUNT, totals[pos] / 2)
            and len(self._find_hosted_groups(marker, frozenset([pos])))
            >= max(MIN_GROUP_COUNT, count / 2)
        )

    def _find_hosted_groups(self, marker: str, particle_pos: frozenset[str]) -> list[Group]:
        """Pair each particle with the nearest word whose lemma, unlike its form, starts with it."""
        lemmas, forms, sentence_ids = self.lemmas, self.folded_forms, self.sentence_ids
        pairs: list[Group] = []
        for index, lemma in enumerate(lemmas):
            if lemma == marker and self.pos[index] in particle_pos:
                end = min(index + MAX_HOST_DISTANCE, len(lemmas))
                gains = {
                    other: _compute_prefix_gain(forms[index], forms[other], lemmas[other])
                    - abs(other - index) / 500
                    for other in range(max(index - MAX_HOST_DISTANCE, 0), end)
                    if sentence_ids[other] == sentence_ids[index] and lemmas[other] != marker
                }
                if gains and gains[host := max(gains, key=gains.__getitem__)] > 0.03:
                    pairs.append((min(index, host), max(index, host)))
        return _select_disjoint(pairs)


@lru_cache(maxsize=1 << 14)
def _split_mirrored(lemma: str) -> tuple[str, ...]:
    """Return the alphanumeric characters of a mirrored lemma's two components, or ()."""
    match = _MIRRORED_LEMMA.fullmatch(lemma)
    return tuple(_NON_ALPHANUMERIC.sub("", match[group]) for group in (1, 3)) if match else ()


def _compute_prefix_gain(particle: str, form: str, lemma: str) -> float:
    """Return how much more similar `form` becomes to `lemma` with `particle` before it."""
    lemma, particle = (
        _NON_ALPHANUMERIC.sub("", fold_form(text)).replace("v", "u") for text in (lemma, particle)
    )
    if len(lemma) < len(particle) + 2 or compute_similarity(particle, lemma[: len(particle)]) < 0.5:
        return 0
    return compute_similarity(particle + form, lemma) - compute_similarity(form, lemma)


def _select_disjoint(pairs: list[Group]) -> list[Group]:
    """Greedily select the shortest `pairs` that share no word."""
    used_indices: set[int] = set()
    selected = []
    for pair in sorted(pairs, key=lambda pair: pair[1] - pair[0]):
        if used_indices.isdisjoint(pair):
            used_indices.update(pair)
            selected.append(pair)
    return sorted(selected)
