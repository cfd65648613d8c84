"""CoNLL-U, the format of Universal Dependencies."""

from postil.formats.conllu.reader import inspect_contents, read
from postil.formats.conllu.writer import patch, write

__all__ = ["inspect_contents", "patch", "read", "write"]
