"""Training and fine-tuning a model."""

import math
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path

from postil.api.documents import (
    CorpusInput,
    format_file_names,
    list_read_paths,
    read_documents,
    read_texts,
)
from postil.errors import InputError, OutputError, UsageError
from postil.models.index import MODEL_SUFFIX, ModelName
from postil.models.model import Model
from postil.models.registry import open_model
from postil.training.data import TrainingInputs
from postil.training.progress import ProgressReporter
from postil.training.recipe import RecipeName, read_recipe
from postil.training.run import TrainingRun
from postil.utils.devices import CPU, parse_device
from postil.utils.overwrite import check_output


def train(
    corpus: CorpusInput,
    dev: CorpusInput | None = None,
    *,
    output: ModelName | None = None,
    extra: CorpusInput = (),
    raw: CorpusInput = (),
    teacher: ModelName | Model | None = None,
    from_model: ModelName | Model | None = None,
    recipe: RecipeName | None = None,
    minutes: float | None = None,
    seed: int = 0,
    device: str = CPU,
    force: bool = False,
    quiet: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Model:
    """Train a model on `corpus`, logging to standard error unless `quiet`.

    Without `dev`, a part of the corpus is held out. `extra` is an auxiliary corpus, whose
    conventions may differ. `raw` is unlabelled text, which `teacher` pseudo-labels. `from_model` is
    a model to fine-tune. With `output` the model is saved, and the same call resumes an interrupted
    run. `force` lets it replace a file that is not a model. `progress` gets the completed fraction.
    """
    deadline = compute_deadline(minutes)
    validate_seed(seed)
    documents, extra_documents = read_documents(corpus), read_documents(extra)
    dev_documents = [] if dev is None else read_documents(dev)
    raw_documents = read_documents(raw)
    base_model = None if from_model is None else open_model(from_model)
    teacher_model = None if teacher is None else open_model(teacher)
    all_documents = [*documents, *extra_documents, *dev_documents, *raw_documents]
    if path := None if output is None else Path(output):
        if path.is_dir():
            hint = f"Give a file name, such as my-corpus{MODEL_SUFFIX}."
            raise OutputError("The output is a directory.", hint, path)
        read_paths = list_read_paths(all_documents, base_model, teacher_model)
        read_paths += [Path(recipe)] if recipe else []
        check_output(path, read_paths, force=force, suffix=MODEL_SUFFIX)

    unlabelled = read_texts(raw_documents)
    if teacher is not None and not unlabelled:
        raise UsageError("A teacher needs text to tag.", "Give unlabelled text with --raw.")
    config = read_recipe(recipe, base_model.card if base_model else None)
    inputs = TrainingInputs(
        corpus_name=format_file_names(documents),
        paths=[document.source.path for document in all_documents if document.source.has_directory],
        train=read_texts(documents),
        dev=None if dev is None else read_texts(dev_documents),
        extra=read_texts(extra_documents),
        unlabelled=unlabelled,
        teacher=teacher_model,
        base_model=base_model,
    )
    if inputs.dev is not None and not any(
        t.analyses or t.norm for sentence in chain(*inputs.dev) for t in sentence
    ):
        hint = "Give annotated text, or omit --dev to hold out a part of the corpus."
        raise InputError("No dev token is annotated.", hint, format_file_names(dev_documents))
    return TrainingRun(
        inputs=inputs,
        recipe=config,
        output=path,
        seed=seed,
        device=parse_device(device),
        reporter=ProgressReporter(quiet, progress),
    ).train_model(deadline)


def compute_deadline(minutes: float | None) -> float:
    """Return the `time.monotonic()` value `minutes` from now, or infinity for None."""
    if minutes is not None and not minutes > 0:
        raise UsageError(f"minutes must be positive, got {minutes}.")
    return time.monotonic() + 60 * (minutes or math.inf)


def validate_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise UsageError(f"seed must be from 0 to {2**32 - 1}, got {seed}.")
