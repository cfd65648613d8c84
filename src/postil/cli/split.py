import json
import sys
from pathlib import Path
from typing import Annotated

import postil
from postil.cli import options
from postil.cli.options import option
from postil.cli.progress import TokenProgress


@options.expand_option_groups
def run_split(
    input_options: options.InputOptions,
    corpus: options.GoldArgument,
    output: Annotated[Path, option("--output -o", "DIR", "The directory for the parts.")],
    shares: Annotated[
        str,
        option("--shares", "TRAIN/DEV/TEST", "In percent. 80/20 has no dev; creten is 72/8/20."),
    ] = "80/10/10",
    seed: options.SeedOption = 0,
    force: options.ForceOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Split a corpus into train, dev and test, by whole texts."""
    documents = TokenProgress().track_documents(input_options.read_documents(corpus))
    split = postil.split(documents, output, shares=shares, seed=seed, force=force)
    print(json.dumps(split.to_dict(), indent=2) if as_json else split)
    print(f"Saved {', '.join(str(output / part) for part in split.parts)}.", file=sys.stderr)
