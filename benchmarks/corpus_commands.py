"""Time and memory of the corpus commands, on ReM's splits as gzipped tables."""

from context import BenchmarkContext, count_tokens
from timing import POSTIL, print_table


def measure_corpus_commands(context: BenchmarkContext) -> None:
    paths = {s: context.corpora_directory / "rem" / f"{s}.tsv.gz" for s in ("train", "dev")}
    sizes = {split: count_tokens(context.read_splits("rem", split)) for split in paths}
    converted_path = context.work_directory / "converted.conllu"
    cases = {
        "`evaluate`": ("dev", ["evaluate", "-m", context.model]),
        "`convert`, to CoNLL-U": ("train", ["convert", "-o", converted_path]),
        "`search`, by tag": ("train", ["search", "--pos", "PTKNEG+V*"]),
        "`check`": ("dev", ["check"]),
    }
    commands = {name: [POSTIL, *args, paths[split]] for name, (split, args) in cases.items()}
    print_table(
        ["command", "tokens", "seconds", "peak memory"],
        (
            [name, f"{sizes[cases[name][0]]:,}", f"{m.seconds:.1f}", f"{m.peak_megabytes:.0f} MB"]
            for name, m in context.measure(commands).items()
        ),
    )
