"""A tagger for GaLAHaD. This file is its `process.py`, and POSTIL_MODEL names the model."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import postil
from postil.models.registry import Tagger

OUTPUT_EXTENSION = ".tsv"
PROCESSING_SPEED = 20_000
"""Characters a second on a slow machine, from which GaLAHaD estimates durations."""


@cache
def _load_model() -> Tagger:
    return postil.load(os.environ.get("POSTIL_MODEL", "historical-dutch"))


def init() -> None:
    _load_model()


def process(in_file: str, out_file: str) -> None:
    """Tag plain text, and write a table with the columns `token`, `pos`, `lemma` and `group`."""
    document = _load_model().annotate(postil.read(in_file, "text"), groups=True)
    text = "".join(document.source.iter_blocks())
    document = document.add_transform(partial(_restore_forms, text))
    document.write(out_file, "tsv", dialect="galahad")
    # GaLAHaD requires the header even if there are no tokens.
    if not (table := Path(out_file)).stat().st_size:
        table.write_text("token\tpos\tlemma\n", "utf-8")


def _restore_forms(text: str, sentences: Iterator[postil.Sentence]) -> Iterator[postil.Sentence]:
    """Split each word that was rejoined across lines into its pieces in `text`, as one group.

    GaLAHaD searches the text for each row's token in turn, and drops all rows after a miss.
    """
    for sentence in sentences:
        tokens = []
        for token in sentence:
            forms = text[token.start : token.end].split()
            group = token.group or (f"h{token.start}" if len(forms) > 1 else None)
            tokens += [replace(token, form=form, group=group) for form in forms]
        yield replace(sentence, tokens=tokens)
