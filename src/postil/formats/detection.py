"""Detection of a file's format from its name and content."""

import re
from xml.parsers import expat

from postil.errors import InputError, warn
from postil.formats.dialects import DIALECTS
from postil.formats.registry import get_format_by_suffix, has_xml_suffix
from postil.formats.source import ReadOptions, Source
from postil.formats.tables.header import detect_table_format, is_headerless_table

_UNSUPPORTED_SIGNATURES = {
    b"%PDF-": ("a PDF", "Save its text as plain text or TEI."),
    b"{\\rtf": ("an RTF document", "Save it as plain text."),
    b"\xd0\xcf\x11\xe0": (
        "an old or password-protected Office file",
        "Save it as .docx or .xlsx without a password, or as plain text.",
    ),
    b"PK\x03\x04": (
        "a zip archive, such as an OpenDocument file",
        "Unpack it, or save it as plain text, .docx or .xlsx.",
    ),
}
_NAMESPACES = {
    "tei-c.org/ns": "tei",
    "ilk.uvt.nl/folia": "folia",
    "primaresearch.org/PAGE": "page",
    "loc.gov/standards/alto": "alto",
}
_ROOTS = {
    **dict.fromkeys(("TEI", "TEI.2", "teiCorpus", "teiCorpus.2"), "tei"),
    **dict.fromkeys(("treebank", "proiel"), "treebank"),
    "FoLiA": "folia",
    "PcGts": "page",
    "alto": "alto",
}
# These formats' roots are common words, so an element inside must confirm the format.
_INNER_ELEMENTS = {
    **dict.fromkeys(("cora-header", "layoutinfo", "shifttags"), "cora"),
    **dict.fromkeys(("tok_dipl", "tok_anno", "dipl"), "cora"),
    "terminals": "tiger",
    "teiHeader": "tei",
}
_MAX_SEARCHED_ELEMENTS = 5000
_MAX_SEARCHED_BYTES = 4_000_000
_GYSSELING = re.compile(r"<C \d[^<>\s]*_[^<>]*>|<statushand\s+statushandkode=")
_PENN = re.compile(r"\s*\(\s*(?:ROOT\s*|TOP\s*)?\([A-Z][^\s()]*\s*(?:\([A-Z.,\"']|[^\s()]+\))")
_JSONL = re.compile(r'\s*\{.*"tokens"\s*:\s*\[')
_CONLLU_PLUS = re.compile(r"#\s*global\.columns\s*=(.*)")
_CONLLU_COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
_CONLLU_COMMENT = re.compile(r"# (newdoc\b|sent_id =|text =)")
_CONLL_ID = re.compile(r"(?:\d+_)?\d+(?:[-.]\d+)?")


def detect_format(source: Source) -> str:
    """Return the format in the options of `source`, else the detected one, else `text`."""
    format, dialect = source.options.format or _detect_from_content(source), source.options.dialect
    if format in ("tokens", "tsv") and dialect and DIALECTS[dialect].format == "vertical":
        return "vertical"  # Its tools pass markup lines through.
    return format


def _detect_from_content(source: Source) -> str:
    head = source.read_head()
    implied = get_format_by_suffix(source.name)
    if implied == "xlsx" or (head.startswith(b"PK") and b"xl/" in head):
        return "xlsx"
    if implied == "docx" or (head.startswith(b"PK") and b"word/" in head):
        return "docx"
    for signature, (description, hint) in _UNSUPPORTED_SIGNATURES.items():
        if head.startswith(signature):
            raise InputError(f"This is {description}, which postil cannot read.", hint, source.name)
    text = head.decode(source.encoding, "ignore").lstrip("\ufeff")
    lines = re.split(r"\r\n?|\n", text, maxsplit=200)[:200]
    if not source.options.columns and (conll := _detect_conll_format(lines, source)):
        return conll
    if implied == "tsv" and "\t" not in text and detect_table_format(lines, ReadOptions()) == "csv":
        return "csv"
    if implied in ("tsv", "csv", "vertical", "conllu", "conll09", "jsonl", "tokens"):
        return implied
    if _GYSSELING.search(text) and text.lstrip().startswith("<"):
        return "gysseling"
    if xml := _detect_xml_format(source):
        return xml
    if _JSONL.match(text):
        return "jsonl"
    if _PENN.match(text):
        return "penn"
    if other := implied or detect_table_format(lines, source.options):
        return other
    _reject_unknown_xml(source, text)
    if is_headerless_table(lines):
        warn(
            f"{source.name}: This is read as running text, but it looks like a table. "
            "If it is one, give --columns or --dialect."
        )
    return "text"


def _detect_conll_format(lines: list[str], source: Source) -> str | None:
    if (declared := _CONLLU_PLUS.match(lines[0])) and declared[1].split() != _CONLLU_COLUMNS:
        message = "This is CoNLL-U Plus with custom columns, which postil cannot read."
        raise InputError(message, "Give it CoNLL-U's ten fields, or a header row.", source.name)
    if _CONLLU_COMMENT.match(lines[0]) and not get_format_by_suffix(source.name):
        return "conllu"
    rows = (line.split("\t") for line in lines if line.strip() and not line.startswith("#"))
    first = next(rows, [""])
    if not _CONLL_ID.fullmatch(first[0]):
        return None
    if len(first) == 10 and (first[6] == "_" or first[6].isdecimal()):
        return "conllu"
    if len(first) >= 13 and all(head == "_" or head.isdecimal() for head in first[8:10]):
        return "conll09"
    return None


class _StopParsingError(Exception):
    """Stops the parser; its argument is the detected format, or None."""


def _detect_xml_format(source: Source) -> str | None:
    if not source.read_head().lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n").startswith(b"<"):
        return None
    head = source.read_head(_MAX_SEARCHED_BYTES)
    element_count = 0

    def handle_start(name: str, attributes: dict[str, str]) -> None:
        nonlocal element_count
        element_count += 1
        prefix, _, local = name.rpartition(":")
        namespace = attributes.get(f"xmlns:{prefix}" if prefix else "xmlns", "")
        formats = (format for marker, format in _NAMESPACES.items() if marker in namespace)
        format = next(formats, (_ROOTS if element_count == 1 else _INNER_ELEMENTS).get(local))
        if format or element_count == _MAX_SEARCHED_ELEMENTS:
            raise _StopParsingError(format)

    # Latin-1 takes any byte, and the names that matter are ASCII. A byte-order mark still wins.
    parser = expat.ParserCreate("iso-8859-1")
    parser.StartElementHandler = handle_start
    parser.DefaultHandler = lambda _: None  # With this handler, expat expands no entity in text.
    try:
        parser.Parse(head, len(head) < _MAX_SEARCHED_BYTES)
    except _StopParsingError as stop:
        format: str | None = stop.args[0]
        return format
    except expat.ExpatError as error:
        if _is_declared_xml(source):
            message = f"This is not well-formed XML: {expat.ErrorString(error.code)}."
            hint = "Fix it there, or name the right format with --from."
            raise InputError(message, hint, source.name, error.lineno, error.offset + 1) from error
    return None


def _is_declared_xml(source: Source) -> bool:
    return has_xml_suffix(source.name) or b"<?xml" in source.read_head(16)


def _reject_unknown_xml(source: Source, text: str) -> None:
    is_declared = bool(text.strip()) and _is_declared_xml(source)
    if is_declared and not text.lstrip().startswith("<"):
        message = "This is not XML, as its name says: it does not start with a tag."
        raise InputError(message, "Name its format with --from, such as --from text.", source.name)
    if is_declared or re.match(r"\s*<(!doctype )?html\b", text, re.IGNORECASE):
        root = re.search(r"<([^\W\d][\w:.-]*)", re.sub(r"(?s)<!--.*?(-->|$)", "", text))
        detail = f", with the root element <{root[1]}>," if root else ""
        message = f"This XML{detail} is none of TEI, CorA, FoLiA, PAGE, ALTO, TIGER or a treebank."
        hint = "Name its format with --from, or convert it to TEI or plain text."
        raise InputError(message, hint, source.name)
