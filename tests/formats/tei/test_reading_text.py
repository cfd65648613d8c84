"""Which words an edition's text has, and in which sentences."""

import pytest

from postil.errors import PostilWarning, UsageError

WORDS = {
    "markup in a word": ("<hi>D</hi>er kü<supplied>n</supplied>ec", "Der künec"),
    "a line break parts words": ("der<lb/>künec", "der künec"),
    "break=no": ('der kü\n  <lb break="no"/> nec', "der künec"),
    "break=no after a hyphen": ('kü-<lb break="no"/>nec', "künec"),
    "a hyphen at the line's end": ("kü-<lb/>\nnec", "künec"),
    "a compound's shared half": ("Haus-<lb/>und Hof", "Haus- und Hof"),
    "a page's furniture in a word": ("kü¬<lb/><fw>nec</fw> <pb/><fw>12</fw><lb/>nec", "künec"),
    "a line as a milestone": ('der<milestone unit="line"/>künec', "der künec"),
    "TCP's hyphen": ('kü<g ref="char:EOLhyphen"/>nec', "künec"),
    "a comment": ("kü<!-- so -->n<?pi x?>ec", "künec"),
    "references": ("k&#252;nec &amp; k&#xFC;negin", "künec & künegin"),
    "a gap of letters": ('kü<gap extent="1 letter"><desc>•</desc></gap>ec', "küec"),
    "a gap of words": ('der<gap unit="word"/>künec', "der künec"),
    "a deletion": ("der <del>alte </del>kü<del>h</del>nec", "der künec"),
    "a restored deletion": ("der <restore><del>alte</del></restore> man", "der alte man"),
    "layout in a choice": ("v<choice>\n <am>~</am>\n <ex>n</ex>\n</choice>de", "vnde"),
    "reg outside a choice": ("<reg>der</reg> künec", "der künec"),
    "the rest of a word as expan": ("<abbr>d</abbr><expan>az</expan>", "daz"),
    "an empty token": ("der<w/>man", "der man"),
    "a name's parts": ("<forename>Hans</forename><surname>Folz</surname>", "Hans Folz"),
    "a note's anchor": ('der<ref type="noteAnchor">1</ref> künec', "der künec"),
    "interpuncts": ('Dis<g ref="#interpunct">·</g>Manibus', "Dis Manibus"),
    "a formula": ('der <formula notation="TeX">a^2</formula> künec', "der künec"),
    "an apparatus that points at the text": (
        'der man<app from="#a"><lem>man</lem><rdg>künec</rdg></app>',
        "der man",
    ),
    "an editor's note": ('der<note type="editorial">Lege die.</note> man', "der man"),
    "an expansion of two words": ("<abbr>dast<expan><ex>daz ist</ex></expan></abbr>", "dast"),
}


@pytest.mark.parametrize(("markup", "words"), WORDS.values(), ids=WORDS)
def test_read_markup_gives_expected_words(tei, markup, words):
    assert tei.list_sentences(f"<p>{markup}</p>") == [words]


APP = (
    '<app><lem wit="#A">man</lem><rdgGrp><rdg wit="#B #C">helt</rdg></rdgGrp><rdg wit="#D"/></app>'
)
BRANCHES = [
    ("<choice><abbr>dz</abbr><expan>daz</expan></choice>", "daz", "abbr", "dz"),
    ("<choice><sic>dsa</sic><corr>das</corr></choice>", "das", "SIC", "dsa"),
    ("<choice><reg>und</reg><orig>vnd</orig></choice>", "vnd", "reg", "und"),
    ("<orig>v</orig><reg>u</reg>nd", "vnd", "reg", "und"),
    ("<app><lem><sic>dsa</sic><corr>das</corr></lem></app>", "das", "sic", "dsa"),
    ("<subst><del>man</del> <add>helt</add></subst>", "helt", "del", "man"),
    ("<expan><abbr>d<am>.</am></abbr><ex>az</ex></expan>", "daz", "abbr", "d."),
    ("<abbr>M.<expan> <ex>Marcus</ex> </expan></abbr>", "Marcus", "abbr", "M."),
    ('<abbr expan="daz">dz</abbr>', "daz", "abbr", "dz"),
    ('<corr sic="dsa">das</corr>', "das", "sic", "dsa"),
    (APP, "man", "rdg", "helt"),
    (APP, "man", "#C", "helt"),
    (f"der {APP}", "der man", "#D", "der"),
    ('der <app><rdg wit="#B">alte</rdg></app> man', "der man", "#B", "der alte man"),
    (
        "<choice><orig><choice><abbr>vn</abbr><expan>vnd</expan></choice></orig>"
        "<reg>und</reg></choice>",
        "vnd",
        "abbr",
        "vn",
    ),
]


@pytest.mark.parametrize(("markup", "default", "branch", "chosen"), BRANCHES)
def test_read_alternatives_selects_one_branch(tei, markup, default, branch, chosen):
    assert tei.list_sentences(f"<p>{markup}</p>") == [default]
    assert tei.list_sentences(f"<p>{markup}</p>", branches=[branch]) == [chosen]


def test_read_unknown_branch_or_witness_is_reported(tei):
    with pytest.raises(UsageError, match=r"no branch called expn\. Choose from abbr,"):
        tei.list_sentences("<p>der</p>", branches=["expn"])
    with pytest.warns(PostilWarning, match="No reading names the witness #Z"):
        assert tei.list_sentences(f"<p>{APP}</p>", branches=["#Z"]) == ["man"]


SENTENCES = {
    "blocks": ("<head>Von Gawan</head><p>Er reit. Si sanc</p>", "Von Gawan|Er reit .|Si sanc"),
    "punctuated verse": (
        "<lg><l>Er reit,</l><l>si sanc. Dô</l><l>kam der tac.</l></lg>",
        "Er reit , si sanc .|Dô kam der tac .",
    ),
    "bare verse": ("<l>er reit dan</l><l>si sanc vil</l>", "er reit dan|si sanc vil"),
    "drama": (
        "<sp><speaker>Tod</speaker><l>Kum her <stage>winkt ihm</stage> zu mir.</l></sp>",
        "Tod|Kum her zu mir .|winkt ihm",
    ),
    "a note": (
        "<p>Er reit<note>Ein ros. Ein pfert.</note> dan. Si sanc.</p>",
        "Er reit dan .|Ein ros .|Ein pfert .|Si sanc .",
    ),
    "the editor's own": ("<p><s>Er reit. Si sanc.</s><s>dô</s></p>", "Er reit . Si sanc .|dô"),
    "cells": ("<table><row><cell>ein</cell><cell>zwei</cell></row></table>", "ein|zwei"),
}


@pytest.mark.parametrize(("body", "sentences"), SENTENCES.values(), ids=SENTENCES)
def test_read_blocks_give_expected_sentences(tei, body, sentences):
    assert tei.list_sentences(body) == sentences.split("|")


def test_read_glyph_uses_header_mapping(tei):
    header = (
        '<encodingDesc><charDecl><glyph xml:id="r2"><mapping type="codepoint">U+A75B</mapping>'
        '<mapping type="standard">r</mapping></glyph></charDecl></encodingDesc>'
    )
    source = tei.build_edition('<p>vo<g ref="#r2"/> im</p>', header=header)
    assert tei.annotate_body(source) == '<p><w vor>vo<g ref="#r2"/></w> <w im>im</w></p>'


def test_read_unmapped_glyph_warns(tei):
    with pytest.warns(PostilWarning, match='without empty glyphs such as <g ref="#r2"/>'):
        assert tei.list_sentences('<p>vo<g ref="#r2"/> i<g ref="#m">m</g></p>') == ["vo im"]


def test_read_corpus_gives_text_ids(tei):
    texts = tei.build_edition("<p>ein</p>", root=' xml:id="A"') + tei.build_edition("<p>zwei</p>")
    corpus = f'<teiCorpus xmlns="http://www.tei-c.org/ns/1.0"><teiHeader/>{texts}</teiCorpus>'
    assert [sentence.text_id for sentence in tei.read(corpus)] == ["A", "2"]


def test_read_sets_token_lines(tei):
    (sentence,) = tei.read("<p>der\nalte\n\n<hi>k</hi>ünec</p>")
    assert [token.line for token in sentence] == [1, 2, 4]


MIXED = (
    '<div xml:lang="de"><p>Der priester sprach vil lûte <foreign>pater noster,</foreign> und '
    '<q xml:lang="lat">amen</q></p></div>'
)


@pytest.mark.parametrize(
    ("languages", "untagged", "count"),
    [(("gmh",), "pater noster , amen", "3 words"), (("gmh", "la"), "pater noster ,", "2 words")],
)
def test_read_foreign_passages_are_context_only(tei, languages, untagged, count):
    with pytest.warns(PostilWarning, match=f"leaves {count} untagged"):
        (sentence,) = tei.read(tei.annotate(MIXED, languages))
    assert " ".join(token.form for token in sentence if not token.lemma) == untagged


def test_read_inscription_language_outweighs_translation(tei):
    body = (
        '<div type="edition"><ab>Dis Manibus</ab></div>'
        '<div type="translation" xml:lang="en"><p>To the shades of the dead</p></div>'
        '<div type="commentary"><p>Found in a well.</p></div>'
    )
    with pytest.warns(PostilWarning, match="6 words"):
        tagged = tei.annotate_body(tei.build_edition(body, root=' xml:lang="en"'))
    assert tagged == body.replace("Dis Manibus", "<w dis>Dis</w> <w manibus>Manibus</w>")


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        ('<include xmlns="http://www.w3.org/2001/XInclude" href="b.xml"/>', "XInclude"),
        ("<p><del>ein</del></p>", "no text to read"),
    ],
)
def test_read_edition_without_words_warns_with_cause(tei, body, warning):
    with pytest.warns(PostilWarning, match=warning):
        assert tei.annotate_body(body) == body
