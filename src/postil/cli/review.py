import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import postil
from postil.cli.options import (
    FieldsOption,
    ForceOption,
    InputOptions,
    OutputFormatOption,
    expand_option_groups,
    option,
)
from postil.errors import UsageError, warn


@expand_option_groups
def run_review(
    input_options: InputOptions,
    source: Annotated[
        Path, Argument(metavar="FILE|DIR", help="The text, or its project.", readable=False)
    ],
    model: Annotated[
        str | None, option("--model -m", "MODEL", "Default: the project's, or auto.")
    ] = None,
    project: Annotated[
        Path | None, option("--project", "FILE", "The project file. Default: beside the text.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the annotation that the input has.")
    ] = False,
    minutes: Annotated[
        float | None, option("--minutes", "N", "The time limit for fine-tuning. Default: 2.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 selects a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    output: Annotated[
        Path | None, option("--output -o", "FILE|DIR", "Export to this path, and open no page.")
    ] = None,
    output_format: OutputFormatOption = None,
    fields: FieldsOption = None,
    force: ForceOption = False,
) -> None:
    """Correct the tags in the browser, uncertain words first, and fine-tune on the corrections."""
    if (output_format or fields) and not output:
        raise UsageError("--to and --fields are for an export.", "Name its file with -o.")
    if minutes is not None and not minutes > 0:
        raise UsageError(f"minutes must be positive, got {minutes}.")
    if not output:
        from postil.web.review.app import create_app
        from postil.web.server import run_server

    with postil.open_review(
        source, model, project=project, overwrite=overwrite, log=_log, **asdict(input_options)
    ) as review:
        if output:
            for warning in review.export(output, output_format, fields=fields, force=force):
                warn(warning)
            return

        def announce_url(url: str) -> None:
            _log(f"Each decision is stored in {review.project.path}")
            _log(f"The review is at {url} (Ctrl-C stops it)")
            if browser:
                import webbrowser

                threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

        run_server(create_app(review, minutes), port=port, ready=announce_url)


def _log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
