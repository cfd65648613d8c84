"""Cell references and cell XML."""

import re
from functools import cache
from html import escape

from postil.errors import OutputError

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767
CELL_RANGE = re.compile(r"\$?([A-Z]{1,3})(\$?\d{0,7})(?::\$?([A-Z]{1,3})(\$?\d{0,7}))?")
# XML cannot contain control characters, so a workbook escapes them as `_x001F_`.
_ESCAPE = re.compile(r"_x((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


@cache
def format_column(index: int) -> str:
    quotient, digit = divmod(index, 26)
    return (format_column(quotient - 1) if quotient else "") + chr(ord("A") + digit)


@cache
def parse_column(name: str) -> int:
    return (parse_column(name[:-1]) + 1) * 26 + ord(name[-1]) - ord("A") if name else -1


def escape_controls(text: str) -> str:
    return _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def unescape_controls(text: str) -> str:
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


def encode_string(text: str, prefix: str = "") -> str:
    """Return the XML after a cell's reference and style, as an inline string, never a formula."""
    if not text:
        return "/>"
    if len(text) > MAX_CELL_CHARACTERS:
        message = f"A cell holds at most {MAX_CELL_CHARACTERS:,} characters: '{text[:20]}…'."
        raise OutputError(message, "Choose another format with --to.")
    space = ' xml:space="preserve"' if text != text.strip() else ""
    text = escape(escape_controls(text), quote=False)
    string = f"<{prefix}is><{prefix}t{space}>{text}</{prefix}t></{prefix}is>"
    return f' t="inlineStr">{string}</{prefix}c>'


def encode_number(text: str, prefix: str = "") -> str:
    return f"><{prefix}v>{text}</{prefix}v></{prefix}c>"
