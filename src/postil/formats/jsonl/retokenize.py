"""Splitting and joining tokens in JSON Lines."""

import json
from collections.abc import Sequence
from typing import Any

from postil.fields import GROUP
from postil.formats.jsonl.reader import KNOWN_KEYS, read
from postil.formats.output import iter_tokens, write_text
from postil.formats.registry import WriteTarget
from postil.formats.source import Source
from postil.formats.token_edit import TokenEdit


def retokenize(source: Source, edits: Sequence[TokenEdit], target: WriteTarget) -> list[TokenEdit]:
    """Give each word an unlabelled entry, with the custom keys and the group of its tokens."""
    lines = dict(enumerate(source.iter_lines(), 1))
    first_indices: dict[int | None, int] = {}
    for index, token in enumerate(iter_tokens(read(source))):
        first_indices.setdefault(token.line, index)
    for edit in reversed(edits):
        line, words = edit.first_token.line or 0, edit.words
        sentence, offset = json.loads(lines[line]), first_indices[line]
        entries, new_entries = sentence["tokens"], []
        for word in words:
            entry: dict[str, Any] = {"form": word.token.form}
            for old in entries[word.first_index - offset : word.last_index + 1 - offset]:
                for key in old if isinstance(old, dict) else ():
                    if key not in KNOWN_KEYS or key == GROUP:
                        entry.setdefault(key, old[key])
            new_entries.append(entry if word.token.space_after else entry | {"space_after": False})
        entries[words[0].first_index - offset : words[-1].last_index + 1 - offset] = new_entries
        line_end = lines[line][len(lines[line].rstrip("\r\n")) :]
        lines[line] = json.dumps(sentence, ensure_ascii=False) + line_end
    write_text(lines.values(), target, source.encoding)
    return []
