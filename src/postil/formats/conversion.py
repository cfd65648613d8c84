"""Selection of an output's format, and warnings about what a conversion drops."""

from collections.abc import Collection, Iterable, Iterator

from postil.document import Sentence
from postil.errors import UsageError, warn
from postil.fields import FIELDS, LABEL_FIELDS, POS, TABLE_LAYERS, XPOS
from postil.formats import registry
from postil.formats.dialects import Dialect, get_dialect
from postil.formats.registry import FORMATS, Format, Patcher, SourceContents, Writer
from postil.formats.source import Source


class ConversionLosses:
    """Collects what an output format cannot store of a source."""

    def __init__(self, contents: SourceContents, format: Format, dialect: Dialect | None) -> None:
        self._format, self._dialect = format, dialect
        fixed_dialect = dialect if dialect and not dialect.has_header else None
        fields = contents.fields
        storable = set(fixed_dialect.map_fields(fields) if fixed_dialect else format.fields)
        shares_xpos = FIELDS[POS].format_names.get(format.name) == XPOS.upper()
        if shares_xpos and (XPOS in fields or POS not in fields):
            storable -= set(TABLE_LAYERS)  # They are stored only in XPOS, as `pos.morph`.
        self._lost = [field for field in fields if field not in storable]
        if fixed_dialect or not format.has_custom_columns:
            self._lost += [f"the column '{column}'" for column in contents.other_columns]
        if contents.has_part_forms and (format.is_table or not format.fields):
            self._lost.append("the spelling of a contraction's parts")
        self._lost += contents.structure
        if fixed_dialect and not fixed_dialect.sentence_delimiter:
            self._lost.append("sentence breaks")

    def track_sentences(self, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
        format, dialect = self._format, self._dialect
        stores_ids = format.is_sheet or (dialect.has_text_ids if dialect else bool(format.fields))
        stores_spacing = dialect.sentence_delimiter == "element" if dialect else format.has_spacing
        loses_ids = loses_spacing = False
        for sentence in sentences:
            loses_ids = loses_ids or not (stores_ids or sentence.text_id is None)
            if not (stores_spacing or loses_spacing):
                loses_spacing = not all(token.space_after for token in sentence.tokens)
            yield sentence
        self._lost += ["the texts' ids"] * loses_ids + ["the spacing"] * loses_spacing

    def warn(self, name: str) -> None:
        if lost := self._lost:
            listed = " or ".join(filter(None, (", ".join(lost[:-1]), lost[-1])))
            warn(f"{name}: {(self._dialect or self._format).name} output cannot hold {listed}.")


def select_output(
    source: Source, source_format: Format, name: str, format: str | None, dialect: str | None
) -> tuple[Format, Dialect | None]:
    """Return the output's format and dialect.

    The format is `format`, else the one that the suffix of `name` implies, else the source's.
    The source's dialect is kept unless `format` is given.
    """
    dialect = dialect or (None if format else source.options.dialect)
    dialect_spec = get_dialect(dialect) if dialect else None
    is_new_dialect = dialect_spec is not None and dialect_spec.name != source.options.dialect
    implied = registry.get_format_by_suffix(name)
    if format:
        output = registry.get_format(format)
    elif implied and implied != registry.get_format_by_suffix(source.name):
        output = FORMATS[implied]
    elif source_format.outputs_tsv or (is_new_dialect and not source_format.is_table):
        output = FORMATS[dialect_spec.format if dialect_spec else "tsv"]
    else:
        output = source_format
    if registry.has_xml_suffix(name) and not format and not output.suffixes[0].endswith(".xml"):
        hint = "Name the format with --to, or choose another name."
        raise UsageError(f"The output would be {output.name}, but its name says XML.", hint, name)
    if not dialect_spec or (output.is_table and (dialect_spec.has_header or not output.is_sheet)):
        return output, dialect_spec
    if is_new_dialect:
        hint = f"Omit --dialect, or write {dialect_spec.format}."
        raise UsageError(f"There is no {dialect_spec.name} dialect of {output.name}.", hint)
    return output, None


def get_writer(format: Format) -> Writer:
    module = format.module
    if isinstance(module, Writer):
        return module
    message = f"postil reads {format.name} but does not write it."
    if isinstance(module, Patcher):
        message = f"postil writes {format.name} only into a file that is {format.name} already."
    raise UsageError(message, "Choose another format with --to, such as tsv or conllu.")


def find_present_fields(sentences: Iterable[Sentence], candidates: Collection[str]) -> set[str]:
    """Return the `candidates` that some token has, reading only until all are found."""
    missing = set(candidates)
    for sentence in sentences if missing else ():
        parts = {part for token in sentence.tokens for part in token.analyses}
        for field in tuple(missing):
            records = parts if field in LABEL_FIELDS else sentence.tokens
            if any(getattr(record, field) is not None for record in records):
                missing.remove(field)
        if not missing:
            break
    return set(candidates) - missing
