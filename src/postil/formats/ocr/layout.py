"""Regions of recognised lines, ordered and read as running text, for PAGE and ALTO."""

from collections.abc import Iterable, Iterator
from itertools import chain

from postil.document import Sentence
from postil.formats.ocr.regions import OcrLine, Region, RegionRole
from postil.formats.registry import get_uncompressed_name
from postil.formats.source import Source
from postil.formats.xml import Element
from postil.text.segmenter import stream_sentences
from postil.text.tokenizer import CONTINUATION_CHARS

_MAX_BUFFERED_LINES = 20_000


def sort_by_reading_order(
    page: Element, names: tuple[str, ...], id_attribute: str, order: Iterable[str]
) -> list[Element]:
    """Return the elements of `page` that have one of `names`; those not in `order` come last.

    An id in `order` stands for its element and all of its descendants.
    """
    by_id = {element.get(id_attribute): element for element in iter_down_to_lines(page)}
    listed = [by_id[name] for name in dict.fromkeys(order) if name in by_id]
    elements = chain.from_iterable(map(iter_down_to_lines, [*listed, page]))
    return [element for element in dict.fromkeys(elements) if element.name in names]


def iter_down_to_lines(outer: Element) -> Iterator[Element]:
    """Yield `outer` and its descendants in file order, without the children of lines."""
    unvisited = [outer]
    while unvisited:
        yield (element := unvisited.pop())
        if element.name != "TextLine":
            unvisited += reversed(element.children)


def release_page(page: Element) -> None:
    """Break the reference cycles of `page`, so that it is freed without the garbage collector."""
    elements = [page]
    for element in elements:
        elements += element.children
        element.parent = None


def read_regions(regions: Iterable[Region], source: Source) -> Iterator[Sentence]:
    """Yield the sentences. A `ref` is the file's name, any page after the first, and the line."""
    name, page_count = get_uncompressed_name(source.name).stem, 0
    for lines in _group_lines(regions):
        references = []
        for line in lines if source.options.with_references else ():
            page_count += line.number == 1
            page = f"{name}({page_count})" if page_count > 1 else name
            references.append(f"{page}.{line.number}" if line.number else page)
        text = (f"{line.text}\n" for line in lines)
        for sentence in stream_sentences(text, source.options.elisions, source.options.skip):
            for token in sentence.tokens:
                index = (token.line or 1) - 1
                token.line = lines[index].element.line
                token.ref = references[index] if references else None
                token.start = token.end = None
            yield sentence


def _group_lines(regions: Iterable[Region]) -> Iterator[list[OcrLine]]:
    """Yield groups of lines to tokenize separately. Floating regions follow their context."""
    body: list[OcrLine] = []
    floating: list[list[OcrLine]] = []
    for role, lines in regions:
        if (
            role is RegionRole.BODY
            and 0 < len(body) < _MAX_BUFFERED_LINES
            and _is_continuation(body[-1], lines[0])
        ):
            body += lines
        elif (
            role in (RegionRole.FLOATING, RegionRole.INITIAL)
            and body
            and len(floating) < _MAX_BUFFERED_LINES
        ):
            floating.append(lines)
        else:
            yield from (body, *floating)
            body, floating = [], []
            if role is RegionRole.BODY:
                body = lines
            else:
                yield lines
    yield from (body, *floating)


def _is_continuation(last: OcrLine, following: OcrLine) -> bool:
    return last.text[-1] in CONTINUATION_CHARS or following.text[0].islower()
