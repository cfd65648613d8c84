"""Writing a file atomically, through a hidden temporary file in its directory."""

import atexit
import os
import shutil
import signal
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from postil.errors import OutputError

TEMP_FILE_PATTERN = ".postil-*.part"
OTHER_OUTPUT_HINT = "Choose another output with -o."

_temp_paths: set[Path] = set()


def get_temp_prefix(name: str) -> str:
    """Return the prefix of all temporary files for `name`, which identifies a killed run's."""
    return f".postil-{zlib.crc32(os.fsencode(name)):08x}"


def create_temp_name(name: str) -> str:
    return f"{get_temp_prefix(name)}-{os.urandom(4).hex()}.part"


def check_writable(path: Path) -> None:
    """Raise OutputError if the existing file `path` is read-only, even for the superuser."""
    if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        hint = "Make it writable, or choose another output with -o."
        raise OutputError("This file is read-only, so it is kept.", hint, path)


@contextmanager
def write_atomically(path: Path, mode_sources: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` if the block raises no exception.

    An existing file keeps its mode. A new one gives others no access that `mode_sources` deny them.
    """
    try:
        if path.exists() and not path.is_file():  # A pipe or device is written to directly.
            with path.open("wb") as stream:
                yield stream
            return
        target, mode = path.resolve(), 0o666
        if is_replacing := target.exists():
            check_writable(path)
        for source in [target] if is_replacing else mode_sources:
            with suppress(OSError):
                mode &= source.stat().st_mode | 0o600
        target.parent.mkdir(parents=True, exist_ok=True)
        with _track_temp_file(target.with_name(create_temp_name(target.name))) as temp_path:
            with open(temp_path, "xb", opener=partial(os.open, mode=mode)) as stream:
                if is_replacing:
                    shutil.copymode(target, temp_path)
                yield stream
            temp_path.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"Cannot write the file: {error.strerror}."
        raise OutputError(message, OTHER_OUTPUT_HINT, path) from error


@contextmanager
def _track_temp_file(path: Path) -> Iterator[Path]:
    """Remove `path` after the block, at exit, or on a SIGTERM that the program does not handle."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if handles_signal := is_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _terminate_process)
    _temp_paths.add(path)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
        _temp_paths.discard(path)
        if handles_signal:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _terminate_process(signal_number: int, frame: object) -> None:
    _remove_temp_files()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)


@atexit.register
def _remove_temp_files() -> None:
    """Remove the files that are still being written, as a daemon thread's may be at exit."""
    for path in list(_temp_paths):
        with suppress(OSError):
            path.unlink()
