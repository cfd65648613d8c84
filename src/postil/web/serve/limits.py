"""Reading a request's input within limits on its size and tokens."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO
from pathlib import PureWindowsPath
from typing import Any

from anyio.from_thread import check_cancelled
from starlette.exceptions import HTTPException

from postil.document import Sentence
from postil.formats import Document, read

MAX_FORM_LENGTH = 10_000
_BYTES_PER_TOKEN = 20
_MAX_EXPANSION = 5


class RequestLimits:
    def __init__(self, max_bytes: int) -> None:
        """The limits on tokens and on decompression are proportional to `max_bytes`."""
        self.max_bytes, self.max_tokens = max_bytes, max_bytes // _BYTES_PER_TOKEN

    @contextmanager
    def open_upload(
        self, data: bytes, filename: str, attachments: dict[str, bytes], **options: Any
    ) -> Iterator[Document]:
        """Spool `data` for the duration of the block. No file name is used as a path."""
        stream = BytesIO(data)
        stream.name = PureWindowsPath(filename[-200:]).name.strip(".<>") or "text"
        document = read(stream, **options)
        limited = replace(document.source.options, max_bytes=_MAX_EXPANSION * self.max_bytes)
        source = replace(document.source, options=limited, attachments=attachments)
        try:
            with source.open() as decompressed:
                size = 0
                while block := decompressed.read(1 << 20):
                    source.check_size_limit(size := size + len(block))
            yield replace(document, source=source).add_transform(self.limit_sentences)
        finally:
            with suppress(PermissionError):  # On Windows, an unfinished reader may hold it open.
                source.path.unlink()

    def limit_sentences(self, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
        """Yield `sentences` until they exceed a limit, or the client disconnects."""
        token_count = 0
        for sentence in sentences:
            check_cancelled()
            if (token_count := token_count + len(sentence.tokens)) > self.max_tokens:
                message = f"A request may have at most {self.max_tokens:,} tokens."
                raise HTTPException(413, f"{message} Send it in parts.")
            if max([len(token.form) for token in sentence.tokens], default=0) > MAX_FORM_LENGTH:
                message = f"A token may have at most {MAX_FORM_LENGTH:,} characters."
                raise HTTPException(413, message)
            yield sentence
