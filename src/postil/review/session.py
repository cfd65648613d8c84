"""The `Review` class, through which the web page or a program conducts a review."""

import sys
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

from postil.document import Analyses, Analysis
from postil.errors import InputError
from postil.models.model import FieldNames
from postil.review import history, queue, sources, suggestions, words
from postil.review.database import Project
from postil.review.export import Download, Exporter
from postil.review.finetuning import FineTuneRunner
from postil.review.history import Action, WordChange
from postil.review.labels import adapt_analyses, clean_analyses
from postil.review.predictions import Predictor, predict_nbest, predict_words
from postil.review.queue import QueueItem, SimilarOccurrence
from postil.review.realignment import OrphanedDecision, list_orphans
from postil.review.retokenization import join_words, split_word
from postil.review.source_tracker import SourceTracker
from postil.review.sources import ProjectFile
from postil.review.words import (
    Word,
    WordVersion,
    get_unchanged_word,
    parse_labels,
    serialize_labels,
)
from postil.text.normalization import fold_form
from postil.training.validation import MIN_ANNOTATED_TOKENS

_FINETUNING_MINUTES = 2.0
_CONTEXT_RADIUS = 60
_MAX_CHOICES, _MAX_EARLIER_DECISIONS, _MAX_COMPLETIONS = 6, 3, 12


class ReviewProgress(NamedTuple):
    reviewed_count: int
    unreviewed_count: int
    expected_error_count: float
    """The sum of the unreviewed words' uncertainties."""
    undo: Action | None
    redo: Action | None


class Choice(NamedTuple):
    analyses: Analyses
    confidence: float | None
    decision_count: int = 0
    """The number of other occurrences of the word for which it was decided."""
    is_from_source: bool = False


class Review:
    """An open project. Each change is committed when its method returns. Threads may share it.

    A change refers to words by version (`word.seen`), and raises `OutdatedError` if one has
    changed since. It returns the id of the word to display.
    """

    def __init__(self, project: Project, tracker: SourceTracker, predictor: Predictor) -> None:
        self.project = project
        self.tracker = tracker
        self.predictor = predictor
        self.finetuner = FineTuneRunner(predictor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.finetuner.stop()
        self.project.close()

    def list_files(self) -> list[ProjectFile]:
        with self.project.begin_read() as db:
            return sources.list_files(db)

    def get_file(self, file_id: int) -> ProjectFile:
        with self.project.begin_read() as db:
            return sources.get_file(db, file_id)

    def list_words(self, file: ProjectFile, page_index: int | None = None) -> list[Word]:
        """Return the words of `file`, or of one of its pages."""
        if page_index is not None and page_index >= len(file.page_starts):
            raise InputError(f"{file.name} has no page {page_index + 1}.")
        bounds = [*file.page_starts, sys.maxsize]
        start, stop = (0, sys.maxsize) if page_index is None else bounds[page_index:][:2]
        with self.project.begin_read() as db:
            return words.list_words(db, file.id, start, stop - 1)

    def get_word(self, word_id: int) -> Word:
        with self.project.begin_read() as db:
            return words.get_word(db, word_id)

    def get_page_index(self, word: Word) -> int:
        return bisect_right(self.get_file(word.file_id).page_starts, word.first_index) - 1

    def get_context(self, word: Word, radius: int = 6) -> tuple[list[Word], list[Word]]:
        """Return the words within `radius` tokens to the left and to the right of `word`."""
        with self.project.begin_read() as db:
            word = words.get_word(db, word.id)
            window = words.list_window(db, word, radius)
        index = window.index(word)
        return window[:index], window[index + 1 :]

    def get_progress(self) -> ReviewProgress:
        with self.project.begin_read() as db:
            query = "SELECT count(*) FROM words WHERE decided != '' AND is_shown"
            unreviewed_count, expected_error_count = queue.count_unreviewed(db)
            return ReviewProgress(
                reviewed_count=db.execute(query).fetchone()[0],
                unreviewed_count=unreviewed_count,
                expected_error_count=expected_error_count,
                undo=history.get_next_action(db, is_undo=True),
                redo=history.get_next_action(db, is_undo=False),
            )

    def queue(self, count: int) -> list[QueueItem]:
        """Return the first `count` items of the queue, by descending priority."""
        with self.project.begin_read() as db:
            return queue.list_queue_items(db, count)

    def list_orphans(self) -> list[OrphanedDecision]:
        with self.project.begin_read() as db:
            return list_orphans(db)

    def dismiss_orphans(self) -> None:
        """Stop listing the present orphans. They are still restored if their passage returns."""
        with self.project.begin_write() as db:
            db.execute("UPDATE homeless SET is_dismissed = 1")

    def list_conflicts(self) -> list[Word]:
        """Return the reviewed words whose labels a person has changed in the source since."""
        with self.project.begin_read() as db:
            return words.list_conflicts(db)

    def list_language_warnings(self) -> list[str]:
        with self.project.begin_read() as db:
            query = "SELECT language_warning FROM files WHERE language_warning != '' ORDER BY name"
            return [warning for (warning,) in db.execute(query)]

    def list_choices(self, word: Word) -> list[Choice]:
        """Return alternatives for `word`: the source's, earlier decisions, then the model's."""
        if word.is_context:
            return []
        with self.project.begin_read() as db:
            word, file = words.get_word(db, word.id), sources.get_file(db, word.file_id)
            decisions = suggestions.count_decisions(db, word)[:_MAX_EARLIER_DECISIONS]
            sentence = self._list_sentence(word)
        nbest = predict_nbest(self.predictor.model, word, sentence, file.format, _MAX_CHOICES)
        candidates = [Choice(analyses, None, count) for analyses, count in decisions]
        candidates += [Choice(entry.analyses, entry.confidence) for entry in nbest]
        candidates.append(Choice(parse_labels(word.predicted_labels), word.confidence))
        choices: dict[Analyses, Choice] = {}
        if conflict := parse_labels(word.conflict_labels):
            choices[conflict] = Choice(conflict, None, is_from_source=True)
        for candidate in candidates:
            with suppress(InputError):
                analyses = self._adapt_analyses(candidate.analyses, word, file)
                first = choices.get(analyses, candidate)
                confidence = candidate.confidence if first.confidence is None else first.confidence
                choices[analyses] = first._replace(analyses=analyses, confidence=confidence)
        return [choices[key] for key in choices if key not in ((), word.analyses)][:_MAX_CHOICES]

    def list_variants(self, word: Word) -> list[suggestions.FormVariant]:
        with self.project.begin_read() as db:
            return self.predictor.suggester.list_variants(db, word.analyses)

    def build_concordance(self, form: str, limit: int) -> tuple[int, list[Word]]:
        with self.project.begin_read() as db:
            return suggestions.build_concordance(db, fold_form(form), limit)

    def find_words(self, query: str) -> list[int]:
        with self.project.begin_read() as db:
            return suggestions.find_words(db, query)

    def complete_label(self, field: str, prefix: str, pos: str | None = None) -> list[str]:
        suggester = self.predictor.suggester
        with self.project.begin_read() as db:
            return suggester.complete_label(db, field, prefix, pos, _MAX_COMPLETIONS)

    def find_similar(
        self, seen: WordVersion, analyses: Sequence[Analysis] | None = None
    ) -> list[SimilarOccurrence]:
        """Return the other words to which `decide(seen, analyses)` might apply."""
        with self.project.begin_read() as db:
            word = get_unchanged_word(db, seen, needs_prediction=analyses is None)
            return queue.find_similar(db, word, self._resolve_analyses(word, analyses))

    def decide(
        self,
        seen: WordVersion,
        analyses: Sequence[Analysis] | None = None,
        others: Iterable[WordVersion] = (),
    ) -> int:
        """Set `analyses` (by default the current ones) on a word and on `others`, as one action."""
        with self.project.begin_write() as db:
            word, *similar = (
                get_unchanged_word(db, version, needs_prediction=analyses is None)
                for version in dict.fromkeys([seen, *others])
            )
            resolved = self._resolve_analyses(word, analyses)
            files = {key: self.get_file(key) for key in {other.file_id for other in similar}}
            changes = [WordChange(word, labels := serialize_labels(resolved))]
            for other in similar:
                adapted = self._adapt_analyses(resolved, other, files[other.file_id])
                changes.append(WordChange(other, serialize_labels(adapted)))
            if changes := [
                c
                for c in changes
                if c.word.conflict_labels or c.reviewed_labels != c.word.reviewed_labels
            ]:
                verb = (
                    "accept"
                    if labels in (word.predicted_labels, word.reviewed_labels)
                    else "correct"
                )
                suffix = f" and {len(similar):,} similar" if similar else ""
                history.perform_action(db, f"{verb} “{word.form}”{suffix}", changes)
            return word.id

    def split(self, seen: WordVersion, offset: int) -> int:
        """Split a word after `offset` characters."""
        with self.project.begin_write() as db:
            word = get_unchanged_word(db, seen)
            halves = split_word(db, self.get_file(word.file_id), word, offset)
            return self._replace_words(f"split “{word.form}”", [word], halves)

    def join(self, first: WordVersion, second: WordVersion) -> int:
        with self.project.begin_write() as db:
            left, right = get_unchanged_word(db, first), get_unchanged_word(db, second)
            joined = join_words(db, self.get_file(left.file_id), left, right)
            description = f"join “{left.form}” and “{right.form}”"
            return self._replace_words(description, [left, right], [joined])

    def undo(self, action_id: int) -> int:
        """Undo the action that `get_progress` names, if it is still the last."""
        with self.project.begin_write() as db:
            return history.replay_action(db, action_id, is_undo=True)

    def redo(self, action_id: int) -> int:
        with self.project.begin_write() as db:
            return history.replay_action(db, action_id, is_undo=False)

    def reload_sources(self) -> None:
        """Import the changes to the files on disk, and realign the decisions."""
        self.tracker.import_changes(self.predictor.model)

    def remove_file(self, name: str) -> None:
        """Delete the text `name`, which must be missing on disk, and all decisions on it."""
        self.tracker.remove_file(name)

    def start_finetuning(self, minutes: float | None = None) -> None:
        """Fine-tune on all reviewed words in the background, and then retag the others.

        Every job starts from the base model, so that none builds on an undone decision.
        """
        if (missing_count := MIN_ANNOTATED_TOKENS - self.get_progress().reviewed_count) > 0:
            message = f"Fine-tuning needs {MIN_ANNOTATED_TOKENS} reviewed words."
            raise InputError(message, f"Accept or correct {missing_count} more.")
        all_words = (word for file in self.list_files() for word in self.list_words(file))
        self.finetuner.start(all_words, minutes or _FINETUNING_MINUTES)

    def export(
        self,
        target: str | PathLike[str],
        format: str | None = None,
        *,
        fields: FieldNames | None = None,
        force: bool = False,
    ) -> list[str]:
        """Write the reviewed file or directory to `target`, and return any warnings."""
        return self._create_exporter(format, fields).write(Path(target), force)

    def download(self, format: str | None = None, *, fields: FieldNames | None = None) -> Download:
        """Return the reviewed file, or a zip archive of the reviewed directory."""
        return self._create_exporter(format, fields).download()

    def _create_exporter(
        self, format_name: str | None, fields: FieldNames | None = None
    ) -> Exporter:
        if self.tracker.has_changes():
            self.reload_sources()
        return Exporter(self.project, self.tracker, self.predictor, format_name, fields)

    def _resolve_analyses(self, word: Word, analyses: Sequence[Analysis] | None) -> Analyses:
        if analyses is None and not word.is_context:
            return word.analyses
        cleaned = () if analyses is None else clean_analyses(analyses)
        normalized = tuple(map(self.predictor.suggester.normalize_lemma, cleaned))
        return self._adapt_analyses(normalized, word, self.get_file(word.file_id))

    def _adapt_analyses(self, analyses: Analyses, word: Word, file: ProjectFile) -> Analyses:
        return adapt_analyses(analyses, word, file, self.predictor.model.card.fields)

    def _list_sentence(self, word: Word) -> list[Word]:
        with self.project.begin_read() as db:
            window = words.list_window(db, word, _CONTEXT_RADIUS)
        return [other for other in window if other.sentence_index == word.sentence_index]

    def _replace_words(self, description: str, old: list[Word], new: list[Word]) -> int:
        sentence, file = self._list_sentence(old[0]), self.get_file(old[0].file_id)
        start = sentence.index(old[0])
        sentence[start : start + len(old)] = new
        sentence = predict_words(self.predictor.model, sentence, file.format)
        new = [word._replace(group=None) for word in sentence[start : start + len(new)]]
        with self.project.begin_write() as db:
            changes = [WordChange(word, word.reviewed_labels, is_active=False) for word in old]
            for word, word_id in zip(new, words.insert_words(db, new), strict=True):
                changes.append(WordChange(word._replace(id=word_id), ""))
            return history.perform_action(db, description, changes)
