"""The options that several commands share."""

import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import partial, wraps
from itertools import compress
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from typer import Argument, Option

from postil.errors import UsageError
from postil.fields import SELECTABLE_FIELDS
from postil.formats import DIALECT_NAMES, FORMAT_NAMES, Document, list_input_files, read


def create_option(panel: str | None, names: str, metavar: str | None, help: str) -> object:
    """Create an option with the space-separated `names`, listed in the help's `panel`."""
    return Option(*names.split(), metavar=metavar, help=help, rich_help_panel=panel, readable=False)


option = partial(create_option, None)
_input_option, _output_option = partial(create_option, "Input"), partial(create_option, "Output")

SourcesArgument = Annotated[
    list[str] | None, Argument(metavar="FILE|DIR", help="Paths or URLs. Default: standard input.")
]
GoldArgument = Annotated[
    list[Path], Argument(metavar="FILE|DIR", help="Annotated text.", readable=False)
]
JsonOption = Annotated[bool, option("--json", None, "Print JSON.")]
CsvOption = Annotated[bool, option("--csv", None, "Print CSV.")]
TsvOption = Annotated[bool, option("--tsv", None, "Print TSV.")]
ForceOption = Annotated[bool, option("--force", None, "Replace files that would be kept.")]
SeedOption = Annotated[int, option("--seed", "N", "The random seed.")]
MinutesOption = Annotated[float | None, option("--minutes", "N", "The time limit.")]
FieldsOption = Annotated[
    str | None, option("--fields", "NAMES", f"Comma-separated: {', '.join(SELECTABLE_FIELDS)}.")
]
LexiconOption = Annotated[
    Path | None, option("--lexicon", "FILE", "Headwords, or analysed forms, to guide the model.")
]
StrictLexiconOption = Annotated[
    bool, option("--strict-lexicon", None, "Allow only its lemmas; other words get <unknown>.")
]
OutputOption = Annotated[str | None, _output_option("--output -o", "FILE|DIR", "Default: stdout.")]
OutputFormatOption = Annotated[
    str | None, _output_option("--to", "FORMAT", "Default: by the output's name, or the input's.")
]
OutputDialectOption = Annotated[
    str | None, _output_option("--to-dialect", "TOOL", "Write a table in this tool's dialect.")
]


@dataclass(frozen=True)
class InputOptions:
    """The keywords of `postil.read`."""

    format: Annotated[
        str | None, _input_option("--from", "FORMAT", f"If undetected: {', '.join(FORMAT_NAMES)}.")
    ] = None
    columns: Annotated[
        str | None,
        _input_option("--columns", "NAMES", "A table's columns, such as form,pos,lemma."),
    ] = None
    encoding: Annotated[
        str | None, _input_option("--encoding", "NAME", "If not UTF-8, such as cp1252.")
    ] = None
    dialect: Annotated[
        str | None, _input_option("--dialect", "TOOL", f"Of a table: {', '.join(DIALECT_NAMES)}.")
    ] = None
    branches: Annotated[
        str | None, _input_option("--branch", "NAMES", "The TEI alternatives, such as reg,abbr.")
    ] = None
    skip: Annotated[
        list[str] | None,
        _input_option(
            "--skip", "ELEMENT|PATTERN", "TEI elements, or a pattern, to leave untagged."
        ),
    ] = None

    def read_documents(self, paths: Sequence[Path] | None) -> list[Document]:
        return [read(path, **asdict(self)) for path in list_input_files(paths or ())]

    def read_standard_input(self) -> Document:
        return read(get_standard_input(), **asdict(self))


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Expose each dataclass parameter of `command` to Typer as that dataclass's fields."""
    declared = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in declared if is_dataclass(p.annotation)}

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        for name, group in groups.items():
            arguments[name] = group(**{f.name: arguments.pop(f.name) for f in fields(group)})
        command(**arguments)

    parameters = [parameter for parameter in declared if parameter.name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def get_standard_input() -> BinaryIO:
    if sys.stdin.isatty():
        raise UsageError("There is no input.", "Name a file, or pipe text in.")
    return sys.stdin.buffer


def select_data_format(as_csv: bool, as_tsv: bool, as_json: bool) -> str | None:
    """Return `csv`, `tsv` or `json`, or None for plain text."""
    names = list(compress(("csv", "tsv", "json"), (as_csv, as_tsv, as_json)))
    if len(names) > 1:
        raise UsageError(f"--{names[0]} and --{names[1]} are mutually exclusive.", "Choose one.")
    return names[0] if names else None


def write_data(lines: Iterable[str]) -> None:
    """Write `lines` to standard output in UTF-8, with control characters intact in a file."""
    sys.stdout.buffer.writelines(line.encode("utf-8", "backslashreplace") for line in lines)
