"""Exceptions and warnings for problems in the user's input."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

MAX_COLLECTED_WARNINGS = 100
# C0 and C1 controls other than tabs and line ends, and the bidirectional overrides.
_CONTROL_CHAR = re.compile("[\0-\b\v\f\x0e-\x1f\x7f-\x9f\u202d\u202e]|\r(?!\n)")


def escape_control_chars(text: str) -> str:
    """Replace each character that could control a terminal by its JSON escape."""
    return _CONTROL_CHAR.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


class PostilError(Exception):
    """An error that the user can fix, formatted as `file:line:column: problem remedy`.

    `problem` (the message) and `remedy` (a hint) are complete sentences.
    """

    def __init__(
        self,
        problem: str,
        remedy: str = "",
        file: object = None,
        line: int | None = None,
        column: int | None = None,
    ) -> None:
        super().__init__(problem, remedy, file, line, column)
        self.problem = problem
        self.remedy = remedy
        self.file = None if file is None else str(file)
        self.line = line
        self.column = column

    def __str__(self) -> str:
        location = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        message = f"{self.problem} {self.remedy}".rstrip()
        return escape_control_chars(f"{location}: {message}" if location else message)


class InputError(PostilError):
    """A text or corpus cannot be read, or is unsuitable for the operation."""


class OutputError(PostilError):
    """A result cannot be written."""


class ModelError(PostilError):
    """A model cannot be found, opened or trained."""


class UsageError(PostilError):
    """An option's value, or a combination of options, is invalid."""


def format_install_hint(extra: str) -> str:
    """Return the hint for a missing package of the optional dependency group `extra`."""
    return f"Install postil with its {extra} extra: in its directory, run pip install '.[{extra}]'."


class PostilWarning(UserWarning):
    """The operation succeeded, but the user should check the result."""


class FitWarning(PostilWarning):
    """The model was trained on another language than the text's."""


_handler: ContextVar[Callable[[PostilWarning], None] | None] = ContextVar("handler", default=None)


@contextmanager
def capture_warnings(handler: Callable[[PostilWarning], None]) -> Iterator[None]:
    """Pass this thread's warnings to `handler`. `catch_warnings` would take every thread's."""
    reset_token = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(reset_token)


def warn(message: str, category: type[PostilWarning] = PostilWarning) -> None:
    if handler := _handler.get():
        handler(category(message))
    else:
        warnings.warn(message, category, stacklevel=2)


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Yield a list that receives this thread's first `MAX_COLLECTED_WARNINGS` distinct messages."""
    messages: list[str] = []

    def append_message(warning: PostilWarning) -> None:
        if len(messages) < MAX_COLLECTED_WARNINGS and str(warning) not in messages:
            messages.append(str(warning))

    with capture_warnings(append_message):
        yield messages
