"""Realignment of decisions after an edit of the source, and the storage of orphaned ones.

An orphan is stored with a snapshot of the text that it belonged to. Later versions are aligned
with that snapshot too, so that the decision returns with its passage.
"""

import json
import sqlite3
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from postil.document import Analyses
from postil.formats.token_edit import iter_spans
from postil.review.alignment import Segments, align_tokens, has_short_lines, split_segments
from postil.review.database import WORD_COLUMNS
from postil.review.merging import WordMerger
from postil.review.words import Word, list_tokens, list_words, parse_labels

_ATTRIBUTES = {column: attribute for attribute, column in WORD_COLUMNS.items()}


class OrphanedDecision(NamedTuple):
    """A reviewed, split or joined word that has no unambiguous match in its file any more."""

    file_name: str
    left: str
    form: str
    right: str
    analyses: Analyses
    """Empty for an unreviewed result of a split or join."""


def list_orphans(db: sqlite3.Connection) -> list[OrphanedDecision]:
    rows = db.execute(
        "SELECT name, left_spelling, form, right_spelling, decided FROM homeless "
        "JOIN files ON files.id = file WHERE NOT is_dismissed ORDER BY homeless.id"
    )
    return [OrphanedDecision._make((*context, parse_labels(labels))) for *context, labels in rows]


def realign_words(db: sqlite3.Connection, file_id: int, merger: WordMerger) -> None:
    """Transfer the stored words and orphans of a file to the new tokens in `merger`."""
    tokens, words = list_tokens(db, file_id), list_words(db, file_id)
    old, new = split_segments(tokens), split_segments(merger.tokens)
    are_lines = has_short_lines(tokens) and has_short_lines(merger.tokens)
    token_matches, word_matches = align_tokens(old, new, are_lines), {}
    if not all(word.is_token for word in words):
        word_matches = align_tokens(split_segments(words), new, are_lines)
    # An export, or a person, may have applied splits and joins to the source itself.
    has_applied_edits = len(word_matches) > len(token_matches)
    matched = set((word_matches if has_applied_edits else token_matches).values())
    orphans, word_index = [], 0
    for span in iter_spans(words):
        as_tokens = _map_span(span, token_matches)
        as_words = [word_matches.get(word_index + offset, -1) for offset in range(len(span))]
        word_index += len(span)
        is_edit = not span[0].is_token
        if has_applied_edits:
            is_kept = merger.transfer_as_tokens(span, as_words) or (
                is_edit and matched.isdisjoint(as_tokens) and merger.transfer(span, as_tokens)
            )
        else:
            is_kept = merger.transfer(span, as_tokens) or (
                is_edit
                and matched.isdisjoint(as_words)
                and merger.transfer_as_tokens(span, as_words)
            )
        if not is_kept and (is_edit or span[0].reviewed_labels):
            orphans += span
    # An unmatched token is new only if its segment is: an ambiguous move leaves it unmatched too.
    added_segments, segments = Counter(new) - Counter(old), (s for s in new for _ in s)
    added = {
        i for i, segment in enumerate(segments) if i not in matched and segment in added_segments
    }
    if not are_lines:  # A move also changes the sentences around it.
        added_forms = Counter(chain(*new)) - Counter(chain(*old))
        added = {index for index in added if merger.tokens[index].form in added_forms}
    _restore_orphans(db, file_id, merger, new, added)
    _restore_by_neighbors(db, file_id, merger, added)
    if orphans:
        _store_orphans(db, file_id, orphans, old)


def _map_span(span: Sequence[Word], matches: dict[int, int]) -> list[int]:
    """Return the new index of each token of `span`, or -1 where it has none."""
    return [matches.get(i, -1) for i in range(span[0].first_index, span[-1].last_index + 1)]


def _store_orphans(db: sqlite3.Connection, file_id: int, words: list[Word], text: Segments) -> None:
    snapshot = file_id, zlib.compress(json.dumps(text).encode())
    snapshot_id = db.execute("INSERT INTO snapshots VALUES (NULL, ?, ?)", snapshot).lastrowid
    for word in words:
        stored = {column: getattr(word, attribute) for attribute, column in WORD_COLUMNS.items()}
        db.execute(
            "INSERT INTO homeless (file, form, left_spelling, right_spelling, decided, snapshot, "
            "word) VALUES (:file, :form, :left_spelling, :right_spelling, :decided, :key, :word)",
            stored | {"key": snapshot_id, "word": json.dumps(stored)},
        )


def _restore_orphans(
    db: sqlite3.Connection, file_id: int, merger: WordMerger, new: Segments, added: set[int]
) -> None:
    """Restore orphans onto the tokens in `added`, or onto any if the text equals their snapshot."""
    new_forms = list(chain(*new))
    added_forms = {new_forms[index] for index in added}
    query = "SELECT id, segments FROM snapshots WHERE file = ? ORDER BY id DESC"
    for snapshot_id, content in db.execute(query, (file_id,)).fetchall():
        old = list(map(tuple, json.loads(zlib.decompress(content))))
        old_forms = list(chain(*old))
        row_ids = {
            Word(**{_ATTRIBUTES[key]: value for key, value in json.loads(word).items()}): row_id
            for row_id, word in db.execute(
                "SELECT id, word FROM homeless WHERE snapshot = ? ORDER BY id", (snapshot_id,)
            )
        }
        forms = (form for w in row_ids for form in old_forms[w.first_index : w.last_index + 1])
        is_same_text = old_forms == new_forms
        if not is_same_text and added_forms.isdisjoint(forms):
            continue
        matches = align_tokens(old, new, has_short_lines(merger.tokens))
        for span in iter_spans(row_ids):
            indices = _map_span(span, matches)
            shift = indices[0] - span[0].first_index
            window = range(span[0].first_index - 2, span[-1].last_index + 3)
            has_context = sum(matches.get(i) == i + shift for i in window) >= len(indices) + 2
            is_free = is_same_text or (has_context and not added.isdisjoint(indices))
            if is_free and merger.transfer(span, indices, is_orphan=True):
                db.executemany("DELETE FROM homeless WHERE id = ?", [(row_ids[w],) for w in span])
    db.execute("DELETE FROM snapshots WHERE id NOT IN (SELECT ifnull(snapshot, 0) FROM homeless)")


def _restore_by_neighbors(
    db: sqlite3.Connection, file_id: int, merger: WordMerger, added: set[int]
) -> None:
    """Restore the orphans from projects of version 1, which stored no snapshots."""
    row_ids, tokens = defaultdict(list), defaultdict(list)
    for row_id, labels, *trigram in db.execute(
        "SELECT id, decided, left_spelling, form, right_spelling FROM homeless "
        "WHERE file = ? AND snapshot IS NULL",
        (file_id,),
    ):
        row_ids[tuple(trigram)].append((row_id, labels))
    for token in merger.tokens if row_ids else ():
        if token.first_index in added:
            tokens[token.left_form, token.form, token.right_form].append(token)
    for key, rows in row_ids.items():
        if len(rows) == len(tokens[key]) == 1:
            (row_id, labels), token = rows[0], tokens[key][0]
            word = token._replace(reviewed_labels=labels)
            if merger.transfer([word], [token.first_index], is_orphan=True):
                db.execute("DELETE FROM homeless WHERE id = ?", (row_id,))
