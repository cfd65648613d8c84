"""FoLiA, versions 1 and 2, tokenized or not."""

from postil.formats.folia.reader import read
from postil.formats.folia.writer import patch, write

__all__ = ["patch", "read", "write"]
