import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

import postil
from postil.cli import options
from postil.cli.options import option
from postil.cli.progress import TokenProgress


@options.expand_option_groups
def run_index(
    input_options: options.InputOptions,
    inputs: Annotated[
        list[Path],
        Argument(metavar="FILE|DIR", help="Raw, tagged or reviewed text.", readable=False),
    ],
    output: Annotated[Path, option("--output -o", "FILE", ".html, .xml, .docx, .tsv or .xlsx.")],
    model: Annotated[
        str | None, option("--model -m", "MODEL", "Default: auto, for files without lemmas.")
    ] = None,
    overwrite: Annotated[
        bool, option("--overwrite", None, "Index the model's labels, not the input's.")
    ] = False,
    title: Annotated[str | None, option("--title", "TEXT", "Default: by the file names.")] = None,
    force: options.ForceOption = False,
) -> None:
    """Build a glossary: each headword with its forms, analyses and references."""
    documents = TokenProgress().track_documents(input_options.read_documents(inputs))
    index = postil.index(
        documents, output, model=model, overwrite=overwrite, title=title, force=force
    )
    uncertain_count = sum(entry.is_uncertain for entry in index)
    counts = f"{len(index):,} entries ({uncertain_count:,} uncertain), {index.word_count:,} words"
    models = f", tagged by {', '.join(index.model_names)}" if index.model_names else ""
    print(f"{output}: {counts}{models}.", file=sys.stderr)
