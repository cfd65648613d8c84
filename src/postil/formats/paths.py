"""Discovery of input files in directories."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from postil.errors import InputError, warn
from postil.formats.registry import get_uncompressed_name

if TYPE_CHECKING:
    from upath import UPath

_PathT = TypeVar("_PathT", Path, "UPath")
_MAX_REPORTED_NAMES = 10
_NON_TEXT_NAME = re.compile(
    r"""
    readme([-_.].*)? | (licen[cs]e|copying|changelog|contributing|citation) (\.txt|\.cff)?
    | (?-i: (LICEN[CS]E|COPYING) [-_.] [A-Z][^.]* ) (\.txt)?
    | (notice|authors|makefile|thumbs\.db|desktop\.ini)
    | \..* | ~\$.* | .*~ | \#.*\#
    | .*\.( bak|tmp|lock|log|part|swp|postil|md|rst|pdf|json|toml|ya?ml|py|sh|js|css
          | postil-review(-journal)?
          | dtd|ent|rng|rnc|xsd|xslt?|odd|sch|png|jpe?g|jp2|tiff?|gif|svg|zip|tar )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_BOOKKEEPING_NAME = re.compile(r".*\.postil([-.].*)?|split\.json|\.git.*|\.DS_Store|__pycache__")
"""Files of postil, Git and the system. They are never texts, so skipping them is not reported."""


def list_input_files(paths: Iterable[str | os.PathLike[str]], quiet: bool = False) -> list[Path]:
    """Return the files in `paths` and the texts under its directories, once each, in order.

    Warn about what is skipped in a directory, unless `quiet` is set.
    """
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        require_existing(path)
        for file in select_texts(path, _walk_directory(path), quiet) if path.is_dir() else [path]:
            files.setdefault(Path(os.path.realpath(file)), file)
    return list(files.values())


def require_existing(path: Path) -> None:
    if not os.path.exists(path):  # noqa: PTH110  # `Path.exists` raises on an overlong name.
        raise InputError("There is no such file or directory.", "Check the name.", path)


def select_texts(
    root: _PathT, listings: Iterable[tuple[_PathT, list[str], list[str]]], quiet: bool = False
) -> list[_PathT]:
    """Return the sorted texts in `listings`, a top-down walk of `root`, and report the rest."""
    texts: list[_PathT] = []
    skipped: list[_PathT] = []
    for directory, subdirectories, names in listings:
        hidden = [name for name in subdirectories if name.startswith((".", "__"))]
        subdirectories[:] = sorted(set(subdirectories).difference(hidden))
        skipped += [directory / name for name in hidden]
        for name in names:
            is_text = not _NON_TEXT_NAME.fullmatch(get_uncompressed_name(name).name)
            (texts if is_text else skipped).append(directory / name)
    reported = [path for path in skipped if not _BOOKKEEPING_NAME.fullmatch(path.name)]
    names = sorted("/".join(path.parts[len(root.parts) :]) for path in reported)
    listed = ", ".join(names[:_MAX_REPORTED_NAMES])
    if len(names) > _MAX_REPORTED_NAMES:
        listed += f" and {len(names) - _MAX_REPORTED_NAMES:,} more"
    hint = f"Skipped by name: {listed}. To read such a file, name it as an input."
    if not texts:
        raise InputError("The directory contains no texts.", hint if names else "", root)
    if names and not quiet:
        warn(f"{root}: {hint}")
    return sorted(texts, key=lambda path: tuple(path.parts))


def _walk_directory(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Walk `root` and the directories that it links to, each once."""
    real_root, visited = root.resolve(), set()
    for parent, subdirectories, names in os.walk(root, onerror=_raise_unreadable, followlinks=True):
        path = Path(parent)
        real_path = path.resolve()
        is_link = path != root and path.is_symlink()
        if is_link and real_root.is_relative_to(real_path) and real_path != real_root:
            warn(f"{path}: Skipped, since it links to a parent of the input directory.")
            subdirectories.clear()
        elif real_path in visited or (is_link and real_path.is_relative_to(real_root)):
            subdirectories.clear()  # Its texts are read under another name.
        else:
            visited.add(real_path)
            yield path, subdirectories, names


def _raise_unreadable(error: OSError) -> None:
    message = f"Cannot read this directory: {error.strerror}."
    raise InputError(message, "Check its permissions.", error.filename) from error
