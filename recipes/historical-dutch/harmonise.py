"""Tag the punctuation of the Corpus Gysseling as the other Dutch sets do.

Usage: python harmonise.py GYSSELING OUTPUT
"""

import re
import sys
from pathlib import Path

PUNCTUATION_TAG = re.compile(r"^([^\t\n]*\t)(?:pre|post|no_pos)(?=\t|$)", re.MULTILINE)

if __name__ == "__main__":
    source, output = map(Path, sys.argv[1:])
    for table in source.glob("*.tsv"):
        rows = PUNCTUATION_TAG.sub(r"\1PC", table.read_text("utf-8"))
        (output / table.name).write_text(rows, "utf-8")
