"""Joining CoNLL-U files so that the result is as valid as its inputs."""

import re
from collections.abc import Iterable, Iterator
from itertools import count, groupby

from postil.formats.conllu.fields import ID, MISC, NEW_TEXT, set_spacing
from postil.formats.output import replace_line_breaks

_SENTENCE_ID = re.compile(r"#\s*sent_id\s*=\s*(\S+)\s*")
_GLOBAL_COLUMNS = re.compile(r"#\s*global\.columns\b")


def concatenate_files(files: Iterable[tuple[str, Iterable[str]]]) -> Iterator[str]:
    """Yield the sentences of `files`, each a text id with its lines, under unique sentence ids."""
    used_ids: set[str] = set()
    pending: list[str] = []
    for text_id, lines in files:
        blocks = (block for is_blank, block in groupby(lines, str.isspace) if not is_blank)
        for index, block in enumerate(blocks):
            sentence = [_make_id_unique(line.rstrip("\n"), text_id, used_ids) for line in block]
            if index == 0:
                _end_text(pending)
                declaration = [sentence.pop(0)] if _GLOBAL_COLUMNS.match(sentence[0]) else []
                if not any(map(NEW_TEXT.match, sentence)):
                    sentence.insert(0, f"# newdoc id = {replace_line_breaks(text_id)}")
                sentence[:0] = [] if pending else declaration  # Valid only on the first line.
            if pending:
                yield "\n".join(pending) + "\n\n"
            pending = sentence
    if pending:
        yield "\n".join(pending) + "\n\n"


def _make_id_unique(line: str, text_id: str, used_ids: set[str]) -> str:
    """Prefix `text_id` to a `sent_id` in `line` that is among `used_ids`, and record the id."""
    if not (match := _SENTENCE_ID.fullmatch(line)):
        return line
    new_id, prefix = match[1], re.sub(r"[\s/]+", "_", text_id)
    for attempt in count(1):
        if new_id not in used_ids:
            break
        new_id = f"{prefix}-{match[1]}" if attempt == 1 else f"{prefix}-{len(used_ids)}-{new_id}"
    used_ids.add(new_id)
    return line[: match.start(1)] + new_id + line[match.end(1) :]


def _end_text(sentence: list[str]) -> None:
    """Remove `SpaceAfter=No` from the last token of `sentence`: a `newdoc` may not follow that."""
    last_id = None
    for index in reversed(range(len(sentence))):
        cells = sentence[index].split("\t")
        if len(cells) > MISC and "." not in cells[ID] and not cells[ID].startswith("#"):
            last_id = last_id or cells[ID]
            if cells[ID].rpartition("-")[2] == last_id:
                sentence[index] = "\t".join([*cells[:MISC], set_spacing(cells[MISC], True)])
