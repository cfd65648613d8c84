"""Directories that hold a corpus in parts: detecting the parts, and writing them atomically."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from postil.errors import OutputError
from postil.formats import list_input_files
from postil.utils.atomic_write import OTHER_OUTPUT_HINT, create_temp_name

PART_NAMES = ("train", "dev", "test")
_PART_PATTERN = re.compile(
    r"(?<![^\W\d_])(?:(train(?:ing)?)|(dev(?:el(?:opment)?)?|val(?:id(?:ation)?)?)|(test(?:ing)?))"
    r"(?![^\W\d_])",
    re.IGNORECASE,
)


def find_parts(paths: Sequence[Path]) -> dict[str, list[Path]]:
    """Return the files of each part, with the training part first if a name identifies it.

    Each of several `paths` is a part. A single directory has parts if its entries name them.
    """
    if len(paths) != 1:
        paths = sorted(paths, key=lambda path: _parse_part_name(path.name) != "train")
        names = [path.name for path in paths]
        if len(set(names) - {"", ".."}) < len(names):
            names = [*map(str, paths)]
        return {name: list_input_files([path]) for name, path in zip(names, paths, strict=True)}
    [root], files = paths, list_input_files(paths)
    parts: dict[str, list[Path]] = {name: [] for name in (*PART_NAMES, "other")}
    for file in files:
        parts[_parse_part_name(str(file.relative_to(root))) or "other"].append(file)
    if parts["train"] and (parts["dev"] or parts["test"]):
        return {name: parts[name] for name in parts if parts[name]}
    return {root.name or str(root): files}


def _parse_part_name(name: str) -> str | None:
    match = _PART_PATTERN.search(name)
    return PART_NAMES[match.lastindex - 1] if match and match.lastindex else None


@contextmanager
def write_directory(path: Path) -> Iterator[Path]:
    """Yield a temporary directory, whose files move into `path` if the block raises no error."""
    try:
        target = path.resolve()
        parent = next(directory for directory in (target, *target.parents) if directory.exists())
        temp_directory = parent / create_temp_name(target.name)
        temp_directory.mkdir()
        try:
            yield temp_directory
            if parent != target:
                target.parent.mkdir(parents=True, exist_ok=True)
                temp_directory.rename(target)
            for file in list(filter(Path.is_file, temp_directory.rglob("*"))):
                moved = target / file.relative_to(temp_directory)
                moved.parent.mkdir(parents=True, exist_ok=True)
                file.replace(moved)
        finally:
            shutil.rmtree(temp_directory, ignore_errors=True)
    except OSError as error:
        message = f"Cannot write the output directory: {error.strerror}."
        raise OutputError(message, OTHER_OUTPUT_HINT, path) from error
