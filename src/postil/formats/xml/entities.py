"""Entity resolution: the allowed sources of declarations, and the limits on expansion."""

import re
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from urllib.parse import unquote
from xml.parsers import expat

from postil.errors import InputError
from postil.formats.source import MemorySource, Source
from postil.formats.xml.encoding import iter_utf8_chunks

MAX_ENTITIES = 10_000
MAX_ENTITY_CHARACTERS = 250_000
MAX_ENTITY_DEPTH = 40
MAX_GROWTH = 100
_BASE_ALLOWANCE = 1_000_000
MAX_DTD_FILES = 200
MAX_DTD_BYTES = 10_000_000

REFERENCE = re.compile(r"&([^\s#&;<>\"']+);")
_PREDEFINED = ("amp", "lt", "gt", "quot", "apos")
_NOT_RELATIVE = re.compile(r"[/\\]|[A-Za-z][\w+.-]*:")
_TEXT_DECLARATION = re.compile(rb"\A(?:\xef\xbb\xbf)?(?:<\?xml\s[^>]*>)?")
_GREEK_NAMES = "a b g d e z ee th i k l m n x o p r s sf t u ph kh ps oh"
_EXPAND_HINT = "Replace the entity by its text in the file itself."
EXPANSION_ERROR = (
    f"Entities expand this file past the limit of {MAX_GROWTH} times its size.",
    _EXPAND_HINT,
)


def _build_iso_declarations() -> bytes:
    """Return the ISO 8879 entity sets, which older DTDs load. HTML adopted most of them."""
    from html.entities import html5

    # A short name of a mathematical sign, such as &par;, is more likely a project's abbreviation.
    texts = {
        name[:-1]: text
        for name, text in html5.items()
        if name.endswith(";") and not (len(name) <= 4 and "\u2060" < text < "\u2c00")
    }
    for name, char in zip(_GREEK_NAMES.split(), "αβγδεζηθικλμνξοπρσςτυφχψω", strict=True):
        texts |= {f"{name}gr": char, f"{name.upper()}gr": char.upper()}
    return "".join(
        f'<!ENTITY {name} "{"".join(f"&#38;#{ord(char)};" for char in text)}">'
        for name, text in texts.items()
    ).encode()


class EntityResolver:
    """Supplies a parser with the declarations at relative paths, and with nothing else."""

    def __init__(
        self, parser: expat.XMLParserType, source: Source, error: Callable[[str, str], InputError]
    ) -> None:
        self.may_skip_entities = False
        """Whether the DTD has external parts, in which case expat skips undeclared entities."""
        self.dtd_paths: list[Path] = []
        """The files that were read, each as its parent's directory joined with its address."""
        self._source = source
        self._make_error = error
        self._parsers = [parser]
        self._values = dict.fromkeys(_PREDEFINED, "")
        self._unread_reasons: list[str] = []
        self._external_subset: str | None = None
        self._entity_count = self._file_count = self._byte_count = self._growth = 0
        self._sizes: dict[str, int] = {}
        self._chunk = b""
        self._allowance = _BASE_ALLOWANCE
        parser.SetBase(str(source.path))
        parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_ALWAYS)
        parser.UseForeignDTD(True)  # Calls `_load_external` at the end of any DTD.
        parser.StartDoctypeDeclHandler = self._start_doctype
        parser.EndDoctypeDeclHandler = self._check_expansion
        parser.EntityDeclHandler = self._declare_entity
        parser.ExternalEntityRefHandler = self._load_external

    def count_expansion(self, chunk: bytes) -> None:
        """Add the expanded size of `chunk`, and check the limits before expat expands it."""
        self._chunk = chunk
        self._allowance += MAX_GROWTH * len(chunk)
        self._check_growth()

    def _check_growth(self) -> None:
        if self._sizes:
            names = REFERENCE.findall(self._chunk.decode())
            self._growth += sum(self._sizes.get(name, 0) for name in names)
            self._source.check_size_limit(self._growth)
            if self._growth > self._allowance:
                raise self._make_error(*EXPANSION_ERROR)

    def find_undeclared(self, markup: str) -> list[str]:
        return [name for name in REFERENCE.findall(markup) if name not in self._values]

    def make_undeclared_error(self, name: str) -> InputError:
        if not self._unread_reasons:
            return self._make_error(
                f"The entity &{name}; is not declared.",
                "Declare it in the DOCTYPE, or write the character itself.",
            )
        hint = "Declare it in the DOCTYPE itself, or give postil tag the file's path."
        if self._source.attachments is not None:
            hint = "Upload that file together with this one."
        elif self._source.has_directory:
            hint = (
                "Save that file beside this one, and name it in the DOCTYPE by its relative path."
            )
        message = f"The entity &{name}; is not declared here, and {self._unread_reasons[0]}."
        return self._make_error(message, hint)

    def _start_doctype(self, name: str, system_id: str | None, *_: object) -> None:
        self._external_subset = system_id

    def _declare_entity(self, name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        self._entity_count += 1
        if self._entity_count > MAX_ENTITIES:
            raise self._make_error(
                f"The DTD declares more than the limit of {MAX_ENTITIES:,} entities.",
                "Remove those that the text does not use.",
            )
        if is_parameter:
            self.may_skip_entities = True
        else:
            self._values[name] = value or ""

    def _load_external(
        self, context: str | None, base: str | None, address: str | None, *_: object
    ) -> int:
        if context is not None:
            raise self._make_inclusion_error(address)
        if address is not None:
            self.may_skip_entities = True
            self._parse_dtd(Path(base or ""), address)
        if self._unread_reasons and address == self._external_subset and len(self._parsers) == 1:
            parser = self._parsers[0].ExternalEntityParserCreate(None)
            parser.EntityDeclHandler = lambda name, *_: self._values.setdefault(name, "")
            parser.Parse(_build_iso_declarations(), True)
        return 1

    def _make_inclusion_error(self, address: str | None) -> InputError:
        return self._make_error(
            f"An entity here stands for {address}, and postil never includes a file or URL.",
            "Put that text in the file itself, or tag the other file on its own.",
        )

    def _parse_dtd(self, base: Path, address: str) -> None:
        parser = self._parsers[-1].ExternalEntityParserCreate(None, "utf-8")
        # If a file is requested as an entity's value, expat reports none of its markup.
        comments: list[str] = []
        parser.CommentHandler = comments.append
        parser.Parse(b"<!---->")
        parser.CommentHandler = None
        if not comments:
            raise self._make_inclusion_error(address)
        relative = unquote(address)
        path = base.parent / relative.replace("\\", "/")
        declarations = b""
        if (attachments := self._source.attachments) and path.name in attachments:
            attachment = MemorySource(path, path.name, content=attachments[path.name])
            if not (declarations := self._read_dtd(attachment) or b""):
                self._unread_reasons.append(f"{address} is empty or cannot be read")
        elif _NOT_RELATIVE.match(relative):
            self._unread_reasons.append(f"postil does not fetch {address}")
        elif not self._source.has_directory:
            self._unread_reasons.append(f"{address} did not come with it")
        elif (contents := self._read_dtd(Source(path, str(path)))) is None:
            self._unread_reasons.append(f"{address} is missing or cannot be read")
        else:
            declarations = contents
            parser.SetBase(str(path))
            self.dtd_paths.append(path)
        self._parsers.append(parser)
        try:
            parser.Parse(declarations, True)
        except expat.ExpatError as error:
            if error.code == expat.errors.codes[expat.errors.XML_ERROR_AMPLIFICATION_LIMIT_BREACH]:
                raise
            self._unread_reasons.append(
                f"{address} is not a well-formed DTD at line {error.lineno}"
            )
        finally:
            self._parsers.pop()

    def _read_dtd(self, source: Source) -> bytes | None:
        try:
            if not (isinstance(source, MemorySource) or source.path.is_file()):
                return None
            self._file_count += 1
            contents = bytearray()
            for chunk in iter_utf8_chunks(source):
                contents += chunk
                if self._byte_count + len(contents) > MAX_DTD_BYTES:
                    break
        except (OSError, InputError):
            return None
        self._byte_count += len(contents)
        is_too_deep = len(self._parsers) > MAX_ENTITY_DEPTH
        if is_too_deep or self._file_count > MAX_DTD_FILES or self._byte_count > MAX_DTD_BYTES:
            raise self._make_error(
                f"The DTD is over the limit of {MAX_DTD_FILES} files, {MAX_ENTITY_DEPTH} levels "
                f"or {MAX_DTD_BYTES // 10**6} MB.",
                "Name a DTD that holds only the entity declarations.",
            )
        return _TEXT_DECLARATION.sub(b"", contents)

    def _check_expansion(self) -> None:
        """Compute each entity's expanded size from the declarations, before any is expanded."""
        references = {name: REFERENCE.findall(value) for name, value in self._values.items()}
        sizes: dict[str, int] = {}
        depths: dict[str, int] = {}
        try:
            order = list(TopologicalSorter(references).static_order())
        except CycleError as error:
            name = error.args[1][0]
            raise self._make_error(f"The entity &{name}; contains itself.", _EXPAND_HINT) from error
        for name in order:
            inner_names = references.get(name, [])
            sizes[name] = len(self._values.get(name, "")) + sum(sizes[used] for used in inner_names)
            depths[name] = 1 + max((depths[used] for used in inner_names), default=0)
            if sizes[name] > MAX_ENTITY_CHARACTERS or depths[name] > MAX_ENTITY_DEPTH:
                raise self._make_error(
                    f"The entity &{name}; expands past the limit of {MAX_ENTITY_CHARACTERS:,} "
                    f"characters or {MAX_ENTITY_DEPTH} levels.",
                    _EXPAND_HINT,
                )
        self._sizes = {name: size for name, size in sizes.items() if size}
        self._check_growth()
