"""Token alignment between two versions of a text that omits every ambiguous match.

Segments (lines or sentences) that occur once in both versions are anchors, wherever they have
moved. The segments between anchors are aligned by edit distance, and then the tokens of each pair.
A match must hold in every optimal alignment, and no other match may claim either of its tokens.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, groupby, pairwise, product, takewhile

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein
from rapidfuzz.process import cdist

from postil.review.words import Word
from postil.utils.ragged import IntArray

Segments = Sequence[tuple[str, ...]]
"""The forms of a text, by line or sentence."""
_Pair = tuple[int, int]
"""An index into the old version and one into the new version."""

_MAX_LINE_TOKENS = 40
_MIN_PHRASE_TOKENS, _NGRAM_SIZE = 3, 5
_MAX_GAP_SEGMENTS = 1000
_SEGMENT_INDEL_COST, _FORBIDDEN_COST = 1000, 3000
# A substitution costs more than an indel, so two similar phrases that were swapped do not match.
_TOKEN_INDEL_COST, _TOKEN_SUBSTITUTION_COST = 2, 3
_MAX_SUBSTITUTIONS_PER_MATCH = 3


def has_short_lines(words: Sequence[Word]) -> bool:
    """Return whether most of `words` are in lines that can be verses."""
    lengths = Counter(word.line for word in words).values()
    return 2 * sum(length for length in lengths if 1 < length <= _MAX_LINE_TOKENS) > len(words)


def split_segments(words: Sequence[Word]) -> Segments:
    """Group forms by source line, or by sentence where lines are long or hold single tokens."""
    line_lengths = Counter(word.line for word in words)
    uses_lines = has_short_lines(words)

    def get_key(word: Word) -> tuple[int | None, int | None]:
        if not uses_lines:
            return None, word.sentence_index
        is_long = line_lengths[word.line] > _MAX_LINE_TOKENS
        return word.line, word.sentence_index if is_long else None

    return [tuple(word.form for word in group) for _, group in groupby(words, get_key)]


def align_tokens(old: Segments, new: Segments, are_lines: bool) -> dict[int, int]:
    """Map the index of each old token that is unambiguously still present to its new index.

    Unless the segments `are_lines`, an edit may well start and end inside them, so more is omitted.
    """
    old_forms, new_forms = list(chain(*old)), list(chain(*new))
    if old_forms == new_forms:
        return {index: index for index in range(len(old_forms))}
    old_starts, new_starts = _compute_offsets(old), _compute_offsets(new)
    matches: dict[int, int] = {}
    certain = set(_match_ngrams(old, new))
    possible = set(certain)
    for old_index, new_index in _align_segments(old, new):
        before, after = old[old_index], new[new_index]
        old_start, new_start = old_starts[old_index], new_starts[new_index]
        if before == after:
            matches.update((old_start + i, new_start + i) for i in range(len(before)))
            continue
        costs = np.not_equal.outer(np.array(before, object), np.array(after, object))
        pairs, others = _find_optimal_pairs(costs * _TOKEN_SUBSTITUTION_COST, _TOKEN_INDEL_COST)
        pairs = _drop_isolated(
            [(i, j) for i, j in pairs if not costs[i, j]], len(before), len(after), not are_lines
        )
        certain.update((old_start + i, new_start + j) for i, j in pairs)
        possible.update((old_start + i, new_start + j) for i, j in others if not costs[i, j])
    unchanged = set(matches)
    matches.update(_drop_contested(certain, possible))
    # Tokens that only changed their segment lie unchanged between two matches.
    for old_gap, new_gap in _find_gaps(matches, len(old_forms), len(new_forms), are_closed=True):
        if [old_forms[i] for i in old_gap] == [new_forms[j] for j in new_gap]:
            matches.update(zip(old_gap, new_gap, strict=True))
    for index in _find_unsafe_edges(matches, old_forms, new_forms, unchanged, are_lines):
        del matches[index]
    return matches


def _compute_offsets(segments: Segments) -> list[int]:
    return [0, *accumulate(map(len, segments))]


def _align_segments(old: Segments, new: Segments) -> list[_Pair]:
    anchors = {i: j for i, j in _match_unique(old, new) if len(old[i]) >= _MIN_PHRASE_TOKENS}
    certain: set[_Pair] = set()
    possible: set[_Pair] = set()
    for gap in _find_gaps(anchors, len(old), len(new), are_closed=False):
        for old_gap, new_gap in _split_gap(old, new, *gap):
            before, after = [old[i] for i in old_gap], [new[j] for j in new_gap]
            costs = _compute_segment_costs(before, after)
            pairs, alternatives = _find_optimal_pairs(costs, _SEGMENT_INDEL_COST)
            edited = [(i, j) for i, j in pairs if costs[i, j]]
            old_counts = Counter(before) - Counter(before[i] for i, _ in edited)
            new_counts = Counter(after) - Counter(after[j] for _, j in edited)
            certain.update(
                (old_gap[i], new_gap[j])
                for i, j in _drop_isolated(pairs, *costs.shape)
                # If a gap gains or loses a copy of a segment, any of its copies may be that one.
                if costs[i, j] or old_counts[before[i]] == new_counts[after[j]]
            )
            possible.update((old_gap[i], new_gap[j]) for i, j in alternatives)
    return [*anchors.items(), *_drop_contested(certain, possible)]


def _match_unique(old: Segments, new: Segments) -> Iterator[_Pair]:
    """Pair the items that occur exactly once in both sequences."""
    old_counts, new_counts = Counter(old), Counter(new)
    new_indices = {item: j for j, item in enumerate(new) if new_counts[item] == 1}
    for i, item in enumerate(old):
        if old_counts[item] == 1 and item in new_indices:
            yield i, new_indices[item]


def _find_gaps(
    matches: dict[int, int], old_count: int, new_count: int, are_closed: bool
) -> set[tuple[range, range]]:
    """Pair the unmatched ranges that follow the same match, or precede the same match.

    With `are_closed` they must do both, which excludes the edges of a moved passage.
    """
    matches = {-1: -1, **matches, old_count: new_count}
    new_gaps = [range(a + 1, b) for a, b in pairwise(sorted(matches.values())) if b > a + 1]
    after, before = {gap.start - 1: gap for gap in new_gaps}, {gap.stop: gap for gap in new_gaps}
    gaps: set[tuple[range, range]] = set()
    for a, b in pairwise(sorted(matches)):
        partners = {after.get(matches[a]), before.get(matches[b])} if b > a + 1 else set()
        if len(partners) == 1 or not are_closed:
            gaps.update((range(a + 1, b), partner) for partner in partners if partner)
    return gaps


def _split_gap(
    old: Segments, new: Segments, old_gap: range, new_gap: range
) -> Iterator[tuple[range, range]]:
    """Bisect a gap along one optimal token alignment until its cost matrix is small."""
    if len(old_gap) * len(new_gap) <= _MAX_GAP_SEGMENTS**2 or len(old_gap) == 1:
        yield old_gap, new_gap
        return
    before, after = old[old_gap.start : old_gap.stop], new[new_gap.start : new_gap.stop]
    old_cut = len(before) // 2
    offset = _compute_offsets(before)[old_cut]
    blocks = Levenshtein.opcodes(list(chain(*before)), list(chain(*after)), score_hint=64)
    block = next(block for block in blocks if block.src_end > offset)
    offset = min(block.dest_start + offset - block.src_start, block.dest_end)
    new_cut = int(np.abs(np.array(_compute_offsets(after)) - offset).argmin())
    for part in (slice(old_cut), slice(new_cut)), (slice(old_cut, None), slice(new_cut, None)):
        if new_gap[part[1]]:
            yield from _split_gap(old, new, old_gap[part[0]], new_gap[part[1]])


def _compute_segment_costs(old: Segments, new: Segments) -> IntArray:
    """Return substitution costs of shape (len(old), len(new)); dissimilar pairs are forbidden."""
    distances = cdist(old, new, scorer=Levenshtein.distance, dtype=np.int32)
    shared = cdist(old, new, scorer=LCSseq.similarity, dtype=np.int32)
    lengths = [len(segment) for segment in old], [len(segment) for segment in new]
    longer, shorter = np.maximum.outer(*lengths), np.minimum.outer(*lengths)
    is_extension = (shared == shorter) & (shared >= _MIN_PHRASE_TOKENS)
    is_similar = (2 * distances <= longer) | (distances <= 2) | is_extension
    is_equal = distances == 0
    is_swap = np.outer(is_equal.any(axis=1), is_equal.any(axis=0)) & ~is_equal
    costs = -(-_SEGMENT_INDEL_COST * distances // longer)
    return np.where(is_similar & ~is_swap, costs, _FORBIDDEN_COST)


def _find_optimal_pairs(costs: IntArray, indel_cost: int) -> tuple[list[_Pair], list[_Pair]]:
    """Return the pairs that are in every optimal alignment, and those that are in any."""
    forward = _compute_prefix_costs(costs, indel_cost)
    backward = _compute_prefix_costs(costs[::-1, ::-1], indel_cost)[::-1, ::-1]
    is_paired = forward[:-1, :-1] + costs + backward[1:, 1:] == forward[-1, -1]
    is_deleted = (forward[:-1] + indel_cost + backward[1:] == forward[-1, -1]).any(axis=1)
    is_certain = (is_paired.sum(axis=1) == 1) & ~is_deleted
    pairs = [(i, j) for i, j in np.argwhere(is_paired).tolist()]
    return [(i, j) for i, j in pairs if is_certain[i]], pairs


def _compute_prefix_costs(costs: IntArray, indel_cost: int) -> IntArray:
    """Return the edit distances between all prefixes, of shape (old_count + 1, new_count + 1)."""
    insertions = np.arange(costs.shape[1] + 1) * indel_cost
    rows = [insertions]
    for substitutions in costs:
        row = rows[-1] + indel_cost
        row[1:] = np.minimum(row[1:], rows[-1][:-1] + substitutions)
        rows.append(np.minimum.accumulate(row - insertions) + insertions)
    return np.array(rows)


def _drop_isolated(
    pairs: list[_Pair], old_count: int, new_count: int, is_strict: bool = False
) -> list[_Pair]:
    """Remove the short spans of `pairs` inside a replaced passage, which match by coincidence.

    With `is_strict`, the longer version of a replacement counts, not the shorter.
    """
    limit = _MAX_SUBSTITUTIONS_PER_MATCH - is_strict
    diagonals = groupby(enumerate(pairs), lambda item: (item[1][0] - item[0], item[1][1] - item[0]))
    spans = [[pair for _, pair in group] for _, group in diagonals]
    substitution_counts = [
        sorted([right[0][0] - left[-1][0], right[0][1] - left[-1][1]])[is_strict] - 1
        for left, right in pairwise([[(-1, -1)], *spans, [(old_count, new_count)]])
    ]
    return [
        pair
        for span, counts in zip(spans, pairwise(substitution_counts), strict=True)
        if len(span) >= _NGRAM_SIZE or sum(counts) <= limit * len(span)
        for pair in span
    ]


def _drop_contested(pairs: Iterable[_Pair], candidates: set[_Pair]) -> list[_Pair]:
    """Keep the `pairs` that share no index with another of the `candidates`."""
    old_counts, new_counts = Counter(i for i, _ in candidates), Counter(j for _, j in candidates)
    return [(i, j) for i, j in pairs if old_counts[i] == new_counts[j] == 1]


def _match_ngrams(old: Segments, new: Segments) -> Iterator[_Pair]:
    """Pair the tokens of the n-grams that occur once in both versions, in changed segments."""
    unchanged = set(old) & set(new)
    ngrams, change_masks = [], []
    for segments in old, new:
        forms = list(chain(*segments))
        ngrams.append(list(zip(*(forms[shift:] for shift in range(_NGRAM_SIZE)), strict=False)))
        mask = [segment not in unchanged for segment in segments]
        change_masks.append(np.repeat(mask, list(map(len, segments))).tolist())
    for i, j in _match_unique(*ngrams):
        if all(change_masks[0][i : i + _NGRAM_SIZE]) and all(change_masks[1][j : j + _NGRAM_SIZE]):
            yield from zip(range(i, i + _NGRAM_SIZE), range(j, j + _NGRAM_SIZE), strict=True)


def _find_unsafe_edges(
    matches: dict[int, int], old: list[str], new: list[str], unchanged: set[int], are_lines: bool
) -> set[int]:
    """Return the old indices of the matches that may belong to an adjacent edit.

    Those are the tokens over which another span of matches could be extended, and those that border
    on a replaced phrase. `unchanged` are the tokens of unchanged segments, which need more.
    """
    inverse, unsafe = {j: i for i, j in matches.items()}, set[int]()
    for (i, j), step in product([(-1, -1), *matches.items(), (len(old), len(new))], (1, -1)):
        if matches.get(i + step) == j + step or (
            are_lines and (i in unchanged or i not in matches)
        ):
            continue
        outward = zip(
            range(i + step, len(old) if step > 0 else -1, step),
            range(j + step, len(new) if step > 0 else -1, step),
            strict=False,
        )
        extension = list(takewhile(lambda pair: old[pair[0]] == new[pair[1]], outward))
        claimed = {index for a, b in extension for index in (a, inverse.get(b, -1))}
        is_long = not are_lines and len(extension) >= _MIN_PHRASE_TOKENS
        unsafe |= claimed if is_long else claimed - unchanged
        offsets = range(step, step * (_MIN_PHRASE_TOKENS + 1), step)
        if not are_lines and not any(i + k in matches or j + k in inverse for k in offsets):
            is_inside = 0 <= i + offsets[-1] < len(old) and 0 <= j + offsets[-1] < len(new)
            unsafe |= {i, i - step} - unchanged if is_inside else set()
    return unsafe & matches.keys()
