"""Out-of-fold predictions for each word of the audited corpus."""

import random
import time
from collections.abc import Sequence

import numpy as np

from postil.auditing.gold import GoldCorpus
from postil.document import Sentence
from postil.fields import LEMMA, TAG
from postil.pipeline.annotator import Annotator, iter_chunks
from postil.pipeline.batch import TagConstraints, TokenBatch, build_token_batch
from postil.training.config import Recipe
from postil.training.corpus import TrainingCorpus
from postil.training.data import preprocess_sentences
from postil.training.holdout import count_tokens, sample_sentences
from postil.training.progress import ProgressReporter
from postil.training.recipe import create_trainer
from postil.utils.ragged import FloatArray, IntArray, compute_segment_starts, expand_segments

TRAINING_TIME_FRACTION = 0.8
DEV_TOKEN_COUNT = 5_000
MAX_SENTENCE_LENGTH = 150
"""Longer sentences are split before the folds are assigned, since a text may have no breaks."""
MIN_PROBABILITY = 1e-7


class OutOfFoldPredictions:
    """Arrays of shape (word_count,), with the label ids of `gold`."""

    def __init__(self, gold: GoldCorpus) -> None:
        self._gold, word_count = gold, len(gold.forms)
        self.is_predicted = np.zeros(word_count, bool)
        """False for the words that the deadline left without a prediction."""
        self.label_ids = {field: np.zeros(word_count, np.intp) for field in (TAG, LEMMA)}
        self.probs = {field: np.zeros(word_count) for field in (TAG, LEMMA)}
        self.tag_odds = np.zeros(word_count)
        """P(predicted tag) / P(gold tag); NaN if the model's tagset lacks the gold tag."""

    def predict_sentences(self, annotator: Annotator, starts: IntArray, lengths: IntArray) -> None:
        """Store the predictions for the sentences that begin at the word indices `starts`."""
        gold, (_, indices) = self._gold, expand_segments(starts, lengths)
        self.is_predicted[indices] = True
        batch = TokenBatch.from_forms([gold.forms[index] for index in indices.tolist()], lengths)
        batch, input_mask = annotator.prepare_system_batch(batch)
        if not len(indices := indices[input_mask]):
            return
        output = annotator.system.predict(batch)
        if output.has_lemmas:
            self.label_ids[LEMMA][indices] = gold.encode_lemmas(output.lemmas.tolist())
            self.probs[LEMMA][indices] = output.lemma_probs
        if gold.layers:
            model_to_gold_ids = gold.tag_index.encode_labels(annotator.tagset.tags)
            self.label_ids[TAG][indices] = model_to_gold_ids[output.tag_ids]
            self.probs[TAG][indices] = output.tag_probs
            self.tag_odds[indices] = self._compute_odds(annotator, batch, output.tag_ids, indices)

    def _compute_odds(
        self, annotator: Annotator, batch: TokenBatch, tag_ids: IntArray, word_indices: IntArray
    ) -> FloatArray:
        """Decode again with each word constrained to its predicted tag and its gold tag.

        This gets the gold tag's probability from any system, given the neighbours' gold tags.
        """
        tagset, gold_tags = annotator.tagset, self._gold.tags
        gold_ids, rows = np.unique(self._gold.label_ids[TAG][word_indices], return_inverse=True)
        gold_masks = np.array([tagset.match_analyses(gold_tags[i]) for i in gold_ids.tolist()])
        keys, mask_ids = np.unique(rows * len(tagset) + tag_ids, return_inverse=True)
        key_rows, key_tag_ids = np.divmod(keys, len(tagset))
        masks = gold_masks[key_rows] & ~gold_masks[key_rows, key_tag_ids][:, None]
        masks[np.arange(len(keys)), key_tag_ids] = True
        batch = batch._replace(tag_constraints=TagConstraints(masks, mask_ids), needs_lemmas=False)
        output = annotator.system.predict(batch)
        probs = np.clip(output.tag_probs.astype(float), MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        odds = np.where(output.tag_ids == tag_ids, probs / (1 - probs), (1 - probs) / probs)
        is_in_tagset = np.take(gold_masks.any(axis=1), rows)
        return np.where(gold_masks[rows, tag_ids], 1, np.where(is_in_tagset, odds, np.nan))


def predict_out_of_fold(
    gold: GoldCorpus,
    recipe: Recipe,
    fold_count: int,
    seed: int,
    deadline: float,
    reporter: ProgressReporter,
) -> OutOfFoldPredictions:
    """Tag each fold with a model trained on the others, until the monotonic `deadline`."""
    size = min(MAX_SENTENCE_LENGTH, max(count_tokens(gold.sentences) // fold_count, 1))
    sentences = [
        Sentence(sentence.tokens[start : start + size])
        for sentence in gold.sentences
        for start in range(0, len(sentence), size)
    ]
    predictions, lengths = OutOfFoldPredictions(gold), build_token_batch(sentences).sentence_lengths
    fold_count, starts = min(fold_count, len(sentences)), compute_segment_starts(lengths)
    folds = np.array(random.Random(seed).sample(range(len(lengths)), len(lengths))) % fold_count
    with reporter.track_stage("checking") as advance:
        for fold in range(fold_count):
            now = time.monotonic()
            if fold and now > deadline:
                break
            is_held_out = np.repeat(folds == fold, lengths)
            if gold.layers and not gold.label_ids[TAG][~is_held_out].any():  # No tags to train on.
                predictions.is_predicted[is_held_out] = True
                continue
            indices = np.flatnonzero(folds == fold)
            held_out = [sentences[index] for index in indices]
            train = [sentences[index] for index in np.flatnonzero(folds != fold)]
            fold_deadline = now + TRAINING_TIME_FRACTION * (deadline - now) / (fold_count - fold)
            annotator = _train_annotator(recipe, train, held_out, gold.fields, seed, fold_deadline)
            end = 0
            for chunk in iter_chunks(held_out):
                selected, end = indices[end : end + len(chunk)], end + len(chunk)
                predictions.predict_sentences(annotator, starts[selected], lengths[selected])
                advance((fold + end / len(indices)) / fold_count)
                if time.monotonic() > deadline:
                    break
    return predictions


def _train_annotator(
    recipe: Recipe,
    train: Sequence[Sentence],
    held_out: Sequence[Sentence],
    fields: Sequence[str],
    seed: int,
    deadline: float,
) -> Annotator:
    """Train on `train`. `held_out` serves only for early stopping and for fitting the rankers."""
    corpus = TrainingCorpus(list(preprocess_sentences(train, recipe.prepare)), [], fields)
    dev, reporter = sample_sentences(held_out, DEV_TOKEN_COUNT), ProgressReporter(quiet=True)
    trainer = create_trainer(
        recipe=recipe, corpus=corpus, dev=dev, seed=seed, deadline=deadline, reporter=reporter
    )
    return trainer.fit_on_dev(trainer.build_annotator(trainer.train()), dev)
