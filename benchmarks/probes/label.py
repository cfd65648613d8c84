"""Read and write a file through the API, with fixed labels in place of a model's.

Usage: label.py FILE OUTPUT
"""

import sys
from collections.abc import Iterator

import postil

LABELS = (postil.Analysis(pos="NA", morph="Nom.Sg", lemma="wort"),)


def assign_labels(sentences: Iterator[postil.Sentence]) -> Iterator[postil.Sentence]:
    for sentence in sentences:
        for token in sentence.tokens:
            token.analyses = LABELS
        yield sentence


if __name__ == "__main__":
    source, output = sys.argv[1:]
    postil.read(source).add_transform(assign_labels, ("pos", "morph", "lemma")).write(output)
