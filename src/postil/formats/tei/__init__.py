"""TEI P5 and P4: the reading text of an edition, and the same edition with its words annotated.

`events` selects among `branches`, and `walk` flattens each block's text into `text_nodes`.
`text_block` turns these into tokens and sentences, and `placement` finds where a `w` is valid.
A tagged edition reads as the same sentences as its source, so a second run changes nothing.
"""

from postil.formats.tei.reader import read
from postil.formats.tei.writer import patch, write

__all__ = ["patch", "read", "write"]
