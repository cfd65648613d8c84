"""The one policy on replacing existing files.

A file that the run reads, or a read-only file, is never replaced. In an output directory, only an
unchanged output of the same source is replaced, unless `force` is set.
"""

import json
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias

from postil.errors import OutputError, warn
from postil.utils.atomic_write import OTHER_OUTPUT_HINT, check_writable, write_atomically

if TYPE_CHECKING:
    from upath import UPath

PathOrUrl: TypeAlias = "Path | UPath"

MANIFEST_NAME = ".postil-record.json"
_PROTECTED_SUFFIXES = (".postil", ".postil-review")
_FORCE_HINT = "Choose another output with -o, or replace it with --force."


def check_not_input(path: object, inputs: Iterable[object]) -> None:
    """Raise OutputError if `path` is one of `inputs`: paths, URLs or file descriptors."""
    if any(_is_same_file(path, source) for source in inputs):
        message = "The output would replace this input, which the run reads."
        raise OutputError(message, OTHER_OUTPUT_HINT, path)


def check_output(
    path: PathOrUrl,
    inputs: Iterable[object] = (),
    *,
    force: bool = False,
    suffix: str | None = None,
) -> None:
    """Raise OutputError unless a run that reads `inputs` may write the explicitly named `path`.

    Replacing a model or a review project needs `force`. If the output is itself one, with `suffix`,
    replacing any other type of file does.
    """
    check_not_input(path, inputs)
    if isinstance(path, Path) and os.path.isfile(path):  # noqa: PTH113  # It never raises.
        check_writable(path)
        actual = path.suffix.lower()
        if not force and (actual != suffix if suffix else actual in _PROTECTED_SUFFIXES):
            description = f"not a {suffix} file" if suffix else f"a {actual} file"
            raise OutputError(
                f"This exists and is {description}, so it is kept.", _FORCE_HINT, path
            )


def compute_digest(path: PathOrUrl) -> str | None:
    """Return a hash of a local file or a remote file's version key, or None if it is unreadable."""
    with suppress(OSError):
        if not isinstance(path, Path):
            path.fs.invalidate_cache(path.path)
            return str(path.fs.ukey(path.path))
        if path.is_file():
            import hashlib  # Slow to import, and not needed for a single output.

            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
    return None


def build_conflict_error(path: PathOrUrl, entry: "ManifestEntry | None") -> OutputError:
    """Explain why `path` is kept. `entry` is its record in the manifest."""
    if entry is None:
        reason = "exists, and postil has no record of writing it"
    elif entry.output_digest != compute_digest(path):
        reason = "was changed after postil wrote it"
    else:
        reason = f"is the output of another input ({entry.source})"
    return OutputError(f"This file {reason}, so it is kept.", _FORCE_HINT, path)


class ManifestEntry(NamedTuple):
    output_digest: str | None
    source: str = ""
    """The input's path relative to the output directory. Empty in a released manifest."""
    input_key: str = ""
    """The input's path relative to its input directory."""
    input_digest: str | None = None
    config_digest: str = ""
    """Empty unless a later run may skip this output."""
    dependencies: tuple[str, ...] = ()
    """The DTD files that `input_digest` covers, relative to the input's directory."""

    def permits_replacing(self, path: PathOrUrl, source: str) -> bool:
        return self.source in ("", source) and self.output_digest == compute_digest(path)


class OutputDirectory:
    """A directory with its manifest of the files that postil wrote. Saves that on exit."""

    def __init__(
        self, directory: PathOrUrl, inputs: Iterable[Path] = (), force: bool = False
    ) -> None:
        self.directory = directory
        self.entries: dict[str, ManifestEntry] = {}
        self._inputs = list(inputs)
        self._force = force
        self._is_saved = True
        # With a corrupted or missing manifest, all existing files count as the user's.
        with suppress(OSError, ValueError, TypeError, AttributeError, KeyError):
            for key, stored in json.loads((directory / MANIFEST_NAME).read_bytes()).items():
                self.entries[str(stored["output"])] = ManifestEntry(
                    output_digest=stored["output_digest"],
                    source=str(stored.get("source", "")),
                    input_key=str(stored.get("input", key)),
                    input_digest=stored["input_digest"],
                    config_digest=stored["settings"],
                    dependencies=tuple(map(str, stored.get("dependencies", ()))),
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.save()

    def check(self, path: PathOrUrl, source: PathOrUrl) -> None:
        """Raise OutputError unless the output of `source` may be written to `path`."""
        check_output(path, self._inputs, force=True)
        if not self._force and path.exists():
            entry = self.entries.get(self._get_name(path))
            if not (entry and entry.permits_replacing(path, self.identify_source(source))):
                raise build_conflict_error(path, entry)

    def record(self, path: PathOrUrl, source: PathOrUrl) -> None:
        """Record that `path` was just written from `source`."""
        entry = ManifestEntry(compute_digest(path), self.identify_source(source))
        self.add_entry(self._get_name(path), entry)

    def remove(self, path: PathOrUrl) -> None:
        """Delete a recorded output that `check` has passed."""
        path.unlink(missing_ok=True)
        self.entries.pop(self._get_name(path), None)
        self._is_saved = False

    def add_entry(self, name: str, entry: ManifestEntry) -> None:
        self.entries[name], self._is_saved = entry, False

    def identify_source(self, source: PathOrUrl) -> str:
        """Return a name for `source` that stays valid if it moves together with the directory."""
        if not (isinstance(source, Path) and isinstance(self.directory, Path)):
            return str(source.absolute())
        with suppress(ValueError):  # On Windows they may be on different drives.
            return Path(os.path.relpath(source.resolve(), self.directory.resolve())).as_posix()
        return str(source.resolve())

    def copy_dependencies(
        self, source: Path, dependencies: Iterable[Path], output: PathOrUrl
    ) -> None:
        """Copy the DTD files of `source` to the same relative paths from its `output`."""
        for dependency in filter(Path.is_file, dependencies):
            relative = os.path.relpath(dependency, source.parent)
            name = Path(os.path.normpath(Path(self._get_name(output)).parent / relative))
            target = self.directory / name.as_posix()
            with suppress(OSError):
                if target.read_bytes() == dependency.read_bytes():
                    continue
            if name.parts[0] == "..":
                warn(f"{output} needs a copy of {dependency} at {relative}, outside the output.")
                continue
            self.check(target, dependency)
            with self._stage(target) as path, write_atomically(path, [dependency]) as copy:
                copy.write(dependency.read_bytes())
            self.record(target, dependency)

    def save(self) -> None:
        if self._is_saved:
            return
        stored = {
            name: {
                "output": name,
                "output_digest": entry.output_digest,
                "source": entry.source,
                "input": entry.input_key,
                "input_digest": entry.input_digest,
                "settings": entry.config_digest,
                "dependencies": entry.dependencies,
            }
            for name, entry in self.entries.items()
        }
        with self._stage(self.directory / MANIFEST_NAME) as path, write_atomically(path) as stream:
            stream.write(json.dumps(stored).encode())
        self._is_saved = True

    def _stage(self, target: PathOrUrl) -> AbstractContextManager[Path]:
        """Return the local path that stands for `target`. A subclass supports URLs."""
        assert isinstance(target, Path)
        return nullcontext(target)

    def _get_name(self, path: PathOrUrl) -> str:
        return "/".join(path.parts[len(self.directory.parts) :])


def _is_same_file(path: object, source: object) -> bool:
    if not (isinstance(path, Path) and isinstance(source, Path | int)):
        return str(path) == str(source)
    with suppress(OSError):
        return path.is_file() and os.path.samestat(path.stat(), os.stat(source))  # noqa: PTH116
    return False
