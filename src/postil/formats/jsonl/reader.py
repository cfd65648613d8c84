"""Reading JSON Lines."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from postil.document import (
    ANALYSIS_KEYS,
    MAX_SENTENCE_TOKENS,
    Analyses,
    Analysis,
    Sentence,
    Token,
    join_labels,
    split_labels,
)
from postil.errors import InputError
from postil.fields import LABEL_FIELDS, PROBABILITY_FIELDS, TOKEN_FIELDS, sort_fields
from postil.formats.output import BoundedCache
from postil.formats.registry import SourceContents
from postil.formats.sentences import pop_leading_tokens
from postil.formats.source import Source

_VALUE_TYPES: dict[str, tuple[type[Any], ...]] = {
    **dict.fromkeys(TOKEN_FIELDS, (str,)),
    **dict.fromkeys(PROBABILITY_FIELDS, (float, int)),
    **dict.fromkeys(("start", "end"), (int,)),
    "space_after": (bool,),
}
KNOWN_KEYS = frozenset(("form", "analyses", *LABEL_FIELDS, *_VALUE_TYPES))
_EXAMPLE = 'A line looks like {"tokens": [{"form": "wîp", "lemma": "wîb"}, {"form": "."}]}.'


def read(source: Source) -> Iterator[Sentence]:
    analyses = BoundedCache[tuple[Any, ...], Analyses](_parse_labels)
    for line, sentence in _iter_objects(source):
        text_id = None if sentence.get("text_id") is None else str(sentence["text_id"])
        tokens: list[Token] = []
        for entry in sentence["tokens"]:
            if len(tokens) == MAX_SENTENCE_TOKENS:
                yield Sentence(pop_leading_tokens(tokens), text_id)
            try:
                tokens.append(_parse_token(entry, line, analyses))
            except (TypeError, ValueError) as error:
                reason = str(error) if isinstance(error, ValueError) else "a label is not a string"
                preview = json.dumps(entry, ensure_ascii=False)[:80]
                raise InputError(f"In {preview}, {reason}.", _EXAMPLE, source.name, line) from error
        if tokens:
            yield Sentence(tokens, text_id)


def inspect_contents(source: Source) -> SourceContents:
    token_keys: dict[str, None] = {}
    sentence_keys: dict[str, None] = {}
    for _, sentence in _iter_objects(source):
        sentence_keys.update(dict.fromkeys(sentence))
        for entry in sentence["tokens"]:
            if isinstance(entry, dict):
                words = entry.get("analyses")
                for part in (entry, *(words if isinstance(words, list) else ())):
                    if isinstance(part, dict):
                        token_keys.update({k: None for k, v in part.items() if v is not None})
    custom_keys = [key for key in sentence_keys if key not in ("tokens", "text_id")]
    return SourceContents(
        fields=sort_fields(token_keys),
        other_columns={key: key for key in token_keys if key not in KNOWN_KEYS},
        structure=tuple(f"the sentences' '{key}'" for key in custom_keys),
        has_part_forms="analyses" in token_keys,
    )


def _iter_objects(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in enumerate(source.iter_lines(), 1):
        if text.isspace():
            continue
        try:
            sentence = json.loads(text)
            if "\\ud" in text or "\\uD" in text:  # Half of a surrogate pair is no character.
                json.dumps(sentence, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            message = f"This line is not valid JSON: {getattr(error, 'msg', error)}."
            column = getattr(error, "colno", None)
            raise InputError(message, _EXAMPLE, source.name, line, column) from error
        if not isinstance(sentence, dict) or not isinstance(sentence.get("tokens"), list):
            raise InputError("This line has no list of tokens.", _EXAMPLE, source.name, line)
        yield line, sentence


def _parse_token(entry: Any, line: int, analyses: BoundedCache[tuple[Any, ...], Analyses]) -> Token:
    form = entry.get("form") if isinstance(entry, dict) else entry
    if not isinstance(form, str) or not form.strip():
        raise ValueError("the form is missing")
    if entry is form or len(entry) == 1:
        return Token(form, (), line)
    token = Token(form, analyses[tuple(map(entry.get, LABEL_FIELDS))], line)
    for key, value in entry.items():
        if value is None:
            continue
        if key in _VALUE_TYPES:
            if not isinstance(value, _VALUE_TYPES[key]):
                raise ValueError(f"{key} is not a {_VALUE_TYPES[key][0].__name__}")
            if key in PROBABILITY_FIELDS and not 0 <= value <= 1:
                raise ValueError(f"{key} is not a number from 0 to 1")
            setattr(token, key, value)
        elif key == "analyses" and value != []:
            token.analyses = _parse_analyses(entry)
        elif key not in KNOWN_KEYS:
            token.origin = token.origin or defaultdict(str)
            is_text = isinstance(value, str)
            token.origin[key] = value if is_text else json.dumps(value, ensure_ascii=False)
    return token


def _check_labels(labels: tuple[Any, ...]) -> tuple[str | None, ...]:
    if not all(label is None or isinstance(label, str) for label in labels):
        raise TypeError
    return tuple(label or None for label in labels)


def _parse_labels(labels: tuple[Any, ...]) -> Analyses:
    return split_labels(LABEL_FIELDS, _check_labels(labels))


def _parse_analyses(entry: dict[str, Any]) -> Analyses:
    words = entry["analyses"]
    if not isinstance(words, list) or not all(isinstance(word, dict) for word in words):
        raise ValueError("analyses is not a list of objects")
    rows = (_check_labels(tuple(map(word.get, ANALYSIS_KEYS))) for word in words)
    analyses = tuple(Analysis.from_dict(dict(zip(ANALYSIS_KEYS, r, strict=True))) for r in rows)
    for field in LABEL_FIELDS:
        if entry.get(field) and entry[field] != join_labels(analyses, field):
            raise ValueError(f"{field} differs from that of its analyses")
    return analyses
