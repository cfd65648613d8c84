"""`index`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from postil.api.documents import CorpusInput, PathLikeName, list_read_paths, read_documents
from postil.errors import InputError, PostilError, UsageError, warn
from postil.fields import LEMMA
from postil.formats import Document
from postil.headwords import find_dictionary
from postil.indexing.builder import IndexBuilder, list_file_labels
from postil.indexing.collation import select_collation
from postil.indexing.entries import MIN_CONFIDENCE, UNCERTAIN_MARK, IndexContents
from postil.indexing.word_index import Index, check_index_path
from postil.models.index import AUTO
from postil.models.language_id import MIN_WORD_COUNT, sample_opening
from postil.models.registry import Tagger, load_model

_MAX_TITLE_FILES = 3


def index(
    corpus: CorpusInput,
    output: PathLikeName | None = None,
    *,
    model: Tagger | PathLikeName | None = None,
    overwrite: bool = False,
    title: str | None = None,
    force: bool = False,
) -> Index:
    """Build the word index of `corpus`, and write it to any `output` (see `Index.write`).

    `model` fills in the labels that the input lacks, or replaces all if `overwrite` is set. Without
    it, a file with lemmas is indexed as it is, and any other is tagged as by `auto`.
    """
    if overwrite and model is None:
        raise UsageError("overwrite needs a model.", "Name one with -m.")
    documents = read_documents(corpus)
    tagger = model if isinstance(model, Tagger) else load_model(AUTO if model is None else model)
    inputs = list_read_paths(documents, tagger)
    if output is not None:
        check_index_path(Path(output), inputs, force)
    result = build_index(
        documents,
        tagger,
        tags_all=model is not None,
        title=title,
        inputs=inputs,
        overwrite=overwrite,
    )
    if output is not None:
        result.write(output, force=force)
    return result


def build_index(
    documents: Sequence[Document],
    tagger: Tagger,
    *,
    tags_all: bool = True,
    title: str | None = None,
    inputs: Sequence[Path] = (),
    **annotate_options: Any,
) -> Index:
    """Index `documents`. Unless `tags_all` is set, `tagger` tags only those without lemmas."""
    builder, languages, credits = IndexBuilder(), set[str](), {}
    for document in documents:
        if tags_all or not _has_lemmas(document):
            model = tagger.chosen_for(document)
            # A model without lemmas can still add tags to a file that has them.
            if LEMMA not in model.card.fields and not _has_lemmas(document):
                message = f"The model {model.card.name} predicts no lemmas, and this file has none."
                raise UsageError(message, "Name another model with -m.", document.source.name)
            document = model.annotate(document, **annotate_options)
            codes, mapping = model.card.languages, model.tag_mapping
            credits[model.card.name] = model.card.credit
        else:
            codes, mapping = _identify_language(document, tagger), None
        builder.add_document(document.add_references(), mapping, find_dictionary(codes))
        languages.update(codes[:1])
    if not builder.word_count:
        name = documents[0].source.name if len(documents) == 1 else None
        raise InputError("There is no word with a lemma to index.", "Check the input.", name)
    for name, count in builder.unlemmatized_counts.items():
        hint = "" if tags_all else " Tag them too with -m MODEL."
        warn(f"{name}: Words without a lemma are not indexed: {count:,}.{hint}")
    sections = builder.build_sections(select_collation(languages))
    notes = _list_notes(builder, sum(map(len, sections.values())))
    notes += [f"Tagged by postil's model {name}. {text}".strip() for name, text in credits.items()]
    contents = IndexContents(
        title=title or _format_title(documents),
        language=languages.pop() if len(languages) == 1 else None,
        sections=sections,
        notes=notes,
    )
    return Index(contents, builder.word_count, list(credits), inputs)


def _has_lemmas(document: Document) -> bool:
    return any(token.lemma for sentence in document.stream() for token in sentence)


def _identify_language(document: Document, tagger: Tagger) -> list[str]:
    """Return the codes of the language of `document`, if a model of `tagger` matches it."""
    sample, _ = sample_opening(document.stream())
    if sample.word_count < MIN_WORD_COUNT:  # Any model would be reported to match.
        return []
    with suppress(PostilError):  # No model matches.
        model = tagger.chosen_for(document)
        if model.check_fit(document).fits:
            return model.card.languages
    return []


def _format_title(documents: Sequence[Document]) -> str:
    labels = [*list_file_labels(document.source.name for document in documents).values()]
    is_listed = len(labels) <= _MAX_TITLE_FILES
    return f"Index of {', '.join(labels) if is_listed else f'{len(labels):,} files'}"


def _list_notes(builder: IndexBuilder, entry_count: int) -> list[str]:
    if all(text.has_refs for text in builder.texts):
        numbering = "References follow the edition's numbering."
    else:
        numbering = "Where a text has no numbering, references are to the lines of its file."
    if any(text.has_confidences for text in builder.texts):
        legend = f"{UNCERTAIN_MARK} marks a lemma whose probability is under {MIN_CONFIDENCE:.0%}."
    else:
        legend = "The input has no confidences, so uncertain lemmas are not marked."
    return [f"{entry_count:,} entries for {builder.word_count:,} words. {numbering} {legend}"]
