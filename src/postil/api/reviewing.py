from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from postil.api.documents import PathLikeName
from postil.errors import PostilError
from postil.formats import list_input_files
from postil.models.index import AUTO, find_model, is_auto, read_bundled_cards
from postil.models.registry import ModelRegistry
from postil.review.database import PROJECT_SUFFIX, Project, Setting
from postil.review.predictions import Predictor
from postil.review.renaming import match_renamed_files
from postil.review.session import Review
from postil.review.source_tracker import SourceTracker, set_source_path
from postil.review.sources import list_files


def open_review(
    source: PathLikeName,
    model: PathLikeName | None = None,
    *,
    project: PathLikeName | None = None,
    overwrite: bool = False,
    log: Callable[[str], None] = lambda _: None,
    **read_keywords: Any,
) -> Review:
    """Start or resume the review of the file, directory or project `source`, for a `with` block.

    The project stores `model`, `overwrite` and the keywords for `read`. Without `model`, a new
    project takes the bundled model that matches the text. `log` gets progress messages.
    """
    source = Path(source)
    is_project = source.suffix == PROJECT_SUFFIX
    path = Path(project or (source if is_project else _find_project(source)))
    if is_new := not path.exists():
        list_input_files([source])  # Report a missing source before the project is created.
    database = Project(path)
    try:
        with database.begin_write():
            if not is_project and (
                source.exists() or not database.get_setting(Setting.SOURCE_PATH)
            ):
                set_source_path(database, source)
            if keywords := {key: value for key, value in read_keywords.items() if value}:
                database.set_setting(Setting.READ_KEYWORDS, keywords)
            if overwrite:
                database.set_setting(Setting.OVERWRITE, True)
            tracker = SourceTracker(database)
            model = model or database.get_setting(Setting.MODEL) or AUTO
            predictor = Predictor(database, _resolve_model_name(model, tracker))
            tracker.import_changes(predictor.model, log)
    except BaseException:
        database.close()
        if is_new:
            path.unlink(missing_ok=True)
        raise
    return Review(database, tracker, predictor)


def _find_project(source: Path) -> Path:
    """Return the default project of `source`, or the one that it had before it was renamed."""
    if source.is_dir():
        return source / f"project{PROJECT_SUFFIX}"
    default = source.with_name(source.name + PROJECT_SUFFIX)
    if default.exists() or not source.is_file():
        return default
    for path in sorted(source.parent.glob(f"*{PROJECT_SUFFIX}")):
        with suppress(PostilError), closing(Project(path)) as project, project.begin_read() as db:
            tracker = SourceTracker(project)
            if tracker.is_directory or tracker.path.exists():
                continue
            if match_renamed_files(db, list_files(db), [tracker.read_source(source)]):
                return path
    return default


def _resolve_model_name(model: PathLikeName, tracker: SourceTracker) -> str:
    """Return a name for `model` that does not depend on the working directory."""
    if is_auto(model):
        document = tracker.read_source(list_input_files([tracker.path], quiet=True)[0])
        return ModelRegistry().select(document).card.name
    path = find_model(model)
    return path.stem if path in read_bundled_cards() else str(path.resolve())
