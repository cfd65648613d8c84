"""Word documents: a paragraph is a line of running text, and notes follow as separate texts."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from postil.document import Sentence
from postil.errors import InputError
from postil.formats.plain import text
from postil.formats.source import MemorySource, Source
from postil.formats.zip_archive import open_archive

_PARAGRAPH, _RUN, _TEXT, _VALUE = map(qn, ("w:p", "w:r", "w:t", "w:val"))
_TEXT_BOX, _STYLE_PATH = qn("w:txbxContent"), f"{qn('w:pPr')}/{qn('w:pStyle')}"
_HEADING = re.compile("heading|title|subtitle", re.IGNORECASE)
"""The names of built-in styles, which the file stores in English in every locale."""
_CHARACTERS = {
    qn("w:tab"): " ",
    qn("w:ptab"): " ",
    qn("w:br"): "\n",
    qn("w:cr"): "\n",
    qn("w:noBreakHyphen"): "-",
}
# Tracked deletions and moves, ruby annotations, and the copy of a text box for old readers.
_EXCLUDED = (
    *map(qn, ("w:del", "w:moveFrom", "w:rt")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
)
_NOTE_PARTS = {"footnotes": RELATIONSHIP_TYPE.FOOTNOTES, "endnotes": RELATIONSHIP_TYPE.ENDNOTES}


def read(source: Source) -> Iterator[Sentence]:
    for text_id, content in _extract_texts(source).items():
        options = replace(source.options, encoding=None)
        copy = MemorySource(source.path, source.name, options, content=content.encode())
        for sentence in text.read(copy):
            sentence.text_id = text_id
            yield sentence


def _extract_texts(source: Source) -> dict[str | None, str]:
    """Return the running text of the body, under None, and of each type of note, by its name."""
    with open_archive(source, "docx") as archive:
        try:
            document = docx.Document(archive.fp)
            parts = {
                r.reltype: r.target_part for r in document.part.rels.values() if not r.is_external
            }
            headings = {s.style_id for s in document.styles if _HEADING.match(s.name or "")}
            texts: dict[str | None, str] = {None: _join_paragraphs(document.element.body, headings)}
            for name, relationship in _NOTE_PARTS.items():
                if relationship in parts:
                    notes = map(_join_paragraphs, parse_xml(parts[relationship].blob))
                    texts[name] = "\n".join(notes)
        except Exception as error:  # python-docx passes on the errors of zipfile and lxml.
            message = f"This is not a valid .docx document ({error})."
            raise InputError(message, "Save it again as .docx.", source.name) from error
    return texts


def _join_paragraphs(container: Any, heading_styles: Container[str] = ()) -> str:
    """Return one line per paragraph, with blank lines around headings and text boxes."""
    lines = []
    for paragraph in _filter_included(container.iter(_PARAGRAPH)):
        runs = (r for r in paragraph.iter(_RUN) if next(r.iterancestors(_PARAGRAPH)) is paragraph)
        line = "".join(
            child.text or "" if child.tag == _TEXT else _CHARACTERS.get(child.tag, "")
            for child in chain.from_iterable(filter(_is_visible, _filter_included(runs)))
        )
        style = paragraph.find(_STYLE_PATH)
        is_heading = style is not None and style.get(_VALUE) in heading_styles
        is_separate = is_heading or paragraph.getparent().tag == _TEXT_BOX
        lines.append(f"\n{line}\n\n" if is_separate else f"{line}\n")
    return "".join(lines)


def _filter_included(elements: Iterable[Any]) -> Iterator[Any]:
    return (
        element for element in elements if next(element.iterancestors(*_EXCLUDED), None) is None
    )


def _is_visible(run: Any) -> bool:
    hidden = run.find(f"{qn('w:rPr')}/{qn('w:vanish')}")
    return hidden is None or hidden.get(_VALUE) in ("0", "false", "off")
