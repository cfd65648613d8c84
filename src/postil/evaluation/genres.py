"""Display names and genres for the texts of a corpus."""

import csv
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from postil.errors import InputError, warn
from postil.formats import read

NO_GENRE = "(no genre)"
MAX_TABLE_BYTES = 20_000_000
_TEXT_HEADERS = ("text", "text_id", "text id", "id", "file", "name")


class TextKey(NamedTuple):
    file: str
    id: str | None


def build_text_names(texts: Sequence[TextKey]) -> dict[TextKey, str]:
    """Name each text by its id, by its relative path if it has none, or by both if necessary."""
    paths, id_counts = _compute_relative_paths(texts), Counter(text.id for text in texts)

    def build_name(text: TextKey) -> str:
        path = paths[text.file].as_posix()
        return path if not text.id else text.id if id_counts[text.id] == 1 else f"{path}: {text.id}"

    return {text: build_name(text) for text in texts}


def assign_genres(texts: Sequence[TextKey], table: Mapping[str, str] | None) -> dict[TextKey, str]:
    """Look each text up in `table`. Without one, use the top directories if there are several."""
    if table is None:
        paths = _compute_relative_paths(texts)
        parents = {text: paths[text.file].parts[:-1] for text in texts}
        genres = {text: names[0] if names else NO_GENRE for text, names in parents.items()}
        return genres if any(parents.values()) else {}

    entries = {_normalize_name(key): genre for key, genre in table.items()}
    genres, names = {text: _find_genre(text, entries) for text in texts}, build_text_names(texts)
    if missing := [names[text] for text, genre in genres.items() if genre == NO_GENRE]:
        listed = ", ".join(missing[:5]) + (f" and {len(missing) - 5} more" * (len(missing) > 5))
        warn(f"genres has no entry for {listed}. Name a text by its id, file or directory.")
    return genres


def read_genres(path: str | os.PathLike[str], encoding: str | None = None) -> dict[str, str]:
    """Read a table with a text and its genre in each row. A header may name the two columns."""
    hint = "Give a csv or tsv file with a text and its genre in each row."
    source = read(path, "text", encoding=encoding).source
    if Path(path).suffix.lower() == ".xlsx":
        raise InputError("The genre table cannot be a workbook.", hint, path)
    if source.path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"The genre table exceeds {MAX_TABLE_BYTES:,} bytes.", hint, path)
    lines = list(source.iter_lines())
    try:
        rows = max((list(_iter_rows(lines, separator)) for separator in "\t;,"), key=len)
    except csv.Error as error:
        raise InputError(f"Cannot parse the genre table: {error}.", hint, path) from error

    genres: dict[str, str] = {}
    for line, text, genre in _iter_entries(rows):
        if (previous := genres.setdefault(_normalize_name(text), genre)) != genre:
            message = f"'{text}' has two genres, '{previous}' and '{genre}'."
            raise InputError(message, "Keep one of them.", path, line)
    if not genres:
        raise InputError("No row has both a text and a genre.", hint, path)
    return genres


def _iter_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield (line number, cells) of the rows with two or more values, which excludes a title."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if sum(map(bool, cells)) > 1:
            yield reader.line_num, cells


def _iter_entries(rows: Sequence[tuple[int, list[str]]]) -> Iterator[tuple[int, str, str]]:
    """Yield (line number, text, genre) of the rows after the header, if there is one."""
    text_index, genre_index = 0, 1
    for row_index, (_, cells) in enumerate(rows):
        if "genre" in (headers := [cell.lower() for cell in cells]):
            genre_index = headers.index("genre")
            indices = (headers.index(name) for name in _TEXT_HEADERS if name in headers)
            text_index, rows = next(indices, int(genre_index == 0)), rows[row_index + 1 :]
            break
    for line, cells in rows:
        if len(cells) > max(text_index, genre_index) and cells[text_index] and cells[genre_index]:
            yield line, cells[text_index], cells[genre_index]


def _find_genre(text: TextKey, entries: Mapping[str, str]) -> str:
    """Match by id, path or stem; then by wildcard pattern; then by the nearest directory."""
    path = Path(text.file).absolute()
    subpaths = ["/".join(path.parts[start:]) for start in range(1, len(path.parts))]
    for name in filter(None, (text.id, text.file, *subpaths, path.stem, Path(path.stem).stem)):
        if (key := _normalize_name(name)) in entries:
            return entries[key]
    keys = [_normalize_name(name) for name in (text.id, path.name) if name]
    for pattern, genre in entries.items():
        if "*" in pattern and any(fnmatchcase(key, pattern) for key in keys):
            return genre
    keys = [_normalize_name(directory.name) for directory in path.parents]
    return next((entries[key] for key in keys if key in entries), NO_GENRE)


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").rstrip("/")


def _compute_relative_paths(texts: Sequence[TextKey]) -> dict[str, Path]:
    """Map each file to its path below the deepest directory that contains all of them."""
    paths = {text.file: Path(os.path.normpath(Path(text.file).absolute())) for text in texts}
    levels = zip(*(path.parent.parts for path in paths.values()), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {file: Path(*path.parts[depth:]) for file, path in paths.items()}
