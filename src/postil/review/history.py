"""The undo history: each action stores the state of its words before and after it."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from postil.review.queue import update_queue
from postil.review.words import OutdatedError, Word


class Action(NamedTuple):
    id: int
    description: str


class WordChange(NamedTuple):
    word: Word
    reviewed_labels: str
    is_active: bool = True


def perform_action(db: sqlite3.Connection, description: str, changes: Sequence[WordChange]) -> int:
    """Apply `changes` as one action, and return the id of the first word that is left active."""
    db.execute("DELETE FROM actions WHERE is_undone")
    action_id = db.execute("INSERT INTO actions (description) VALUES (?)", (description,)).lastrowid
    assert action_id is not None
    rows = [
        (
            action_id,
            word.id,
            word.is_active,
            word.reviewed_labels,
            is_active,
            labels,
            word.conflict_labels,
        )
        for word, labels, is_active in changes
    ]
    db.executemany("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    return _apply_changes(db, action_id, is_undo=False)


def get_next_action(db: sqlite3.Connection, is_undo: bool) -> Action | None:
    """Return the action that an undo, or else a redo, would apply to."""
    condition = "NOT is_undone ORDER BY id DESC" if is_undo else "is_undone ORDER BY id"
    row = db.execute(f"SELECT id, description FROM actions WHERE {condition} LIMIT 1").fetchone()
    return Action(*row) if row else None


def replay_action(db: sqlite3.Connection, action_id: int, is_undo: bool) -> int:
    """Undo or redo an action. Raise `OutdatedError` unless it is the next in that direction."""
    expected = get_next_action(db, is_undo)
    if expected is None or expected.id != action_id:
        raise OutdatedError
    db.execute("UPDATE actions SET is_undone = ? WHERE id = ?", (is_undo, action_id))
    return _apply_changes(db, action_id, is_undo)


def clear_history(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM actions")


def _apply_changes(db: sqlite3.Connection, action_id: int, is_undo: bool) -> int:
    columns = (
        "was_shown, was_decided, was_conflict"
        if is_undo
        else "changes.is_shown, changes.decided, ''"
    )
    rows = db.execute(
        f"SELECT {columns}, word, spelling, predicted FROM changes JOIN words ON words.id = word "
        "WHERE action = ? ORDER BY changes.rowid",
        (action_id,),
    ).fetchall()
    db.executemany(
        "UPDATE words SET is_shown = ?, decided = ?, conflict = ?, "
        "stamp = (SELECT value FROM settings WHERE name = 'revision') WHERE id = ?",
        [row[:4] for row in rows],
    )
    update_queue(db, (row[4:] for row in rows))
    return int(next(word_id for is_active, _, _, word_id, *_ in rows if is_active))
