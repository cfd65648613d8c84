"""Hyperparameters of PIE. Aliases are the recipe keys, which creten.toml explains."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from postil.systems.rnn.config import CellType, DecayFactor, EarlyStoppingConfig, NetworkSize
from postil.training.config import SHAPES_NETWORK, Fraction, Recipe, StrictConfig


class RnnConfig(StrictConfig):
    size: NetworkSize
    layer_count: NetworkSize = Field(alias="layers")


class SentenceEncoderConfig(RnnConfig):
    chunk_size: int = Field(ge=2, alias="chunk")


class WordEmbeddingConfig(StrictConfig):
    size: Annotated[NonNegativeInt, SHAPES_NETWORK]
    vocabulary_size: PositiveInt = Field(alias="most")
    dropout: NonNegativeFloat
    word2vec: bool

    @model_validator(mode="after")
    def _check_word2vec_size(self) -> Self:
        if self.word2vec and not self.size:
            raise ValueError("word2vec needs a size above 0")
        return self


class LanguageModelConfig(StrictConfig):
    weight: NonNegativeFloat
    decay: DecayFactor
    decay_stalled_epochs: PositiveInt = Field(alias="patience")
    vocabulary_size: PositiveInt = Field(alias="words")


class PieRecipe(Recipe):
    target: Literal["tag", "lemma"]
    lemma_head: Annotated[Literal["classes", "letters"], SHAPES_NETWORK] = Field(alias="lemmas")
    cell: Annotated[CellType, SHAPES_NETWORK]
    dropout: Fraction
    char_encoder: RnnConfig = Field(alias="letters")
    word_embedding: WordEmbeddingConfig = Field(alias="words")
    sentence_encoder: SentenceEncoderConfig = Field(alias="sentences")
    language_model: LanguageModelConfig
    schedule: EarlyStoppingConfig
