import io

import docx
import pytest
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

import postil


def build_run(text, element="t"):
    return f'<w:r><w:{element} xml:space="preserve">{text}</w:{element}></w:r>'


def read_sentences(document):
    document.save(stream := io.BytesIO())
    sentences = postil.read(io.BytesIO(stream.getvalue()))
    return [(s.text_id, " ".join(token.form for token in s)) for s in sentences]


def test_paragraphs_are_lines_and_headings_are_separate():
    document = docx.Document()
    document.add_heading("Von dem baro")
    document.add_paragraph("di ba").add_run("ro fu¬").bold = True
    document.add_paragraph("net zem\tdolo.")
    document.add_table(1, 1).cell(0, 0).text = "Di lanto moret."
    assert [text for _, text in read_sentences(document)] == [
        "Von dem baro",
        "di baro funet zem dolo .",
        "Di lanto moret .",
    ]


def test_tracked_deletions_and_hidden_text_are_skipped_and_footnotes_follow():
    document = docx.Document()
    content = (
        f"{build_run('di ')}<w:del>{build_run('kuno ', 'delText')}</w:del>"
        f"<w:moveFrom>{build_run('salo ')}</w:moveFrom><w:ins>{build_run('baro')}</w:ins>"
        '<w:r><w:footnoteReference w:id="1"/></w:r>'
        "<w:r><w:rPr><w:vanish/></w:rPr><w:t>nido</w:t></w:r>"
        f"<w:hyperlink>{build_run(' funet.')}</w:hyperlink>"
    )
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w')}>{content}</w:p>"))
    notes = "".join(f"<w:footnote><w:p>{build_run(t)}</w:p></w:footnote>" for t in ("so a", "so b"))
    blob = f"<w:footnotes {nsdecls('w')}>{notes}</w:footnotes>".encode()
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, blob)
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    assert read_sentences(document) == [
        (None, "di baro funet ."),
        ("footnotes", "so a"),
        ("footnotes", "so b"),
    ]


def test_tagging_docx_writes_table_and_corrupt_file_is_rejected(toy_model, tmp_path):
    document = docx.Document()
    document.add_paragraph("di baro funet")
    document.save(path := tmp_path / "edition.docx")
    postil.tag_files(toy_model, path, output := tmp_path / "edition.tsv")
    assert output.read_text("utf-8").splitlines()[2] == "baro\tN\tSg\tbaro"
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(postil.InputError, match=r"edition\.docx: This is not a valid \.docx"):
        list(postil.read(path))
