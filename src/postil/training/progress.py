"""Progress and log messages of a training run, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from postil.utils.status_line import StatusLine

REPORTS_PER_STAGE = 10
_TRAINING_FRACTION = 0.8
"""Of a stage's weight. The remainder is reserved for scoring, calibration and saving."""


class ProgressReporter:
    def __init__(self, quiet: bool, on_progress: Callable[[float], None] | None = None) -> None:
        """`on_progress` gets the approximate fraction of the whole run that is complete."""
        self.on_progress = on_progress or (lambda _: None)
        self._quiet = quiet
        self._status_line = StatusLine()
        self._start_time = time.monotonic()
        self._progress = 0.0

    def log(self, message: str) -> None:
        if not self._quiet:
            self._status_line.clear()
            print(message, file=sys.stderr, flush=True)

    @contextmanager
    def track_stage(
        self,
        name: str,
        compute_scores: Callable[[], Mapping[str, float]] | None = None,
        fraction: float = 0.5,
    ) -> Iterator[Callable[[float], None]]:
        """Yield a progress callback for a stage that takes `fraction` of the remaining training."""
        report_count, start, is_terminal = 0, self._progress, self._status_line.is_terminal

        def advance(progress: float) -> None:
            nonlocal report_count
            self._progress = start + (1 - start) * progress * fraction * _TRAINING_FRACTION
            self.on_progress(self._progress)
            minutes, seconds = divmod(round(time.monotonic() - self._start_time), 60)
            prefix = f"{minutes:3}:{seconds:02}  {name}"
            if int(progress * REPORTS_PER_STAGE) > report_count:
                report_count = int(progress * REPORTS_PER_STAGE)
                line = f"{prefix} {report_count / REPORTS_PER_STAGE:4.0%}"
                if compute_scores:
                    scores = (f"{field} {score:.2f}" for field, score in compute_scores().items())
                    self.log(f"{line}  dev {', '.join(scores)}")
                elif not is_terminal:
                    self.log(line)
            if is_terminal and not self._quiet:
                self._status_line.show(f"{prefix} {progress:4.0%}")

        try:
            yield advance
        finally:
            self._status_line.clear()
