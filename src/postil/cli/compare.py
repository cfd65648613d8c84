from itertools import chain
from typing import Annotated

import postil
from postil.cli import options
from postil.cli.evaluation_options import EvaluationOptions
from postil.cli.options import option


@options.expand_option_groups
def run_compare(
    input_options: options.InputOptions,
    shared: EvaluationOptions,
    gold: options.GoldArgument,
    models: Annotated[
        list[str] | None, option("--model -m", "MODEL", "Repeatable. The first is the baseline.")
    ] = None,
    samples: Annotated[int, option("--samples", "N", "The number of bootstrap samples.")] = 1000,
    seed: options.SeedOption = 0,
) -> None:
    """Compare models and other tools' outputs, with paired bootstrap intervals."""
    outputs = [shared.read_outputs(input_options, [path]) for path in shared.predicted or ()]
    keywords = shared.build_keywords(input_options, gold, models, chain(*outputs))
    comparison = postil.compare([*(models or ()), *outputs], samples=samples, seed=seed, **keywords)
    shared.print_result(comparison)
