"""Fitting rankers and confidence calibration on the dev set, after a system is trained."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from postil.document import Sentence
from postil.evaluation.token_scores import TokenScore, score_tokens
from postil.fields import TAG
from postil.pipeline.annotator import Annotator
from postil.pipeline.calibration import (
    IDENTITY_CALIBRATION,
    Calibration,
    compute_log_odds,
    compute_sentence_confidence,
)
from postil.training.linking.fitting import FitFunction
from postil.utils.loglinear import fit_loglinear
from postil.utils.ragged import FloatArray

L2_STRENGTH = 4.0
"""Regularizes towards the identity calibration, which matters for a small dev set."""


def calibrate_on_dev(
    annotator: Annotator, fit_function: FitFunction, dev: Sequence[Sentence], fields: Sequence[str]
) -> tuple[Annotator, list[TokenScore]]:
    """Return the annotator fitted and calibrated on `dev`, and its two-fold token scores."""
    identity = IDENTITY_CALIBRATION
    annotator = replace(annotator, tag_calibration=identity, joint_calibration=identity)
    folds = dev[: len(dev) // 2], dev[len(dev) // 2 :]
    scores: list[TokenScore] = []
    for fit_fold, test_fold in folds, folds[::-1]:
        fitted = fit_function(annotator, fit_fold) if fit_fold else annotator
        scores += score_tokens(fitted.annotate, test_fold, fields)
    tag_probs = np.array([score.token.tag_confidence or 0 for score in scores])
    lemma_probs = np.array([score.token.lemma_confidence or 0 for score in scores])
    starts = np.flatnonzero([score.token_index == 0 for score in scores])
    lengths = np.diff(starts, append=len(scores))
    confidence = compute_sentence_confidence(tag_probs * lemma_probs, lengths, tag_probs < 1)
    correctness = [dict(score.correctness) for score in scores]
    tag = _fit_calibration(tag_probs, confidence, [flags.get(TAG) for flags in correctness])
    is_correct = [all(flags.values()) if flags else None for flags in correctness]
    joint = _fit_calibration(tag.apply(tag_probs, confidence) * lemma_probs, confidence, is_correct)
    fitted = fit_function(annotator, dev)
    return replace(fitted, tag_calibration=tag, joint_calibration=joint), scores


def _fit_calibration(
    probs: FloatArray, sentence_confidence: FloatArray, is_correct: Sequence[bool | None]
) -> Calibration:
    """Fit Platt scaling on the tokens whose `is_correct` is not None."""
    has_gold = np.array([flag is not None for flag in is_correct], bool)
    features = np.column_stack([compute_log_odds(probs), np.ones(len(probs)), sentence_confidence])
    prior = np.array(IDENTITY_CALIBRATION.to_list())
    targets = np.array(is_correct, bool)[has_gold]
    weights = fit_loglinear(features[has_gold], targets, prior, L2_STRENGTH)
    return Calibration.from_list(weights.tolist())
