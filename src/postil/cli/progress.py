"""Progress of the commands that read documents without a job runner."""

import time
from collections.abc import Iterator, Sequence

from postil.document import Sentence
from postil.formats import Document
from postil.utils.status_line import StatusLine

MIN_TOKEN_COUNT = 25_000
"""The throughput is misleading until the first chunk has been tagged."""


class TokenProgress:
    def __init__(self) -> None:
        self._start_time, self._status_line, self._token_count = time.monotonic(), StatusLine(), 0

    def track_documents(self, documents: Sequence[Document]) -> list[Document]:
        """Return `documents` that show the token count and throughput while they are read."""
        return [document.add_transform(self._count_tokens) for document in documents]

    def _count_tokens(self, sentences: Iterator[Sentence]) -> Iterator[Sentence]:
        count_time = time.monotonic()
        try:
            for sentence in sentences:
                # Sentences are read in chunks, so the count is valid only for `count_time`.
                if self._status_line.is_due() and self._token_count >= MIN_TOKEN_COUNT:
                    speed = self._token_count / max(count_time - self._start_time, 0.001)
                    self._status_line.show(f"{self._token_count:,} tokens, {speed:,.0f} a second")
                self._token_count += len(sentence.tokens)
                count_time = time.monotonic()
                yield sentence
        finally:
            self._status_line.clear()
