"""The state of a training run on disk, from which an interrupted run resumes."""

import hashlib
import math
import time
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import torch

from postil.training.trainer import Trainer
from postil.utils.atomic_write import write_atomically

SAVE_INTERVAL_SECONDS = 30.0


@dataclass
class TrainingState:
    """What changes while a task trains, apart from the network and the optimizer."""

    epoch: int = 0
    step: int = 0
    progress: float = 0.0
    batch_size: int = 0
    learning_rate: float = 0.0
    best_score: float = -math.inf
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    best_epoch_label: str = ""
    stalled_epoch_count: int = 0
    auxiliary_losses: list[float] = field(default_factory=list)
    is_timed_out: bool = False


class Checkpoint:
    def __init__(self, path: Path | None, fingerprint: str) -> None:
        """Load `path` if a run with the same `fingerprint` wrote it. `None` disables saving."""
        self._path = path
        self._fingerprint = fingerprint
        self._tasks: dict[str, dict[str, Any]] = {}
        self._save_time = time.monotonic()
        if path is not None and path.exists():
            try:
                self._tasks = torch.load(path, "cpu", weights_only=True)[fingerprint]
            except Exception:  # A corrupted checkpoint, or another run's, means a fresh start.
                return

    @classmethod
    def from_trainer(cls, trainer: Trainer[Any], *digests: str) -> Self:
        """Open the trainer's checkpoint. `digests` identify the run's further inputs."""
        inputs = [trainer.corpus.compute_fingerprint(), trainer.seed, version("postil"), *digests]
        inputs += [trainer.recipe.model_dump(exclude={"card"}), *vars(TrainingState())]
        if source := trainer.base_annotator or trainer.transfer_annotator:
            entries = source.system.to_archive_entries().values()
            graphs = b"".join(entry for entry in entries if isinstance(entry, bytes))
            inputs.append(hashlib.sha256(graphs).hexdigest())
        checkpoint = cls(trainer.checkpoint_path, repr(inputs))
        if checkpoint._tasks:
            trainer.reporter.log("Resuming an unfinished run from its checkpoint.")
        return checkpoint

    def restore(
        self, task_name: str, network: torch.nn.Module, optimizer: torch.optim.Optimizer
    ) -> TrainingState | None:
        """Load `network` and `optimizer` in place. Return None if the task has no saved state."""
        if (saved := self._tasks.get(task_name)) is None:
            return None
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
        return TrainingState(**saved["state"])

    def is_due(self) -> bool:
        return time.monotonic() - self._save_time > SAVE_INTERVAL_SECONDS

    def save(
        self,
        task_name: str,
        network: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        state: TrainingState,
    ) -> None:
        self._tasks[task_name] = {
            "network": network.state_dict(),
            "optimizer": optimizer.state_dict(),
            "state": dict(vars(state)),
        }
        if self._path is not None:
            with write_atomically(self._path) as stream:
                torch.save({self._fingerprint: self._tasks}, stream)
        self._save_time = time.monotonic()
