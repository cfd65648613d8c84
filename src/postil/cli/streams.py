"""The standard streams of a command: UTF-8, no terminal control codes, and clear write errors."""

import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import IO, Any, cast

from postil.errors import OutputError, escape_control_chars


class _GuardedStream:
    """A proxy of a text or binary stream that raises OutputError if a write fails."""

    def __init__(self, stream: IO[Any], is_escaped: bool) -> None:
        self._stream, self._is_escaped = stream, is_escaped

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @property
    def buffer(self) -> "_GuardedStream":
        """The binary stream, for data. It is verbatim unless it is a terminal."""
        return _GuardedStream(cast(Any, self._stream).buffer, self._stream.isatty())

    def write(self, data: str | bytes) -> int:
        size = len(data)
        if self._is_escaped and not isinstance(data, str):
            text = escape_control_chars(str(data, "utf-8", "surrogateescape"))
            data = text.encode("utf-8", "surrogateescape")
        elif self._is_escaped and data != "\r":  # The status line writes this on its own.
            data = escape_control_chars(str(data))
        self._call_method("write", data)
        return size

    def writelines(self, lines: Iterable[str | bytes]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        self._call_method("flush")

    def _call_method(self, name: str, *arguments: object) -> None:
        try:
            getattr(self._stream, name)(*arguments)
        except BrokenPipeError:
            raise
        except OSError as error:
            with suppress(OSError):  # Otherwise Python retries the buffered data at exit.
                self._stream.close()
            if error.errno == errno.EINVAL:  # Windows reports a closed pipe like this.
                raise BrokenPipeError(errno.EPIPE, error.strerror) from error
            message = f"Cannot write to standard output: {error.strerror}."
            raise OutputError(message, "Redirect it to another file.") from error


def configure_encodings() -> None:
    """Use UTF-8 for redirected output, where Windows would use a legacy code page."""
    for stream in cast(Any, (sys.stdout, sys.stderr)):
        stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


@contextmanager
def guard_streams(is_escaped: bool) -> Iterator[None]:
    """Guard the standard streams for the block, and flush standard output after it."""
    stdout = cast(Any, _GuardedStream(sys.stdout, is_escaped))
    stderr = cast(Any, _GuardedStream(sys.stderr, True)) if is_escaped else sys.stderr
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            yield
        finally:
            if not stdout.closed:
                stdout.flush()
