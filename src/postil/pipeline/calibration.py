"""Calibration of probabilities: Platt scaling with a sentence-confidence feature."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from postil.fields import CONFIDENCE, TAG_CONFIDENCE
from postil.pipeline.batch import BatchPredictions, TokenBatch
from postil.utils.ragged import BoolArray, FloatArray, IntArray, compute_segment_ids

_PRIOR_PROB, _PRIOR_WORD_COUNT = 0.8, 4
"""Additive smoothing of a sentence's mean probability, which steadies a short sentence."""
_SENTENCE_SCALE = 10


def compute_log_odds(probs: FloatArray) -> FloatArray:
    clipped = np.clip(probs.astype(float), 1e-4, 1 - 1e-4)
    log_odds: FloatArray = np.log(clipped / (1 - clipped))
    return log_odds


def compute_sentence_confidence(
    probs: FloatArray, sentence_lengths: IntArray, is_predicted: BoolArray
) -> FloatArray:
    """Return for each word how far the mean of its sentence's predicted `probs` exceeds the prior.

    In an out-of-domain text, even high-probability words are wrong more often.
    """
    sentence_ids = compute_segment_ids(sentence_lengths)[is_predicted]
    excess = np.bincount(sentence_ids, probs[is_predicted] - _PRIOR_PROB, len(sentence_lengths))
    word_counts = np.bincount(sentence_ids, minlength=len(sentence_lengths))
    return np.repeat(_SENTENCE_SCALE * excess / (word_counts + _PRIOR_WORD_COUNT), sentence_lengths)


class Calibration(NamedTuple):
    """A logistic regression on a probability's log odds and its sentence confidence."""

    slope: float
    intercept: float
    sentence_weight: float = 0

    @classmethod
    def from_list(cls, stored: Sequence[float]) -> "Calibration":
        if len(stored) != len(cls._fields) or not np.isfinite(stored).all():
            raise ValueError(f"a calibration must be 3 finite numbers, got {stored!r:.60}")
        return cls(*stored)

    def to_list(self) -> list[float]:
        return [self.slope, self.intercept, self.sentence_weight]

    def apply(self, probs: FloatArray, sentence_confidence: FloatArray | float = 0) -> FloatArray:
        logits = self.slope * compute_log_odds(probs) + self.intercept
        logits += self.sentence_weight * sentence_confidence
        calibrated: FloatArray = 1 / (1 + np.exp(-logits))
        return calibrated


IDENTITY_CALIBRATION = Calibration(slope=1, intercept=0)


class ConfidenceCalibrator(NamedTuple):
    """The post-processor that calibrates `tag_confidence` and computes `confidence`."""

    tag_calibration: Calibration
    joint_calibration: Calibration
    fields: tuple[str, ...] = ()

    def apply(self, batch: TokenBatch, predictions: BatchPredictions) -> None:
        lemma_probs, is_predicted = predictions.lemma_probs, predictions.is_predicted
        sentence_confidence = compute_sentence_confidence(
            predictions.tag_probs * lemma_probs, batch.sentence_lengths, is_predicted
        )
        tag_probs = self.tag_calibration.apply(predictions.tag_probs, sentence_confidence)
        tag_probs[~is_predicted] = 1
        joint_probs = self.joint_calibration.apply(tag_probs * lemma_probs, sentence_confidence)
        predictions.columns[TAG_CONFIDENCE] = tag_probs
        predictions.columns[CONFIDENCE] = np.min([tag_probs, lemma_probs, joint_probs], axis=0)
