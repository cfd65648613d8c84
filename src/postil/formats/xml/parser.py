"""Streaming XML parsing with expat, with size limits and error positions."""

from collections.abc import Iterator
from typing import Generic, TypeVar
from xml.parsers import expat

from postil.errors import InputError
from postil.formats.source import Source
from postil.formats.xml.encoding import iter_utf8_chunks
from postil.formats.xml.entities import EXPANSION_ERROR, EntityResolver
from postil.formats.xml.markup import START_TAG

MAX_DEPTH = 256
MAX_MARKUP_BYTES = 10_000_000

_FIX_HINT = "Fix the file here; an XML editor shows what is wrong."
_TRUNCATED = ("The file ends before its XML does.", "Check that it was saved or copied whole.")
_MESSAGES = {
    expat.errors.XML_ERROR_AMPLIFICATION_LIMIT_BREACH: EXPANSION_ERROR,
    expat.errors.XML_ERROR_INVALID_TOKEN: (
        "The XML is not well-formed: this character cannot stand here.",
        "Write & as &amp; and < as &lt;, and remove any control characters.",
    ),
    expat.errors.XML_ERROR_UNDEFINED_ENTITY: (
        "The XML is not well-formed: this entity is not declared.",
        "Declare it in a DOCTYPE, or write the character itself.",
    ),
    expat.errors.XML_ERROR_NO_ELEMENTS: _TRUNCATED,
    expat.errors.XML_ERROR_UNCLOSED_TOKEN: _TRUNCATED,
}

Result = TypeVar("Result")


class Parser(Generic[Result]):
    """Override `start`, `end` and `on_text`, and append to `results`. Then iterate, once.

    In a handler, `self.expat.CurrentByteIndex` and `CurrentLineNumber` give the event's position;
    an entity's expansion has the position of its reference. A subclass keeps its own stack,
    and raises `make_depth_error()` when that grows past `MAX_DEPTH`. An empty file gives no events.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.results: list[Result] = []
        self.expat = expat.ParserCreate("utf-8")
        self.expat.specified_attributes = True
        self.expat.StartElementHandler = self.start
        self.expat.EndElementHandler = self.end
        self.expat.CharacterDataHandler = self.on_text
        self.expat.SkippedEntityHandler = self._handle_skipped_entity
        self.entities = EntityResolver(self.expat, source, self.make_error)

    def start(self, name: str, attributes: dict[str, str]) -> None:
        """Handle a start tag. Names are as written, with their prefixes."""

    def end(self, name: str) -> None:
        """Handle an end tag. For an empty element, the offset is just after it."""

    def on_text(self, text: str) -> None:
        """Handle text. Each line end, entity and character reference starts a new call."""

    def on_chunk(self, chunk: bytes) -> None:
        """Handle `chunk` before it is parsed."""

    def on_unknown_entity(self, name: str) -> None:
        """Raise for an undeclared entity. Override this where the entity cannot matter."""
        raise self.entities.make_undeclared_error(name)

    def make_error(self, problem: str, remedy: str) -> InputError:
        """Return an error at the position of the current event."""
        line, column = self.expat.CurrentLineNumber, self.expat.CurrentColumnNumber + 1
        return InputError(problem, remedy, self.source.name, line, column)

    def make_depth_error(self) -> InputError:
        return self.make_error(
            f"Elements are nested deeper than the limit of {MAX_DEPTH}.",
            "Look for elements that are closed too late.",
        )

    def __iter__(self) -> Iterator[Result]:
        size, is_blank, last_tag = 0, True, b""
        for chunk in iter_utf8_chunks(self.source):
            size += len(chunk)
            is_blank = is_blank and not chunk.removeprefix("\ufeff".encode()).strip()
            self.entities.count_expansion(chunk)
            self.on_chunk(chunk)
            markup = last_tag + chunk
            self._select_start_handler(markup)
            last_tag = markup[markup.rfind(b"<") :][-len(chunk) :]
            yield from self._parse_chunk(chunk)
            if size - self.expat.CurrentByteIndex > MAX_MARKUP_BYTES:
                raise self.make_error(
                    f"A tag or comment is longer than the limit of {MAX_MARKUP_BYTES // 10**6} MB.",
                    "Close it, or move its data to a file of its own.",
                )
        if not is_blank:
            yield from self._parse_chunk(b"")

    def _parse_chunk(self, chunk: bytes) -> Iterator[Result]:
        try:
            self.expat.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            reason = expat.errors.messages[error.code]
            fallback = (f"The XML is not well-formed: {reason}.", _FIX_HINT)
            raise self.make_error(*_MESSAGES.get(reason, fallback)) from error
        yield from self.results
        self.results.clear()

    def _handle_skipped_entity(self, name: str, is_parameter: bool) -> None:
        if not is_parameter:
            self.on_unknown_entity(name)

    def _select_start_handler(self, markup: bytes) -> None:
        """Check start tags if `markup` has an undeclared entity, which expat silently drops."""
        text = markup.decode(errors="replace") if b"&" in markup else ""
        needs_check = self.entities.find_undeclared(text)
        self.expat.StartElementHandler = self._check_start if needs_check else self.start

    def _check_start(self, name: str, attributes: dict[str, str]) -> None:
        self.start(name, attributes)
        if not (attributes and self.entities.may_skip_entities):
            return
        if match := START_TAG.match(self.expat.GetInputContext() or b""):
            for entity in self.entities.find_undeclared(match[2].decode()):
                self.on_unknown_entity(entity)
