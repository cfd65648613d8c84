"""Editions that mark their own tokens: annotating them, and reading them as a corpus."""

import io

import pytest

import postil
from postil.document import Analysis


def list_tokens(document):
    return [token for sentence in document for token in sentence]


def relabel(document, confidence=None, **labels):
    """Replace all labels, as a model with `overwrite` does."""

    def set_labels(sentences):
        for sentence in sentences:
            for token in sentence:
                token.analyses, token.confidence = (Analysis(**labels),), confidence
            yield sentence

    return document.add_transform(set_labels, (*labels, *(["confidence"] if confidence else [])))


def test_patch_keeps_source_tokens_ids_and_labels(tei):
    body = (
        "<p><w xml:id='a' lemma = 'ër' >Er</w><w pos=\"V\" lemma=\"\">reit, dan</w>"
        "<note>Not tokenized.</note><pc>.</pc></p>"
    )
    assert tei.annotate_body(body) == (
        "<p><w xml:id='a' lemma = 'ër' pos=\"X\" msd=\"Nom.Sg\" >Er</w>"
        '<w pos="V" lemma="reit, dan" msd="Nom.Sg">reit, dan</w>'
        "<note>Not tokenized.</note><pc .>.</pc></p>"
    )


def test_patch_wraps_text_between_source_tokens(tei):
    assert tei.annotate_body("<p><w>Er</w> reit <w>dan</w>.</p>") == (
        '<p><w er>Er</w> <w reit>reit</w> <w dan>dan</w><pc . join="left">.</pc></p>'
    )


def test_patch_new_labels_change_only_attribute_values(tei):
    document = relabel(tei.read('<w lemma=\'a\' n="1" pos="b">x</w>'), lemma="l'", pos="N")
    assert b'<w lemma=\'l&apos;\' n="1" pos="N">x</w>' in tei.serialize(document)


@pytest.mark.parametrize(
    ("before", "confidence", "after"),
    [
        ("x", 0.5, '<w lemma="a" cert="0.5000">x</w>'),
        ('<w lemma="b" cert="0.1000">x</w>', 0.5, '<w lemma="a" cert="0.5000">x</w>'),
        ('<w lemma="a" cert="0.1000">x</w>', 0.5, '<w lemma="a" cert="0.1000">x</w>'),
        ('<w cert="0.1000" lemma="b">x</w>', None, '<w lemma="a">x</w>'),
        ('<w cert="low">x</w>', 0.5, '<w cert="low" lemma="a">x</w>'),
    ],
)
def test_patch_cert_follows_its_labels(tei, before, confidence, after):
    document = relabel(tei.read(f"<p>{before}</p>"), confidence, lemma="a")
    assert f"<p>{after}</p>" in tei.serialize(document).decode()


def test_read_joins_contractions_fragments_and_groups(tei):
    zem, im, kunec, ane, sach = list_tokens(
        tei.read(
            '<l><w lemma="ze+dër" pos="APPR+DDART" norm="zëm">zem</w> '
            '<w>im<w norm="in" pos="APPR"/><w norm="dem" pos="DDART"/></w> '
            '<w part="I" lemma="künic" msd="Dat.Sg">kü</w></l>\n<l><w part="F">nege</w> '
            '<w xml:id="a" next="#b">ane</w> <w xml:id="b">sach</w>.</l>'
        )
    )[:5]
    assert zem.analyses == (Analysis("APPR", lemma="ze"), Analysis("DDART", lemma="dër"))
    assert zem.norm == "zëm"
    assert im.analyses == (Analysis("APPR", form="in"), Analysis("DDART", form="dem"))
    assert (kunec.form, kunec.lemma, kunec.morph) == ("künege", "künic", "Dat.Sg")
    assert (kunec.group, ane.group, sach.group) == (None, "a", "a")


def test_patch_annotates_each_inner_word_and_fragment(tei):
    assert tei.annotate_body('<w><w>z</w><w>em</w></w> <w part="I">kü</w><w part="F">nec</w>') == (
        '<w><w z>z</w><w em>em</w></w> <w part="I" künec>kü</w><w part="F" künec>nec</w>'
    )


@pytest.mark.parametrize(("branches", "form"), [([], "ok"), (["facs"], "⁊"), (["me:norm"], "og")])
def test_read_menota_selects_one_level(tei, branches, form):
    levels = "<me:facs>⁊</me:facs>\n<me:dipl><ex>ok</ex></me:dipl>\n<me:norm>og</me:norm>"
    source = tei.build_edition(
        f"<w>{levels}</w><w><choice>{levels}</choice></w>",
        root=' xmlns:me="http://www.menota.org/ns/1.0"',
    )
    assert tei.list_sentences(source, branches=branches) == [f"{form} {form}"]


CONLLU = """\
1-2\tzem\t_\t_\t_\t_\t_\t_\t_\t_
1\tze\tze\tADP\t_\t_\t_\t_\t_\t_
2\tdem\tdër\tDET\t_\tCase=Dat\t_\t_\t_\t_
3\t<a&b>\t"\tX\t_\t_\t_\t_\t_\tSpaceAfter=No
4\t.\t.\tPUNCT\t_\t_\t_\t_\t_\t_

"""


@pytest.mark.filterwarnings("ignore::postil.errors.PostilWarning")
def test_write_from_conllu_round_trips(tei):
    def summarize(document):
        return [
            (t.form, t.space_after, t.pos, t.morph, t.lemma, [word.form for word in t.analyses[1:]])
            for t in list_tokens(document)
        ]

    corpus = postil.read(io.BytesIO(CONLLU.encode()))
    assert summarize(tei.read(tei.serialize(corpus, "tei"))) == summarize(corpus)
