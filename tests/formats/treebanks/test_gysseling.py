import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postil import formats
from postil.errors import InputError

CHARTER = """<header>
<docId>17</docId>
<bron><bron_oms>Een brief</bron_oms></bron>
</header>
<datering jaar_tot='1280' jaar_van='1260'>
<L 1:1> <q> [wi] <C 800_EN> en<A >de</A> <VN type=1> <C 810+403_DAT+ZIJ> datsi
<L 1:2> <C 300_VIJF> .v. <C 500_ALDAAR> al+daer, <C 999_ZZZ> h... <C 1_MARK> marc.
<end-datering jaar_tot='1280' jaar_van='1260'>
"""


def read_document(text, format="gysseling"):
    return formats.read(io.BytesIO(text.encode()), format)


@pytest.mark.parametrize("text", [CHARTER, "\ufeff" + CHARTER.replace("\n", "\r\n")])
def test_reader_strips_markup_and_keeps_labels(text):
    [sentence] = read_document(text, None)
    assert [(token.form, token.pos, token.lemma, token.line) for token in sentence] == [
        ("[wi]", None, None, 6),
        ("ende", "800", "EN", 6),
        ("datsi", "810+403", "DAT+ZIJ", 6),
        (".v.", "300", "VIJF", 7),
        ("aldaer", "500", "ALDAAR", 7),
        (",", None, None, 7),
        ("h...", "999", None, 7),
        ("marc", "1", "MARK", 7),
        (".", None, None, 7),
    ]
    assert len(sentence.tokens[2].analyses) == 2


def test_header_starts_new_text():
    assert [s.text_id for s in read_document(CHARTER + CHARTER.replace("17", "18"))] == ["17", "18"]


def test_word_on_line_after_tag_is_read():
    [[token]] = read_document("<L 1:1> <C 1_MARK>\nmarc")
    assert (token.form, token.lemma) == ("marc", "MARK")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<L 1:1> <C 1_A> a\n<L 1:2> <C 1_B b <C 1_C> c", ":2: `<C 1_B b` is not"),
        ("plain words", ":1: .*--from"),
        ("<header>\n<L 1:1> <C 1_A> a", "never closed"),
    ],
)
def test_invalid_markup_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        list(read_document(text))


@given(st.lists(st.sampled_from([*"<>+.,- \n", "<q>", "<C _>", "<C 1_A> wort"]), max_size=20))
def test_corrupted_markup_gives_every_word_or_error(substrings):
    try:
        forms = [
            token.form for sentence in read_document("".join(substrings)) for token in sentence
        ]
    except InputError:
        return
    assert all(forms)
    assert "".join(forms).count("wort") == substrings.count("<C 1_A> wort")


def test_real_file_yields_every_tagged_word(shared):
    document = formats.read(shared / "samples/gysseling/cg-reinaert-E.xml")
    assert sum(token.pos is not None for sentence in document for token in sentence) == 1505
