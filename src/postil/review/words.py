"""The words under review, and their storage in the `words` table."""

import json
import sqlite3
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from postil.document import PREDICTED, REVIEWED, Analyses, Analysis, join_labels
from postil.errors import PostilError
from postil.review.database import WORD_COLUMNS

INPUT, CONTEXT, CONFLICT = "given", "context", "conflict"
TEXT_ORDER = "file, place, start"


class OutdatedError(PostilError):
    """A decision refers to a version of a word or action that is no longer current."""

    def __init__(self) -> None:
        message = "The word has changed meanwhile, in another tab or by fine-tuning."
        super().__init__(message, "Check it again.")


class WordVersion(NamedTuple):
    """A word's id and revision, for optimistic locking."""

    id: int
    revision: int


class Word(NamedTuple):
    """A token of the source, or a word made by splitting and joining such tokens.

    The `*_labels` attributes are results of `serialize_labels`, and empty if there are none.
    """

    file_id: int
    sentence_index: int
    first_index: int
    last_index: int
    """The indices, in the file, of the tokens in which the word starts and ends."""
    start: int
    stop: int
    """Character offsets into the first and the last token."""
    form: str
    folded_form: str
    left_form: str
    right_form: str
    """The folded forms of the neighbouring tokens."""
    space_after: bool
    line: int | None
    is_token: bool = True
    is_active: bool = True
    """False for a word that a split or join replaced, or that an undo removed."""
    is_context: bool = False
    is_paratext: bool = False
    ref: str | None = None
    input_labels: str = ""
    predicted_labels: str = ""
    """The input labels, completed by the model."""
    reviewed_labels: str = ""
    conflict_labels: str = ""
    """The labels that a person has put into the source, if they contradict the reviewed ones."""
    exported_labels: str = ""
    """The labels at the last export. If the source gets them, it was not edited by a person."""
    confidence: float = 1
    tag_confidence: float | None = None
    lemma_confidence: float | None = None
    lemma_source: str | None = None
    group: str | None = None
    """The id that linked words share, such as a verb and its particle."""
    revision: int = 0
    """The project's revision when the labels last changed."""
    id: int = 0
    """0 until the word is stored."""

    @property
    def analyses(self) -> Analyses:
        return parse_labels(self.reviewed_labels or self.predicted_labels)

    @property
    def status(self) -> str:
        """`reviewed`, `conflict`, `predicted`, `given` by the source, or `context` (no labels)."""
        if self.is_context:
            return CONTEXT
        if self.reviewed_labels:
            return CONFLICT if self.conflict_labels else REVIEWED
        is_input = self.input_labels and self.input_labels == self.predicted_labels
        return INPUT if is_input else PREDICTED

    @property
    def seen(self) -> WordVersion:
        """The current version, by which a decision refers to the word."""
        return WordVersion(self.id, self.revision)

    @property
    def input_part_forms(self) -> list[str]:
        """The words into which the source divides the token, if there are several."""
        return [part.form for part in parse_labels(self.input_labels) if part.form]

    def get_label(self, field: str) -> str | None:
        return join_labels(self.analyses, field)


@lru_cache(maxsize=1 << 16)
def serialize_labels(analyses: Analyses) -> str:
    """Return canonical JSON, or "" for no labels. A single part is stored without its form."""
    if len(analyses) == 1:
        analyses = (analyses[0]._replace(form=None),)
    parts = [{key: value for key, value in part.to_dict().items() if value} for part in analyses]
    return json.dumps(parts, ensure_ascii=False, separators=(",", ":")) if any(parts) else ""


@lru_cache(maxsize=1 << 16)
def parse_labels(labels: str) -> Analyses:
    return tuple(map(Analysis.from_dict, json.loads(labels or "[]")))


_COLUMNS = ", ".join(WORD_COLUMNS[attribute] for attribute in Word._fields)


def select_words(db: sqlite3.Connection, condition: str, *parameters: object) -> list[Word]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM words WHERE {condition}", parameters)
    return list(map(Word._make, rows))


def list_words(
    db: sqlite3.Connection, file_id: int, first_index: int = 0, last_index: int = sys.maxsize
) -> list[Word]:
    """Return the active words that start in the tokens from `first_index` to `last_index`."""
    condition = f"file = ? AND place BETWEEN ? AND ? AND is_shown ORDER BY {TEXT_ORDER}"
    return select_words(db, condition, file_id, first_index, last_index)


def list_tokens(
    db: sqlite3.Connection, file_id: int, first_index: int = 0, last_index: int = sys.maxsize
) -> list[Word]:
    """Return the source's tokens from `first_index` to `last_index`, active or not."""
    condition = f"file = ? AND place BETWEEN ? AND ? AND is_token ORDER BY {TEXT_ORDER}"
    return select_words(db, condition, file_id, first_index, last_index)


def list_window(db: sqlite3.Connection, word: Word, radius: int) -> list[Word]:
    """Return `word` and the words within `radius` tokens of it."""
    return list_words(db, word.file_id, word.first_index - radius, word.last_index + radius)


def list_conflicts(db: sqlite3.Connection) -> list[Word]:
    return select_words(db, "conflict != '' AND is_shown ORDER BY file, place")


def get_word(db: sqlite3.Connection, word_id: int) -> Word:
    """Return an active word, or raise `OutdatedError`."""
    if not (words := select_words(db, "id = ? AND is_shown", word_id)):
        raise OutdatedError
    return words[0]


def get_unchanged_word(
    db: sqlite3.Connection, version: WordVersion, needs_prediction: bool = False
) -> Word:
    """Return the word of `version`, or raise `OutdatedError` if it was reviewed since.

    With `needs_prediction`, a new prediction makes `version` outdated too.
    """
    word = get_word(db, version.id)
    if word.revision != version.revision and (needs_prediction or word.reviewed_labels):
        raise OutdatedError
    return word


def insert_words(db: sqlite3.Connection, words: Sequence[Word]) -> range:
    """Store `words`. Those with id 0 get new ids, which are returned if all have id 0."""
    placeholders = ", ".join(
        "nullif(?, 0)" if attribute == "id" else "?" for attribute in Word._fields
    )
    db.executemany(f"INSERT INTO words ({_COLUMNS}) VALUES ({placeholders})", words)
    (last_id,) = db.execute("SELECT last_insert_rowid()").fetchone()
    return range(last_id + 1 - len(words), last_id + 1)


def group_by_sentence(words: Iterable[Word]) -> list[list[Word]]:
    return [list(group) for _, group in groupby(words, attrgetter("file_id", "sentence_index"))]
