from typing import Annotated

import postil
from postil.cli import options
from postil.cli.evaluation_options import EvaluationOptions
from postil.errors import UsageError


@options.expand_option_groups
def run_evaluate(
    input_options: options.InputOptions,
    shared: EvaluationOptions,
    gold: options.GoldArgument,
    models: Annotated[
        list[str] | None,
        options.option("--model -m", "MODEL", "A bundled model's name, or a path."),
    ] = None,
    fields: options.FieldsOption = None,
    lexicon: options.LexiconOption = None,
    strict_lexicon: options.StrictLexiconOption = False,
) -> None:
    """Score a model, or another tool's output, against gold annotation, and analyse its errors."""
    if len(models or ()) + bool(shared.predicted) != 1:
        message = "Name one model with -m, or a tool's output with --predicted."
        raise UsageError(message, "For several systems, use postil compare.")
    if shared.predicted and (lexicon or strict_lexicon):
        raise UsageError("--lexicon needs a model, and --predicted has none.", "Omit it.")
    outputs = shared.read_outputs(input_options, shared.predicted)
    keywords = shared.build_keywords(input_options, gold, models, outputs, lexicon)
    system = postil.load(models[0], lexicon=lexicon, strict=strict_lexicon) if models else outputs
    shared.print_result(postil.evaluate(system, fields=fields, **keywords))
