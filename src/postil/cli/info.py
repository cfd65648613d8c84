import json
import os
import zipfile
from pathlib import Path
from typing import Annotated

from typer import Argument

import postil
from postil.cli import options
from postil.cli.progress import TokenProgress
from postil.errors import ModelError, UsageError


@options.expand_option_groups
def run_info(
    input_options: options.InputOptions,
    names: Annotated[
        list[str] | None, Argument(metavar="MODEL|FILE|DIR", help="A model, a corpus or its parts.")
    ] = None,
    model: Annotated[
        str | None, options.option("--model -m", "MODEL", "A model, even if a path has its name.")
    ] = None,
    tagset: Annotated[
        bool, options.option("--tagset", None, "List the model's tags with their meanings.")
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Show a model's card, or a corpus's statistics for train, dev and test."""
    names = names or []
    models = [model] if model else [name for name in names if _is_model(name, len(names) == 1)]
    if len(names) + bool(model) != 1 and (models or not names):
        hint = "For example: postil info middle-high-german, or: postil info train.tsv test.tsv"
        raise UsageError("Name one model, or a corpus.", hint)
    if tagset:
        if not models:
            raise UsageError("--tagset needs a model.", "For example: postil info gmh --tagset")
        from postil.models.registry import open_model
        from postil.models.tagset_report import build_tagset_report, format_tagset_report

        rows = build_tagset_report(open_model(models[0]))
        data = [row._asdict() for row in rows]
        print(
            json.dumps(data, indent=2, ensure_ascii=False)
            if as_json
            else format_tagset_report(rows)
        )
        return
    if models:
        _print_card(models[0], as_json)
        return
    from postil.corpora.directories import find_parts

    if names == ["-"]:
        parts = {"input": [input_options.read_standard_input()]}
    else:
        part_files = find_parts([*map(Path, names)])
        parts = {name: input_options.read_documents(files) for name, files in part_files.items()}
    progress = TokenProgress()
    result = postil.describe({name: progress.track_documents(parts[name]) for name in parts})
    print(json.dumps({"kind": "corpus"} | result.to_dict(), indent=2) if as_json else result)


def _is_model(name: str, is_only_argument: bool) -> bool:
    """Return whether `name` is a model file, or a suffixless name that no path has."""
    path = Path(name)
    if path.suffix == ".postil":
        return True
    if not os.path.exists(name):  # noqa: PTH110  # `Path.exists` raises on an overlong name.
        return is_only_argument and name != "-" and name == path.stem
    if not path.is_file() or not zipfile.is_zipfile(path):
        return False
    from postil.models.archive import ModelArchive

    try:
        return ModelArchive(path) is not None
    except ModelError:  # A workbook is a zip file too.
        return False


def _print_card(model: str, as_json: bool) -> None:
    from postil.models.archive import ModelArchive
    from postil.models.index import find_model

    try:
        path = find_model(model)
    except ModelError as error:
        raise ModelError(f"No model or path is named {model!r}.", error.remedy) from error
    archive = ModelArchive(path)
    archive.verify_checksums()
    card = archive.card
    data = {"kind": "model"} | card.to_dict()
    print(json.dumps(data, indent=2, ensure_ascii=False) if as_json else f"Model.\n\n{card}")
