"""The `w` and `pc` elements that untokenized text gains."""

import pytest

from postil.document import Analysis
from postil.errors import PostilWarning

PLACEMENTS = {
    "missing spaces": (
        "(Er reit.)",
        '<pc ( join="right">(</pc><w er>Er</w> <w reit join="right">reit</w>'
        '<pc . join="right">.</pc><pc )>)</pc>',
    ),
    "within a name": ("<name>Gawan</name>", "<name><w gawan>Gawan</w></name>"),
    "around an initial": ("<hi>D</hi>er", "<w der><hi>D</hi>er</w>"),
    "around a line break": ('kü-\n<lb break="no"/>nec', '<w künec>kü-\n<lb break="no"/>nec</w>'),
    "in the branch that is read": (
        "<choice><abbr>dz</abbr><expan>daz</expan></choice>",
        "<choice><abbr>dz</abbr><expan><w daz>daz</w></expan></choice>",
    ),
    "around a choice within the word": (
        "<choice><orig>v</orig><reg>u</reg></choice>nd",
        "<w vnd><choice><orig>v</orig><reg>u</reg></choice>nd</w>",
    ),
    "around what cannot hold it": ("<ex>et</ex>", "<w et><ex>et</ex></w>"),
    "around P4's abbreviation": (
        '<abbr expan="daz">dz</abbr>',
        '<w daz><abbr expan="daz">dz</abbr></w>',
    ),
    "fragments across an element's end": (
        "<hi>der kü</hi>nec",
        '<hi><w der>der</w> <w künec part="I">kü</w></hi><w künec part="F">nec</w>',
    ),
    "fragments across what w cannot hold": (
        "a<name>b</name>c",
        '<w abc part="I">a</w><name><w abc part="M">b</w></name><w abc part="F">c</w>',
    ),
    "fragments around a note": (
        "kü<note>so</note>nec",
        '<w künec part="I">kü</w><note><w so>so</w></note><w künec part="F">nec</w>',
    ),
    "around references": ("&#252;b&#xE6;r", "<w übær>&#252;b&#xE6;r</w>"),
    "around CDATA": ("<![CDATA[der]]>", "<w der><![CDATA[der]]></w>"),
    "within a seg that is a token": (
        '<seg type="token" n="1">ze hant</seg>',
        '<seg type="token" n="1"><w ze hant>ze hant</w></seg>',
    ),
}


@pytest.mark.parametrize(("markup", "tagged"), PLACEMENTS.values(), ids=PLACEMENTS)
def test_patch_places_elements_validly(tei, markup, tagged):
    assert tei.annotate_body(f"<p>{markup}</p>") == f"<p>{tagged}</p>"


def test_patch_wraps_markup_entity_whole(tei):
    dtd = '<!DOCTYPE TEI [<!ENTITY er "<choice><am>~</am><ex>er</ex></choice>">]>'
    assert (
        tei.annotate_body(tei.build_edition("<p>d&er; &er;</p>", dtd))
        == "<p><w der>d&er;</w> <w er>&er;</w></p>"
    )


def test_patch_words_sharing_entity_are_skipped_with_warning(tei):
    source = tei.build_edition("<p>der\n&two;</p>", '<!DOCTYPE TEI [<!ENTITY two "alte man">]>')
    with pytest.warns(PostilWarning, match=r"edition.xml:2: .* 2 in all"):
        assert tei.annotate_body(source) == "<p><w der>der</w>\n&two;</p>"


@pytest.mark.parametrize(
    ("source", "tagged"),
    [
        (
            '<t:TEI xmlns:t="http://www.tei-c.org/ns/1.0"><t:teiHeader/>'
            "<t:body><t:p>der</t:p></t:body></t:TEI>",
            "<t:p><t:w der>der</t:w></t:p>",
        ),
        (
            '<Werk xmlns="http://www.tei-c.org/ns/1.0"><teiHeader/><body><p>der</p></body></Werk>',
            "<p><w der>der</w></p>",
        ),
        (
            '<!DOCTYPE TEI.2 PUBLIC "-//TEI P4//DTD Main Document Type//EN" "tei2.dtd">'
            "<TEI.2><teiHeader/><text><body><div1>m&aelig;re</div1></body></text></TEI.2>",
            "<div1><w mære>m&aelig;re</w></div1>",
        ),
    ],
    ids=["a prefix", "a project's own root", "P4 with ISO entities"],
)
def test_patch_supports_prefixes_custom_roots_and_p4(tei, source, tagged):
    assert tei.annotate_body(source) == tagged


@pytest.mark.parametrize(
    ("encoding", "prolog"),
    [
        ("utf-8", "\ufeff"),
        ("utf-16-le", '\ufeff<?xml version="1.0" encoding="UTF-16"?>'),
        ("utf-16-be", "\ufeff"),
        ("latin-1", '<?xml version="1.0" encoding="ISO-8859-1"?>'),
        ("cp1252", "<?xml version='1.0' encoding='windows-1252'?>"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_patch_keeps_encoding_and_line_ends(tei, encoding, prolog, line_end):
    def encode_edition(body):
        return tei.build_edition(body, prolog).replace("\n", line_end).encode(encoding)

    labels = 'pos="X" msd="Nom.Sg"'
    assert tei.annotate(encode_edition("<p>wîp\n&#383;ô\n</p>")) == encode_edition(
        f'<p><w lemma="wîp" {labels}>wîp</w>\n<w lemma="ſô" {labels}>&#383;ô</w>\n</p>'.replace(
            "ſ", "ſ" if encoding.startswith("utf") else "&#383;"
        )
    )


def test_patch_escapes_labels_reversibly(tei):
    document = tei.read("<p>zem</p>")
    analyses = (Analysis("A B", 'x="1"', lemma="<ze>"), Analysis("C%20", "&\t", lemma="dër"))
    document.sentences[0].tokens[0].analyses = analyses
    tagged = tei.serialize(document)
    assert b'pos="A%20B+C%2520"' in tagged
    assert tei.read(tagged).sentences[0].tokens[0].analyses == analyses


def test_patch_long_paragraph_annotates_all_words(tei):
    words = [f"wort{'abcdefg'[n % 7] * (n % 11)}" for n in range(9_000)]
    source = "<p>{}</p>".format(" ".join(f"<hi>{word[:2]}</hi>{word[2:]}" for word in words))
    sentences = tei.read(tei.annotate(source)).sentences
    assert [token.lemma for sentence in sentences for token in sentence] == words
    assert max(map(len, sentences)) <= 2000
