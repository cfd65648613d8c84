"""Loading and validating TOML recipes, and creating the trainer of a recipe's system."""

import tomllib
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from postil.errors import InputError, ModelError, format_install_hint
from postil.models.card import ModelCard
from postil.pipeline.system import SYSTEMS, import_trainer_class
from postil.training.config import Recipe
from postil.training.trainer import Trainer

RecipeName = str | PathLike[str]

_RECIPE_DIRECTORY = Path(__file__).parent / "recipes"
_TRAIN_EXTRA_MODULES = ("torch", "onnx")


def create_trainer(*, recipe: Recipe, **arguments: Any) -> Trainer[Any]:
    """Create the trainer of `recipe`. `arguments` are the other fields of `Trainer`."""
    return get_trainer_class(recipe.system).select_class(recipe)(recipe=recipe, **arguments)


def get_trainer_class(system: str) -> type[Trainer[Any]]:
    try:
        trainer_class: type[Trainer[Any]] = import_trainer_class(system)
    except ModuleNotFoundError as error:
        if error.name not in _TRAIN_EXTRA_MODULES:
            raise
        message = f"Training the system {system} needs {error.name}, which is not installed."
        raise ModelError(message, format_install_hint("train")) from error
    return trainer_class


def read_recipe(name: RecipeName | None, base_card: ModelCard | None = None) -> Recipe:
    """Load a bundled recipe by name, or a TOML file merged over the recipe that its `base` names.

    For fine-tuning, the file is merged over the recipe on `base_card` instead.
    """
    if base_card is None:
        table = _resolve_table(name or "default")
        return _validate_table(table["system"], table, name)
    if not get_trainer_class(base_card.system).supports_finetuning:
        message = f"The {base_card.system} model {base_card.name} cannot be fine-tuned."
        raise ModelError(message, "Train a new model on the old and the new corpus together.")
    base_table = _merge_tables(_resolve_table(base_card.system), base_card.recipe)
    table = _merge_tables(base_table, _read_table(name) if name else {})
    table.pop("base", None)
    recipe = _validate_table(base_card.system, table, name)
    base_recipe = _validate_table(base_card.system, base_table, None)
    if key := next(base_recipe.find_shape_changes(recipe), None):
        message = f"The key {key} differs from that of {base_card.name}, and shapes its networks."
        hint = "Remove it: fine-tuning uses the model's own recipe, with your changes."
        raise InputError(message, hint, name)
    return recipe


def _validate_table(system: str, table: dict[str, Any], name: RecipeName | None) -> Recipe:
    try:
        return get_trainer_class(system).recipe_type.model_validate(table)
    except ValidationError as error:
        detail = error.errors()[0]
        message = f"The key {'.'.join(map(str, detail['loc']))} is invalid: {detail['msg']}."
        hint = f"{_RECIPE_DIRECTORY / system}.toml lists the keys."
        raise InputError(message, hint, name) from error


def _list_bundled_names() -> list[str]:
    return sorted(path.stem for path in _RECIPE_DIRECTORY.glob("*.toml"))


def _read_table(name: RecipeName) -> dict[str, Any]:
    path = _RECIPE_DIRECTORY / f"{name}.toml" if name in _list_bundled_names() else Path(name)
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        hint = f"Give a TOML file, or one of: {', '.join(_list_bundled_names())}."
        raise InputError(f"Cannot read the recipe: {error.strerror}.", hint, name) from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        message = f"The recipe is not TOML in UTF-8: {error}."
        raise InputError(message, "Fix it and train again.", name) from error


def _resolve_table(name: RecipeName) -> dict[str, Any]:
    """Read a recipe and merge it over its chain of base recipes."""
    table = _read_table(name)
    if name in SYSTEMS:
        return table
    base = table.pop("base", table.pop("system", "default"))
    if base not in (names := _list_bundled_names()):
        hint = f"Set base to one of: {', '.join(names)}."
        raise InputError(f"There is no base recipe {base!r}.", hint, name)
    return _merge_tables(_resolve_table(base), table)


def _merge_tables(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merge_tables(base[key], value)
    return merged
