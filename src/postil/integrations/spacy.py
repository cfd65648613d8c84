"""The spaCy component `postil`, which spaCy finds through the package's entry point."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.parts_of_speech import IDS  # type: ignore[import-not-found]
from spacy.tokens import Doc
from spacy.tokens import Token as SpacyToken

import postil
from postil.document import Analyses, Sentence, Token, join_labels, split_labels
from postil.fields import CONFIDENCE_FIELDS, FEATS, LEMMA, MORPH, POS, UPOS, XPOS
from postil.models.output_fields import has_field

if TYPE_CHECKING:  # spaCy imports this module for every pipeline, so slow imports are deferred.
    from postil.models.model import Model
    from postil.models.registry import Tagger

_MODEL_FILE_NAME = "model.postil"
_UPOS_TAGS = frozenset(IDS) - {"", "CONJ", "EOL", "SPACE"}
_EXTENSION_NAMES = {field: f"postil_{field}" for field in (MORPH, *CONFIDENCE_FIELDS)}


@Language.factory(
    "postil",
    default_config={"model": "auto", "overwrite": False},
    assigns=["token.tag", "token.pos", "token.morph", "token.lemma"],
)
def make_component(nlp: Language, name: str, model: str, overwrite: bool) -> "SpacyComponent":
    return SpacyComponent(model, overwrite)


class SpacyComponent:
    """Tags spaCy's tokens. A serialized pipeline includes the model, unless that is `auto`."""

    def __init__(self, model_name: str, overwrite: bool) -> None:
        self._model_name, self._overwrite = model_name, overwrite
        for extension in _EXTENSION_NAMES.values():
            SpacyToken.set_extension(extension, default=None, force=True)

    @cached_property
    def _tagger(self) -> "Tagger":
        """Loaded lazily, since `from_disk` may supply a model whose configured path is gone."""
        return postil.load(self._model_name)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        docs = iter(docs)
        while batch := list(islice(docs, batch_size)):
            texts = [self._build_sentences(doc, str(index)) for index, doc in enumerate(batch)]
            for model, group in groupby(texts, self._select_model):
                is_universal = _has_universal_tags(model)
                fields = [field for field in (UPOS, FEATS) if has_field(model, field)] or None
                sentences = (sentence for text in group for sentence in text)
                for sentence in model.annotate_sentences(sentences, fields=fields):
                    for target, token in zip(sentence.origin, sentence.tokens, strict=True):
                        self._set_labels(target, token, is_universal)
            yield from batch

    def _select_model(self, text: list[Sentence]) -> "Model":
        return self._tagger.chosen_for([token.form for token in sentence] for sentence in text)

    def _build_sentences(self, doc: Doc, text_id: str) -> list[Sentence]:
        """Use spaCy's sentence boundaries if it has any. Each `origin` is spaCy's tokens."""
        from postil.text.segmenter import split_sentences
        from postil.text.tokenizer import BreakType

        tokens, newline_count = [], 0
        for source in doc:
            if source.is_space:
                newline_count += source.text.count("\n")
                continue
            token = Token(source.text)
            token.origin = (None, BreakType.LINE, BreakType.PARAGRAPH)[min(newline_count, 2)]
            is_last = source.i + 1 == len(doc)
            token.space_after = bool(source.whitespace_) or (not is_last and source.nbor().is_space)
            if not self._overwrite:
                labels = source.tag_ or None, source.lemma_ or None
                token.analyses = split_labels((POS, LEMMA), labels)
            tokens.append(token)
            newline_count = 0
        if doc.has_annotation("SENT_START"):
            remaining = iter(tokens)
            groups = [[next(remaining) for t in span if not t.is_space] for span in doc.sents]
        else:
            groups = list(split_sentences(tokens))
        sources = (source for source in doc if not source.is_space)
        return [Sentence(span, text_id, [*islice(sources, len(span))]) for span in groups if span]

    def _set_labels(self, target: SpacyToken, token: Token, is_universal: bool) -> None:
        tag, features, upos, lemma = _convert_labels(token.analyses, is_universal)
        if self._overwrite or not target.tag:
            target.tag_ = tag
        if self._overwrite or not target.has_morph():
            target.set_morph(features)  # type: ignore[attr-defined]
        if upos and (self._overwrite or not target.pos):
            target.pos_ = upos
        if self._overwrite or not target.lemma:
            target.lemma_ = lemma
        extensions = target._
        for field, extension in _EXTENSION_NAMES.items():
            extensions.set(extension, getattr(token, field))

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        if isinstance(self._tagger, postil.Model):
            self._tagger.save(Path(path, _MODEL_FILE_NAME))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        if (file := Path(path, _MODEL_FILE_NAME)).exists():
            self._tagger = postil.load(file)
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        with TemporaryDirectory() as directory:
            self.to_disk(directory)
            return b"".join(file.read_bytes() for file in Path(directory).iterdir())

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        with TemporaryDirectory() as directory:
            if data:
                Path(directory, _MODEL_FILE_NAME).write_bytes(data)
            return self.from_disk(directory)

    def __reduce__(self) -> tuple[Any, ...]:
        """Support `n_process` where processes are spawned, as on Windows and macOS."""
        return SpacyComponent, (self._model_name, self._overwrite), {"data": self.to_bytes()}

    def __setstate__(self, state: dict[str, bytes]) -> None:
        self.from_bytes(state["data"])


@lru_cache(maxsize=8)
def _has_universal_tags(model: "Model") -> bool:
    """Return whether all parts of speech are UD's. Another tagset's `PART` may be a participle."""
    tags = model.annotator.tagset.tags
    return all(part.get_label(POS) in _UPOS_TAGS for tag in tags for part in tag)


@lru_cache(maxsize=1 << 16)
def _convert_labels(analyses: Analyses, is_universal: bool) -> tuple[str, str, str, str]:
    """Return spaCy's tag, features, UPOS and lemma. A contraction has its first part's UPOS."""
    first = analyses[0]
    upos = (first.get_label(POS) if is_universal else first.upos) or ""
    tag = join_labels(analyses, POS if first.xpos in (None, "_") else XPOS) or ""
    lemma = join_labels(analyses, LEMMA) or ""
    return tag, _convert_features(analyses), upos if upos in _UPOS_TAGS else "", lemma


def _convert_features(analyses: Analyses) -> str:
    """Return `Name=Value` pairs, as spaCy requires. Any other label is the value of `Morph`."""
    from postil.formats.tables.cells import NO_FEATURES

    labels = filter(None, (part.feats or part.morph for part in analyses))
    pairs = [f.split("=") for label in labels if label not in NO_FEATURES for f in label.split("|")]
    if any(len(pair) != 2 for pair in pairs):
        return f"Morph={str(join_labels(analyses, MORPH)).translate(str.maketrans('|=,', '.:.'))}"
    values: dict[str, set[str]] = {}
    for name, value in pairs:
        values.setdefault(name, set()).update(value.split(","))
    return "|".join(f"{name}={','.join(sorted(values[name]))}" for name in values)
