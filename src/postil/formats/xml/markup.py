"""Escaping and formatting of XML markup, and patterns that match it as written."""

import re
from collections.abc import Mapping
from functools import lru_cache

START_TAG = re.compile(rb"""<([^\s/>]+)((?:\s+[^\s=/>]+\s*=\s*(?:"[^"]*"|'[^']*'))*)\s*(/?)>""")
"""Its groups are the name, the attributes, and the slash of an empty element."""
ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")

# XML cannot represent these control characters, so their Unicode pictures replace them.
_FORBIDDEN = {code: chr(0x2400 + code) for code in range(32) if chr(code) not in "\t\n\r"}
_FORBIDDEN |= dict.fromkeys((0xFFFE, 0xFFFF), "\ufffd")
_TEXT_ESCAPES = _FORBIDDEN | str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
_VALUE_ESCAPES = _TEXT_ESCAPES | str.maketrans({'"': "&quot;", "\t": "&#9;", "\n": "&#10;"})


def escape(text: str) -> str:
    """Return `text` as element content."""
    return text if text.isalnum() else text.translate(_TEXT_ESCAPES)


@lru_cache(maxsize=1 << 14)
def quote(value: str) -> str:
    """Return `value` as an attribute value, in double quotation marks."""
    return f'"{value.translate(_VALUE_ESCAPES)}"'


def format_attributes(attributes: Mapping[str, str | None]) -> str:
    """Format `attributes` for a start tag, each after a space. None values are omitted."""
    return "".join([f" {key}={quote(v)}" for key, v in attributes.items() if v is not None])


def format_element(name: str, attributes: Mapping[str, str | None], content: str = "") -> str:
    """Format an element. `content` is markup, so `escape` any text in it."""
    opening = f"<{name}{format_attributes(attributes)}"
    return f"{opening}>{content}</{name}>" if content else f"{opening}/>"
