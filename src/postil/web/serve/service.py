"""What all routes share: the served models, the limits and the worker threads."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, cast
from urllib.parse import quote

import anyio
from fastapi import Depends, Request, Response

from postil.document import MAX_SENTENCE_TOKENS, Sentence
from postil.errors import ModelError, UsageError, collect_warnings
from postil.formats import Document
from postil.models import index, registry
from postil.models.card import ModelCard
from postil.models.language_id import LanguageCheck
from postil.models.model import Model, TextInput, iter_sentences
from postil.utils.gc_tuning import reduce_gc_frequency
from postil.web.errors import CLIENT_CLOSED_REQUEST
from postil.web.serve.limits import RequestLimits

WORKER_COUNT = 4
_MAX_HEADER_WARNINGS, _MAX_HEADER_WARNING_LENGTH = 5, 400


@dataclass(frozen=True)
class ServedModel:
    """A shared model under its name on the server. Each call checks the text's language anew."""

    name: str
    model: Model
    limits: RequestLimits

    def segment_text(self, text: str, with_refs: bool = False) -> Iterable[Sentence]:
        return iter_sentences(text, self.model.elisions, with_refs)

    def annotate(self, document: Document, **options: Any) -> Document:
        return self.model.annotate(document, language_check=LanguageCheck(), **options)

    def annotate_sentences(
        self, sentences: Iterable[Sentence], nbest: int = 0, fields: tuple[str, ...] | None = None
    ) -> Iterator[Sentence]:
        """Yield each non-empty sentence. A long one is tagged in parts, to bound the memory."""

        def split_sentences() -> Iterator[Sentence]:
            for sentence in self.limits.limit_sentences(sentences):
                for start in range(0, len(sentence), MAX_SENTENCE_TOKENS):
                    end = start + MAX_SENTENCE_TOKENS
                    completed = sentence if end >= len(sentence) else None
                    yield Sentence(sentence.tokens[start:end], origin=completed)

        options: dict[str, Any] = {"runners_up": nbest, "language_check": LanguageCheck()}
        parts = self.model.annotate_sentences(split_sentences(), fields=fields, **options)
        return (part.origin for part in parts if part.origin is not None)

    def build_headers(self, warnings: list[str]) -> dict[str, str]:
        """Return the model's name and the warnings, shortened since clients limit headers."""
        shortened = [text[:_MAX_HEADER_WARNING_LENGTH] for text in warnings[:_MAX_HEADER_WARNINGS]]
        return {"Postil-Model": quote(self.name), "Postil-Warnings": json.dumps(shortened)}


class TaggingService:
    def __init__(self, models: Sequence[str], limits: RequestLimits) -> None:
        """Serve `models`, which load at once, and the bundled ones. The first is the default."""
        self.limits, self._workers = limits, anyio.CapacityLimiter(WORKER_COUNT)
        bundled = index.read_bundled_cards()
        self._registry = registry.ModelRegistry(max_size=len(models) + len(bundled))
        self._paths: dict[str, Path] = {}
        self.cards: dict[str, ModelCard] = {}
        for path in (index.find_model(name) for name in models if not index.is_auto(name)):
            card, name = self._registry.load(path).card, path.stem.lower()
            if name == index.AUTO or not self._paths.setdefault(name, path).samefile(path):
                raise UsageError(f"Another model is named {name}.", "Rename this file.", path)
            self.cards[name] = card
        for path, card in bundled.items():
            self._paths.setdefault(path.stem, path)
            self.cards.setdefault(path.stem, card)
        is_auto = not models or index.is_auto(models[0])
        self.default_model = index.AUTO if is_auto else next(iter(self.cards))

    def select_model(self, requested: str | None, text: TextInput | Document) -> ServedModel:
        """Resolve a name, a language code or `auto`. A request can never name a path."""
        requested = (requested or self.default_model).lower()
        if requested == index.AUTO:
            model = self._registry.select(text)
            return ServedModel(model.card.name, model, self.limits)
        if name := index.resolve_name(requested, self.cards):
            return ServedModel(name, self._registry.load(self._paths[name]), self.limits)
        hint = f"Its models are {', '.join([*self.cards, index.AUTO])}."
        raise ModelError(f"This server has no model named {requested!r:.100}.", hint)

    async def run_in_worker(
        self, request: Request, handle: Callable[[list[str]], Response]
    ) -> Response:
        """Call `handle(warnings)` in a thread, until the client disconnects.

        The body must have been read. `warnings` collects the warnings, which are not logged.
        """

        def run_handler() -> Response:
            with reduce_gc_frequency(), collect_warnings() as warnings:
                return handle(warnings)

        async def cancel_on_disconnect() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            tasks.cancel_scope.cancel()

        result: Response | Exception = Response(status_code=CLIENT_CLOSED_REQUEST)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(cancel_on_disconnect)
            try:
                result = await anyio.to_thread.run_sync(run_handler, limiter=self._workers)
            except Exception as error:  # The task group would wrap it in an ExceptionGroup.
                result = error
            tasks.cancel_scope.cancel()
        try:
            if isinstance(result, Exception):
                raise result
            return result
        finally:
            del result  # A reference cycle through the traceback would retain the upload.


async def _get_service(request: Request) -> TaggingService:
    return cast(TaggingService, request.app.state.service)


Service = Annotated[TaggingService, Depends(_get_service)]
