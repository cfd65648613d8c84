"""Synchronization of a project with its source files on disk."""

import os
import sqlite3
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from postil.errors import FitWarning, InputError, warn
from postil.formats import Document, list_input_files, read
from postil.formats.source import MemorySource, ReadOptions, Source
from postil.models.language_id import OPENING_TOKENS
from postil.models.model import Model
from postil.review.database import Project, Setting
from postil.review.history import clear_history
from postil.review.importer import READER_VERSION, import_file
from postil.review.queue import rebuild_queue
from postil.review.renaming import match_renamed_files
from postil.review.sources import (
    ProjectFile,
    compute_digest,
    copy_source,
    delete_file,
    list_files,
    read_content,
    rename_file,
)
from postil.review.words import group_by_sentence, list_words

_STORED_READ_OPTIONS = ("encoding", "columns", "dialect", "branches", "skip")


def set_source_path(project: Project, source: Path) -> None:
    """Store `source` as a relative path, so that a project can move together with its texts."""
    is_directory = source.is_dir()
    _check_name("" if is_directory else source.name)
    path = str(source.resolve() if is_directory else source.parent.resolve() / source.name)
    with suppress(ValueError):  # They are on different drives.
        path = os.path.relpath(path, project.path.resolve().parent)
    if project.get_setting(Setting.IS_DIRECTORY) not in (None, is_directory):
        message = f"The project belongs to {'one file' if is_directory else 'a directory'}."
        raise InputError(message, "Name another with --project.", project.path)
    with project.begin_write() as db:
        project.set_setting(Setting.SOURCE_PATH, path)
        project.set_setting(Setting.IS_DIRECTORY, is_directory)
        for file in [] if is_directory else list_files(db):
            rename_file(db, file, source.name)


class SourceTracker:
    """The file or directory under review, and the versions of its files at the last import."""

    def __init__(self, project: Project) -> None:
        self._project = project
        path = project.path.resolve().parent / project.get_setting(Setting.SOURCE_PATH)
        self.path = Path(os.path.normpath(path))
        self.is_directory: bool = project.get_setting(Setting.IS_DIRECTORY)
        self.directory = self.path if self.is_directory else self.path.parent
        self.warnings: dict[str, str] = {}
        """For each file that could not be imported, by name, the reason."""
        self.missing_names: set[str] = set()
        self._versions: dict[Path, object] = {}

    def read_source(self, path: Path) -> Document:
        """Open the file at `path` with the project's keywords for `read`."""
        return read(path, **self._project.get_setting(Setting.READ_KEYWORDS) or {})

    def read_copy(self, file: ProjectFile) -> Document:
        """Open the stored copy of `file`, with the options with which it was imported."""
        stored = self._project.get_setting(Setting.READ_OPTIONS) or {}
        stored |= {key: tuple(value) for key, value in stored.items() if isinstance(value, list)}
        options = ReadOptions(
            **stored, languages=tuple(file.languages), elisions=frozenset(file.elisions)
        )
        with self._project.begin_read() as db:
            content = read_content(db, file)
        copy = MemorySource(self.directory / file.name, file.name, options, content=content)
        return Document(copy, file.format)

    def has_changes(self) -> bool:
        return self._versions != self._read_versions()

    def is_current(self, file: ProjectFile) -> bool:
        """Return whether the stored copy of `file` has all that is in the file on disk."""
        path = self.directory / file.name
        try:
            return not path.exists() or compute_digest(Source(path, file.name)) == file.digest
        except InputError:
            return False

    def import_changes(self, model: Model, log: Callable[[str], None] = lambda _: None) -> None:
        """Import the new and changed files. A missing or unreadable one keeps its stored copy."""
        project, versions, warnings = self._project, self._read_versions(), {}
        overwrite = project.get_setting(Setting.OVERWRITE)
        keywords = project.get_setting(Setting.READ_KEYWORDS) or {}
        options = {"reading": keywords, "overwrite": overwrite}
        paths = {path.relative_to(self.directory).as_posix(): path for path in versions}
        _restrict_mode(project.path, [self.path, *versions])
        with project.begin_write() as db:
            self._apply_renames(db, paths)
            files = {file.name: file for file in list_files(db)}
            has_new_options = project.get_setting(Setting.LAST_IMPORT_OPTIONS) != options
            missing_names, has_imported = files.keys() - paths.keys(), False
            for name in (*paths, *sorted(missing_names)):
                old = files.get(name)
                try:
                    if name in paths:
                        document = self._copy_source(paths[name], name)
                    else:
                        document = self.read_copy(files[name])
                        warnings[name] = f"{name} is missing, so the project uses its stored copy."
                    version = old and (old.digest, old.reader_version)
                    if has_new_options or version != (
                        compute_digest(document.source),
                        READER_VERSION,
                    ):
                        log(f"Tagging {name} with {model.card.name}")
                        previous = self.read_copy(old) if old and not has_new_options else None
                        import_file(project, document, previous, model, bool(overwrite))
                        has_imported = True
                except InputError as error:
                    if not files or has_new_options:
                        raise
                    warnings[name] = f"{error} Until then the project ignores this change."
                    if old and old.reader_version != READER_VERSION:  # Export reads the copy.
                        copy = self.read_copy(old)
                        import_file(project, copy, copy, model, bool(overwrite))
                        has_imported = True
            project.set_setting(Setting.LAST_IMPORT_OPTIONS, options)
            _check_languages(db, model)
            if has_imported:
                rebuild_queue(db)
        for name, warning in warnings.items():
            if warning != self.warnings.get(name):
                warn(warning)
        self._versions, self.warnings, self.missing_names = versions, warnings, missing_names

    def remove_file(self, name: str) -> None:
        """Delete a file that is missing on disk from the project, with its decisions."""
        with self._project.begin_write() as db:
            files = {file.name: file for file in list_files(db)}
            if name not in files or self.directory / name in self._read_versions():
                raise InputError(f"{name} is not a missing text.", "Delete or move it first.")
            if len(files) == 1:
                raise InputError(f"{name} is the only text.", "Delete the project instead.")
            delete_file(db, files[name])
            clear_history(db)
            rebuild_queue(db)
        self.warnings = {key: text for key, text in self.warnings.items() if key != name}

    def _apply_renames(self, db: sqlite3.Connection, paths: dict[str, Path]) -> None:
        files = list_files(db)
        new_names = paths.keys() - {file.name for file in files}
        missing = [file for file in files if file.name not in paths]

        def iter_documents() -> Iterator[Document]:
            for name in sorted(new_names):
                with suppress(InputError):  # The import reports it.
                    yield self._copy_source(paths[name], name)

        if missing and new_names:
            for name, file in match_renamed_files(db, missing, iter_documents()).items():
                rename_file(db, file, name)

    def _copy_source(self, path: Path, name: str) -> Document:
        _check_name(name)
        document = self.read_source(path)
        options = {key: getattr(document.source.options, key) for key in _STORED_READ_OPTIONS}
        self._project.set_setting(Setting.READ_OPTIONS, options)
        copy = copy_source(replace(document.source, name=name))
        return Document(copy, document.format)

    def _read_versions(self) -> dict[Path, object]:
        try:
            paths = list_input_files([self.path], quiet=True)
            return {path: Source(path, "").get_version() for path in paths}
        except InputError:
            return {}


def _check_name(name: str) -> None:
    try:
        name.encode()
    except UnicodeEncodeError as error:
        escaped = os.fsencode(name).decode(errors="backslashreplace")
        raise InputError("The file name is not UTF-8.", "Rename the file.", escaped) from error


def _restrict_mode(path: Path, sources: list[Path]) -> None:
    """Deny the group, or others, access to `path` if they cannot read one of `sources`."""
    mode = original_mode = stat.S_IMODE(path.stat().st_mode)
    for source in sources:
        with suppress(OSError):
            source_mode = source.stat().st_mode
            mode &= ~(0 if source_mode & stat.S_IRGRP else stat.S_IRWXG)
            mode &= ~(0 if source_mode & stat.S_IROTH else stat.S_IRWXO)
    if mode != original_mode:
        with suppress(PermissionError):  # Only the owner of a shared project can change its mode.
            path.chmod(mode)


def _check_languages(db: sqlite3.Connection, model: Model) -> None:
    """Store, for each file not checked yet, a warning if `model` is for another language."""
    query = "SELECT id, name FROM files WHERE language_warning IS NULL"
    for file_id, name in db.execute(query).fetchall():
        words = (w for w in list_words(db, file_id, 0, OPENING_TOKENS) if not w.is_context)
        match = model.check_fit(
            [[w.form for w in sentence] for sentence in group_by_sentence(words)]
        )
        message = "" if match.fits else f"{name}: {match}"
        db.execute("UPDATE files SET language_warning = ? WHERE id = ?", (message, file_id))
        if message:
            warn(message, FitWarning)
