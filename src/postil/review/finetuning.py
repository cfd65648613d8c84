"""Fine-tuning on the reviewed words, in a subprocess that exits with its parent."""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from postil.document import REVIEWED, Sentence, Token
from postil.errors import InputError, ModelError, PostilError
from postil.formats import jsonl
from postil.formats.registry import WriteTarget
from postil.review.predictions import Predictor
from postil.review.words import Word, group_by_sentence
from postil.utils.atomic_write import write_atomically

IDLE, TRAINING, TAGGING, DONE, FAILED = "idle", "training", "tagging", "done", "failed"
# -P keeps modules in the working directory from shadowing those that training imports.
_WORKER_COMMAND = (sys.executable, "-P", "-m", "postil.review.finetune_worker")


class FineTuneStatus(NamedTuple):
    stage: str = IDLE
    progress: float = 0
    message: str = ""


def iter_training_sentences(words: Iterable[Word]) -> Iterator[Sentence]:
    """Yield the sentences that have a reviewed word, with labels on the reviewed words only."""
    for sentence in group_by_sentence(words):
        tokens = [Token(w.form, w.analyses if w.status == REVIEWED else ()) for w in sentence]
        if any(token.analyses for token in tokens):
            yield Sentence(tokens)


class FineTuneRunner:
    """Runs one fine-tuning job at a time in the background, and applies it to `predictor`."""

    def __init__(self, predictor: Predictor) -> None:
        self.status = FineTuneStatus()
        self._predictor = predictor
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._is_stopped = False

    def start(self, words: Iterable[Word], minutes: float) -> None:
        with self._lock:
            if self.status.stage in (TRAINING, TAGGING):
                raise InputError("Fine-tuning is already running.", "Wait for it, or stop it.")
            self.status, self._is_stopped = FineTuneStatus(TRAINING), False
            self._thread = threading.Thread(target=self._run, args=(words, minutes), daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """Cancel the training, leaving the project unchanged. Tagging that has begun completes."""
        with self._lock:
            self._is_stopped = True
            if self._process:
                self._process.kill()
        self.wait()

    def wait(self) -> FineTuneStatus:
        if self._thread:
            self._thread.join()
        return self.status

    def _run(self, words: Iterable[Word], minutes: float) -> None:
        status = FineTuneStatus(FAILED, message="Fine-tuning failed; see the terminal output.")
        try:
            with tempfile.TemporaryDirectory(prefix="postil-") as directory:
                is_trained = self._train(words, minutes, Path(directory))
            if is_trained:
                self.status = FineTuneStatus(TAGGING, 1)
                status = FineTuneStatus(DONE, 1, self._predictor.apply_finetuned_model())
            else:
                status = FineTuneStatus()
        except PostilError as error:
            status = FineTuneStatus(FAILED, message=str(error))
        finally:
            self.status = status

    def _train(self, words: Iterable[Word], minutes: float, directory: Path) -> bool:
        """Write the fine-tuned model, working in `directory`. Return False if it is stopped."""
        predictor, corpus_path = self._predictor, directory / "reviewed.jsonl"
        temp_path = directory / predictor.finetuned_path.name
        with corpus_path.open("wb") as stream:
            target = WriteTarget(stream, corpus_path.name, tuple(predictor.model.card.fields))
            jsonl.write(iter_training_sentences(words), target)
        command = [
            *_WORKER_COMMAND,
            *map(str, (corpus_path, predictor.base_path, temp_path, minutes)),
        ]
        with self._lock:
            if self._is_stopped:
                return False
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
            )
        state: dict[str, Any] = {}
        with self._process as process:
            for line in process.stdout or ():
                if line.endswith(b"\n"):  # A killed worker may leave half a line.
                    state |= json.loads(line)
                self.status = FineTuneStatus(TRAINING, state.get("progress", 0))
            exit_code = process.wait()
        if self._is_stopped:
            return False
        if exit_code:
            raise ModelError(state.get("error", f"The training ended with exit code {exit_code}."))
        output = write_atomically(predictor.finetuned_path, [predictor.project.path])
        with temp_path.open("rb") as model, output as stream:
            shutil.copyfileobj(model, stream)
        return True
