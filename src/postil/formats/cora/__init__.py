"""CorA-XML, as written by the CorA tool and the corpora ReM, ReN, ReF and Anselm."""

from postil.formats.cora.reader import read
from postil.formats.cora.writer import patch, write

__all__ = ["patch", "read", "write"]
