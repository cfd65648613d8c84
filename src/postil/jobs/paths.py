"""File operations on local paths and fsspec URLs."""

import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, cast

from postil.errors import InputError, OutputError, UsageError, format_install_hint
from postil.formats import Document, list_input_files, read
from postil.formats.paths import select_texts
from postil.utils import atomic_write
from postil.utils.overwrite import PathOrUrl

PathName = str | os.PathLike[str]

_URL_SCHEME = re.compile(r"[A-Za-z][\w+.-]+://")


def parse_path(name: PathName) -> PathOrUrl:
    if not _URL_SCHEME.match(str(name)):
        return Path(name)
    try:
        from upath import UPath
    except ImportError as error:
        raise UsageError("A URL needs fsspec.", format_install_hint("cluster"), name) from error
    try:
        url = UPath(str(name))
        return Path(url.path) if url.fs.protocol == ("file", "local") else url
    except (ImportError, ValueError) as error:
        raise UsageError(f"fsspec cannot open the URL: {error}.", "", name) from error


def list_text_files(root: PathOrUrl) -> list[PathOrUrl]:
    """Return `root` if it is a file, else the text files below it."""
    if isinstance(root, Path):
        return [*list_input_files([root])]
    with _translate_read_errors(root):
        if not root.is_dir():
            root.stat()
            return [root]
        return sorted(select_texts(root, root.walk()), key=str)


def is_directory(path: PathOrUrl) -> bool:
    with suppress(OSError):
        return path.is_dir()
    return False


def get_file_size(path: PathOrUrl) -> int:
    """Return 0 for an unreadable file, whose error is reported when it is processed."""
    with suppress(OSError):
        return path.stat().st_size
    return 0


def is_stream(path: PathOrUrl) -> bool:
    """Return whether `path` is a pipe or device, which only this process can read, and once."""
    return isinstance(path, Path) and path.exists() and not path.is_file()


def get_canonical_name(path: PathOrUrl) -> str:
    return os.path.realpath(path) if isinstance(path, Path) else str(path).rstrip("/")


def has_same_contents(path: Path, other: PathOrUrl) -> bool:
    with suppress(OSError), path.open("rb") as stream, other.open("rb") as other_stream:
        while (block := stream.read(1 << 20)) == other_stream.read(1 << 20):
            if not block:
                return True
    return False


def read_document(path: PathOrUrl, read_options: dict[str, Any]) -> Document:
    """Read a local file, or a temporary copy of a remote one."""
    if isinstance(path, Path):
        return read(path, **read_options)
    with _translate_read_errors(path), path.open("rb") as stream:
        named_stream = cast(BinaryIO, SimpleNamespace(read=stream.read, name=str(path)))
        return read(named_stream, **read_options)


@contextmanager
def stage_output(target: PathOrUrl) -> Iterator[Path]:
    """Yield a local path to write to. For a URL, upload that file atomically afterwards."""
    if isinstance(target, Path):
        yield target
        return
    with tempfile.TemporaryDirectory(prefix="postil-") as directory:
        yield (path := Path(directory, target.name))
        temp_url = target.with_name(atomic_write.create_temp_name(target.name))
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with path.open("rb") as local, temp_url.open("wb") as remote:
                shutil.copyfileobj(local, remote)
            target.fs.mv(temp_url.path, target.path)
        except Exception as error:  # Each fsspec backend has its own exception types.
            message = f"Cannot write the file: {error!r}."
            raise OutputError(message, atomic_write.OTHER_OUTPUT_HINT, target) from error


def remove_temp_files(outputs: Iterable[PathOrUrl]) -> None:
    """Remove the temporary files that killed runs left for `outputs`."""
    prefixes: dict[PathOrUrl, set[str]] = defaultdict(set)
    for output in outputs:
        prefixes[output.parent].add(atomic_write.get_temp_prefix(output.name))
    for directory in prefixes:
        with suppress(OSError):
            for path in [*directory.glob(atomic_write.TEMP_FILE_PATTERN)]:
                if path.name.rpartition("-")[0] in prefixes[directory]:
                    path.unlink(missing_ok=True)


@contextmanager
def _translate_read_errors(url: PathOrUrl) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError("There is no such file or directory.", "Check the name.", url) from error
    except OSError as error:
        hint = "Check the URL, and fsspec's configuration for it."
        raise InputError(f"Cannot read the URL: {error}.", hint, url) from error
