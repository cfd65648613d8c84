import sys
from pathlib import Path
from typing import Annotated

import postil
from postil.cli import options
from postil.cli.options import option

Paths = list[Path] | None


@options.expand_option_groups
def run_train(
    input_options: options.InputOptions,
    corpus: options.GoldArgument,
    output: Annotated[Path, option("--output -o", "NAME.postil", "The model file to write.")],
    dev: Annotated[
        Paths, option("--dev", "FILE|DIR", "For tuning and scores. Default: a held-out part.")
    ] = None,
    extra: Annotated[
        Paths, option("--extra", "FILE|DIR", "An auxiliary corpus, whose conventions may differ.")
    ] = None,
    raw: Annotated[Paths, option("--raw", "FILE|DIR", "Unlabelled text to pseudo-label.")] = None,
    teacher: Annotated[
        str | None, option("--teacher", "MODEL", "Labels the raw text. Default: self-training.")
    ] = None,
    from_model: Annotated[str | None, option("--from-model", "MODEL", "Fine-tune it.")] = None,
    recipe: Annotated[
        str | None, option("--recipe", "NAME|FILE.toml", "Hyperparameters: default, large, ...")
    ] = None,
    minutes: options.MinutesOption = None,
    seed: options.SeedOption = 0,
    device: Annotated[str, option("--device", "cpu|cuda", "The device to train on.")] = "cpu",
    force: options.ForceOption = False,
) -> None:
    """Train a model on annotated text. The same command resumes an interrupted run."""
    postil.train(
        input_options.read_documents(corpus),
        input_options.read_documents(dev) or None,
        output=output,
        extra=input_options.read_documents(extra),
        raw=input_options.read_documents(raw),
        teacher=teacher,
        from_model=from_model,
        recipe=recipe,
        minutes=minutes,
        seed=seed,
        device=device,
        force=force,
    )
    print(f"Saved {output}. Tag with: postil tag -m {output} FILE", file=sys.stderr)
