import io

import pytest

from postil import formats
from postil.errors import InputError


def read_document(markup, format=None):
    return formats.read(io.BytesIO(markup.encode()), format)


def list_sentences(markup):
    return [" ".join(token.form for token in sentence) for sentence in read_document(markup)]


def build_page(*content, version="2019-07-15"):
    namespace = f"http://schema.primaresearch.org/PAGE/gts/pagecontent/{version}"
    return f'<PcGts xmlns="{namespace}"><Page>{"".join(content)}</Page></PcGts>'


def build_text_equiv(text, attributes=""):
    return f"<TextEquiv {attributes}><Unicode>{text}</Unicode></TextEquiv>"


def build_region(*lines, attributes=""):
    content = "".join(f"\n<TextLine>{build_text_equiv(line)}</TextLine>" for line in lines)
    return f"<TextRegion {attributes}>{content}{build_text_equiv(' '.join(lines))}</TextRegion>"


def build_alto(*pages, head=""):
    layout = "".join(f"<Page>{content}</Page>" for content in pages)
    return f"<alto>{head}<Layout>{layout}</Layout></alto>"


def build_block(*lines, attributes=""):
    marked_up = (line if "<" in line else build_string(line) for line in lines)
    content = "".join(f"<TextLine>{line}</TextLine>" for line in marked_up)
    return f"<TextBlock {attributes}>{content}</TextBlock>"


def build_string(content, half=None, full_word=""):
    substitute = f'SUBS_TYPE="HypPart{half}" SUBS_CONTENT="{full_word}"' if half else ""
    return f'<String CONTENT="{content}" {substitute}/>'


@pytest.mark.parametrize("version", ["2010-03-19", "2013-07-15", "2019-07-15"])
def test_page_rejoins_broken_words_and_records_lines(version):
    [sentence] = read_document(
        build_page(build_region("Er ge¬", "ſach vn-", "ſer ku ¬", "nigin."), version=version)
    )
    assert [(token.form, token.line) for token in sentence] == [
        ("Er", 2),
        ("geſach", 2),
        ("vnſer", 3),
        ("kunigin", 4),
        (".", 5),
    ]


def test_page_follows_nested_reading_order_and_keeps_unlisted_regions():
    order = """<ReadingOrder><OrderedGroup>
        <RegionRefIndexed index="10" regionRef="c"/><RegionRefIndexed index="11" regionRef="gone"/>
        <UnorderedGroupIndexed index="2"><RegionRef regionRef="b"/><RegionRef regionRef="a"/>
        </UnorderedGroupIndexed></OrderedGroup></ReadingOrder>"""
    regions = (build_region(name.upper(), attributes=f'id="{name}"') for name in "dacb")
    assert list_sentences(build_page(order, *regions)) == ["B", "A", "C", "D"]


@pytest.mark.parametrize("index", ['index="{}"', 'custom="readingOrder {{index:{};}}"'])
def test_page_orders_lines_by_index(index):
    lines = (
        f"<TextLine {index.format(n)}>{build_text_equiv(t)}</TextLine>"
        for n, t in enumerate(["a", "b"])
    )
    assert list_sentences(build_page("<TextRegion>", *reversed(list(lines)), "</TextRegion>")) == [
        "a b"
    ]


@pytest.mark.parametrize(
    "content",
    [
        f"<TextLine><Word>{build_text_equiv('so')}</Word><Word>{build_text_equiv('ist')}</Word>{build_text_equiv('')}</TextLine>",
        f"<TextLine><Word>{build_text_equiv('old')}</Word>{build_text_equiv('so ist')}</TextLine>",
        "<TextLine>{}{}</TextLine>".format(
            build_text_equiv("no", 'index="2"'), build_text_equiv("so ist", 'index="1"')
        ),
        "<TextLine><TextEquiv><PlainText>so ist</PlainText><Unicode/></TextEquiv></TextLine>",
        "<TextLine/>" + build_text_equiv("so\nist"),
        build_region("so ist") + build_text_equiv("so ist"),
    ],
)
def test_page_reads_text_once_at_any_level(content):
    assert list_sentences(build_page(f"<TextRegion>{content}</TextRegion>")) == ["so ist"]


def test_page_text_continues_across_columns_and_glosses():
    assert list_sentences(
        build_page(
            build_region("Vorrede", attributes='type="heading"'),
            build_region("D", attributes='type="drop-capital"'),
            build_region("er kunic ge¬"),
            build_region("nota", attributes='custom="structure {type:marginalia;}"'),
            build_region("ſach daz."),
            "<TableRegion><TableCell><TextLine>"
            + build_text_equiv("zelle")
            + "</TextLine></TableCell>",
            "</TableRegion>",
        )
    ) == ["Vorrede", "Der kunic geſach daz .", "nota", "zelle"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (build_string("(Zuk") + '<HYP CONTENT="-"/>', build_string("ker),")),
        (build_string("(Zuk-") + '<HYP CONTENT="175"/>', build_string("ker),")),
        (build_string("(Zuk", 1), build_string("ker),", 2)),
        (build_string("(Zuc", 1, "Zukker") + "<HYP/>", build_string("ker),", 2, "Zukker")),
        (build_string("(Zuk-", 1, "(Zukker),"), build_string("ker),", 2, "(Zukker),")),
        ("(Zuk¬", "ker),"),
    ],
)
def test_alto_reads_broken_word_once_across_pages(first, second):
    assert list_sentences(build_alto(build_block(first, second))) == ["( Zukker ) ,"]
    assert (
        "".join(list_sentences(build_alto(build_block(first), build_block(second)))).replace(
            " ", ""
        )
        == "(Zukker),"
    )


def test_alto_keeps_second_half_without_first():
    assert list_sentences(
        build_alto(build_block(build_string("ker", 2, "Zucker") + build_string("ist")))
    ) == ["ker ist"]


def test_alto_follows_reading_order_or_idnext():
    blocks = build_block("A", attributes='ID="a"') + build_block(
        "B", attributes='ID="b" IDNEXT="a"'
    )
    blocks += build_block("C", attributes='ID="c"')
    order = '<ReadingOrder><OrderedGroup><ElementRef REF="c a"/></OrderedGroup></ReadingOrder>'
    assert list_sentences(build_alto(blocks)) == ["B", "A", "C"]
    assert list_sentences(build_alto(blocks, head=order)) == ["C", "A", "B"]


def test_alto_idnext_cycle_keeps_all_blocks():
    blocks = build_block("A", attributes='ID="a" IDNEXT="b"') + build_block(
        "B", attributes='ID="b" IDNEXT="a"'
    )
    assert list_sentences(build_alto(blocks)) == ["A", "B"]


def test_alto_margins_do_not_interrupt_text():
    tags = '<Tags><OtherTag ID="m" LABEL="MarginTextZone"/></Tags>'
    first = build_block("in prin-") + build_block("nota", attributes='TAGREFS="m"')
    second = f"<TopMargin>{build_block('xii')}</TopMargin>" + build_block("cipio erat.")
    assert list_sentences(build_alto(first, second, head=tags)) == [
        "in principio erat .",
        "nota",
        "xii",
    ]


@pytest.mark.parametrize(("markup", "format"), [(build_page(), "alto"), (build_alto(), "page")])
def test_wrong_root_is_rejected_and_blank_page_is_empty(markup, format):
    assert list_sentences(markup) == []
    with pytest.raises(InputError, match="its root is"):
        list(read_document(markup, format))


@pytest.mark.parametrize(
    ("name", "format", "phrase"),
    [
        ("page/vienna-onb3891-0054.xml", "page", "ne in vacuum graciam"),
        ("alto/cremma-clm13027-38r.xml", "alto", "geminos canales uͥge"),
    ],
)
def test_real_exports_are_read(shared, name, format, phrase):
    document = formats.read(shared / "samples" / name)
    assert document.format == format
    assert phrase in " ".join(token.form for token in document.sentences[0])


def test_page_reads_each_page_once_after_word_level_fallback():
    def build_single_page(content):
        return f"<Page><TextRegion><TextLine>{content}</TextLine></TextRegion></Page>"

    pages = (
        build_single_page(build_text_equiv("Eins"))
        + build_single_page(f"<Word>{build_text_equiv('Zwei')}</Word>")
        + build_single_page(build_text_equiv("Drei"))
    )
    forms = [
        token.form for sentence in read_document(f"<PcGts>{pages}</PcGts>") for token in sentence
    ]
    assert forms == ["Eins", "Zwei", "Drei"]
