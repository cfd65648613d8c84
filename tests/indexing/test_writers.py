import csv

import docx
import openpyxl
import pytest
from lxml import etree
from web.conftest import browser, page  # noqa: F401

import postil
from postil.indexing.html import MAX_CONCORDANCE_LINES

MARKUP = '<b onclick="x">&amp;</script>'
FORMULA = "=SUM(A1)"
TEI = {"t": "http://www.tei-c.org/ns/1.0"}


@pytest.fixture
def markup_index(write_table):
    """An index whose every value is markup, a formula or a control character."""
    rows = [
        f"x{MARKUP}|{MARKUP}|{MARKUP}|{MARKUP}|javascript:x",
        f'{FORMULA}|{FORMULA}|{FORMULA}|{FORMULA}|https://example.org/a"b%',
        "z\x01|z\x01|z\x01|1|",
    ]
    return postil.index(write_table("form|pos|lemma|ref|lemma_ref", *rows), title=MARKUP)


def open_index(page, index, tmp_path):  # noqa: F811
    index.write(path := tmp_path / "index.html")
    page.goto(path.as_uri())


def list_visible_forms(page):  # noqa: F811
    return page.locator("article:visible li:first-child i").all_inner_texts()


def test_html_filters_and_concordance_work(page, edition_index, tmp_path):  # noqa: F811
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    open_index(page, edition_index, tmp_path)
    page.fill("#query", "KUNEC")
    assert list_visible_forms(page) == ["künec"]
    page.click("article:visible summary")
    line = page.inner_text("tr:visible").split()
    assert line == ["11?", "Zer", "vrouwen", "sprach", "der", "künec.", "vrouwen", "sprechen"]
    page.fill("#query", "")
    page.select_option("#word-class", "noun")
    assert list_visible_forms(page) == ["künec", "vrouwen"]
    assert page.locator("article:visible a[href='https://example.org/vrouwe']").count() == 1
    page.check("#only-uncertain")
    assert list_visible_forms(page) == ["künec"]
    page.emulate_media(media="print")
    assert not page.is_visible("nav")
    assert len(requests) == 1


def test_html_markup_stays_text(page, markup_index, tmp_path):  # noqa: F811
    open_index(page, markup_index, tmp_path)
    assert page.title() == page.locator("dfn").first.inner_text() == MARKUP
    assert page.locator("[onclick], a[href^=javascript]").count() == 0
    assert page.get_attribute("article a", "href") == "https://example.org/a%22b%25"


def test_writers_frequent_word_keeps_all_references(write_table, tmp_path):
    refs = [f"{'Book ' * 20}{number}" for number in range(MAX_CONCORDANCE_LINES + 1)]
    index = postil.index(write_table("form|lemma|ref", *(f"a|a|{ref}" for ref in refs)))
    index.write(tmp_path / "index.html")
    html = (tmp_path / "index.html").read_text("utf-8")
    assert html.count("<tr>") == MAX_CONCORDANCE_LINES
    assert "; ".join(refs) in html
    index.write(tmp_path / "index.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "index.xlsx").active.values
    assert "; ".join(row[9] for row in rows) == "; ".join(refs)
    assert sum(row[8] for row in rows) == len(refs)


def test_tei_marks_uncertainty_and_markup_stays_text(edition_index, markup_index, tmp_path):
    trees = []
    for index in edition_index, markup_index:
        index.write(tmp_path / "index.xml")
        trees.append(etree.parse(str(tmp_path / "index.xml")))
    assert trees[0].xpath("//t:entry[@cert='low']//t:ref/text()", namespaces=TEI) == ["11"]
    assert trees[1].findtext(".//t:orth", namespaces=TEI) == MARKUP


def test_docx_has_a_paragraph_for_each_entry(edition_index, markup_index, tmp_path):
    paragraphs = []
    for index in edition_index, markup_index:
        index.write(path := tmp_path / "index.docx")
        paragraphs += [
            "".join(paragraph._p.xpath(".//w:t/text()"))
            for paragraph in docx.Document(path).paragraphs
            if paragraph.style.name == "Index Entry"
        ]
    assert len(paragraphs) == 8
    assert paragraphs[1].endswith("? noun (1×): künec noun, nominative singular [NA Nom.Sg] 11?.")
    assert paragraphs[5].startswith(MARKUP)


def test_tables_formula_stays_text(markup_index, tmp_path):
    markup_index.write(tmp_path / "index.xlsx")
    header, _, cells, _ = openpyxl.load_workbook(tmp_path / "index.xlsx").active.rows
    assert [cell.value for cell in header[:3]] == ["headword", "pos", "frequency"]
    assert (cells[0].value, cells[2].value) == (FORMULA, 1)
    assert "f" not in {cell.data_type for cell in cells}
    markup_index.write(tmp_path / "index.tsv")
    with (tmp_path / "index.tsv").open(encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream, delimiter="\t"))
    assert [row["headword"] for row in rows[:2]] == [MARKUP, f"'{FORMULA}"]
