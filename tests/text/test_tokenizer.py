import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postil.document import MAX_SENTENCE_TOKENS
from postil.text.segmenter import segment_text, split_sentences, stream_sentences
from postil.text.tokenizer import tokenize

ELISIONS = frozenset({"l'", "qu'", "n'"})
EDGE_CASES = [*"aStxδ1ʼ'’‘.·,;?!()[]<>-¬=&…\"«»¶/\u0304\u00ad \n\r\t", "l'", "\n\n", "wort", "\r\n"]
texts = st.lists(st.sampled_from(EDGE_CASES), max_size=40).map("".join) | st.text(max_size=40)


def list_forms(text, elisions=frozenset()):
    return [token.form for sentence in segment_text(text, elisions) for token in sentence]


@pytest.mark.parametrize(
    "words",
    [
        "ſprach guͦt vn̄ d' w'den h'r'n ⁊ ꝰ eiꝰ ꝯtra \ue8a3ar dri\uf1ac & &c.",
        "ee<r>st swer[t] [s]wert d(omi)ne (con)tra hab(et) [und] ⟨e⟩t wo[...] [...]en w...t",
        ".lxxxv. .s. .XII .iij½. .xx.m. .IIII.XX. .vjten. ·x· xiv. S. St. a.m.k. 12. 1.000 3,5",
        "'t 's-Gravenhage ’k ‘t 'tgeen t'samen zo'n 'nferno",
        "Gull-Haraldur Haus- vn⸗de a_b ha|ben",
        "ὑπ’ δ᾽ ἀλλʼ δ̓ ’γώ ἐγᾦμαι",
        '_ # + " < \\ <script>',
    ],
)
@pytest.mark.parametrize("normal_form", ["NFC", "NFD"])
def test_tokenizer_words_with_signs_stay_single_tokens(words, normal_form):
    words = unicodedata.normalize(normal_form, words)
    assert list_forms(words) == words.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(und er) (sic), [so wil]", "( und er ) ( sic ) , [ so wil ]"),
        ("(d(omi)ne) (swer[t])", "( d(omi)ne ) ( swer[t] )"),
        ("wort[12] [...]", "wort [12] [...]"),
        ("got.der man/der ist/.", "got . der man / der ist /."),
        ("de.xx.mars .iij., li. div. vil.", "de .xx. mars .iij. , li . div . vil ."),
        ("so--nein—doch... ja?!", "so -- nein — doch ... ja ?!"),
        ("'ich bin d' man' sprach d' herre vat'", "' ich bin d' man ' sprach d' herre vat'"),
        ("'wer?' vat'", "' wer ? ' vat'"),
        ("‘t is ‘goed’ zo", "‘t is ‘ goed ’ zo"),
        ("‚nein‘ „ja“ ›so‹ ,,doch''", "‚ nein ‘ „ ja “ › so ‹ ,, doch ''"),
        ("‘παρ’ ἐμοῦ λέγει’ δ’ἐγώ", "‘ παρ’ ἐμοῦ λέγει ’ δ’ ἐγώ"),
        ("'offen\n\nvat'", "' offen vat'"),
    ],
)
def test_tokenizer_adjacent_punctuation_is_split_off(text, expected):
    assert list_forms(text) == expected.split()


def test_tokenizer_elisions_split_with_french_model():
    text = "L’olive (l'[e]spee) qu'i entr'els"
    assert list_forms(text, ELISIONS) == [
        "L’",
        "olive",
        "(",
        "l'",
        "[e]spee",
        ")",
        "qu'",
        "i",
        "entr'",
        "els",
    ]
    assert list_forms("l’olive") == ["l’olive"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ge¬\nsprochen, so", "gesprochen , so"),
        ("ge-  \r\n  sprochen", "gesprochen"),
        ("ge⸗\nſpro=\nchen", "geſprochen"),
        ("ge\u00ad\n\nsprochen", "gesprochen"),
        ("d(o-\nmi)ne", "d(omi)ne"),
        ("KO-\nNIG", "KONIG"),
        ("Gull-\nHaraldur", "Gull-Haraldur"),
        ("Haus-\nund Hof", "Haus- und Hof"),
        ("so -\nnein", "so - nein"),
        ("12-\n14", "12 - 14"),
        ("am en¬", "am en¬"),
    ],
)
def test_tokenizer_hyphenated_line_end_is_rejoined(text, expected):
    assert list_forms(text) == expected.split()


def test_tokenizer_mixed_line_ends_give_offsets_and_lines():
    tokens = [token for sentence in segment_text("ja, ge¬\r\nnuoc.\rSo") for token in sentence]
    assert [(t.form, t.start, t.end, t.line, t.space_after) for t in tokens] == [
        ("ja", 0, 2, 1, False),
        (",", 2, 3, 1, True),
        ("genuoc", 4, 13, 1, False),
        (".", 13, 14, 2, True),
        ("So", 15, 17, 3, True),
    ]


def list_spans(text, elisions):
    sentences = split_sentences(tokenize([text], elisions))
    return [[(token.start, token.end) for token in tokens] for tokens in sentences]


@given(texts)
def test_tokenizer_any_text_spans_cover_each_non_space_once(text):
    sentences = list_spans(text, ELISIONS)
    substrings = [text[start:end] for spans in sentences for start, end in spans]
    assert all(sentences)
    assert all(substrings)
    assert "".join(substrings) == "".join(text.split())


@given(texts, st.integers(1, 7))
def test_tokenizer_any_buffer_size_gives_same_sentences(text, size):
    buffers = [text[start : start + size] for start in range(0, len(text), size)]
    assert list(stream_sentences(buffers, ELISIONS)) == list(segment_text(text, ELISIONS))


@pytest.mark.parametrize("unit", ["(", "a(", "a.", ".x", "'", "l'", "a\u0304", "a-", "[1]", ". "])
def test_tokenizer_long_repetition_gives_bounded_sentences(unit):
    text = unit * 10_000
    sentences = list_spans(text, ELISIONS)
    assert max(map(len, sentences)) <= MAX_SENTENCE_TOKENS
    assert sum(end - start for s in sentences for start, end in s) == len(text.replace(" ", ""))
