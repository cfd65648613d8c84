"""Hyperparameters that the RNN systems share. Aliases are the recipe keys."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from postil.training.config import SHAPES_NETWORK, StrictConfig

CellType = Literal["lstm", "gru"]
DecayFactor = Annotated[float, Field(gt=0, le=1)]
NetworkSize = Annotated[PositiveInt, SHAPES_NETWORK]


class EarlyStoppingConfig(StrictConfig):
    optimizer: Literal["adadelta", "adam", "sgd"] = Field(alias="optimiser")
    learning_rate: PositiveFloat = Field(alias="rate")
    clip_norm: PositiveFloat
    batch_size: PositiveInt = Field(alias="batch")
    max_epochs: PositiveInt = Field(alias="epochs")
    max_stalled_epochs: PositiveInt = Field(alias="patience")
    decay: DecayFactor
    decay_start_epoch: PositiveInt = Field(default=1, alias="decay_from")
    decay_stalled_epochs: NonNegativeInt = Field(default=0, alias="decay_patience")
    finetune_rate_factor: PositiveFloat = Field(alias="tuning_factor")
    finetune_batch_size: PositiveInt = Field(alias="tuning_batch")
    finetune_epochs: PositiveInt = Field(alias="tuning_epochs")

    def to_finetuning(self) -> Self:
        """Return a copy with the fine-tuning learning rate, batch size and epoch limit."""
        return self.model_copy(
            update={
                "learning_rate": self.learning_rate * self.finetune_rate_factor,
                "batch_size": self.finetune_batch_size,
                "max_epochs": self.finetune_epochs,
            }
        )
