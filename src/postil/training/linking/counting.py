"""Counting the `LinkStatistics` of a corpus."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from postil.pipeline.batch import Group
from postil.pipeline.linking.statistics import (
    MAX_LINK_DISTANCE,
    MIRRORED,
    SEPARATE,
    LinkStatistics,
    compute_similarity,
    get_mirrored_component,
    join_key,
)
from postil.tagsets.parsing import strip_bracketed_features
from postil.training.linking.gold import GoldWords, LinkConvention

MAX_JOINERS = 5
MIN_SPLIT_RATE = 0.1
"""A lemma that is split less often than this counts as the lemma of an unsplit word."""

Links = Sequence[tuple[int, int]]
Column = Sequence[str]


def count_link_statistics(gold: GoldWords, convention: LinkConvention) -> LinkStatistics:
    groups, marker = gold.find_groups(convention), convention.marker
    forms, lemmas, pos = gold.folded_forms, gold.lemmas, gold.pos
    coarse_pos = list(map(strip_bracketed_features, pos))
    links = [link for group in groups for link in pairwise(group)]
    members = {index for link in links for index in link}
    distant_members = {index for link in links if link[1] - link[0] > 1 for index in link}
    splitter = _LemmaSplitter(gold, marker, members)
    components = list(lemmas)
    if convention.name == MIRRORED:
        components = [get_mirrored_component(lemma, marker) for lemma in lemmas]
    elif convention.name != SEPARATE:
        for group in groups:
            for index, component in zip(group, splitter.split_lemma(group), strict=True):
                components[index] = component

    pos_counts, lemma_counts = Counter(pos), Counter(lemmas)
    member_lemma_counts = Counter(_take(lemmas, members))
    pos_rates = _compute_rates(pos, pos_counts, members, {})
    distant_pos_rates = _compute_rates(pos, pos_counts, distant_members, {})
    # The rates by POS are the priors of the rates by component lemma.
    keys = list(map(join_key, coarse_pos, components))
    key_counts, key_to_pos = Counter(keys), dict(zip(keys, pos, strict=True))
    listed = [key for key, n in key_counts.items() if n >= 10 and key_to_pos[key] in pos_rates]
    listed += _take(keys, sorted(members))
    member_rates, distant_rates = (
        _compute_rates(keys, key_counts, indices, {k: rates.get(key_to_pos[k], 0) for k in listed})
        for indices, rates in ((members, pos_rates), (distant_members, distant_pos_rates))
    )
    linked_forms, adjacent_forms = _count_adjacent(links, forms, forms)
    linked_next, adjacent_next = _count_adjacent(links, forms, coarse_pos)
    both_orders = [g for group in groups for g in (group, group[::-1])[: 1 + (len(group) == 2)]]
    return LinkStatistics(
        convention=convention.name,
        marker=marker,
        hosted_pos=sorted({coarse_pos[i] for i in members if lemmas[i] == marker != ""}),
        shares_tag=sum(pos[left] == pos[right] != "" for left, right in links) > 0.9 * len(links),
        max_distances=_compute_max_distances(links, coarse_pos),
        pos_pair_rates={
            join_key(*pair): round(count / min(pos_counts[name] for name in pair), 4)
            for pair, count in Counter(_take(pos, link) for link in links).items()
        },
        pos_member_rates={p: (rate, distant_pos_rates.get(p, 0)) for p, rate in pos_rates.items()},
        member_rates=member_rates,
        distant_member_rates={key: rate for key, rate in distant_rates.items() if rate},
        particles=_count_particles(links, components),
        next_word_rates={
            join_key(*pair): round(rate, 3)
            for pair, count in linked_next.items()
            if count > 1 and (rate := count / (adjacent_next[pair] + 1)) >= 0.05
        },
        default_components=_find_default_components(coarse_pos, forms, components, members),
        lemma_splits={
            lemma: split
            for lemma, split in splitter.lemma_splits.items()
            if member_lemma_counts[lemma] >= lemma_counts[lemma] * MIN_SPLIT_RATE
        },
        joiner_rates={
            name: {j: round(n / counts.total(), 3) for j, n in _sort_counts(counts)[:MAX_JOINERS]}
            for name, counts in splitter.joiner_counts.items()
        },
        front_counts=dict(splitter.front_counts),
        lemmas_by_forms=_count_lemmas(groups, forms, lemmas),
        lemmas_by_components=_count_lemmas(both_orders, components, lemmas),
        unlinked_counts={join_key(*pair): n for pair, n in (adjacent_forms - linked_forms).items()},
    )


def _take(column: Column, indices: Iterable[int]) -> tuple[str, ...]:
    return tuple(column[index] for index in indices)


def _count_lemmas(groups: list[Group], keys: Column, lemmas: Column) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for group in groups:
        counts[join_key(*_take(keys, group))][join_key(*_take(lemmas, group))] += 1
    return {key: dict(_sort_counts(lemma_counts)) for key, lemma_counts in counts.items()}


def _sort_counts(counts: Counter[Any]) -> list[tuple[Any, int]]:
    """Sort by descending count, then by key, so that ties do not reveal the word order."""
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


def _compute_rates(
    keys: Column, totals: Mapping[str, int], indices: set[int], priors: Mapping[str, float]
) -> dict[str, float]:
    """Return the fraction of each key's tokens in `indices`, smoothed by one token of its prior."""
    counts = Counter(_take(keys, sorted(indices)))
    return {
        key: round((counts[key] + priors.get(key, 0)) / (totals[key] + 1), 3)
        for key in {**counts, **priors}
    }


def _count_adjacent(
    links: Links, first: Column, second: Column
) -> tuple[Counter[tuple[str, str]], Counter[tuple[str, str]]]:
    """Count the value pairs of linked adjacent words, and all occurrences of those pairs."""
    linked = Counter((first[left], second[right]) for left, right in links if right == left + 1)
    return linked, Counter(filter(linked.__contains__, zip(first, second[1:], strict=False)))


def _count_particles(links: Links, components: Column) -> dict[str, int]:
    """Count as the particle of a distant link the member with more distinct partners."""
    pairs = dict.fromkeys(_take(components, link) for link in links if link[1] - link[0] > 1)
    partner_counts = Counter(component for pair in pairs for component in pair)
    particles = Counter(max(pair, key=partner_counts.__getitem__) for pair in pairs)
    return {name: n for name, n in particles.items() if n >= partner_counts[name] / 2 > 1}


def _find_default_components(
    coarse_pos: Column, forms: Column, components: Column, members: set[int]
) -> dict[str, str]:
    member_keys = {(coarse_pos[index], forms[index]) for index in members}
    counts = Counter(zip(coarse_pos, forms, components, strict=True))
    return {
        join_key(pos, form): component
        for (pos, form, component), _ in reversed(_sort_counts(counts))
        if component and (pos, form) in member_keys
    }


def _compute_max_distances(links: Links, coarse_pos: Column) -> dict[str, int]:
    """Ignore very rare POS pairs and the very longest links, which are annotation errors."""
    distances = defaultdict(list)
    for left, right in links:
        distances[join_key(coarse_pos[left], coarse_pos[right])].append(right - left)
    return {
        key: min(round(float(np.percentile(values, 99.7))), MAX_LINK_DISTANCE)
        for key, values in distances.items()
        if len(values) >= max(2, len(links) / 500)
    }


class _LemmaSplitter:
    """Splits the lemmas of groups into one component a member, and counts the results."""

    def __init__(self, gold: GoldWords, marker: str, members: set[int]) -> None:
        self._gold = gold
        self.lemma_splits: dict[str, Sequence[str]] = {}
        self.joiner_counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.front_counts: Counter[str] = Counter()
        member_forms = set(_take(gold.folded_forms, members))
        self._unlinked_lemmas: dict[str, set[str]] = defaultdict(set)
        for index, form in enumerate(gold.folded_forms):
            if form in member_forms and index not in members and gold.lemmas[index] != marker:
                self._unlinked_lemmas[form].add(gold.lemmas[index].lower())

    def split_lemma(self, group: Group) -> Sequence[str]:
        forms = _take(self._gold.folded_forms, group)
        lemma = max(_take(self._gold.lemmas, group), key=len)
        if len(group) > 2 or len(lemma) < 2:
            parts = lemma.replace("-", " ").split()
            return parts if len(parts) == len(group) else forms
        score = self._score
        _, step, front, joiner, back = max(
            (score(first, front) + score(second, back) - cost, step, front, joiner, back)
            for step in (1, -1)
            for first, second in [forms[::step]]
            for front, joiner, back, cost in _list_splits(lemma)
        )
        self.lemma_splits.setdefault(lemma, (front, back))
        self.joiner_counts[strip_bracketed_features(self._gold.pos[group[-1]])][joiner] += 1
        self.front_counts[front] += 1
        self.front_counts[back] -= 1
        return (front, back)[::step]

    def _score(self, form: str, component: str) -> float:
        is_attested = component.lower() in self._unlinked_lemmas[form]
        return compute_similarity(form, component) + 0.7 * is_attested


def _list_splits(lemma: str) -> list[tuple[str, str, str, float]]:
    """Return each (front, joiner, back, cost). The cost penalizes letters as a joiner."""
    return [
        (lemma[:start], joiner, lemma[start + size :], -0.3 if joiner in (" ", "-") else size / 4)
        for start in range(1, len(lemma))
        for size in range(min(3, len(lemma) - start))
        if (joiner := lemma[start : start + size]) in ("", " ", "-") or joiner.isalpha()
    ]
