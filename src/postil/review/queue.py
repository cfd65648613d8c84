"""Uncertainty sampling of the words to review, and label propagation to similar occurrences.

The weights were chosen by simulated reviews of the dev texts of ReM.
"""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from postil.document import Analyses, join_labels
from postil.fields import LEMMA
from postil.review.words import Word, WordVersion, get_word, parse_labels, serialize_labels

_NEIGHBOR_WEIGHT, _NEW_LEMMA_WEIGHT, _PRECEDENT_WEIGHT = 0.35, 0.15, 0.4
_OTHER_PREDICTION_WEIGHT = -0.1

# One item represents the unreviewed words with one folded form and prediction, by the most
# uncertain of them. Its uncertainty counts as much as one decision on such words; words that were
# decided together share a stamp. The others' uncertainty adds priority until one is accepted.
_INSERT_ITEMS = """
    INSERT INTO queue
    SELECT spelling, predicted, id, size, total_uncertainty,
        risk + iif(accepted, 0, risk * risk * (squares - uncertainty * uncertainty))
    FROM (
        SELECT *, (uncertainty + corrected) / (1 + corrected + accepted) AS risk FROM (
            SELECT spelling, predicted, id, max(uncertainty) AS uncertainty,
                count(uncertainty) AS size, total(uncertainty) AS total_uncertainty,
                total(uncertainty * uncertainty) AS squares,
                count(DISTINCT iif(decided = predicted, stamp, NULL)) AS accepted,
                count(DISTINCT iif(decided IN ('', predicted), NULL, stamp)) AS corrected
            FROM (
                SELECT spelling, predicted, decided, stamp, id,
                    iif(decided = '', 1 - confidence, NULL) AS uncertainty
                FROM words WHERE is_shown AND NOT is_context {}
            )
            GROUP BY spelling, predicted
        )
    )
    WHERE size
"""


class QueueItem(NamedTuple):
    word: Word
    similar_count: int
    """The number of other unreviewed words with the same folded form and prediction."""


class SimilarOccurrence(NamedTuple):
    version: WordVersion
    is_likely: bool
    """Whether the decision probably applies to this word too."""


def rebuild_queue(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM queue")
    db.execute(_INSERT_ITEMS.format(""))


def update_queue(db: sqlite3.Connection, keys: Iterable[tuple[str, str]]) -> None:
    """Recompute the items for `keys`, each a folded form and its predicted labels."""
    unique_keys, condition = set(keys), "spelling = ? AND predicted = ?"
    db.executemany(f"DELETE FROM queue WHERE {condition}", unique_keys)
    db.executemany(_INSERT_ITEMS.format(f"AND {condition}"), unique_keys)


def list_queue_items(db: sqlite3.Connection, count: int) -> list[QueueItem]:
    rows = db.execute("SELECT word, size FROM queue ORDER BY priority DESC, word LIMIT ?", (count,))
    return [QueueItem(get_word(db, word_id), size - 1) for word_id, size in rows.fetchall()]


def count_unreviewed(db: sqlite3.Connection) -> tuple[int, float]:
    """Return the number of unreviewed words, and the expected number of errors among them."""
    size, uncertainty = db.execute("SELECT total(size), total(doubt) FROM queue").fetchone()
    return int(size), uncertainty


def find_similar(db: sqlite3.Connection, word: Word, analyses: Analyses) -> list[SimilarOccurrence]:
    """Return the unreviewed occurrences of `word` to which `analyses` may apply, likeliest first.

    All with the same prediction are listed. A correction is likely to apply to those that are
    uncertain or have the same neighbours, the more so if it was made before. An acceptance is
    likely to apply where both neighbours are the same.
    """
    labels, predicted = serialize_labels(analyses), parse_labels(word.predicted_labels)
    rows = db.execute(
        f"""
        SELECT id, stamp, score >= 1 FROM (
            SELECT id, stamp, predicted, given, iif(
                :is_correction,
                1 - confidence + {_NEIGHBOR_WEIGHT} * neighbors
                    + {_NEW_LEMMA_WEIGHT} * :is_new_lemma + iif(
                        predicted = :predicted,
                        {_PRECEDENT_WEIGHT} * :precedent, {_OTHER_PREDICTION_WEIGHT}
                    ),
                neighbors / 2.0 * (predicted = :predicted)
            ) AS score
            FROM (
                SELECT *, (left_spelling = :left) + (right_spelling = :right) AS neighbors
                FROM words WHERE spelling = :folded_form AND id != :id
                    AND decided = '' AND is_shown AND NOT is_context
            )
        )
        WHERE predicted = :predicted OR (score >= 1 AND given = '')
        ORDER BY score DESC, id
        """,
        {
            "id": word.id,
            "folded_form": word.folded_form,
            "left": word.left_form,
            "right": word.right_form,
            "predicted": word.predicted_labels,
            "is_correction": labels != word.predicted_labels,
            "is_new_lemma": join_labels(analyses, LEMMA) != join_labels(predicted, LEMMA),
            "precedent": _compute_precedent(db, word, labels),
        },
    )
    return [SimilarOccurrence(WordVersion(*row), bool(is_likely)) for *row, is_likely in rows]


def _compute_precedent(db: sqlite3.Connection, word: Word, labels: str) -> float:
    """Score from -1 to 1 how far earlier decisions on the same queue item agree with `labels`."""
    rows = db.execute(
        "SELECT DISTINCT stamp, decided = ? FROM words INDEXED BY words_by_spelling "
        "WHERE spelling = ? AND predicted = ? AND id != ? AND decided != '' AND is_shown",
        (labels, word.folded_form, word.predicted_labels, word.id),
    )
    scores = [1 if agrees else -1 for _, agrees in rows]
    return sum(scores) / (len(scores) + 1)
