"""Splitting and joining words. The source's tokens stay in the project, as inactive words."""

import sqlite3
import unicodedata
from collections.abc import Sequence

from postil.errors import InputError
from postil.review.labels import has_fixed_parts
from postil.review.sources import ProjectFile
from postil.review.words import Word, list_tokens, list_words
from postil.text.normalization import fold_form

_CharPosition = tuple[Word, int]
"""A source token, and a character offset into it."""


def split_word(db: sqlite3.Connection, file: ProjectFile, word: Word, offset: int) -> list[Word]:
    """Return the two words that result from splitting `word` after `offset` characters."""
    positions = _list_positions(db, file, [word])
    prefix, suffix = word.form[: max(offset, 0)].rstrip(), word.form[offset:].lstrip()
    if not prefix or not suffix or unicodedata.category(suffix[0]).startswith("M"):
        message = f"'{word.form}' cannot be split at offset {offset}."
        raise InputError(message, "Split it between two letters.")
    return [_build_word(positions[: len(prefix)]), _build_word(positions[-len(suffix) :])]


def join_words(db: sqlite3.Connection, file: ProjectFile, first: Word, second: Word) -> Word:
    window = list_words(db, file.id, first.first_index, first.last_index + 1)
    is_adjacent = window[window.index(first) + 1 :][:1] == [second]
    if not is_adjacent or first.sentence_index != second.sentence_index:
        raise InputError(f"'{first.form}' and '{second.form}' are not neighbours in one sentence.")
    return _build_word(_list_positions(db, file, [first, second]))


def _list_positions(
    db: sqlite3.Connection, file: ProjectFile, words: Sequence[Word]
) -> list[_CharPosition]:
    for word in words:
        if word.is_context or has_fixed_parts(word, file):
            message = f"The source's markup fixes the boundaries of '{word.form}'."
            raise InputError(message, "Change them in the source.")
    first, last = words[0], words[-1]
    start, stop = (first.first_index, first.start), (last.last_index, last.stop)
    return [
        (token, offset)
        for token in list_tokens(db, file.id, first.first_index, last.last_index)
        for offset in range(len(token.form))
        if start <= (token.first_index, offset) < stop
    ]


def _build_word(positions: Sequence[_CharPosition]) -> Word:
    form = "".join(token.form[offset] for token, offset in positions)
    (first, start), (last, last_offset) = positions[0], positions[-1]
    next_char = last.form[last_offset + 1 : last_offset + 2]
    return Word(
        file_id=first.file_id,
        sentence_index=first.sentence_index,
        first_index=first.first_index,
        last_index=last.first_index,
        start=start,
        stop=last_offset + 1,
        form=form,
        folded_form=fold_form(form),
        left_form=first.left_form,
        right_form=last.right_form,
        space_after=next_char.isspace() if next_char else last.space_after,
        line=first.line,
        ref=first.ref,
        is_token=False,
        is_active=False,
    )
