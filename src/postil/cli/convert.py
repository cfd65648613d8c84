from functools import partial

import postil
from postil.cli import options
from postil.cli.file_commands import run_file_job


@options.expand_option_groups
def run_convert(
    input_options: options.InputOptions,
    inputs: options.SourcesArgument = None,
    output: options.OutputOption = None,
    force: options.ForceOption = False,
    output_format: options.OutputFormatOption = None,
    output_dialect: options.OutputDialectOption = None,
) -> None:
    """Convert files to another format, and warn of what that format cannot hold."""
    job = partial(postil.convert_files, to=output_format, to_dialect=output_dialect, force=force)
    run_file_job(job, input_options, inputs, output)
