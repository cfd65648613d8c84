"""Tag sentences that a program holds as lists of strings.

Usage: lists.py MODEL INPUT.tokens
"""

import sys
from pathlib import Path

import postil

if __name__ == "__main__":
    model, source = sys.argv[1:]
    blocks = Path(source).read_text("utf-8").strip("\n").split("\n\n")
    tokens = postil.load(model).tag([block.split("\n") for block in blocks])
    print(len({(token.pos, token.morph, token.lemma) for token in tokens}))
