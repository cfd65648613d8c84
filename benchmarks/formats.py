"""Each format's speed relative to `tokens`, and how its time and memory grow with the input."""

import sys
from pathlib import Path

from context import BenchmarkContext, Sentences, count_tokens
from sample_files import SAMPLE_FORMATS
from timing import PROBES, measure_command, print_table

import postil

RETAGGED_FORMATS = "tsv", "xlsx", "tei"
BASE_TOKEN_COUNT = 50_000
"""The size of a long edition. Ten times as many rows still fit in a spreadsheet."""


def write_sample_files(context: BenchmarkContext, sentences: Sentences) -> dict[str, Path]:
    """Write `sentences` in each format, unless the work directory has them; return the paths."""
    expected_count = count_tokens(sentences)
    directory = context.work_directory / f"formats-{expected_count}"
    paths = {name: directory / sample.file_name for name, sample in SAMPLE_FORMATS.items()}
    retagged = {name: directory / f"retagged-{paths[name].name}" for name in RETAGGED_FORMATS}
    if not (directory / "complete").exists():
        directory.mkdir(exist_ok=True)
        for name, path in paths.items():
            SAMPLE_FORMATS[name].write(sentences, path)
            token_count = count_tokens(postil.read(path).stream())
            if not 0.95 < token_count / expected_count < 1.05:
                sys.exit(f"{path} has {token_count:,} tokens, expected about {expected_count:,}.")
        for name, path in retagged.items():
            postil.tag_files(context.model, paths[name], path)
        (directory / "complete").touch()
    return paths | {f"{name}, tagged before": path for name, path in retagged.items()}


def _format_name(name: str) -> str:
    format_name, comma, qualifier = name.partition(",")
    return f"`{format_name}`{comma}{qualifier}"


def measure_formats(context: BenchmarkContext) -> None:
    paths = write_sample_files(context, context.truncate(context.dev, 100_000))
    # `tokens` is the baseline of every ratio, so it runs first and last.
    paths[""] = paths["tokens"]
    commands = {name: context.build_tag_command(p, "--overwrite") for name, p in paths.items()}
    seconds = {name: measured.seconds for name, measured in context.measure(commands).items()}
    seconds["tokens"] = min(seconds["tokens"], seconds.pop(""))
    print_table(
        ["format", "speed relative to `tokens`"],
        ([_format_name(name), f"{seconds['tokens'] / seconds[name]:.2f}"] for name in seconds),
    )


def measure_growth(context: BenchmarkContext) -> None:
    """Read and write without a model, whose time and memory would hide the format's."""
    inputs = [
        write_sample_files(context, context.truncate(context.train, factor * BASE_TOKEN_COUNT))
        for factor in (1, 10)
    ]
    probe, rows = [sys.executable, PROBES / "label.py"], []
    for name in SAMPLE_FORMATS:
        small, large = (
            measure_command([*probe, paths[name], context.get_output_path(paths[name])])
            for paths in inputs
        )
        ratios = large.seconds / small.seconds, large.peak_megabytes / small.peak_megabytes
        rows.append([_format_name(name), *(f"{ratio:.1f}" for ratio in ratios)])
    print_table(["format, on ten times the text", "times the time", "times the peak memory"], rows)
