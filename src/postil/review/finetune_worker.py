"""The fine-tuning subprocess: `python -m` this module with CORPUS MODEL OUTPUT MINUTES.

It prints JSON lines with its `progress` or an `error`. When the parent has exited, a write fails,
and it removes the directory of CORPUS and exits. It must not wait on standard input instead: on
Windows, a blocked read deadlocks the loading of NumPy's libraries.
"""

import json
import os
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

from postil.errors import PostilError
from postil.formats import read
from postil.models.registry import open_model
from postil.training.data import TrainingInputs
from postil.training.progress import ProgressReporter
from postil.training.recipe import read_recipe
from postil.training.run import TrainingRun
from postil.utils.devices import CPU

_HEARTBEAT_SECONDS = 0.5


def main(corpus_path: Path, model_path: Path, output_path: Path, minutes: float) -> None:
    deadline = time.monotonic() + 60 * minutes
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C, and kills this.
    event_stream, sys.stdout, lock = sys.stdout, sys.stderr, threading.Lock()

    def send_event(**event: object) -> None:
        with lock:
            try:
                os.write(event_stream.fileno(), f"{json.dumps(event)}\n".encode())
            except OSError:
                shutil.rmtree(corpus_path.parent, ignore_errors=True)
                os._exit(1)

    def send_heartbeats() -> None:
        while True:
            send_event()
            time.sleep(_HEARTBEAT_SECONDS)

    threading.Thread(target=send_heartbeats, daemon=True).start()
    try:
        model = open_model(model_path)
        TrainingRun(
            inputs=TrainingInputs(
                corpus_name=corpus_path.name,
                paths=[corpus_path],
                train=[read(corpus_path).sentences],
                dev=None,
                extra=(),
                unlabelled=(),
                teacher=None,
                base_model=model,
            ),
            recipe=read_recipe(None, model.card),
            output=output_path,
            seed=0,
            device=CPU,
            reporter=ProgressReporter(True, lambda progress: send_event(progress=progress)),
        ).train_model(deadline)
    except PostilError as error:
        send_event(error=f"{error.problem} {error.remedy}".strip())
        sys.exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), float(sys.argv[4]))
