"""JSON Lines: a sentence a line, with its text id and its tokens' fields as the API names them."""

from postil.formats.jsonl.reader import inspect_contents, read
from postil.formats.jsonl.writer import patch, write

__all__ = ["inspect_contents", "patch", "read", "write"]
