"""Estimating the progress and the remaining time of a run."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO, NamedTuple

from postil.document import Sentence
from postil.formats import Document

PROGRESS_INTERVAL_SECONDS = 0.5

ProgressCallback = Callable[[int, float], None]
"""Takes a file's processed token count and completed fraction."""


class JobProgress(NamedTuple):
    files_done: int
    files: int
    tokens: int
    rate: float
    """Tokens per second."""
    seconds_left: float | None
    """None until there is an estimate."""


class ProgressTracker:
    """Sums the progress of all files, weighted by their sizes."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self._sizes = [max(size, 1) for size in sizes]
        self._total_bytes = sum(self._sizes)
        self._states = [(0, 0.0)] * len(sizes)
        self._finished: set[int] = set()
        self._processed_bytes = 0.0
        self._start_time = self._update_time = time.monotonic()
        self.token_count = 0

    def update(self, index: int, token_count: int, fraction: float) -> None:
        # An event may arrive after its file's result, or twice from a restarted job.
        if index not in self._finished:
            previous_count, previous_fraction = self._states[index]
            self.token_count += token_count - previous_count
            self._processed_bytes += (fraction - previous_fraction) * self._sizes[index]
            self._states[index], self._update_time = (token_count, fraction), time.monotonic()

    def finish(self, index: int, token_count: int) -> None:
        self.update(index, token_count, 1)
        self._finished.add(index)

    def get_progress(self) -> JobProgress:
        seconds, processed = max(self._update_time - self._start_time, 0.001), self._processed_bytes
        remaining_bytes = max(self._total_bytes - processed, 0)
        return JobProgress(
            files_done=len(self._finished),
            files=len(self._sizes),
            tokens=self.token_count,
            rate=self.token_count / seconds,
            seconds_left=seconds * remaining_bytes / processed if processed >= 1 else None,
        )


class FileProgress:
    """Estimates one document's progress from the read offset in its file."""

    def __init__(self, on_progress: ProgressCallback) -> None:
        self._on_progress = on_progress
        self._streams: list[BinaryIO] = []
        self._size = 1
        self._read_count, self._is_fully_read = 0, False
        self.token_count = 0

    def track_input(self, document: Document) -> Document:
        self._size = max(document.source.path.stat().st_size, 1)
        source = replace(document.source, on_open=self._streams.append)
        return replace(document, source=source).add_transform(self._count_input)

    def track_output(self, document: Document) -> Document:
        return document.add_transform(self._count_output)

    def _count_input(self, sentences: Iterator[Sentence]) -> Iterator[Sentence]:
        self._read_count, self._is_fully_read = 0, False
        for sentence in sentences:
            self._read_count += len(sentence.tokens)
            yield sentence
        self._is_fully_read = True

    def _count_output(self, sentences: Iterator[Sentence]) -> Iterator[Sentence]:
        self.token_count, due_time = 0, time.monotonic() + PROGRESS_INTERVAL_SECONDS
        for sentence in sentences:
            if (now := time.monotonic()) > due_time:
                fraction = self._get_read_fraction() * self.token_count / self._read_count
                self._on_progress(self.token_count, fraction)
                due_time = now + PROGRESS_INTERVAL_SECONDS
            self.token_count += len(sentence.tokens)
            yield sentence

    def _get_read_fraction(self) -> float:
        offsets = [stream.tell() for stream in self._streams if not stream.closed]
        return 1 if self._is_fully_read else min(max(offsets, default=self._size) / self._size, 1)
