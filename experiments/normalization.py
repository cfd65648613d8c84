"""Train a normalizer on each named benchmark, and print its accuracy on the test split.

Usage: normalization.py CORPORA anselm|ridges|icepahc ...
"""

import gzip
import re
import sys
from io import BytesIO
from pathlib import Path

import postil


def read_split(name: str, split: str) -> postil.Document:
    """Read a split without its few rows that lack a cell."""
    with gzip.open(Path(sys.argv[1], "normalisation", split, f"{name}.tsv.gz")) as stream:
        rows = [row for row in stream if re.fullmatch(rb"(\S[^\t]*\t\S[^\t]*)?\s*", row)]
    return postil.read(BytesIO(b"".join(rows)), "tsv", columns="form,norm")


if __name__ == "__main__":
    for name in sys.argv[2:]:
        model = postil.train(read_split(name, "train"), read_split(name, "dev"), quiet=True)
        scores = postil.evaluate(model, read_split(name, "test")).scores["norm"]
        print(name, *(f"{group} {score:.2f}" for group, score in scores.items()), flush=True)
