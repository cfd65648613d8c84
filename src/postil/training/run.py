"""A training run: prepare the data, train the system, calibrate it on dev, and save the model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from postil.document import Sentence
from postil.errors import ModelError
from postil.evaluation.scores import summarize_token_scores
from postil.evaluation.token_scores import TokenScore, score_tokens
from postil.fields import NORM, select_tag_layers
from postil.models.card import ModelCard
from postil.models.model import Model
from postil.models.training_vocabulary import TrainingVocabulary
from postil.pipeline.annotator import Annotator
from postil.tagsets.mapping import read_mapping
from postil.training.calibration import calibrate_on_dev
from postil.training.config import Recipe
from postil.training.corpus import ExtendedCorpus, TrainingCorpus
from postil.training.data import TrainingData, TrainingInputs, has_norms, prepare_data
from postil.training.holdout import count_tokens, sample_sentences
from postil.training.linking.fitting import FitFunction, LinkTrainer
from postil.training.progress import ProgressReporter
from postil.training.pseudo_labels import fill_missing_tags, pseudo_label
from postil.training.recipe import create_trainer, get_trainer_class
from postil.training.trainer import Trainer
from postil.training.validation import describe_data

MIN_CALIBRATION_TOKENS, MAX_CALIBRATION_TOKENS = 2_000, 150_000
CALIBRATION_TOKENS_PER_SECOND, SAVED_TOKENS_PER_SECOND = 3_000, 120_000
"""Throughputs of a slow laptop, by which a time limit reserves time for these steps."""
CALIBRATION_TIME_FRACTION = DEV_PASS_TIME_FRACTION = 0.1
NORMALIZER_TIME_FRACTION = 0.1
NORMALIZER_SYSTEM = "normalizer"
TEACHER_TIME_FRACTION = 0.35
MIN_RECALIBRATION_TOKENS = 5_000
"""With fewer annotated dev tokens, a fine-tuned model keeps its rankers and calibration."""
FINETUNE_COUNT_WEIGHT = 3
"""The lexicon weight of a fine-tuning token, so that a user's usage soon outweighs the model's."""
REPLAY_RATIO = 3
"""Training tokens replayed per dev token, in the final pass over a held-out dev set."""


@dataclass(frozen=True, kw_only=True)
class TrainingRun:
    inputs: TrainingInputs
    recipe: Recipe
    output: Path | None
    seed: int
    device: str
    reporter: ProgressReporter

    def train_model(self, deadline: float) -> Model:
        """Train until the recipe ends or `time.monotonic()` reaches `deadline`."""
        mapping = read_mapping(self.recipe.tag_mapping) if self.recipe.tag_mapping else None
        data = prepare_data(self.inputs, self.recipe, self.reporter)
        base_model, log = data.base_model, self.reporter.log
        gold = data.train + data.extra
        vocabulary = _build_vocabulary(gold, data)
        if data.fields == (NORM,):
            return self._train_normalizer_only(data, vocabulary, deadline)
        log("\n".join(describe_data(data.train, data.dev, data.fields, vocabulary)))
        trainer = self._create_trainer(data, self._pseudo_label(data, deadline))
        normalizer_entries = base_model.normalizer_entries if base_model else {}
        needs_normalizer = not normalizer_entries and has_norms(data.train, self.recipe)
        normalizer_seconds = (deadline - time.monotonic()) * NORMALIZER_TIME_FRACTION
        deadline = _scale_deadline(deadline, 1 - NORMALIZER_TIME_FRACTION * needs_normalizer)

        calibration_seconds = (deadline - time.monotonic()) * CALIBRATION_TIME_FRACTION
        budget = max(calibration_seconds * CALIBRATION_TOKENS_PER_SECOND, MIN_CALIBRATION_TOKENS)
        dev_sample = sample_sentences(data.dev, min(budget, MAX_CALIBRATION_TOKENS))
        deadline -= count_tokens(dev_sample) / CALIBRATION_TOKENS_PER_SECOND
        deadline -= len(trainer.corpus) / SAVED_TOKENS_PER_SECOND
        has_dev_pass = self.inputs.dev is None and bool(base_model or trainer.trains_on_dev)
        trainer.deadline = _scale_deadline(deadline, 1 - DEV_PASS_TIME_FRACTION * has_dev_pass)
        if base_model:
            base_scores = score_tokens(base_model.annotator.annotate, dev_sample, data.fields)
            log(f"Dev scores before:\n{summarize_token_scores(base_scores, vocabulary)}")
        annotator, token_scores = _train_and_calibrate(trainer, data.train, dev_sample)
        evaluation = summarize_token_scores(token_scores, vocabulary)
        log(f"Dev scores{' after' if base_model else ''}:\n{evaluation}")
        if trainer.is_cut_short:
            log("The time limit ended training before it converged. Raise --minutes to gain more.")

        if needs_normalizer:
            end = time.monotonic() + normalizer_seconds
            normalizer_trainer = self._create_normalizer_trainer(trainer.corpus, data, end)
            normalizer = normalizer_trainer.train_normalizer(annotator, data.train)
            normalizer_entries, deadline = normalizer.to_entries(), deadline + normalizer_seconds
        if has_dev_pass:
            log("Training on the held-out dev set too.")
            annotator = self._train_on_dev(trainer, annotator, data, deadline)
            gold += data.dev
            vocabulary = _build_vocabulary(gold, data)
        card = self._build_card(data, gold, count_tokens(dev_sample), evaluation.scores)
        model = Model(replace(card, is_cut_short=trainer.is_cut_short), annotator, vocabulary)
        model.normalizer_entries = normalizer_entries
        model.custom_tag_mapping = mapping or (
            base_model.custom_tag_mapping if base_model else None
        )
        return self._save(model)

    def _create_normalizer_trainer(
        self, corpus: TrainingCorpus, data: TrainingData, deadline: float
    ) -> Any:
        arguments: dict[str, Any] = {
            "seed": self.seed,
            "reporter": self.reporter,
            "device": self.device,
        }
        trainer_class = get_trainer_class(NORMALIZER_SYSTEM)
        return trainer_class(
            recipe=self.recipe, corpus=corpus, dev=data.dev, deadline=deadline, **arguments
        )

    def _train_normalizer_only(
        self, data: TrainingData, vocabulary: TrainingVocabulary, deadline: float
    ) -> Model:
        """Train a model without tags or lemmas, on a corpus that has only normalized forms."""
        trainer = self._create_normalizer_trainer(
            TrainingCorpus(data.train, [], ()), data, deadline
        )
        annotator = trainer.build_annotator(trainer.train())
        normalizer = trainer.train_normalizer(annotator, data.train)
        annotate = partial(
            replace(annotator, extra_post_processors=[normalizer]).annotate, fields=data.fields
        )
        evaluation = summarize_token_scores(
            score_tokens(annotate, data.dev, data.fields), vocabulary
        )
        self.reporter.log(f"Dev scores:\n{evaluation}")
        gold = data.train if self.inputs.dev else data.train + data.dev
        card = self._build_card(data, gold, count_tokens(data.dev), evaluation.scores)
        model = Model(
            replace(card, system=NORMALIZER_SYSTEM), annotator, _build_vocabulary(gold, data)
        )
        model.normalizer_entries = trainer.rebuild_lexicon(
            normalizer, gold, annotator.tagset
        ).to_entries()
        return self._save(model)

    def _build_card(
        self, data: TrainingData, gold: list[Sentence], dev_tokens: int, scores: Any
    ) -> ModelCard:
        base_token_count = data.base_model.card.training_tokens if data.base_model else 0
        return ModelCard(
            **self._describe_model(),
            postil_version=version("postil"),
            system=self.recipe.system,
            fields=list(data.fields),
            training_tokens=count_tokens(gold) + base_token_count,
            dev_tokens=dev_tokens,
            scores=scores,
            seed=self.seed,
            recipe=self.recipe.model_dump(mode="json", exclude={"card"}),
        )

    def _save(self, model: Model) -> Model:
        if self.output:
            model.save(self.output, self.inputs.paths)
        for path in filter(None, map(self._get_checkpoint_path, ("", ".teacher"))):
            path.unlink(missing_ok=True)
        self.reporter.on_progress(1)
        return model

    def _get_checkpoint_path(self, infix: str) -> Path | None:
        return self.output and self.output.with_name(f".{self.output.name}{infix}.checkpoint")

    def _create_trainer(self, data: TrainingData, silver: list[Sentence]) -> Trainer[Any]:
        base = data.base_model.annotator if data.base_model else None
        source = None if base else self.inputs.base_model
        if source and not get_trainer_class(self.recipe.system).supports_transfer:
            message = f"The {source.card.system} model {source.card.name} cannot change its tagset."
            raise ModelError(message, "Omit --from-model, or name a model of the default system.")
        if base is None:
            corpus = TrainingCorpus(data.train + silver, data.extra, data.fields)
        else:
            train = fill_missing_tags(base, data.train + silver)
            corpus = ExtendedCorpus(base, train, data.extra, data.fields, FINETUNE_COUNT_WEIGHT)
        return create_trainer(
            recipe=self.recipe,
            corpus=corpus,
            dev=data.dev,
            seed=self.seed,
            reporter=self.reporter,
            checkpoint_path=self._get_checkpoint_path(""),
            device=self.device,
            base_annotator=base,
            transfer_annotator=source.annotator if source else None,
        )

    def _pseudo_label(self, data: TrainingData, deadline: float) -> list[Sentence]:
        """Tag the unlabelled text with the teacher, or else with a first model of the corpus."""
        if not data.unlabelled:
            return []
        if self.inputs.teacher:
            teacher = self.inputs.teacher.annotator
        else:
            self.reporter.log("Training a first model, to tag the raw text.")
            trainer = self._create_trainer(data, [])
            trainer.seed += 100
            trainer.deadline = _scale_deadline(deadline, TEACHER_TIME_FRACTION)
            trainer.checkpoint_path = self._get_checkpoint_path(".teacher")
            teacher = trainer.build_annotator(trainer.train())
        return pseudo_label(teacher, data.unlabelled, count_tokens(data.train))

    def _train_on_dev(
        self, previous: Trainer[Any], base: Annotator, data: TrainingData, deadline: float
    ) -> Annotator:
        """Fine-tune `base` briefly on the dev set, after that has served for scoring."""
        replay = sample_sentences(data.train, REPLAY_RATIO * count_tokens(data.dev))
        dev, replay = fill_missing_tags(base, data.dev), fill_missing_tags(base, replay)
        count_weight = FINETUNE_COUNT_WEIGHT if data.base_model else 1
        lemma_count = previous.count_indexed_lemmas()
        trainer = replace(
            previous,
            corpus=ExtendedCorpus(base, dev, [], data.fields, count_weight, replay, lemma_count),
            deadline=deadline,
            checkpoint_path=None,
            base_annotator=base,
            previous=previous,
        )
        return trainer.build_annotator(trainer.train())

    def _describe_model(self) -> dict[str, Any]:
        """Return the card's descriptive entries: the recipe's, else derived from the inputs."""
        entries = self.recipe.card.model_dump()
        stem = self.output.stem if self.output else "model"
        entries["name"] = stem.encode(errors="replace").decode()  # It may not be UTF-8.
        entries["corpus"] = self.inputs.corpus_name
        if self.inputs.base_model:
            base = self.inputs.base_model.card
            entries |= {"languages": base.languages, "terms": base.terms, "credit": base.credit}
            entries["description"] = f"{base.name}, fine-tuned"
            entries["corpus"] = f"{base.corpus}; {self.inputs.corpus_name}"
        return entries | self.recipe.card.model_dump(exclude_defaults=True)


def _build_vocabulary(gold: list[Sentence], data: TrainingData) -> TrainingVocabulary:
    vocabulary = TrainingVocabulary.from_sentences(gold, select_tag_layers(data.fields))
    return data.base_model.training_vocabulary.merge(vocabulary) if data.base_model else vocabulary


def _train_and_calibrate(
    trainer: Trainer[Any], train: Sequence[Sentence], dev: Sequence[Sentence]
) -> tuple[Annotator, list[TokenScore]]:
    annotator, fields = trainer.build_annotator(trainer.train()), trainer.corpus.fields
    annotated_count = sum(bool(token.analyses) for sentence in dev for token in sentence)
    if trainer.base_annotator and annotated_count < MIN_RECALIBRATION_TOKENS:
        return annotator, list(score_tokens(annotator.annotate, dev, fields))
    fit_function: FitFunction = trainer.fit_on_dev
    if trainer.trains_linker and annotator.linker is None:
        fit_function = LinkTrainer(train).wrap_fit_function(fit_function)
    return calibrate_on_dev(annotator, fit_function, dev, fields)


def _scale_deadline(deadline: float, fraction: float) -> float:
    """Return the time at which `fraction` of the time until `deadline` has elapsed."""
    now = time.monotonic()
    return now + (deadline - now) * fraction
