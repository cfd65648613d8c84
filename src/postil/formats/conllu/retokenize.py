"""Splitting and joining tokens in CoNLL-U, with renumbered IDs and dependencies."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from postil.document import Token
from postil.formats.conllu.fields import DEPREL, DEPS, FORM, HEAD, ID, MISC, has_space, set_spacing
from postil.formats.output import write_text
from postil.formats.registry import WriteTarget
from postil.formats.source import Source
from postil.formats.token_edit import TokenEdit

Row = list[str]
"""A line's fields. A comment or an empty line is one field."""

_TEXT = re.compile(r"#\s*text\s*=")
_REFERENCE = re.compile(r"(?:^|(?<=\|))[\d.]+")


def retokenize(source: Source, edits: Sequence[TokenEdit], target: WriteTarget) -> list[TokenEdit]:
    edit_by_line = {edit.first_token.line: edit for edit in edits}
    lines: list[str] = []
    for block in _iter_blocks(source):
        if edit_by_line.keys().isdisjoint(block):
            lines += block.values()
            continue
        newline = "\r\n" if next(iter(block.values())).endswith("\r\n") else "\n"
        rows = {line: text.rstrip("\r\n").split("\t") for line, text in block.items()}
        block_edits = [edit_by_line[line] for line in rows if line in edit_by_line]
        lines += ["\t".join(row) + newline for row in _apply_edits(rows, block_edits)]
    write_text(lines, target, source.encoding)
    return []


def _iter_blocks(source: Source) -> Iterator[dict[int, str]]:
    lines = enumerate(source.iter_lines(), 1)
    return (dict(block) for _, block in groupby(lines, lambda line: line[1].isspace()))


def _is_word(row: Row) -> bool:
    return row[ID].isdecimal()


def _apply_edits(rows: dict[int, Row], edits: list[TokenEdit]) -> list[Row]:
    """Return a sentence's `rows` with `edits` applied.

    A joined word replaces its highest member in the tree. The later words of a split depend on
    the first, by the relation `dep`.
    """
    slots = {line: [row] for line, row in rows.items()}
    heads = {row[ID]: row[HEAD] for row in rows.values() if _is_word(row)}
    merged: dict[str, str] = {}
    for tokens, words in edits:
        lines = [
            line for token in tokens.values() for line in _list_token_lines(token.line or 0, rows)
        ]
        old = [rows[line] for line in lines if _is_word(rows[line])]
        miscs = {index: rows[token.line or 0][MISC] for index, token in tokens.items()}
        new = [row for word in words for row in _build_rows(word.token, miscs[word.first_index])]
        new_words = [row for row in new if row[ID] != "-"]
        if len(new_words) != len(old):
            top = min(old, key=lambda row: _compute_depth(row[ID], heads))
            merged |= {row[ID]: top[ID] for row in old}
            old = [top]
            heads = {word_id: merged.get(head, head) for word_id, head in heads.items()}
        for row, source in zip(new_words, old, strict=False):
            row[ID], row[HEAD:MISC] = source[ID], source[HEAD:MISC]
            if row[MISC] == "_" and len(new) > len(words):
                row[MISC] = set_spacing(source[MISC], True)
        for row in new_words[len(old) :]:
            if old[0][HEAD] != "_":
                row[HEAD:DEPS] = old[0][ID], "dep"
                row[DEPS] = "_" if old[0][DEPS] == "_" else f"{old[0][ID]}:{row[DEPREL]}"
        slots.update({line: [] for line in lines} | {lines[0]: new})
    return _renumber_rows([row for slot in slots.values() for row in slot], merged)


def _compute_depth(word_id: str, heads: dict[str, str]) -> int:
    path = set()
    while word_id in heads and word_id not in path:
        path.add(word_id)
        word_id = heads[word_id]
    return len(path)


def _list_token_lines(line: int, rows: dict[int, Row]) -> list[int]:
    """Return `line` and, if it is a range, the lines of its words."""
    first, _, last = rows[line][ID].partition("-")
    words = [later for later in rows if later > line and _is_word(rows[later])]
    return [line, *words[: int(last) + 1 - int(first)]] if last else [line]


def _build_rows(word: Token, misc: str) -> list[Row]:
    """Return unnumbered rows for `word`. A range has the ID `-`, and its word count as HEAD."""
    misc = set_spacing(misc, word.space_after)
    parts = [part.form for part in word.analyses if part.form]
    if len(word.analyses) < 2 or not parts:
        return [["", word.form, *"_" * 7, misc]]
    head = ["-", word.form, *"_" * 4, str(len(parts)), *"_" * 2, misc]
    return [head, *(["", form, *"_" * 8] for form in parts)]


def _renumber_rows(rows: list[Row], merged: dict[str, str]) -> list[Row]:
    nodes = [row for row in rows if len(row) > MISC and not row[ID].startswith("#")]
    ids, text, word_count, covered = {}, "", 0, 0
    for row in nodes:
        old = row[ID]
        if "." not in old and word_count >= covered:
            text += row[FORM] + " " * has_space(row[MISC])
        if "-" in old:
            first, _, last = old.partition("-")
            covered = word_count + (int(last) + 1 - int(first) if last else int(row[HEAD]))
            row[ID], row[HEAD] = f"{word_count + 1}-{covered}", "_"
        elif "." in old:
            row[ID] = ids[old] = f"{word_count}.{old.partition('.')[2]}"
        else:
            row[ID] = ids[old] = str(word_count := word_count + 1)
    ids |= {old: ids[top] for old, top in merged.items()}
    for row in nodes:
        for column in (HEAD, DEPS):
            row[column] = _REFERENCE.sub(lambda old: ids.get(old[0], old[0]), row[column])
    return [[f"# text = {text.strip()}"] if _TEXT.match(row[ID]) else row for row in rows]
