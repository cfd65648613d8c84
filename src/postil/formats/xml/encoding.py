"""Reading an XML file as UTF-8, whichever encoding it declares."""

import codecs
import re
from collections.abc import Iterator

from postil.errors import InputError
from postil.formats.source import Source, get_codec_name

_DECLARATION = re.compile(rb"""<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
# From appendix F of the XML standard. These codecs keep a byte-order mark as a character.
_SIGNATURES = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"<\0": "utf-16-le",
    b"\0<": "utf-16-be",
}


def detect_encoding(source: Source) -> str:
    """Return the codec that the first bytes imply, else `--encoding`, else the declared one."""
    head = source.read_head()
    for signature, codec in _SIGNATURES.items():
        if head.startswith(signature):
            return codec
    declared = _DECLARATION.match(head)
    name = source.options.encoding or (declared[1].decode() if declared else "utf-8")
    try:
        encoded = "<?xml".encode(get_codec_name(name))
        is_ascii_based = encoded.removeprefix(codecs.BOM_UTF8) == b"<?xml"
    except (LookupError, UnicodeError):
        is_ascii_based = False
    if not is_ascii_based:
        raise InputError(
            f"This file cannot be read in the encoding {name}.",
            "Name its true encoding with --encoding, such as utf-8 or windows-1252.",
            source.name,
            1,
        )
    return codecs.lookup(name).name.removesuffix("-sig")


def iter_utf8_chunks(source: Source) -> Iterator[bytes]:
    """Yield the file's text as UTF-8. No chunk is empty or ends within a character."""
    return map(str.encode, source.iter_blocks(detect_encoding(source)))
