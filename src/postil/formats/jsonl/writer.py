"""Writing new JSON Lines, and patching a JSON Lines source."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any

from postil.document import Analyses, Sentence, Token, join_labels, split_labels
from postil.fields import GROUP, LABEL_FIELDS, LABEL_METADATA_FIELDS
from postil.formats import output
from postil.formats.jsonl.reader import KNOWN_KEYS
from postil.formats.output import BoundedCache, iter_tokens, rename_custom_column, write_text
from postil.formats.registry import WriteTarget
from postil.formats.source import Source

_encode_json = json.JSONEncoder(ensure_ascii=False).encode
_decode_value = json.JSONDecoder().raw_decode
_SEPARATOR = re.compile(r"[\s,:]*")


def write(sentences: Iterable[Sentence], target: WriteTarget) -> None:
    write_text(_iter_new_lines(sentences, target), target)


def patch(source: Source, sentences: Iterable[Sentence], target: WriteTarget) -> None:
    write_text(_patch_lines(source, sentences, target), target, source.encoding)


class _FieldEncoder:
    """Gets and serializes a token's values for the target's fields."""

    def __init__(self, target: WriteTarget) -> None:
        label_fields = tuple(field for field in target.fields if field in LABEL_FIELDS)
        self._details = [field for field in target.fields if field not in LABEL_FIELDS]
        self._has_details = output.build_detail_predicate(self._details)
        self._labels = BoundedCache[Analyses, dict[str, Any]](partial(_build_labels, label_fields))
        self._serialized = BoundedCache[Analyses, str](
            lambda analyses: _serialize_members(self._labels[analyses])
        )

    def get_values(self, token: Token) -> dict[str, Any]:
        return self._labels[token.analyses] | self._get_detail_values(token)

    def serialize_members(self, token: Token) -> str:
        labels = self._serialized[token.analyses]
        if self._has_details(token):
            return labels + _serialize_members(self._get_detail_values(token))
        return labels

    def _get_detail_values(self, token: Token) -> dict[str, Any]:
        values = ((field, getattr(token, field)) for field in self._details)
        return {field: _round_value(value) for field, value in values if value is not None}


def _round_value(value: object) -> object:
    return round(value, 4) if isinstance(value, float) else value


def _build_labels(fields: tuple[str, ...], analyses: Analyses) -> dict[str, Any]:
    """Return the joined labels, plus `analyses` if the parts cannot be recovered from them."""
    joined = tuple(join_labels(analyses, field) for field in fields)
    labels: dict[str, Any] = {f: label for f, label in zip(fields, joined, strict=True) if label}
    has_words = len(analyses) > 1 and any(word.form for word in analyses)
    if has_words or (labels and len(split_labels(fields, joined)) != len(analyses)):
        labels["analyses"] = _build_parts(analyses)
    return labels


def _build_parts(analyses: Analyses) -> list[dict[str, str]]:
    return [
        {field: label for field in ("form", *LABEL_FIELDS) if (label := getattr(word, field))}
        for word in analyses
    ]


def _serialize_members(values: dict[str, Any]) -> str:
    return f", {_encode_json(values)[1:-1]}" if values else ""


def _iter_new_lines(sentences: Iterable[Sentence], target: WriteTarget) -> Iterator[str]:
    fields, forms = _FieldEncoder(target), BoundedCache[str, str](_encode_json)
    custom_columns = [
        (rename_custom_column(name) if name in KNOWN_KEYS else name, key)
        for name, key in target.other_columns.items()
    ]
    for sentence in sentences:
        entries = []
        for token in sentence.tokens:
            entry = f'{{"form": {forms[token.form]}{fields.serialize_members(token)}'
            if token.start is not None and token.end is not None:
                entry += f', "start": {token.start}, "end": {token.end}'
            if not token.space_after:
                entry += ', "space_after": false'
            if custom_columns and token.origin:
                cells = {name: cell for name, key in custom_columns if (cell := token.origin[key])}
                entry += _serialize_members(cells)
            entries.append(entry + "}")
        yield f'{{"text_id": {_encode_json(sentence.text_id)}, "tokens": [{", ".join(entries)}]}}\n'


def _patch_lines(
    source: Source, sentences: Iterable[Sentence], target: WriteTarget
) -> Iterator[str]:
    fields = _FieldEncoder(target)
    by_line = groupby(iter_tokens(sentences), attrgetter("line"))
    next_line, tokens = next(by_line, (None, iter(())))
    for line, text in enumerate(source.iter_lines(), 1):
        if line == next_line:
            text = _patch_sentence(text, list(tokens), fields)
            next_line, tokens = next(by_line, (None, iter(())))
        yield text


def _patch_sentence(text: str, tokens: Sequence[Token], fields: _FieldEncoder) -> str:
    substrings: list[str] = []
    offset = 0
    entries = _iter_items(text, _find_member_spans(text, text.index("{"))["tokens"][0])
    for token, (entry, start, end) in zip(tokens, entries, strict=True):
        substrings += text[offset:start], _patch_token(text[start:end], entry, token, fields)
        offset = end
    return "".join(substrings) + text[offset:]


def _patch_token(text: str, entry: Any, token: Token, fields: _FieldEncoder) -> str:
    if isinstance(entry, str):
        members = fields.serialize_members(token)
        return f'{{"form": {text}{members}}}' if members else text
    if len(entry) == 1:
        return f"{text[:-1]}{fields.serialize_members(token)}}}"
    values = fields.get_values(token)
    if entry.get(GROUP) and token.group is None:
        values[GROUP] = None
    if stored := [field for field in LABEL_METADATA_FIELDS if entry.get(field) is not None]:
        is_relabelled = any(entry.get(key) != values[key] for key in LABEL_FIELDS if key in values)
        if is_relabelled:  # Stored metadata follows the labels, whether or not it was requested.
            values |= {field: _round_value(getattr(token, field)) for field in stored}
    if old_words := entry.get("analyses"):
        words = _build_parts(token.analyses)
        if len(words) == len(old_words):  # Their custom keys are kept.
            words = [old | new for old, new in zip(old_words, words, strict=True)]
        values["analyses"] = words
    added = {key: value for key, value in values.items() if key not in entry}
    if changed := [key for key, value in values.items() if entry.get(key, value) != value]:
        spans = _find_member_spans(text, 0)
        for key in sorted(changed, key=spans.__getitem__, reverse=True):
            start, end = spans[key]
            text = text[:start] + _encode_json(values[key]) + text[end:]
    return f"{text[:-1]}{_serialize_members(added)}}}"


def _iter_items(text: str, opening: int) -> Iterator[tuple[Any, int, int]]:
    """Yield (value, start, end) for the array items, or object keys and values, at `opening`."""
    end = opening + 1
    while (separator := _SEPARATOR.match(text, end)) and text[start := separator.end()] not in "]}":
        value, end = _decode_value(text, start)
        yield value, start, end


def _find_member_spans(text: str, opening: int) -> dict[str, tuple[int, int]]:
    items = _iter_items(text, opening)
    return {key[0]: value[1:] for key, value in zip(items, items, strict=True)}
