"""Peak memory on generated text whose vocabulary grows without bound."""

import random
from itertools import cycle
from pathlib import Path

from context import BenchmarkContext
from timing import measure_command, print_table

NEW_FORM_INTERVAL = 10
_ALPHABET = "abcdefghiklmnoprstuvwz"


def write_generated_text(context: BenchmarkContext, min_tokens: int, path: Path) -> None:
    """Repeat real sentences, with five random characters in every `NEW_FORM_INTERVAL`th form."""
    rng, token_count = random.Random(0), 0
    with path.open("w", encoding="utf-8") as stream:
        for sentence in cycle([*context.dev, *context.test]):
            for token in sentence:
                form, token_count = token.form, token_count + 1
                if token_count % NEW_FORM_INTERVAL == 0:
                    form = form[:2] + "".join(rng.choices(_ALPHABET, k=5)) + form[-2:]
                stream.write(form + "\n")
            stream.write("\n")
            if token_count >= min_tokens:
                return


def measure_memory(context: BenchmarkContext) -> None:
    path, peaks = context.work_directory / "generated.tokens", {}
    for token_count in context.memory_tokens // 10, context.memory_tokens:
        write_generated_text(context, token_count, path)
        peaks[token_count] = measure_command(context.build_tag_command(path)).peak_megabytes
    baseline = peaks[context.memory_tokens // 10]
    print_table(
        ["generated tokens", "peak memory", "times that on a tenth"],
        ([f"{n:,}", f"{peak:.0f} MB", f"{peak / baseline:.2f}"] for n, peak in peaks.items()),
    )
