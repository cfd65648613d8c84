"""The interfaces of the pipeline's components, and the registry of systems."""

from importlib import import_module
from typing import Any, NamedTuple, Protocol

from postil.pipeline.batch import BatchPredictions, TokenBatch
from postil.pipeline.lexicon import CorpusLexicon
from postil.tagsets.tagset import Tagset


class ArchiveEntries(Protocol):
    """A model file's entries: values from `.json`, arrays from `.npy`, and otherwise bytes."""

    def __contains__(self, name: str, /) -> bool: ...

    def __getitem__(self, name: str, /) -> Any: ...


class System(Protocol):
    """A tagger and lemmatizer. Its module has `load(entries, tagset, lexicon)`."""

    def predict(self, batch: TokenBatch) -> BatchPredictions:
        """Predict each sentence independently of the others. This must be thread-safe."""

    def to_archive_entries(self) -> dict[str, Any]:
        """Return the entries that `load` reads, by name."""


class PostProcessor(Protocol):
    """A step that runs after the system."""

    @property
    def fields(self) -> tuple[str, ...]:
        """The output fields that it adds. If it has any, it runs only when one is requested."""

    def apply(self, batch: TokenBatch, predictions: BatchPredictions) -> None:
        """Change `predictions` in place, each sentence independently. This must be thread-safe."""


class SystemSpec(NamedTuple):
    """Modules of `postil.systems`. They are imported on demand, since training may need PyTorch."""

    inference_module: str
    training_module: str
    trainer_class: str


SYSTEMS = {
    "default": SystemSpec("default.inference.system", "default.training.trainer", "DefaultTrainer"),
    "schmid": SystemSpec("schmid.inference", "schmid.training", "SchmidTrainer"),
    "creten": SystemSpec("pie.inference", "pie.training", "PieTrainer"),
    "pie": SystemSpec("pie.inference", "pie.training", "PieTrainer"),
    "hmm": SystemSpec("baselines.hmm", "baselines.training", "HmmTrainer"),
    "memory": SystemSpec("baselines.mbt", "baselines.training", "MemoryTrainer"),
    "normalizer": SystemSpec("normalizer.inference", "normalizer.training", "NormalizerTrainer"),
}
"""By the name in a recipe or model card. A file names a system, never a module."""


def load_system(
    name: str, entries: ArchiveEntries, tagset: Tagset, lexicon: CorpusLexicon
) -> System:
    module = import_module(f"postil.systems.{SYSTEMS[name].inference_module}")
    system: System = module.load(entries, tagset, lexicon)
    return system


def import_trainer_class(name: str) -> Any:
    spec = SYSTEMS[name]
    return getattr(import_module(f"postil.systems.{spec.training_module}"), spec.trainer_class)
