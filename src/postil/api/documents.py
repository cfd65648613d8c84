"""Reading the files, directories and documents that a caller passes as a corpus."""

from collections.abc import Iterable
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from postil.document import Sentence
from postil.formats import Document, list_input_files, read

if TYPE_CHECKING:
    from postil.models.registry import Tagger

PathLikeName = str | PathLike[str]
CorpusInput = PathLikeName | Document | Iterable[PathLikeName | Document]
"""Files, directories, or documents from `read`, which takes any options that a file needs."""


def read_documents(corpus: CorpusInput) -> list[Document]:
    items = [corpus] if isinstance(corpus, str | PathLike | Document) else corpus
    return [
        document
        for item in items
        for document in (
            [item] if isinstance(item, Document) else map(read, list_input_files([item]))
        )
    ]


def read_texts(documents: Iterable[Document]) -> list[list[Sentence]]:
    """Return the sentences of each text. A document has one text per run of equal `text_id`."""
    return [
        list(text)
        for document in documents
        for _, text in groupby(document.stream(), lambda sentence: sentence.text_id)
    ]


def list_read_paths(documents: Iterable[Document], *models: "Tagger | None") -> list[Path]:
    """Return the files that a run over `documents` with `models` reads, for `check_output`."""
    paths = [path for model in models if model for path in model.source_paths]
    for document in documents:
        paths += [document.source.path, *document.list_dependencies()]
    return paths


def format_file_names(documents: list[Document]) -> str:
    """List the first file names, without their directories, which a model card must not reveal."""
    names = [Path(document.source.name).name for document in documents]
    names = [name.encode(errors="replace").decode() for name in names]  # They may not be UTF-8.
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
