import os
import sys
from collections.abc import Iterator
from functools import partial
from glob import glob
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument

import postil
from postil.cli import options
from postil.cli.options import create_option, option
from postil.cli.progress import TokenProgress
from postil.errors import UsageError
from postil.fields import FEATS, HEADWORD, UPOS, parse_fields

IS_WINDOWS = os.name == "nt"
Patterns = list[str] | None
_condition = partial(create_option, "Conditions", "", "PATTERN")
_matching_flag = partial(create_option, "Matching", metavar=None)
_output_option = partial(create_option, "Output")


@options.expand_option_groups
def run_search(
    input_options: options.InputOptions,
    inputs: Annotated[
        list[Path] | None,
        Argument(metavar="FILE|DIR", help="Default: standard input.", readable=False),
    ] = None,
    form: Annotated[Patterns, _condition("The word as it is written.")] = None,
    lemma: Annotated[Patterns, _condition("Its lemma.")] = None,
    pos: Annotated[Patterns, _condition("Its part of speech, such as PTKNEG+V*.")] = None,
    morph: Annotated[Patterns, _condition("Its full morphology.")] = None,
    feature: Annotated[Patterns, _condition("One feature, such as Dat or Case=Dat.")] = None,
    part: Annotated[Patterns, _condition("A POS, lemma or form in a contraction.")] = None,
    norm: Annotated[Patterns, _condition("Its normalised spelling.")] = None,
    headword: Annotated[Patterns, _condition("Its dictionary headword.")] = None,
    regex: Annotated[bool, _matching_flag("--regex -E", help="Use regular expressions.")] = False,
    ignore_case: Annotated[bool, _matching_flag("--ignore-case -i", help="Ignore case.")] = False,
    whole: Annotated[bool, _matching_flag("--whole", help="Match only joined labels.")] = False,
    model: Annotated[str | None, option("--model -m", "MODEL", "Tag the text first.")] = None,
    overwrite: Annotated[
        bool, option("--overwrite", None, "Search the model's labels, not the input's.")
    ] = False,
    context: Annotated[int, _output_option("--context", "N", "Tokens on each side of a hit.")] = 5,
    limit: Annotated[int | None, _output_option("--limit", "N", "At most this many rows.")] = None,
    count: Annotated[bool, _output_option("--count", None, "Print only the hit count.")] = False,
    count_by: Annotated[
        list[str] | None,
        _output_option("--count-by", "FIELDS", "Such as form, lemma, pos, text or file."),
    ] = None,
    output_fields: options.FieldsOption = None,
    as_csv: options.CsvOption = False,
    as_tsv: options.TsvOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Find tokens by form, lemma, tag or part of a contraction, and print a concordance."""
    from postil.corpora.concordance import format_concordance, format_counts, serialize_rows
    from postil.corpora.search import COUNT_COLUMNS, HIT_COLUMNS

    if limit is not None and not 0 < limit <= sys.maxsize:
        raise UsageError(f"--limit must be from 1 to {sys.maxsize}, got {limit}.")
    data_format = options.select_data_format(as_csv, as_tsv, as_json)
    fields = [*dict.fromkeys(" ".join(count_by or ()).lower().replace(",", " ").split())]
    columns = () if output_fields is None else parse_fields(output_fields)
    is_counting = count or bool(fields)

    def iter_documents() -> Iterator[postil.Document]:
        """Open the inputs lazily, so that the query is validated first."""
        if not inputs or inputs == [Path("-")]:
            documents = [input_options.read_standard_input()]
        else:
            documents = input_options.read_documents(_expand_wildcards(inputs))
        shows_hits = sys.stdout.isatty() and not is_counting
        yield from documents if shows_hits else TokenProgress().track_documents(documents)

    search = postil.search(
        iter_documents(),
        form=form or (),
        lemma=lemma or (),
        pos=pos or (),
        morph=morph or (),
        feature=feature or (),
        part=part or (),
        norm=norm or (),
        headword=headword or (),
        regex=regex,
        ignore_case=ignore_case,
        whole=whole,
        context=context,
        model=model,
        overwrite=overwrite,
        fields=[*columns, *(field for field in fields if field in (UPOS, FEATS, HEADWORD))],
    )
    if is_counting:
        rows = search.count(*fields)[:limit]
        if data_format:
            options.write_data(serialize_rows(rows, [*fields, *COUNT_COLUMNS], data_format))
        else:
            print(format_counts(rows, fields) if fields else rows[0]["hits"])
    elif data_format:
        hit_rows = (hit.row(*columns) for hit in islice(search, limit))
        options.write_data(
            serialize_rows(hit_rows, [*dict.fromkeys((*HIT_COLUMNS, *columns))], data_format)
        )
    else:
        hit_count = 0
        for line in format_concordance(islice(search, limit), context, columns):
            sys.stdout.write(line)
            hit_count += 1
        sys.stdout.flush()
        extent = ", the limit" if hit_count == limit else f" in {search.tokens:,} tokens"
        print(f"{hit_count:,} hit{'s' * (hit_count != 1)}{extent}.", file=sys.stderr)


def _expand_wildcards(paths: list[Path]) -> list[Path]:
    """Expand wildcards on Windows, where the shell does not."""
    if not IS_WINDOWS:
        return paths
    return [Path(name) for path in paths for name in glob(str(path), recursive=True) or [str(path)]]  # noqa: PTH207
