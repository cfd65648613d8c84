"""What `evaluate` and `compare` share: their options, and the output of a result."""

import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from postil.cli.options import ForceOption, InputOptions, JsonOption, create_option, option
from postil.cli.progress import TokenProgress
from postil.formats import Document

if TYPE_CHECKING:
    from postil.evaluation.results import Comparison, Evaluation

_tool_option = partial(create_option, "Another tool's output")
_TOPIC_NAMES = "group, pos, parts, feature, genre, text, confusion, all"


@dataclass(frozen=True)
class EvaluationOptions:
    by: Annotated[list[str] | None, option("--by", "NAMES", f"Breakdowns: {_TOPIC_NAMES}.")] = None
    as_json: JsonOption = False
    html: Annotated[Path | None, option("--html", "FILE", "Write a full report.")] = None
    force: ForceOption = False
    without: Annotated[
        list[str] | None, option("--without", "KINDS", "Exclude punctuation or foreign words.")
    ] = None
    genres: Annotated[
        Path | None, option("--genres", "TABLE", "Each text's genre. Default: its directory.")
    ] = None
    predicted: Annotated[
        list[Path] | None, _tool_option("--predicted -p", "FILE|DIR", "The gold tokens, tagged.")
    ] = None
    train: Annotated[
        list[Path] | None, _tool_option("--train", "FILE|DIR", "The training data, for OOV scores.")
    ] = None
    predicted_format: Annotated[
        str | None, _tool_option("--predicted-from", "FORMAT", "As --from, for the output.")
    ] = None
    predicted_columns: Annotated[
        str | None, _tool_option("--predicted-columns", "NAMES", "As --columns, for the output.")
    ] = None
    predicted_dialect: Annotated[
        str | None, _tool_option("--predicted-dialect", "TOOL", "As --dialect, for the output.")
    ] = None

    def read_outputs(self, gold_options: InputOptions, paths: list[Path] | None) -> list[Document]:
        """Read a tool's output with `gold_options`, unless any `--predicted-*` option is set."""
        format, columns = self.predicted_format, self.predicted_columns
        if any((format, columns, dialect := self.predicted_dialect)):
            gold_options = replace(gold_options, format=format, columns=columns, dialect=dialect)
        return gold_options.read_documents(paths)

    def build_keywords(
        self,
        input_options: InputOptions,
        gold: list[Path],
        models: list[str] | None,
        outputs: Iterable[Document],
        lexicon: Path | None = None,
    ) -> dict[str, Any]:
        """Validate the output options, and return the keywords of `evaluate` and `compare`."""
        from postil.evaluation.genres import read_genres
        from postil.evaluation.reports.tables import parse_topics

        parse_topics(self.by or ())
        documents, train = map(input_options.read_documents, (gold, self.train))
        if self.html:
            from postil.api.documents import list_read_paths
            from postil.evaluation.reports.html import check_report_path
            from postil.models.index import list_source_paths

            paths = [self.genres, *list_read_paths([*documents, *train, *outputs])]
            paths += [path for model in models or () for path in list_source_paths(model, lexicon)]
            check_report_path(self.html, filter(None, paths), self.force)
        return {
            "gold": TokenProgress().track_documents(documents),
            "train": train or None,
            "without": ",".join(self.without or ()),
            "genres": read_genres(self.genres, input_options.encoding) if self.genres else None,
        }

    def print_result(self, result: "Evaluation | Comparison") -> None:
        try:  # A failure of either output must not prevent the other.
            if self.html:
                result.write_html(self.html, force=self.force)
        finally:
            by = self.by or ()
            print(json.dumps(result.to_dict(), indent=2) if self.as_json else result.report(by))
        if not (self.by or self.as_json or self.html) and sys.stdout.isatty():
            print("\nFor more, add --by all or --html report.html.", file=sys.stderr)
