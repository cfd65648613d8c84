"""The progress display of all commands, on standard error."""

import sys
import time

INITIAL_DELAY_SECONDS = 2.0
TERMINAL_INTERVAL_SECONDS, LOG_INTERVAL_SECONDS = 0.5, 10.0


class StatusLine:
    """Silent in a short run. Redraws one line on a terminal, and appends lines to a log."""

    def __init__(self) -> None:
        self.is_terminal = sys.stderr.isatty()
        self.has_output = False
        self._due_time = time.monotonic() + INITIAL_DELAY_SECONDS
        self._width = 0

    def is_due(self) -> bool:
        return time.monotonic() > self._due_time

    def show(self, text: str) -> None:
        if text and self.is_due():
            end = "\r" if self.is_terminal else "\n"
            print(text.ljust(self._width), end=end, file=sys.stderr, flush=True)
            interval = TERMINAL_INTERVAL_SECONDS if self.is_terminal else LOG_INTERVAL_SECONDS
            self._due_time, self._width = time.monotonic() + interval, len(text) * self.is_terminal
            self.has_output = True

    def clear(self) -> None:
        if self._width:
            print(" " * self._width, end="\r", file=sys.stderr, flush=True)
            self._width = 0
