"""What `tag` and `convert` share: standard streams, progress, messages and the exit code."""

import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING

from postil.cli.options import InputOptions, get_standard_input
from postil.errors import PostilError, UsageError
from postil.utils.status_line import StatusLine

if TYPE_CHECKING:
    from postil.jobs.config import RunSummary
    from postil.jobs.progress import JobProgress


def run_file_job(
    job: "Callable[..., RunSummary]",
    input_options: InputOptions,
    inputs: Sequence[str] | None,
    output: str | None,
) -> None:
    """Call `job`, which has the signature of `convert_files`, and exit non-zero if a file fails."""
    status_line = StatusLine()

    def print_error(error: PostilError) -> None:
        status_line.clear()
        print(f"postil: error: {error}", file=sys.stderr, flush=True)

    logger, handler = logging.getLogger("postil"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("postil: %(message)s"))
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)  # This shows the model that `auto` selects.
    try:
        summary = job(
            inputs if inputs and list(inputs) != ["-"] else get_standard_input(),
            sys.stdout.buffer if output in (None, "-") else output,
            progress=lambda progress: status_line.show(_format_progress(progress)),
            on_failure=print_error,
            **asdict(input_options),
        )
    finally:
        status_line.clear()
    written, skipped, failed = len(summary.written), len(summary.skipped), len(summary.failed)
    if skipped or (written + failed > 1 and (failed or status_line.has_output)):
        counts = {"written": written, "finished earlier": skipped, "failed": failed}
        listed = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
        print(f"Files: {listed}.", file=sys.stderr)
    if failed:
        is_usage = not written and all(isinstance(error, UsageError) for error in summary.failed)
        sys.exit(2 if is_usage else 1)


def _format_progress(progress: "JobProgress") -> str:
    parts = [f"{progress.files_done:,} of {progress.files:,} files"] * (progress.files > 1)
    parts += [f"{progress.tokens:,} tokens", f"{progress.rate:,.0f} a second"]
    if progress.seconds_left is not None:
        parts.append(f"{timedelta(seconds=round(progress.seconds_left))} left")
    return ", ".join(parts) if progress.tokens else ""
