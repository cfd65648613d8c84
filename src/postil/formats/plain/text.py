"""Running text, which postil tokenizes and splits into sentences."""

import re
from collections.abc import Iterable, Iterator

from postil.document import Sentence
from postil.errors import InputError
from postil.formats.registry import WriteTarget
from postil.formats.source import Source
from postil.text.references import add_line_references
from postil.text.segmenter import stream_sentences
from postil.text.tokenizer import BreakType

MAX_TOKEN_CHARACTERS = 1_000_000
_SPACE = re.compile(r"\s")


def read(source: Source) -> Iterator[Sentence]:
    if source.options.with_references:
        return add_line_references(lambda: _read_sentences(source))
    return _read_sentences(source)


def _read_sentences(source: Source) -> Iterator[Sentence]:
    return stream_sentences(
        _iter_checked_blocks(source), source.options.elisions, source.options.skip
    )


def _iter_checked_blocks(source: Source) -> Iterator[str]:
    """Yield the text, and refuse a token that spans blocks beyond `MAX_TOKEN_CHARACTERS`."""
    line, token_length = 1, 0
    for block in source.iter_blocks():
        token_length = 0 if _SPACE.search(block) else token_length + len(block)
        if token_length > MAX_TOKEN_CHARACTERS:
            message = f"The text has more than {MAX_TOKEN_CHARACTERS:,} characters without a space."
            raise InputError(message, "Separate its words with spaces.", source.name, line)
        line += block.count("\n")
        yield block


def write(sentences: Iterable[Sentence], target: WriteTarget) -> None:
    """Write the forms with their original line breaks, or else one sentence per line."""
    has_lines = False
    text_id = None
    separator = None  # What comes before the next token, if no line ends there.
    for sentence in sentences:
        has_lines = has_lines or isinstance(sentence.tokens[0].origin, BreakType)
        if separator is not None and sentence.text_id != text_id:
            separator = "\n\n"
        elif separator is not None and not has_lines:
            separator = "\n"
        text_id = sentence.text_id
        strings = []
        for token in sentence.tokens:
            if separator is not None:
                origin = token.origin
                strings.append(origin.value if isinstance(origin, BreakType) else separator)
            strings.append((target.replaces_forms and token.norm) or token.form)
            separator = " " if token.space_after else ""
        target.stream.write("".join(strings).encode())
    if separator is not None:
        target.stream.write(b"\n")
