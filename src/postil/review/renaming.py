"""Recognition of source files that were renamed, and perhaps also edited."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress

from postil.errors import InputError, collect_warnings
from postil.formats import Document
from postil.review.sources import ProjectFile, compute_digest
from postil.review.words import list_tokens

_MIN_SIMILARITY = 0.5


def match_renamed_files(
    db: sqlite3.Connection, missing: Sequence[ProjectFile], documents: Iterable[Document]
) -> dict[str, ProjectFile]:
    """Map the names of `documents` to the `missing` files that they match, best matches first.

    A match has the same bytes, or a Dice coefficient of at least 0.5 over token trigrams.
    """
    trigrams = [_collect_trigrams([t.form for t in list_tokens(db, file.id)]) for file in missing]
    candidates = []
    for document in documents:
        with suppress(InputError), collect_warnings():  # The import reports both.
            digest = compute_digest(document.source)
            new = _collect_trigrams([t.form for sentence in document.stream() for t in sentence])
            for file, old in zip(missing, trigrams, strict=True):
                similarity = 2 * len(old & new) / max(len(old) + len(new), 1)
                candidates.append((file.digest == digest, similarity, document.source.name, file))
    matches: dict[str, ProjectFile] = {}
    for is_equal, similarity, name, file in sorted(candidates, key=lambda c: c[:2], reverse=True):
        is_free = name not in matches and file not in matches.values()
        if is_free and (is_equal or similarity >= _MIN_SIMILARITY):
            matches[name] = file
    return matches


def _collect_trigrams(forms: list[str]) -> set[tuple[str, str, str]]:
    return set(zip(forms, forms[1:], forms[2:], strict=False))
