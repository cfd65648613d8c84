"""Markup whose meaning the TEI Guidelines or TEITOK define."""

import pytest

from postil.document import Analysis

pytestmark = pytest.mark.filterwarnings("ignore::postil.errors.PostilWarning")


def list_tokens(document):
    return [token for sentence in document for token in sentence]


def set_analyses(tei, body, analysis):
    """Return the edition after `analysis` has replaced the first token's labels."""
    document = tei.read(body)
    list_tokens(document)[0].analyses = (analysis,)
    return tei.serialize(document).decode()


WEAK = '<pc force="weak">{}</pc>'
LINKED = '<w xml:id="x" next="#y">rit</w>{}<w xml:id="y" prev="#x">ter</w>'


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"<p>ein rit{WEAK.format('⸗')}\n<lb/>ter gie</p>", "ein ritter gie"),
        (f"<l>ein rit{WEAK.format('-')}</l><l>ter gie</l>", "ein ritter gie"),
        (f"<p>col{WEAK.format('·')}legi</p>", "collegi"),
        (f"<p>Gull{WEAK.format('-')}Haraldur</p>", "Gull-Haraldur"),
        (f"<p>ja{WEAK.format(',')} so {WEAK.format('-')} nein</p>", "ja , so - nein"),
        ('<p>rit<pc force="strong">-</pc>ter</p>', "rit - ter"),
        (f'<p><w part="I">rit</w>{WEAK.format("-")}<lb/><w part="F">ter</w></p>', "ritter"),
        (f"<p>{LINKED.format(' <pb/> ')}</p>", "ritter"),
        (f"<p>{LINKED.format('')}</p>", "ritter"),
        (f"<p>{LINKED.format(WEAK.format('-') + '<lb/>')}</p>", "ritter"),
        (f"<p>{LINKED.format(' ')}</p>", "rit ter"),
        (f"<p>{LINKED.format('<pc>,</pc><lb/>')}</p>", "rit , ter"),
        (f"<p>{LINKED.format('<lb/><w>so</w><lb/>')}</p>", "rit so ter"),
    ],
)
def test_weak_punctuation_and_next_join_only_parts_of_one_word(tei, body, expected):
    assert tei.list_sentences(body) == [expected]
    annotated = tei.annotate(body)
    tokens = list_tokens(tei.read(annotated))
    assert " ".join(token.lemma for token in tokens) == expected.lower()
    assert tei.annotate(annotated) == annotated


def test_next_between_fragments_makes_no_group(tei):
    assert [t.group for t in list_tokens(tei.read(LINKED.format("<lb/>")))] == [None]
    assert [t.group for t in list_tokens(tei.read(LINKED.format(" ")))] == ["x", "x"]


def test_teitok_tokens_are_annotated_in_place(tei):
    body = '<s><tok id="a" pos="N">Rex</tok> <tok>del<dtok form="de"/><dtok form="el"/></tok></s>'
    assert tei.annotate_body(body) == (
        '<s><tok id="a" pos="N" lemma="rex" msd="Nom.Sg">Rex</tok> '
        '<tok>del<dtok form="de" de/><dtok form="el" el/></tok></s>'
    )


def test_teitok_ud_layers_have_separate_attributes(tei):
    body = '<tok upos="NOUN">rex</tok><tok>que</tok>'
    first, _ = list_tokens(tei.read(body))
    assert (first.analyses, first.space_after) == ((Analysis(upos="NOUN"),), False)
    annotated = set_analyses(tei, body, Analysis(upos="PROPN", xpos="Ne", feats="Case=Nom"))
    assert '<tok upos="PROPN" xpos="Ne" feats="Case=Nom">rex' in annotated


@pytest.mark.parametrize(
    ("body", "cells"),
    [
        ('<w pos="NOUN" msd="Case=Nom">a</w><w pos="ADV" msd="_">b</w>', "NOUN\t_\tCase=Nom"),
        ('<w pos="VERB VBZ">a</w><pc pos="PUNCT .">.</pc>', "VERB\tVBZ\t_"),
        ('<w pos="ADV">a</w><w pos="VVFIN">b</w>', "_\tADV\t_"),
        ('<w pos="ADJ" msd="Nom.Sg">a</w>', "_\tADJ.Nom.Sg\t_"),
    ],
)
def test_convert_puts_only_ud_labels_in_ud_columns(tei, body, cells):
    assert f"1\ta\t_\t{cells}\t" in tei.serialize(tei.read(body), "conllu").decode()


def test_patch_keeps_ud_labels_and_their_list_form(tei):
    body = '<w pos="VERB VBZ" msd="Number=Sing">is</w>'
    assert tei.annotate_body(body) == '<w pos="VERB VBZ" msd="Number=Sing" lemma="is">is</w>'
    assert 'pos="AUX BEZ"' in set_analyses(tei, body, Analysis(upos="AUX", xpos="BEZ"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('<w lemma="b" lemmaRef="d.xml#b">', '<w lemma="a">'),
        ('<w lemma="a" lemmaRef="d.xml#a">', '<w lemma="a" lemmaRef="d.xml#a">'),
        ('<w lemmaRef="d.xml#a">', '<w lemmaRef="d.xml#a" lemma="a">'),
    ],
)
def test_patch_removes_lemma_ref_only_with_its_lemma(tei, before, after):
    assert after in set_analyses(tei, f"{before}x</w>", Analysis(lemma="a"))
