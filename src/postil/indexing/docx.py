"""An index as a Word document, with one paragraph for each entry."""

import re
from io import BytesIO
from typing import BinaryIO
from zipfile import ZipFile

from docx import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt
from docx.text.paragraph import Paragraph

from postil.formats.xlsx.archive import write_archive
from postil.indexing.entries import UNCERTAIN_MARK, IndexContents, IndexEntry, format_refs

_NON_XML_CHAR = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write(contents: IndexContents, stream: BinaryIO) -> None:
    document = Document()
    properties = document.core_properties
    properties.author = properties.comments = ""
    style = document.styles.add_style("Index Entry", WD_STYLE_TYPE.PARAGRAPH)
    style.base_style, layout = document.styles["Normal"], style.paragraph_format
    layout.left_indent, layout.first_line_indent, layout.space_after = Pt(14), Pt(-14), Pt(3)
    document.add_heading(_replace_controls(contents.title), level=0)
    for note in contents.notes:
        document.add_paragraph(_replace_controls(note))
    # Appending a paragraph, or setting its style by name, takes linear time.
    last_paragraph = document.add_paragraph()
    for letter, entries in contents.sections.items():
        last_paragraph.insert_paragraph_before(letter, "Heading 1")
        for entry in entries:
            paragraph = last_paragraph.insert_paragraph_before()
            paragraph._p.style = style.style_id
            _add_entry(paragraph, entry)
    document.save(buffer := BytesIO())
    with ZipFile(buffer) as archive:  # Repacking removes the timestamps.
        write_archive([(name, [archive.read(name)]) for name in archive.namelist()], stream)


def _add_entry(paragraph: Paragraph, entry: IndexEntry) -> None:
    headword = paragraph.add_run(_replace_controls(entry.headword))
    headword.bold = True
    if entry.lemma_ref:  # A field needs no relationship, and adding one takes linear time.
        link = OxmlElement("w:fldSimple", {qn("w:instr"): f'HYPERLINK "{entry.lemma_ref}"'})
        paragraph._p.append(link)
        link.append(headword._r)
    if entry.homograph:
        paragraph.add_run(entry.homograph).font.superscript = True
    text = " ".join(filter(None, (entry.pos, f"({entry.frequency}×)")))
    text = f"{UNCERTAIN_MARK * entry.is_uncertain} {text}: "
    for form in entry.forms:
        paragraph.add_run(_replace_controls(text))
        paragraph.add_run(_replace_controls(form.form)).italic = True
        details = (
            form.composition and f"({form.composition})",
            form.description,
            form.tag and f"[{form.tag}]",
            format_refs(form.occurrences),
        )
        text = f" {' '.join(filter(None, details))}. "
    paragraph.add_run(_replace_controls(text.rstrip()))


def _replace_controls(text: str) -> str:
    return _NON_XML_CHAR.sub("\ufffd", text)
