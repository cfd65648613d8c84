"""The interface between a training run and a system's trainer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from postil.document import Sentence
from postil.evaluation.scores import summarize_token_scores
from postil.evaluation.token_scores import score_tokens
from postil.pipeline.annotator import Annotator
from postil.pipeline.system import System
from postil.training.config import Recipe
from postil.training.corpus import TrainingCorpus
from postil.training.holdout import sample_sentences
from postil.training.progress import ProgressReporter
from postil.utils.devices import CPU

RecipeT = TypeVar("RecipeT", bound=Recipe)

MONITORED_TOKEN_COUNT = 8_000
"""The size of the dev sample that is scored during training."""


@dataclass(kw_only=True)
class Trainer(ABC, Generic[RecipeT]):
    recipe_type: ClassVar[type[Recipe]]
    supports_finetuning: ClassVar[bool] = False
    supports_transfer: ClassVar[bool] = False
    trains_on_dev: ClassVar[bool] = False
    """Whether a final pass trains on a held-out dev set. Fine-tuning always has that pass."""
    trains_linker: ClassVar[bool] = False
    trains_normalizer: ClassVar[bool] = False

    recipe: RecipeT
    corpus: TrainingCorpus
    dev: Sequence[Sentence]
    seed: int
    reporter: ProgressReporter
    deadline: float = math.inf
    """The `time.monotonic()` value by which `train` should return."""
    checkpoint_path: Path | None = None
    device: str = CPU
    base_annotator: Annotator | None = None
    """The model to fine-tune. `corpus` is then an `ExtendedCorpus`."""
    transfer_annotator: Annotator | None = None
    """A model with other labels, whose encoders initialize the new model's."""
    previous: Self | None = None
    """The trainer of `base_annotator`, if it ran in this process and so has float weights."""
    is_cut_short: bool = False
    """Set by `train` if the deadline ended it while dev scores were still improving."""

    @classmethod
    def select_class(cls, recipe: RecipeT) -> "type[Trainer[Any]]":
        """Return the subclass that trains `recipe`."""
        return cls

    @abstractmethod
    def train(self) -> System: ...

    def count_indexed_lemmas(self) -> int:
        """Return how many of the first lemmas the trained networks refer to by id."""
        return len(self.corpus.lemmas)

    def fit_on_dev(self, annotator: Annotator, held_out: Sequence[Sentence]) -> Annotator:
        """Fit the components that need `held_out` sentences, which `train` has not used."""
        return annotator

    def build_annotator(self, system: System) -> Annotator:
        corpus, base = self.corpus, self.base_annotator
        orthography = corpus.orthography._replace(lower_case=self.recipe.prepare.lower_case)
        build = partial(replace, base) if base else Annotator
        return build(
            system=system, orthography=orthography, tagset=corpus.tagset, lexicon=corpus.lexicon
        )

    def compute_dev_scores(self, system: System) -> dict[str, float]:
        """Return the accuracy in percent on a dev sample, by tag layer, `tag` and `lemma`."""
        sample = sample_sentences(self.dev, MONITORED_TOKEN_COUNT)
        annotate = self.build_annotator(system).annotate
        token_scores = score_tokens(annotate, sample, self.corpus.fields)
        scores = summarize_token_scores(token_scores, ()).scores
        return {field: accuracy["all"] or 0 for field, accuracy in scores.items()}
