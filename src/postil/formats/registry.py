"""The formats with their capabilities, and the protocols that a format's module implements."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, cast, runtime_checkable

from postil.document import Analyses, Sentence
from postil.errors import UsageError
from postil.fields import ALL_FIELDS, GROUP, LEMMA, TABLE_LAYERS
from postil.formats.source import Source
from postil.formats.token_edit import TokenEdit

if TYPE_CHECKING:
    from postil.tagsets.tagset import Tagset


@dataclass(frozen=True, slots=True)
class WriteTarget:
    stream: BinaryIO
    name: str
    """The output's name, for messages."""
    fields: tuple[str, ...]
    """The fields to write besides the form, in the order of `FIELDS`."""
    dialect: str | None = None
    other_columns: Mapping[str, int | str] = field(default_factory=dict)
    """The custom columns of a source table, each with its key into `Token.origin`."""
    optional_fields: tuple[str, ...] = ()
    """Fields that a table gets only if it has a column for them."""
    with_ranges: bool = False
    """Whether new CoNLL-U gets each token's source offsets, as `TokenRange`."""
    replaces_forms: bool = False
    """Whether running text has each token's `norm` in place of its form."""


@dataclass(frozen=True, slots=True)
class SourceContents:
    """What a source contains besides its forms."""

    fields: tuple[str, ...] = ()
    other_columns: Mapping[str, int | str] = field(default_factory=dict)
    structure: tuple[str, ...] = ()
    """Descriptions of what only the source's format can store."""
    has_part_forms: bool = False


class Reader(Protocol):
    def read(self, source: Source) -> Iterator[Sentence]:
        """Yield the sentences of `source`. No sentence and no form is empty."""


@runtime_checkable
class Writer(Protocol):
    def write(self, sentences: Iterable[Sentence], target: WriteTarget) -> None:
        """Write a new file from `sentences`, which may come from any format."""


@runtime_checkable
class Patcher(Protocol):
    def patch(self, source: Source, sentences: Iterable[Sentence], target: WriteTarget) -> None:
        """Copy `source` to `target`, with `target.fields` set from the tokens.

        `sentences` are those that `read` yielded, in order. Where a token has no label in a
        field, or the label that it was read with, the bytes of the source do not change.
        """


@runtime_checkable
class Inspector(Protocol):
    def inspect_contents(self, source: Source) -> SourceContents:
        """Describe `source`. Without this method, a conversion reads it an additional time."""


@runtime_checkable
class Retokenizer(Protocol):
    def retokenize(
        self, source: Source, edits: Sequence[TokenEdit], target: WriteTarget
    ) -> list[TokenEdit]:
        """Copy `source` to `target` with `edits` applied; return those that cannot be applied."""


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    module_name: str
    """`module` or `module:object` under `postil.formats`, imported on first use."""
    suffixes: tuple[str, ...] = ()
    """File name suffixes, the default one first."""
    fields: tuple[str, ...] = ALL_FIELDS
    structure: tuple[str, ...] = ()
    """Descriptions of what it stores besides tokens, which a conversion drops."""
    outputs_tsv: bool = False
    """Whether the default output of such an input is `tsv`."""
    is_table: bool = False
    is_sheet: bool = False
    """Whether it is a spreadsheet's table, with rows of cells and no lines of markup."""
    is_xml: bool = False
    can_concatenate: bool = False
    has_spacing: bool = True
    has_custom_columns: bool = False
    has_part_forms: bool = False
    """Whether it stores the form of each part of a contraction."""
    has_editable_parts: bool = False
    """Whether a retokenizer can add and remove such parts, which then need forms."""
    text_start: str | None = None
    """A pattern for the first line of a text, in a line-based format."""
    retokenizer_name: str | None = None
    """The module with `retokenize`, if it is not the format's own."""
    retokenizes_annotated: bool = False
    """Whether tokens are split and joined after annotation, which creates their elements."""
    references_name: str | None = None
    """The module with `read_references`, which returns each citation with its byte offset."""
    label_mapper_name: str | None = None
    """The module with `map_labels`, if the format stores both tag families in one place."""

    @property
    def module(self) -> Reader:
        return cast(Reader, _import_submodule(self.module_name))

    @property
    def retokenizer(self) -> Retokenizer | None:
        module = _import_submodule(self.retokenizer_name or self.module_name)
        return module if isinstance(module, Retokenizer) else None

    def read_references(self, source: Source) -> list[tuple[int, str | None]]:
        name = self.references_name
        return _import_submodule(name).read_references(source) if name else []

    def map_labels(self, analyses: Analyses, tagset: "Tagset") -> Analyses:
        """Return `analyses`, as read from this format, in the layers of `tagset`."""
        if self.label_mapper_name:
            analyses = _import_submodule(self.label_mapper_name).map_labels(analyses, tagset)
        return analyses


def _import_submodule(name: str) -> Any:
    module_name, _, attribute = name.partition(":")
    module = import_module(f"postil.formats.{module_name}")
    return getattr(module, attribute) if attribute else module


_MARKUP, _LAYOUT, _SYNTAX = ("the markup",), ("the page layout",), ("the syntax",)
_CORPUS_FIELDS = (*TABLE_LAYERS, LEMMA)
_Capabilities = dict[str, Any]
_PLAIN: _Capabilities = {"fields": (), "outputs_tsv": True, "can_concatenate": True}
_TABLE: _Capabilities = {"is_table": True, "has_custom_columns": True}
_DELIMITED: _Capabilities = _TABLE | {
    "can_concatenate": True,
    # In a spreadsheet's table, markup is a cell, which may have quotes and empty neighbours.
    "text_start": r"""[\s"',;]*<(?:text|doc|p|s)[\s>]""",
}
_SHEET: _Capabilities = {"is_sheet": True, "has_spacing": False}
_XML: _Capabilities = {"structure": _MARKUP, "is_xml": True}
_OCR: _Capabilities = {"fields": (), "structure": _LAYOUT, "outputs_tsv": True}
_TREES: _Capabilities = {"fields": _CORPUS_FIELDS, "structure": _SYNTAX, "outputs_tsv": True}
_FORMATS = (
    Format("text", "plain.text", (".txt",), **_PLAIN),
    Format("tokens", "plain.tokens", (".tokens",), has_spacing=False, **_PLAIN),
    Format("tsv", "tables.formats:TSV", (".tsv", ".tab"), has_spacing=False, **_DELIMITED),
    Format("csv", "tables.formats:CSV", (".csv",), **_DELIMITED, **_SHEET),
    Format("xlsx", "xlsx", (".xlsx",), **_TABLE, **_SHEET),
    Format("vertical", "tables.formats:VERTICAL", (".vrt", ".vert", ".vertical"), **_DELIMITED),
    Format(
        "conllu",
        "conllu",
        (".conllu",),
        can_concatenate=True,
        has_part_forms=True,
        has_editable_parts=True,
        text_start=r"#(?!\s*global\.)",
        retokenizer_name="conllu.retokenize",
        label_mapper_name="conllu.fields",
    ),
    Format(
        "jsonl",
        "jsonl",
        (".jsonl", ".ndjson"),
        can_concatenate=True,
        has_custom_columns=True,
        text_start=r"\S",
        retokenizer_name="jsonl.retokenize",
    ),
    Format(
        "tei",
        "tei",
        (".tei.xml", ".tei"),
        retokenizer_name="tei.retokenize",
        retokenizes_annotated=True,
        references_name="tei.references",
        label_mapper_name="tei.retokenize",
        **_XML,
    ),
    Format(
        "cora",
        "cora",
        (".cora.xml",),
        has_part_forms=True,
        references_name="cora.references",
        **_XML,
    ),
    Format("folia", "folia", (".folia.xml", ".folia"), **_XML),
    Format("docx", "docx", (".docx",), fields=(), outputs_tsv=True),
    Format("page", "ocr.page", **_OCR),
    Format("alto", "ocr.alto", **_OCR),
    Format("treebank", "treebanks.treebank", is_xml=True, **_TREES),
    Format("penn", "treebanks.penn", (".psd", ".mrg"), text_start=r"\(", **_TREES),
    Format("tiger", "treebanks.tiger", is_xml=True, **_TREES),
    Format("conll09", "treebanks.conll09", (".conll09",), **_TREES),
    Format(
        "gysseling",
        "treebanks.gysseling",
        fields=(*_CORPUS_FIELDS, GROUP),
        structure=_MARKUP,
        outputs_tsv=True,
        text_start=r".*<header>",
    ),
)
FORMATS = {format.name: format for format in _FORMATS}
FORMAT_NAMES = tuple(FORMATS)


def get_format(name: str) -> Format:
    if name.lower() not in FORMATS:
        hint = f"The formats are {', '.join(FORMAT_NAMES)}."
        raise UsageError(f"There is no format '{name}'.", hint)
    return FORMATS[name.lower()]


def get_uncompressed_name(path: str | PurePath) -> PurePath:
    """Return the file name of `path`, without `.gz`."""
    name = PurePath(PurePath(path).name)
    return PurePath(name.stem) if name.suffix.lower() == ".gz" else name


def has_xml_suffix(path: str | PurePath) -> bool:
    return get_uncompressed_name(path).suffix.lower() == ".xml"


def get_format_by_suffix(path: str | PurePath) -> str | None:
    """Return the format that the suffix of `path` implies. `.txt` and `.xml` imply none."""
    name = get_uncompressed_name(path).name.lower()
    matches = (format.name for format in _FORMATS if name.endswith(format.suffixes))
    return next((format for format in matches if format != "text"), None)
