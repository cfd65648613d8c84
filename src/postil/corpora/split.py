"""Splitting a corpus into train, dev and test parts by whole texts."""

import json
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from postil.corpora.directories import PART_NAMES, write_directory
from postil.corpora.extract import TextSegment, copy_file, find_segments, write_texts
from postil.corpora.partition import partition_sizes
from postil.errors import InputError, UsageError, warn
from postil.formats import Document
from postil.utils.json_records import JsonRecord
from postil.utils.overwrite import OutputDirectory
from postil.utils.text_tables import format_table

SUMMARY_FILE_NAME = "split.json"
NAMED_RATIOS = {"creten": "72/8/20"}
"""Creten et al. test on a fifth, and use a tenth of the remainder as dev."""


@dataclass(frozen=True)
class SplitText(JsonRecord):
    json_keys = ("file", "text_id", "tokens")

    file: str
    """The path below the common directory of all inputs."""
    text_id: str | None
    tokens: int

    def __str__(self) -> str:
        return self.file if self.text_id is None else f"{self.text_id} in {self.file}"


@dataclass(frozen=True)
class SplitPart(JsonRecord):
    json_keys = ("wanted", "share", "tokens", "texts")

    wanted: float
    share: float
    """The target and the actual percentage of the corpus's tokens."""
    tokens: int
    texts: list[SplitText]


@dataclass(frozen=True)
class Split(JsonRecord):
    json_keys = ("seed", "parts")

    seed: int
    parts: dict[str, SplitPart]

    def __str__(self) -> str:
        rows = [
            [name, f"{len(p.texts):,}", f"{p.tokens:,}", f"{p.share:.2f}%", f"{p.wanted:.2f}%"]
            for name, p in self.parts.items()
        ]
        return format_table([["", "texts", "tokens", "share", "target"], *rows])


def parse_ratios(shares: str | Sequence[float]) -> dict[str, float]:
    """Return the target percentage of each non-empty part. Two numbers are for train and test."""
    text = shares.strip().lower() if isinstance(shares, str) else "/".join(map(str, shares))
    try:
        ratios = [*map(float, re.findall(r"[^\s/,:;%]+", NAMED_RATIOS.get(text, text)))]
    except ValueError:
        ratios = []
    if len(ratios) == 2:
        ratios.insert(1, 0)
    total = sum(ratios)
    is_normalized = any(math.isclose(total, scale, rel_tol=0.011) for scale in (1, 10, 100))
    if len(ratios) != 3 or not is_normalized or min(ratios) < 0 or sorted(ratios)[1] == 0:
        raise UsageError(
            f"shares must be two or three percentages that add up to 100, got {shares!r}.",
            f"Give 80/10/10, 80/20 for train and test, or one of: {', '.join(NAMED_RATIOS)}.",
        )
    return {name: 100 * n / total for name, n in zip(PART_NAMES, ratios, strict=True) if n}


def split_corpus(
    inputs: list[Document], directory: Path, percents: Mapping[str, float], seed: int, force: bool
) -> Split:
    """Write a subdirectory for each part of `percents`, and a summary of the parts' texts."""
    documents, dependencies = _index_by_relative_path(inputs)
    sources = {file: document.source.path for file, document in documents.items()}
    sources |= {name: path for paths in dependencies.values() for name, path in paths.items()}
    with OutputDirectory(directory, sources.values(), force) as outputs:
        previous_files = _check_previous_files(outputs, directory, sources)
        segments = {file: find_segments(document) for file, document in documents.items()}
        checksums = _compute_checksums(segments)
        _check_text_count(len(checksums), len(percents))
        _check_duplicates(checksums, documents)
        split = _assign_texts([*checksums], percents, seed)
        # A file without tokens has no text, and goes to the first part.
        text_ids: dict[tuple[str, str], set[str | None]] = {
            (next(iter(percents)), file): set() for file in documents if not segments[file]
        }
        for name, part in split.parts.items():
            for text in part.texts:
                text_ids.setdefault((name, text.file), set()).add(text.text_id)

        with write_directory(directory) as temp:
            written = {temp / SUMMARY_FILE_NAME: next(iter(sources.values()))}
            for (name, file), ids in text_ids.items():
                for dependency, source in dependencies[file].items():
                    written[copy_file(source, temp / name / dependency)] = source
                path = write_texts(documents[file], segments[file], ids, temp / name / file)
                written[path] = sources[file]
            summary = json.dumps(split.to_dict(), indent=2) + "\n"
            (temp / SUMMARY_FILE_NAME).write_text(summary, "utf-8")
            for path, source in written.items():
                path.chmod(path.stat().st_mode & (source.stat().st_mode | 0o600))
        written = {directory / path.relative_to(temp): source for path, source in written.items()}
        for path in previous_files - written.keys():
            outputs.remove(path)
        for path, source in written.items():
            outputs.record(path, source)
    return split


def _index_by_relative_path(
    inputs: list[Document],
) -> tuple[dict[str, Document], dict[str, dict[str, Path]]]:
    """Return the documents, and each one's DTD files, by their paths below a common directory.

    They are sorted, so that the inputs' order and location do not affect the split.
    """
    # Not resolved, so that a symlink keeps its name.
    paths = [Path(os.path.abspath(d.source.name.strip("<>"))) for d in inputs]  # noqa: PTH100
    existing = (filter(Path.is_file, document.list_dependencies()) for document in inputs)
    dtd_paths = [[Path(os.path.normpath(path)) for path in dtds] for dtds in existing]
    root = os.path.commonpath([path.parent for path in chain(paths, *dtd_paths)]) if paths else ""
    documents: dict[str, Document] = {}
    dependencies = {}
    for path, document, dtds in zip(paths, inputs, dtd_paths, strict=True):
        other = documents.setdefault(file := path.relative_to(root).as_posix(), document)
        if other.source.path.resolve() != document.source.path.resolve():
            raise InputError("Two inputs have this name.", "Save them as files.", path.name)
        dependencies[file] = {dtd.relative_to(root).as_posix(): dtd for dtd in dtds}
    return dict(sorted(documents.items())), dependencies


def _check_previous_files(
    outputs: OutputDirectory, directory: Path, sources: Mapping[str, Path]
) -> set[Path]:
    """Return the files of an earlier split in `directory`, which would leak texts if they stayed.

    Any other file in a part is an OutputError. With `force`, it is kept with a warning.
    """
    id_to_source = {outputs.identify_source(path): path for path in sources.values()}
    previous_files = set()
    paths = chain(*((directory / part).rglob("[!.]*") for part in PART_NAMES))
    for path in filter(Path.is_file, [*sorted(paths), directory / SUMMARY_FILE_NAME]):
        name = path.relative_to(directory).as_posix()
        entry = outputs.entries.get(name)
        outputs.check(path, id_to_source.get(entry.source if entry else "", directory))
        if entry or name == SUMMARY_FILE_NAME or name.partition("/")[2] in sources:
            previous_files.add(path)
        else:
            warn(f"{path}: This is not from the corpus, and stays in its part.")
    return previous_files


def _compute_checksums(segments: Mapping[str, list[TextSegment]]) -> dict[SplitText, int]:
    sizes, checksums = (Counter[tuple[str, str | None]]() for _ in range(2))
    for file, file_segments in segments.items():
        for segment in file_segments:
            sizes[file, segment.text_id] += segment.token_count
            checksums[file, segment.text_id] += segment.checksum
    return {SplitText(*key, tokens=size): checksums[key] for key, size in sizes.items()}


def _check_text_count(text_count: int, part_count: int) -> None:
    if text_count >= part_count:
        return
    size = {0: "no tokens", 1: "only one text"}.get(text_count, f"only {text_count} texts")
    hint = (
        'Give each text a file, or mark where each starts: with <text id="…"> or a text_id column '
        "in a table, or with `# newdoc id = …` in CoNLL-U."
    )
    if text_count > 1:
        hint += " Or ask for two parts, as in --shares 80/20."
    elif text_count:
        hint += " To train on one text, do not split it: `postil train` holds out its end."
    raise InputError(f"The corpus has {size}, and {part_count} parts need a text each.", hint)


def _check_duplicates(checksums: dict[SplitText, int], documents: dict[str, Document]) -> None:
    """Report texts with equal tokens, which could leak from train into test."""

    def find_previous_split(text: SplitText) -> Path | None:
        parents = documents[text.file].source.path.parents
        return next((parent for parent in parents if (parent / SUMMARY_FILE_NAME).is_file()), None)

    by_checksum = defaultdict(list)
    for text, checksum in checksums.items():
        by_checksum[checksum].append(text)
    duplicates = [texts for texts in by_checksum.values() if len(texts) > 1]
    for texts in duplicates:
        if len(directories := {*map(find_previous_split, texts)}) > 1:
            raise InputError(
                "This directory has the parts of an earlier split, which duplicate the inputs.",
                "Move it out of the corpus, or name only the corpus's files.",
                next(filter(None, directories)),
            )
    if duplicates:
        first, second, *_ = duplicates[0]
        warn(
            f"{first} and {second} have the same words ({len(duplicates):,} such in all). "
            "A text that is in two parts inflates the scores, so keep only one of them."
        )


def _assign_texts(texts: Sequence[SplitText], percents: Mapping[str, float], seed: int) -> Split:
    total = sum(sizes := [text.tokens for text in texts])
    part_indices = partition_sizes(sizes, [total * p / 100 for p in percents.values()], seed)
    parts = {}
    for part_index, (name, target) in enumerate(percents.items()):
        members = [text for text, i in zip(texts, part_indices, strict=True) if i == part_index]
        size = sum(text.tokens for text in members)
        parts[name] = SplitPart(wanted=target, share=100 * size / total, tokens=size, texts=members)
        if abs((actual := parts[name].share) - target) > target / 2:
            warn(
                f"The {name} part has {actual:.1f}% of the tokens, not {target:.1f}%: whole texts "
                "allow no closer split. Mark shorter texts, such as chapters."
            )
    return Split(seed=seed, parts=parts)
