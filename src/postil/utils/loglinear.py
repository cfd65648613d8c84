"""Log-linear models over segments of candidates: scoring, softmax and fitting, in NumPy."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

import numpy as np

from postil.errors import ModelError
from postil.utils.ragged import BoolArray, FloatArray, IntArray

MAX_NEWTON_STEPS = 50
STEP_TOLERANCE = 1e-6


def compute_scores(features: FloatArray, weights: FloatArray) -> FloatArray:
    """Return `features @ weights` without BLAS, whose rounding depends on the row count."""
    scores: FloatArray = (features * weights).sum(axis=1)
    return scores


def compute_segment_softmax(segment_lengths: IntArray, logits: FloatArray) -> FloatArray:
    """Apply softmax to each segment of `logits`, with an implicit null class of logit 0."""
    odds = np.exp(np.minimum(logits, 200))
    segment_ids = np.repeat(np.arange(len(segment_lengths)), segment_lengths)
    totals = 1 + np.bincount(segment_ids, odds, len(segment_lengths))
    probs: FloatArray = odds / totals[segment_ids]
    return probs


def build_weight_vector(feature_names: Sequence[str], weights: Mapping[str, float]) -> FloatArray:
    """Return `weights` in the order of `feature_names`, with 0 for a feature that has none."""
    columns = {name: column for column, name in enumerate(feature_names)}
    vector = np.zeros(len(feature_names))
    vector[[columns[name] for name in weights]] = list(weights.values())
    return vector


def check_feature_names(stored: Iterable[str], expected: Iterable[str], entry_name: str) -> None:
    """Raise ModelError unless the archive entry lists the `expected` features, in order."""
    for index, (stored_name, expected_name) in enumerate(zip_longest(stored, expected)):
        if stored_name != expected_name:
            raise ModelError(
                f"Feature {index} of the model's {entry_name} is {stored_name!r:.60}, "
                f"expected {expected_name!r}.",
                "Use the version of postil that trained the model, or train it again.",
            )


def fit_loglinear(
    features: FloatArray,
    is_correct: BoolArray,
    prior_weights: FloatArray,
    l2_strength: float | FloatArray,
    *,
    segment_lengths: IntArray | None = None,
    has_null_class: bool = True,
) -> FloatArray:
    """Return the weights that minimize the regularized log loss, by damped Newton steps.

    Args:
        features: Shape (row_count, feature_count).
        is_correct: Shape (row_count,). At most one row of a segment is correct.
        prior_weights: The starting point, and the centre of the L2 penalty.
        l2_strength: The penalty's second derivative, for all weights or for each.
        segment_lengths: The positive sizes of the groups of competing rows. None means one row
            per segment, which is logistic regression.
        has_null_class: Whether a class of logit 0 stands for "no row is correct".
    """
    lengths = np.ones(len(features), np.intp) if segment_lengths is None else segment_lengths
    starts = np.cumsum(lengths) - lengths
    penalties = np.full(len(prior_weights), l2_strength, float)

    def evaluate_weights(weights: FloatArray) -> tuple[float, FloatArray]:
        logits = features @ weights
        log_totals = np.logaddexp.reduceat(logits, starts)
        if has_null_class:
            log_totals = np.logaddexp(0, log_totals)
        penalty = penalties @ np.square(weights - prior_weights) / 2
        loss = float(log_totals.sum() - logits @ is_correct + penalty)
        return loss, np.exp(logits - np.repeat(log_totals, lengths))

    weights = np.array(prior_weights, float)
    for _ in range(MAX_NEWTON_STEPS if len(features) else 0):
        loss, probs = evaluate_weights(weights)
        weighted = features * probs[:, None]
        means = np.add.reduceat(weighted, starts)
        hessian = features.T @ weighted - means.T @ means + np.diag(penalties)
        gradient = features.T @ (probs - is_correct) + penalties * (weights - prior_weights)
        step = np.linalg.solve(hessian, gradient)
        while np.abs(step).max() > STEP_TOLERANCE and evaluate_weights(weights - step)[0] > loss:
            step /= 2
        weights = weights - step
        if np.abs(step).max() <= STEP_TOLERANCE:
            break
    return weights
