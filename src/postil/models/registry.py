"""Loading and caching models, and selecting one automatically."""

import logging
import threading
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from postil.document import Sentence, Token
from postil.errors import InputError, UsageError
from postil.formats import Document
from postil.models import language_id
from postil.models.index import AUTO, ModelName, find_model, is_auto, list_bundled_paths
from postil.models.language_id import Fit, LanguageCheck, UnigramSample, sample_opening
from postil.models.model import Model, TextInput, iter_sentences


class ModelRegistry:
    """A thread-safe LRU cache of models, each loaded with the same user lexicon."""

    def __init__(
        self, lexicon: str | PathLike[str] | None = None, strict: bool = False, max_size: int = 8
    ) -> None:
        self._word_list = None
        if lexicon is not None:
            from postil.formats.wordlist import read_word_list

            self._word_list = read_word_list(lexicon)
        elif strict:
            raise UsageError("Strict mode needs a lexicon.", "Name one with --lexicon.")
        self.lexicon_paths = () if lexicon is None else (Path(lexicon).absolute(),)
        self._strict = strict
        self._max_size = max_size
        self._models: dict[Path, Model] = {}
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_models": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def load(self, path: Path) -> Model:
        with self._lock:
            model = self._models.pop(path) if path in self._models else self._open(path)
            self._models[path] = model
            if len(self._models) > self._max_size:
                del self._models[next(iter(self._models))]
        return model

    def select(self, text: TextInput | Document) -> Model:
        """Load the bundled model for the language of `text`. Raise InputError if there is none."""
        return self.select_with_sample(text)[0]

    def select_with_sample(
        self, text: TextInput | Document, is_logged: bool = False
    ) -> tuple[Model, UnigramSample]:
        text = text if isinstance(text, str | Document) else list(text)
        sample, _ = sample_opening(iter_sentences(text))
        model = self.load(language_id.find_best_bundled_model(sample))
        # The sample was tokenized without the model's elisions, so `check_fit` has the last word.
        if model.is_mismatch(sample) and not model.check_fit(text).fits:
            raise InputError(
                f"No bundled model has the language of the text; {model.card.name} is nearest.",
                "Name a model to tag it anyway, or train one on text of its kind.",
                text.source.name if isinstance(text, Document) else None,
            )
        if is_logged and isinstance(text, Document):
            logging.getLogger("postil").info("%s: using %s", text.source.name, model.card.name)
        return model, sample

    def _open(self, path: Path) -> Model:
        model = Model.open(path)
        if self._word_list:
            model.set_user_lexicon(self._word_list, self._strict)
            model.source_paths += self.lexicon_paths
        return model


class ModelSelector:
    """`auto`: tags each text with the bundled model that matches it. The methods are `Model`'s."""

    def __init__(self, registry: ModelRegistry) -> None:
        self.source_paths = (*list_bundled_paths(), *registry.lexicon_paths)
        self._registry = registry
        self._options: dict[str, Any] = {"language_check": LanguageCheck()}

    def chosen_for(self, text: TextInput | Document) -> Model:
        return self._registry.select(text)

    def check_fit(self, text: TextInput | Document) -> Fit:
        text = text if isinstance(text, str | Document) else list(text)
        sample, _ = sample_opening(iter_sentences(text))
        return self._registry.load(language_id.find_best_bundled_model(sample)).check_fit(text)

    def tag(self, text: TextInput, **options: Any) -> list[Token]:
        text = text if isinstance(text, str) else list(text)
        model, sample = self._registry.select_with_sample(text)
        return model.tag(text, sample=sample, **self._options | options)

    def annotate(self, document: Document, **options: Any) -> Document:
        model, sample = self._registry.select_with_sample(document, is_logged=True)
        return model.annotate(document, sample=sample, **self._options | options)

    def annotate_sentences(
        self, sentences: Iterable[Sentence], **options: Any
    ) -> Iterator[Sentence]:
        sample, sentences = sample_opening(sentences)
        model = self._registry.select([sample.forms] if sample.forms else [])
        return model.annotate_sentences(sentences, sample=sample, **self._options | options)

    def __repr__(self) -> str:
        return f"<postil model selector {AUTO!r}>"


Tagger = Model | ModelSelector


def load_model(
    model: ModelName, *, lexicon: str | PathLike[str] | None = None, strict: bool = False
) -> Tagger:
    """Load a model by its path, or a bundled one by its name or language code.

    `auto` selects a bundled model for each text. `lexicon` is a file of headwords, or of forms with
    their analyses, that guides the lemmatizer; with `strict`, it predicts no other lemmas.
    """
    registry = ModelRegistry(lexicon, strict)
    return ModelSelector(registry) if is_auto(model) else registry.load(find_model(model))


def open_model(model: ModelName | Tagger) -> Model:
    """Return exactly one model, for uses that cannot select one per text."""
    if isinstance(model, ModelSelector) or is_auto(model):
        message = "auto selects a model for each text, so it can only tag and be evaluated."
        raise UsageError(message, "Name one model; postil models lists them.")
    return model if isinstance(model, Model) else Model.open(find_model(model))
