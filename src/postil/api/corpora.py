"""`describe`, `split` and `search`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from postil.api.documents import CorpusInput, PathLikeName, read_documents
from postil.corpora.directories import find_parts
from postil.corpora.query import SearchQuery
from postil.corpora.search import Search
from postil.corpora.split import Split, parse_ratios, split_corpus
from postil.corpora.statistics import CorpusStatistics, compute_statistics
from postil.errors import UsageError
from postil.fields import HEADWORD, LEMMA, MORPH, NORM, POS, parse_fields
from postil.formats import Document

if TYPE_CHECKING:
    from postil.models.registry import Tagger

Patterns = str | Sequence[str]
MAX_CONTEXT_SIZE = 1000


def describe(corpus: CorpusInput | Mapping[str, CorpusInput]) -> CorpusStatistics:
    """Count the tokens, types, tags, lemmas and contractions of each part of `corpus`.

    The parts are a directory's train, dev and test, several paths or documents, or the values of a
    mapping. OOV rates are relative to the training part, or else to the first.
    """
    if isinstance(corpus, Mapping):
        names = sorted(corpus, key=lambda name: name != "train")
        return compute_statistics({name: read_documents(corpus[name]) for name in names})
    items = [corpus] if isinstance(corpus, str | PathLike | Document) else list(corpus)
    paths = [Path(item) for item in items if not isinstance(item, Document)]
    if len(paths) == len(items):
        return describe(find_parts(paths))
    return describe({document.source.name: document for document in read_documents(items)})


def split(
    corpus: CorpusInput,
    output: PathLikeName,
    *,
    shares: str | Sequence[float] = "80/10/10",
    seed: int = 0,
    force: bool = False,
) -> Split:
    """Split the files of `corpus` by whole texts into the directory `output`.

    `shares` are the token percentages of train, dev and test, or of train and test; `"creten"` is
    72/8/20. The same corpus and `seed` give the same parts. An earlier split of the corpus in
    `output` is replaced, but a changed or foreign file only with `force`.
    """
    percents = parse_ratios(shares)
    if seed < 0:
        raise UsageError(f"seed must be at least 0, got {seed}.")
    documents = read_documents(corpus)
    if any(document.added_fields for document in documents):
        message = "split copies the source files, so a model's annotation would be lost."
        raise UsageError(message, "Write the annotated documents first, and split those files.")
    return split_corpus(documents, Path(output), percents, seed, force)


def search(
    corpus: CorpusInput,
    *,
    form: Patterns = (),
    lemma: Patterns = (),
    pos: Patterns = (),
    morph: Patterns = (),
    feature: Patterns = (),
    part: Patterns = (),
    norm: Patterns = (),
    headword: Patterns = (),
    regex: bool = False,
    ignore_case: bool = False,
    whole: bool = False,
    context: int = 5,
    model: "Tagger | PathLikeName | None" = None,
    overwrite: bool = False,
    fields: str | Sequence[str] = (),
) -> Search:
    """Find the tokens that meet all conditions. Iterate over the result, or `count` it.

    Patterns have the wildcards `*` and `?`, unless `regex` is set. Of several patterns for a
    field one must match, but of those for `feature` and `part` all. A contraction matches by any
    one of its parts, unless the pattern has a `+` or `whole` is set. `model` tags the text during
    the search, and keeps its labels unless `overwrite` is set. It also adds the output
    `fields`, such as `upos`, to its usual ones.
    """
    conditions = {"form": form, LEMMA: lemma, POS: pos, MORPH: morph, NORM: norm}
    conditions |= {"feature": feature, "part": part, HEADWORD: headword}
    query = SearchQuery(conditions, is_regex=regex, ignore_case=ignore_case, match_joined=whole)
    if not 0 <= context <= MAX_CONTEXT_SIZE:
        raise UsageError(f"context must be from 0 to {MAX_CONTEXT_SIZE:,} tokens, got {context}.")
    if overwrite and model is None:
        raise UsageError("overwrite needs a model.", "Name one with -m.")
    documents = [document.add_references() for document in read_documents(corpus)]
    if model is not None:
        from postil.models.registry import load_model  # Importing ONNX Runtime is slow.

        tagger = load_model(model) if isinstance(model, str | PathLike) else model
        added = [*(parse_fields(fields) if fields else ()), *([HEADWORD] if headword else ())]
        for index, document in enumerate(documents):
            selected = [*tagger.chosen_for(document).card.fields, *added] if added else None
            documents[index] = tagger.annotate(document, overwrite=overwrite, fields=selected)
    return Search(documents, query, context)
