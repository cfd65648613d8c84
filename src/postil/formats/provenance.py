"""Recording the model that annotated a file in that file's header."""

import codecs
import html
import io
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple, cast
from xml.parsers import expat

from postil.errors import OutputError, UsageError

_HEADER_PATHS = {"tei": ("teiHeader", "fileDesc"), "folia": ("metadata", "annotations")}
"""The header element, and its child that the record follows."""


class Provenance(NamedTuple):
    """Each value is one line of printable text."""

    postil_version: str
    model: str
    model_version: str
    digest: str
    terms: str
    credit: str

    def to_dict(self) -> dict[str, str]:
        """Return the model's non-empty entries, under the keys that files store."""
        entries = {"model": self.model, "model_version": self.model_version}
        entries |= {"model_sha256": self.digest, "model_terms": self.terms}
        entries |= {"model_credit": self.credit}
        return {key: value for key, value in entries.items() if value}


@contextmanager
def add_provenance(
    stream: BinaryIO, records: Sequence[Provenance], format: str, encoding: str
) -> Iterator[BinaryIO]:
    """Yield a stream whose contents go to `stream`, with those `records` that they lack."""
    if format not in (*_HEADER_PATHS, "conllu"):
        hint = "Write conllu, tei or folia, or omit provenance."
        raise UsageError(f"The format {format} has no header to record provenance in.", hint)
    with tempfile.TemporaryFile() as temp_file:
        yield (buffer := cast(BinaryIO, temp_file))
        buffer.seek(0)
        if format == "conllu":
            _copy_conllu(buffer, stream, records, encoding)
        else:
            _copy_xml(buffer, stream, records, format)


def _copy_conllu(
    source: BinaryIO, target: BinaryIO, records: Sequence[Provenance], encoding: str
) -> None:
    """Append comments to those of the first sentence, since a file has no header of its own."""
    reader, encoder = io.TextIOWrapper(source, encoding, newline=""), codecs.getwriter(encoding)
    writer, comments = encoder(target, "replace"), ""
    while (line := reader.readline()).startswith("#") or line.isspace():
        comments += line
    newline = line[len(line.rstrip("\r\n")) :] or "\n"
    for record in records if line else ():
        entries = {"postil_version": record.postil_version}
        entries |= {f"postil_{key}": value for key, value in record.to_dict().items()}
        block = "".join(f"# {key} = {value}{newline}" for key, value in entries.items())
        comments += "" if block in comments else block
    writer.write(comments + line)
    shutil.copyfileobj(reader, writer)
    reader.detach()


def _copy_xml(
    source: BinaryIO, target: BinaryIO, records: Sequence[Provenance], format: str
) -> None:
    header = _HeaderScanner(source, format)
    source.seek(0)
    head = source.read(header.end_offset)
    # The markup is ASCII, which only UTF-16 encodes differently among the encodings of XML.
    encoding = {0: "utf-16-be", 1: "utf-16-le"}.get(head[-2:].find(0), "ascii")
    format_record = _format_tei if format == "tei" else _format_folia
    blocks = (format_record(record, header.prefix) for record in records)
    blocks = (block.encode("ascii", "xmlcharrefreplace").decode() for block in blocks)
    markup = "".join(block for block in blocks if block.encode(encoding) not in head)
    offset, end, name = header.insert_offset, header.insert_offset, f"{header.prefix}provenance"
    if format == "folia" and markup:
        if header.provenance_span is None:
            markup = f"<{name}>{markup}</{name}>"
        elif header.is_provenance_empty:
            (offset, end), markup = header.provenance_span, f"<{name}>{markup}</{name}>"
        else:
            offset = end = head.rindex("</".encode(encoding), 0, header.provenance_span[1])
    target.write(head[:offset] + markup.encode(encoding) + head[end:])
    shutil.copyfileobj(source, target)


def _format_tei(record: Provenance, prefix: str) -> str:
    paragraphs = "".join(
        f'<{prefix}p n="{key}">{html.escape(value)}</{prefix}p>'
        for key, value in record.to_dict().items()
    )
    return (
        f"<{prefix}encodingDesc><{prefix}appInfo>"
        f'<{prefix}application ident="postil" version="{record.postil_version}">'
        f"<{prefix}label>postil</{prefix}label>{paragraphs}"
        f"</{prefix}application></{prefix}appInfo></{prefix}encodingDesc>"
    )


def _format_folia(record: Provenance, prefix: str) -> str:
    identifier = f"postil.{record.postil_version}.{record.digest[:12]}"
    entries = "".join(
        f'<{prefix}meta id="{key}">{html.escape(value)}</{prefix}meta>'
        for key, value in record.to_dict().items()
    )
    attributes = f'xml:id="{identifier}" name="postil" version="{record.postil_version}"'
    return f'<{prefix}processor {attributes} type="auto">{entries}</{prefix}processor>'


class _HeaderScanner:
    """Finds byte offsets in the first header of an XML file that postil has just written."""

    def __init__(self, source: BinaryIO, format: str) -> None:
        self.prefix, self.insert_offset, self.end_offset = "", 0, 0
        self.provenance_span: tuple[int, int] | None = None
        self.is_provenance_empty = True
        self._header, self._anchor = _HEADER_PATHS[format]
        self._path: list[str] = []
        self._closed_name = ""
        self._parser = parser = expat.ParserCreate()
        parser.UseForeignDTD(True)  # An entity that only the DTD declares is then no error.
        parser.StartElementHandler, parser.EndElementHandler = self._on_start, self._on_end
        parser.DefaultHandler = self._on_markup
        with suppress(StopIteration, expat.ExpatError, ValueError):
            parser.ParseFile(source)
        if not (self.insert_offset and self.end_offset):
            message = f"The file has no {self._header} with {self._anchor} to record provenance in."
            raise OutputError(message, "Add that element to the input, or omit provenance.")

    def _on_markup(self, _: str = "") -> None:
        """Record the end of the child of the header that has just closed."""
        offset = self._parser.CurrentByteIndex
        if self._closed_name == self._anchor:
            self.insert_offset = offset
        elif self._closed_name == "provenance" and self.provenance_span:
            self.provenance_span = self.provenance_span[0], offset
        self._closed_name = ""

    def _on_start(self, name: str, attributes: dict[str, str]) -> None:
        self._on_markup()
        self._path.append(local_name := name.rpartition(":")[2])
        if local_name == "FoLiA" and attributes.get("version", "0").startswith(("0", "1.")):
            message = "FoLiA before version 2 has no element for provenance."
            raise OutputError(message, "Upgrade the input with foliaupgrade, or omit provenance.")
        if self._path[-2:] == [self._header, self._anchor]:
            self.prefix = name.removesuffix(local_name)
        elif self._path[-2:] == [self._header, "provenance"]:
            self.provenance_span = self._parser.CurrentByteIndex, 0
        elif local_name == "processor":
            self.is_provenance_empty = False

    def _on_end(self, _: str) -> None:
        self._on_markup()
        local_name = self._path.pop()
        if local_name == self._header:
            self.end_offset = self._parser.CurrentByteIndex
            raise StopIteration
        if self._path[-1:] == [self._header]:
            self._closed_name = local_name
