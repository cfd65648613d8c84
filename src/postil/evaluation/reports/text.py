"""Reports as plain text."""

from collections.abc import Iterable, Iterator, Sequence

from postil.evaluation.reports.tables import (
    TOPICS,
    ResultData,
    build_tables,
    format_system_name,
    is_significant,
    parse_topics,
    select_confusions,
    select_score_names,
)
from postil.utils.text_tables import format_percent, format_table

MAX_PRINTED_CONFUSIONS = 10
MAX_PRINTED_EXAMPLES = 2
_NO_GENRES = "No genres. Keep each genre's files in a directory, or give a table with --genres."


def format_intervals(comparison: ResultData) -> str:
    rows = [["", "", "score", "95% interval", "difference", "95% interval", ""]]
    for name in select_score_names([*comparison["evaluations"].values()]):
        for group, header in ("all", name), ("unknown", f"{name}, unknown"):
            for system, scores in comparison["scores"].items():
                if score := scores.get(name, {}).get(group):
                    difference = comparison["differences"].get(system, {}).get(name, {}).get(group)
                    cells = [*_format_interval(score), *_format_interval(difference, "+")]
                    flag = "*" if difference and is_significant(difference) else ""
                    rows.append(
                        [header, format_system_name(comparison, system, name), *cells, flag]
                    )
                    header = ""
    return (
        f"{format_table(rows, (0, 1))}\n\n"
        f"Differences are from {comparison['baseline']}; * marks those whose interval excludes 0.\n"
        f"{comparison['samples']:,} bootstrap samples of {comparison['sentences']:,} sentences."
    )


def format_breakdowns(evaluations: Sequence[ResultData], by: str | Iterable[str]) -> Iterator[str]:
    """Yield a block of text for each table of the topics that `by` names."""
    for topic in parse_topics(by):
        blocks = [*_format_confusions(evaluations)] if topic == "confusion" else []
        for table in build_tables(topic, evaluations):
            rows = [["", table.size_header, *table.headers]]
            for row in table.rows:
                rows.append([row.label, f"{row.size:,}", *map(format_percent, row.percents)])
            blocks.append(f"{table.title}\n{format_table(rows)}")
        yield from blocks or [_NO_GENRES if topic == "genre" else f"{TOPICS[topic]}: none."]


def _format_interval(interval: ResultData | None, sign: str = "") -> list[str]:
    if interval is None:
        return ["", ""]
    value, low, high = (f"{interval[key]:{sign}.2f}" for key in ("value", "low", "high"))
    return [value, f"{low} to {high}"]


def _format_confusions(evaluations: Sequence[ResultData]) -> Iterator[str]:
    for evaluation in evaluations:
        suffix = f" of {evaluation['system']}" if len(evaluations) > 1 else ""
        for name, confusions in select_confusions(evaluation).items():
            lines = [f"{TOPICS['confusion']}{suffix}: {name}"]
            for confusion in confusions[:MAX_PRINTED_CONFUSIONS]:
                lines.append("{count:>7,}  {gold}  predicted as  {predicted}".format_map(confusion))
                for example in confusion["examples"][-MAX_PRINTED_EXAMPLES:]:
                    location = ("{file}:{line}" if example["line"] else "{file}").format(**example)
                    context = "{before} [{form}] {after}".format(**example).strip()
                    lines.append(f"{'':9}  {location}: {context}")
            yield "\n".join(lines)
