"""Reading an edition's sentences, with warnings about text that was not read."""

from collections.abc import Iterator

from postil.document import Sentence
from postil.errors import warn
from postil.formats.source import Source
from postil.formats.tei.events import TeiParser
from postil.text.normalization import is_punctuation


def read(source: Source) -> Iterator[Sentence]:
    parser = TeiParser(source)
    foreign_word_count, is_empty = 0, True
    for sentence in parser:
        is_empty = False
        for token in sentence.tokens:
            if token.context_only and not (
                token.analyses or token.is_paratext or is_punctuation(token.form)
            ):
                foreign_word_count += 1
        yield sentence
    if foreign_word_count and source.options.languages is not None:
        words = "1 word" if foreign_word_count == 1 else f"{foreign_word_count:,} words"
        warn(f"{source.name}: Foreign passages are context only, which leaves {words} untagged.")
    if parser.walker.names.has_xinclude:
        warn(f"{source.name}: Files named by XInclude are not read. Tag each of them on its own.")
    elif is_empty and parser.walker.has_text_root:
        warn(f"{source.name}: This edition has no text to read outside its header and apparatus.")
    if glyph := parser.walker.roles.unmapped_glyph:
        warn(
            f'{source.name}: Words are read without empty glyphs such as <g ref="{glyph}"/>. '
            "Give each a <mapping> in this file's <charDecl>."
        )
    for witness in parser.branches.unmatched_witnesses:
        warn(f"{source.name}: No reading names the witness {witness}. Check its spelling in `wit`.")
