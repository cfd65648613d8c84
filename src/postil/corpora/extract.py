"""Finding the texts of a file, and writing some of them to a new file."""

import shutil
import warnings
from collections.abc import Collection, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from postil.errors import InputError, OutputError, PostilWarning, warn
from postil.formats import Document, read
from postil.formats.conversion import get_writer
from postil.formats.excerpt import TokenSpan, copy_segments
from postil.formats.output import open_destination
from postil.formats.registry import FORMATS, WriteTarget, get_uncompressed_name
from postil.formats.source import Source


class TextSegment(NamedTuple):
    """Consecutive sentences with one text id. In a sorted table, a text may have several."""

    text_id: str | None
    token_count: int
    checksum: int
    """The sum of the forms' hashes, which is valid within this process."""
    span: TokenSpan | None


def find_segments(document: Document) -> list[TextSegment]:
    get_position = attrgetter("start" if FORMATS[document.format].is_xml else "line")
    segments = []
    for text_id, sentences in groupby(document.stream(), attrgetter("text_id")):
        token_count, checksum, span = 0, 0, None
        for sentence in sentences:
            token_count += len(sentence)
            checksum += sum([hash(token.form) for token in sentence.tokens])
            positions = {*(span or ()), *map(get_position, (sentence.tokens[i] for i in (0, -1)))}
            positions.discard(None)
            span = (min(positions), max(positions)) if positions else None
        segments.append(TextSegment(text_id, token_count, checksum, span))
    return segments


def write_texts(
    document: Document, segments: list[TextSegment], text_ids: Collection[str | None], path: Path
) -> Path:
    """Write the texts with `text_ids`, and return `path`, or its sibling in another format."""
    indices = {index for index, segment in enumerate(segments) if segment.text_id in text_ids}
    if len(indices) == len(segments):
        return copy_file(document.source.path, path)
    selected, spans = [segments[i] for i in indices], [s.span for s in segments if s.span]
    with open_destination(path) as stream:
        is_copied = len(spans) == len(segments) and copy_segments(document, spans, indices, stream)
    excerpt = Document(Source(path, path.name, document.source.options), document.format)
    if is_copied and _has_same_tokens(excerpt, selected):
        return path
    path.unlink()

    contents = document.inspect_contents()
    for format in [document.format, "jsonl"] if FORMATS[document.format].is_table else ["jsonl"]:
        if format != document.format:
            path = path.with_name(f"{get_uncompressed_name(path)}.{format}")
        with open_destination(path) as stream:
            target = WriteTarget(stream, path.name, contents.fields, None, contents.other_columns)
            sentences = (s for s in document.stream() if s.text_id in text_ids)
            get_writer(FORMATS[format]).write(sentences, target)
        if _has_same_tokens(read(path, format), selected):
            warn(
                f"{document.source.name}: Its texts cannot be copied verbatim, so its parts are "
                f"new {format} files. They have its tokens and annotation, but not its layout."
            )
            return path
        path.unlink()
    message = "Splitting this file would change the tokens of its texts."
    raise OutputError(message, "Save each text as a separate file.", document.source.name)


def copy_file(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copyfile(source, target)


def _has_same_tokens(excerpt: Document, expected: Sequence[TextSegment]) -> bool:
    """Read `excerpt` back. Text ids are ignored, since TEI numbers the texts that have none."""
    with warnings.catch_warnings(action="ignore", category=PostilWarning):
        try:
            actual = find_segments(excerpt)
        except InputError:
            return False
    keys = attrgetter("token_count"), attrgetter("checksum")
    return all(sum(map(key, actual)) == sum(map(key, expected)) for key in keys)
