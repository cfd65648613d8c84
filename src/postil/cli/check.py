import sys
from typing import Annotated

import postil
from postil.cli import options
from postil.cli.options import option

DEFAULT_LIMIT = 100


@options.expand_option_groups
def run_check(
    input_options: options.InputOptions,
    corpus: options.GoldArgument,
    limit: Annotated[
        int | None, option("--limit", "N", f"Default: {DEFAULT_LIMIT}, or all in CSV, TSV or JSON.")
    ] = None,
    as_csv: options.CsvOption = False,
    as_tsv: options.TsvOption = False,
    as_json: options.JsonOption = False,
    folds: Annotated[int, option("--folds", "N", "The number of cross-validation folds.")] = 5,
    recipe: Annotated[str, option("--recipe", "NAME|FILE.toml", "Of each fold's model.")] = "hmm",
    minutes: options.MinutesOption = None,
    seed: options.SeedOption = 0,
) -> None:
    """List the tags and lemmas in annotated text that may be wrong, most probable error first."""
    from postil.corpora.concordance import serialize_rows

    data_format = options.select_data_format(as_csv, as_tsv, as_json)
    limit = DEFAULT_LIMIT if limit is None and not data_format else limit
    documents = input_options.read_documents(corpus)
    audit = postil.check(
        documents, limit=limit, folds=folds, recipe=recipe, minutes=minutes, seed=seed
    )
    if data_format:
        rows = (finding.to_dict() for finding in audit.findings)
        options.write_data(serialize_rows(rows, postil.Finding.json_keys, data_format))
    else:
        sys.stdout.writelines(f"{finding}\n\n" for finding in audit.findings)
    sys.stdout.flush()
    print(audit.format_summary(), file=sys.stderr)
