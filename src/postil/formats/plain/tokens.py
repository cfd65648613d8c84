"""One token per line, never split, and a blank line after each sentence."""

from collections.abc import Iterable, Iterator

from postil.document import MAX_SENTENCE_TOKENS, Sentence, Token
from postil.errors import InputError
from postil.formats.output import replace_line_breaks, write_text
from postil.formats.registry import WriteTarget
from postil.formats.sentences import pop_leading_tokens
from postil.formats.source import Source


def read(source: Source) -> Iterator[Sentence]:
    tokens: list[Token] = []
    for line, form in enumerate(map(str.strip, source.iter_lines()), 1):
        if form:
            if "\t" in form:
                message = "This line has a tab, so it is a table's row and not one token."
                raise InputError(message, "Read the file with --from tsv.", source.name, line)
            if len(tokens) == MAX_SENTENCE_TOKENS:
                yield Sentence(pop_leading_tokens(tokens))
            tokens.append(Token(form, (), line))
        elif tokens:
            yield Sentence(tokens)
            tokens = []
    if tokens:
        yield Sentence(tokens)


def write(sentences: Iterable[Sentence], target: WriteTarget) -> None:
    forms = ([replace_line_breaks(token.form) for token in sentence] for sentence in sentences)
    write_text(("\n".join(lines) + "\n\n" for lines in forms), target)
