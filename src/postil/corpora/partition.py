"""Assigning whole texts to parts, so that each part's size approaches its target."""

import random
from collections.abc import Iterator, Sequence

RELATIVE_TOLERANCE = 0.001
"""The search ends once every part is within this fraction of its target size."""
MAX_EXTRA_STEPS = 40_000
"""Beyond one step a text. This suffices to try every partition of nine texts into three parts."""


def partition_sizes(sizes: Sequence[int], target_sizes: Sequence[float], seed: int) -> list[int]:
    """Return each text's part index. `target_sizes` has the same sum as `sizes`, and is no longer.

    Texts are assigned at random, longest first, so that each part gets long and short ones. Branch
    and bound then minimizes the chi-squared distance from `target_sizes`. No part stays empty.
    """
    rng = random.Random(seed)
    order = sorted(range(len(sizes)), key=lambda index: (-sizes[index], rng.random()))
    remaining, text_counts = list(target_sizes), [0] * len(target_sizes)
    assignment: list[int] = []
    best_assignment, best_distance = assignment, float("inf")

    def list_candidates() -> Iterator[int]:
        """Order the next text's parts by remaining capacity, after one sampled that it fits."""
        parts = [part for part, count in enumerate(text_counts) if not count]
        if len(parts) < len(order) - len(assignment):
            parts = list(range(len(remaining)))
        parts.sort(key=lambda part: -remaining[part])
        size = max(sizes[order[len(assignment)]], 1)
        if fitting := [part for part in parts if remaining[part] >= size]:
            [sampled] = rng.choices(fitting, [remaining[part] for part in fitting])
            parts.sort(key=lambda part: part != sampled)
        return iter(parts)

    def update_part(part: int, sign: int) -> None:
        remaining[part] -= sign * sizes[order[len(assignment)]]
        text_counts[part] += sign

    stack = [list_candidates()]
    for _ in range(len(sizes) + MAX_EXTRA_STEPS):
        if (part := next(stack[-1], None)) is None:
            stack.pop()
            if not assignment:
                break
            update_part(assignment.pop(), -1)
            continue
        update_part(part, 1)
        assignment.append(part)
        errors = list(zip(remaining, target_sizes, strict=True))
        if len(assignment) < len(order):
            if _compute_lower_bound(errors) < best_distance:
                stack.append(list_candidates())
                continue
        elif (distance := _compute_distance(errors)) < best_distance:
            best_assignment, best_distance = assignment.copy(), distance
            if all(abs(error) <= RELATIVE_TOLERANCE * target for error, target in errors):
                break
        update_part(assignment.pop(), -1)
    return [part for _, part in sorted(zip(order, best_assignment, strict=True))]


def _compute_distance(errors: Sequence[tuple[float, float]]) -> float:
    """Return the chi-squared distance for each part's (remaining capacity, target size)."""
    return sum(error * error / target for error, target in errors)


def _compute_lower_bound(errors: Sequence[tuple[float, float]]) -> float:
    """Bound the final distance: the excess of the overfull parts is a deficit of the others."""
    overfull = [(error, target) for error, target in errors if error < 0]
    excess = sum(error for error, _ in overfull)
    open_size = sum(target for error, target in errors if error >= 0)
    return _compute_distance([*overfull, (excess, open_size or 1)])
