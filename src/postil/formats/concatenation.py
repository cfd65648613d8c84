"""Several documents in one output, each as a separate text."""

import io
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import BinaryIO, cast

from postil.document import Sentence
from postil.errors import UsageError
from postil.fields import sort_fields
from postil.formats.conversion import ConversionLosses, get_writer
from postil.formats.dialects import Dialect
from postil.formats.document import Document, open_output
from postil.formats.output import Destination, get_destination_name, open_destination
from postil.formats.registry import Format, SourceContents, WriteTarget, get_uncompressed_name
from postil.utils.gc_tuning import reduce_gc_frequency


@reduce_gc_frequency()
def write_concatenated(
    documents: Sequence[Document],
    target: Destination,
    format: str | None = None,
    *,
    dialect: str | None = None,
) -> None:
    """Write `documents` to one `target`. A text without an id gets its file's name as one."""
    if len(documents) == 1:
        documents[0].write(target, format, dialect=dialect)
        return
    name = get_destination_name(target)
    output, output_dialect = _select_common_output(documents, name, format, dialect)
    for document in documents:
        document.check_destination(target)
    sources = [document.source for document in documents]
    text_ids = _build_text_ids(documents)
    if output.name == "conllu" and all(item.is_patched_output(output.name) for item in documents):
        from postil.formats.conllu.concatenation import concatenate_files

        files = zip(text_ids, map(_iter_patched_lines, documents), strict=True)
        with open_destination(target, sources) as stream:
            stream.writelines(map(str.encode, concatenate_files(files)))
        return
    contents = [document.inspect_contents(output, output_dialect) for document in documents]
    fields = documents[0].output_fields or sort_fields(f for item in contents for f in item.fields)
    columns = {column: column for item in contents for column in item.other_columns}
    streams = map(partial(_iter_sentences, list(columns)), documents, text_ids, contents)
    dialect = output_dialect.name if output_dialect else None
    with open_output(target, documents, output.name) as stream:
        write_target = WriteTarget(stream, name, fields, dialect=dialect, other_columns=columns)
        get_writer(output).write(chain.from_iterable(streams), write_target)
    for document, item in zip(documents, contents, strict=True):
        ConversionLosses(item, output, output_dialect).warn(document.source.name)


def _select_common_output(
    documents: Sequence[Document], name: str, format: str | None, dialect: str | None
) -> tuple[Format, Dialect | None]:
    outputs = [document.select_output_format(name, format, dialect) for document in documents]
    names = sorted({output.name for output, _ in outputs})
    if len(names) != 1 or not outputs[0][0].can_concatenate:
        message = f"{len(documents)} inputs cannot share one {' and '.join(names)} output."
        raise UsageError(message, "Name a directory, as in -o tagged/, or use --to tsv.")
    return outputs[0]


def _build_text_ids(documents: Sequence[Document]) -> list[str]:
    """Return the stems of the file names, or the paths if the stems are not unique."""
    stems = [get_uncompressed_name(document.source.name).stem for document in documents]
    return stems if len(set(stems)) == len(stems) else [d.source.name for d in documents]


def _iter_sentences(
    columns: list[str], document: Document, text_id: str, contents: SourceContents
) -> Iterator[Sentence]:
    """Yield the sentences, with their custom cells keyed by the output's `columns`."""
    keys = contents.other_columns.items()
    for sentence in document.stream():
        tokens = sentence.tokens
        if columns:
            tokens = [replace(token, origin=dict.fromkeys(columns, "")) for token in tokens]
            for new, old in zip(tokens, sentence.tokens, strict=True):
                new.origin.update({column: old.origin[key] for column, key in keys if old.origin})
        yield Sentence(tokens, sentence.text_id or text_id, sentence.origin)


def _iter_patched_lines(document: Document) -> Iterator[str]:
    """Yield the lines of the patched source, so that its syntax and comments are kept."""
    with tempfile.TemporaryFile() as temp_file:
        document.write(cast(BinaryIO, temp_file), document.format)
        temp_file.seek(0)
        yield from io.TextIOWrapper(temp_file, document.source.encoding)
