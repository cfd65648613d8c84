"""Training `hmm` and `memory` by counting. Aliases are the keys that their recipes explain."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from postil.fields import LEMMA, TAG
from postil.pipeline.batch import TokenBatch
from postil.systems.baselines import labelling
from postil.systems.baselines.hmm import HmmLabeller
from postil.systems.baselines.labelling import LabellerParameters, LabellingSystem
from postil.systems.baselines.mbt import UNKNOWN_CLASS_ID, MbtFeatures, MbtLabeller
from postil.training.config import Fraction, Recipe, StrictConfig
from postil.training.corpus import count_unique_columns
from postil.training.trainer import RecipeT, Trainer
from postil.utils.ragged import IntArray, factorize_items

ContextLength = Annotated[int, Field(ge=0, le=20)]
ContextOffsets = list[Annotated[int, Field(ge=-20, le=20)]]


class HmmRecipe(Recipe):
    rare_count: PositiveInt
    suffix_length: ContextLength = Field(alias="suffix_letters")
    max_candidates: PositiveInt = Field(alias="guesses")
    beam_ratio: float = Field(ge=1, le=1e12, alias="beam")
    max_states: PositiveInt = Field(alias="most_states")


class FeaturePattern(StrictConfig):
    history_length: ContextLength = Field(alias="labels_before")
    class_offsets: ContextOffsets = Field(alias="classes")
    word_offsets: ContextOffsets = Field(alias="words")
    prefix_length: ContextLength = Field(alias="first_letters")
    suffix_length: ContextLength = Field(alias="last_letters")

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if not any(self.model_dump().values()):
            raise ValueError("the pattern needs at least one feature")
        return self


class MemoryRecipe(Recipe):
    rare_count: PositiveInt
    frequent_word_count: NonNegativeInt = Field(alias="common_words")
    min_label_fraction: Fraction = Field(alias="least_share")
    known: FeaturePattern
    unknown: FeaturePattern


class LabellingTrainer(Trainer[RecipeT]):
    labeller_class: ClassVar[type[labelling.Labeller]]

    def train(self) -> LabellingSystem:
        corpus, task_parameters = self.corpus, {}
        if corpus.layers:
            task_parameters[TAG] = self._fit_parameters(corpus.tag_ids, len(corpus.tagset))
        if corpus.lemmas:
            # Punctuation without a lemma must still be known, and count as context.
            is_copied = (corpus.lemma_ids < 0) & corpus.is_punctuation[corpus.folded_form_ids]
            lemma_ids = np.where(is_copied, len(corpus.lemmas), corpus.lemma_ids)
            task_parameters[LEMMA] = self._fit_parameters(lemma_ids, len(corpus.lemmas) + 1)
        return LabellingSystem(self.labeller_class, corpus.forms, corpus.lemmas, task_parameters)

    def _fit_parameters(self, label_ids: IntArray, label_count: int) -> LabellerParameters:
        # An unlabelled word is a context that inference never meets.
        tables = self.count_tables(np.where(label_ids < 0, label_count + 1, label_ids), label_count)
        return LabellerParameters(label_count=label_count, config=self.config, tables=tables)

    @property
    def config(self) -> dict[str, Any]:
        return self.recipe.model_dump(exclude=set(Recipe.model_fields))

    @abstractmethod
    def count_tables(self, label_ids: IntArray, label_count: int) -> dict[str, IntArray]:
        """`label_ids` has one id per word, which is `label_count + 1` if it has no label."""


class HmmTrainer(LabellingTrainer[HmmRecipe]):
    recipe_type = HmmRecipe
    labeller_class = HmmLabeller

    def count_tables(self, label_ids: IntArray, label_count: int) -> dict[str, IntArray]:
        lengths, boundary_id = self.corpus.sentence_lengths, label_count
        padded_ids = np.insert(label_ids, np.cumsum(lengths), boundary_id)
        previous, earlier = (
            np.append(padded_ids, boundary_id)[labelling.get_neighbor_indices(lengths + 1, offset)]
            for offset in (-1, -2)
        )
        earlier = _mask_unique_contexts(earlier, previous * (label_count + 2) + padded_ids)
        previous = _mask_unique_contexts(previous, padded_ids)
        transitions = np.stack([previous, earlier, padded_ids])
        emissions = np.stack([label_ids, previous[padded_ids != boundary_id], self.corpus.form_ids])
        return {
            "transitions": _count_instances(transitions[:, padded_ids <= boundary_id]),
            "emissions": _count_instances(emissions[:, label_ids < label_count]),
        }


class MemoryTrainer(LabellingTrainer[MemoryRecipe]):
    recipe_type = MemoryRecipe
    labeller_class = MbtLabeller

    def count_tables(self, label_ids: IntArray, label_count: int) -> dict[str, IntArray]:
        corpus, labelled_indices = self.corpus, np.flatnonzero(label_ids < label_count)
        form_ids = corpus.form_ids[labelled_indices]
        class_ids = self._compute_ambiguity_classes(form_ids, label_ids[labelled_indices])
        form_counts = np.bincount(form_ids)[form_ids]
        is_rare = form_counts <= max(self.recipe.rare_count, form_counts.min())

        batch = TokenBatch(corpus.forms, corpus.form_ids, corpus.sentence_lengths)
        vocabulary_ids, tables = np.arange(len(corpus.forms)), {"classes": class_ids}
        for name, indices in ("known", labelled_indices), ("unknown", labelled_indices[is_rare]):
            features = MbtFeatures(self.config, name, batch, vocabulary_ids, class_ids)
            columns = features.extract(indices, np.append(label_ids, label_count))
            for row in features.context_rows:
                columns[row] = _mask_unique_contexts(columns[row], label_ids[indices])
            tables[name] = _count_instances(np.vstack([columns, label_ids[indices]]))
        return tables

    def _compute_ambiguity_classes(self, form_ids: IntArray, label_ids: IntArray) -> IntArray:
        """Return an id for the frequent labels of each form, and then of an unknown form."""
        form_ids, label_ids, counts = count_unique_columns(np.stack([form_ids, label_ids]))
        min_counts = self.recipe.min_label_fraction * np.bincount(form_ids, counts)[form_ids]
        rows = np.stack([form_ids, label_ids, counts >= min_counts], axis=1)
        classes: list[tuple[int, ...]] = [()] * (len(self.corpus.forms) + 1)
        for form_id, label_id, is_frequent in rows[np.lexsort((-counts, form_ids))].tolist():
            if is_frequent or not classes[form_id]:
                classes[form_id] += (label_id,)
        return factorize_items([(), *classes])[1][1:] + UNKNOWN_CLASS_ID


def _mask_unique_contexts(contexts: IntArray, keys: IntArray) -> IntArray:
    """Mask each context that occurs once with its key. Such pairs would spell out the text."""
    pairs = keys.astype(np.int64) * (int(contexts.max()) + 1) + contexts
    _, pair_ids, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    return np.where(counts[pair_ids] > 1, contexts, labelling.MASKED_ID)


def _count_instances(columns: IntArray) -> IntArray:
    """As `count_unique_columns`, for more rows than one 64-bit key can hold."""
    columns = columns[:, np.lexsort(columns[::-1])]
    starts = np.flatnonzero(np.diff(columns, prepend=-1).any(axis=0))
    return np.vstack([columns[:, starts], np.diff(starts, append=columns.shape[1])])
