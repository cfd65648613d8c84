"""Reading pretrained word vectors in fastText's text format."""

import unicodedata
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

import numpy as np

from postil.errors import InputError
from postil.formats.source import Source
from postil.systems.rnn.inference import WordVocabulary
from postil.utils.ragged import FloatArray

_FORMAT_HINT = (
    "Give fastText's text format (.vec or .vec.gz, in UTF-8): "
    "a word and its values on each line, separated by spaces."
)


class WordVectors(NamedTuple):
    vocabulary: WordVocabulary
    table: FloatArray
    """Shape (len(vocabulary), vector_size). Row 0, for all other words, is zeros."""


def read_word_vectors(path: str, max_count: int, required_words: Container[str]) -> WordVectors:
    """Read the first `max_count` vectors in `path`, and those of `required_words`."""
    vectors: dict[str, FloatArray] = {}
    vector_size = declared_count = count = 0
    try:
        for line_number, line in enumerate(Source(Path(path).expanduser(), path).iter_lines(), 1):
            # A word may contain a no-break space, which `split` would treat as a separator.
            word, _, values = line.replace("\t", " ").strip(" \r\n").partition(" ")
            if not word:
                continue
            if not vector_size and word.isdecimal() and values.strip().isdecimal():
                declared_count, vector_size = int(word), int(values)
                continue
            count += 1
            word = unicodedata.normalize("NFC", word)
            if count <= max_count or word in required_words:
                vector = _parse_vector(values.split(), vector_size, line_number)
                vector_size = len(vectors.setdefault(word, vector))
    except InputError as error:
        hint = error.remedy if error.line is None else _FORMAT_HINT
        raise InputError(error.problem, hint, path, error.line) from error
    if not vectors:
        raise InputError("The file has no word vectors.", _FORMAT_HINT, path)
    if count < declared_count:
        message = f"The file has {count:,} vectors, but its header declares {declared_count:,}."
        raise InputError(message, "Copy or download it again, or fix its first line.", path)
    table = np.stack([np.zeros(vector_size, np.float32), *vectors.values()])
    return WordVectors(WordVocabulary(vectors), table)


def _parse_vector(values: list[str], vector_size: int, line_number: int) -> FloatArray:
    if not values or (vector_size and len(values) != vector_size):
        message = f"The vector has {len(values)} values, expected {vector_size or 'at least 1'}."
        raise InputError(message, line=line_number)
    try:
        with np.errstate(over="ignore"):
            return np.asarray_chkfinite(values, np.float32)
    except ValueError as error:
        message = "The vector has a value that is not a finite number."
        raise InputError(message, line=line_number) from error
