import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postil import formats
from postil.document import MAX_SENTENCE_TOKENS, Analysis
from postil.errors import InputError

ICELANDIC = """( (IP-MAT (CODE <heading>) (NP-SBJ *pro*) (C 0) (NP *T*-1)
    (NP (N-N hestur$-hestur) (D-N $inn-hinn)) (CONJ-1 og-og)
    (NPR-N Gull<dash/>Þórir-gull<dash/>þórir) (, ---) (NUM 0-0) (. .-.))
  (ID 1250.SAGA.NAR-SAG,.1))
"""
ENGLISH = """( (CODE <T01>) (ID cotest,1.0))
/~*
a comment (with a bracket
*~/
( (IP-MAT (D^N +Te) (N^N $cyning) (NEG+BEDI n+as)
          (ADJ^N eall-god) (N^D
             ham)) (ID cotest,1.1))"""


def read_document(text, format="penn"):
    return formats.read(io.BytesIO(text.encode()), format)


def test_icepahc_has_lemmas_and_split_words():
    [sentence] = read_document(ICELANDIC, None)
    assert sentence.text_id == "1250.SAGA.NAR-SAG"
    assert [(token.form, token.pos, token.lemma) for token in sentence] == [
        ("hesturinn", "N-N+D-N", "hestur+hinn"),
        ("og", "CONJ", "og"),
        ("Gull-Þórir", "NPR-N", "gull-þórir"),
        ("-", ",", "-"),
        ("0", "NUM", "0"),
        (".", ".", "."),
    ]
    assert sentence.tokens[0].analyses[1] == Analysis(pos="D-N", lemma="hinn", form="inn")


def test_ycoe_has_escaped_characters_and_no_lemmas():
    [sentence] = read_document(ENGLISH, None)
    assert [(token.form, token.pos, token.lemma, token.line) for token in sentence] == [
        ("Þe", "D^N", None, 5),
        ("cyning", "N^N", None, 5),
        ("næs", "NEG+BEDI", None, 5),
        ("eall-god", "ADJ^N", None, 6),
        ("ham", "N^D", None, 7),
    ]


def test_version_record_is_ignored():
    document = read_document("( (VERSION (FORMAT dash)))\n(S (N man) (-LRB- -LRB-))")
    assert [[token.form for token in sentence] for sentence in document] == [["man", "("]]


def test_overlong_tree_is_split():
    assert [len(s) for s in read_document(f"(S {'(N a)' * 2500})")] == [MAX_SENTENCE_TOKENS, 500]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("( (S (N a)))\n( (S (N b))\n( (S (N c)))", ":2: The tree that starts here"),
        ("\n( (S (N a)", ":2: The tree that starts here"),
        ("(S (N a)))", ":1: .* outside any tree"),
        ("(S word (N a))", ":1: `word` has no tag"),
        ("/* open\n(S (N a))", ":1: This comment never ends"),
        ("(S " * 1001, "limit of 1000"),
    ],
)
def test_syntax_error_names_line(text, message):
    with pytest.raises(InputError, match=message):
        list(read_document(text))


@given(st.lists(st.sampled_from([*"() \n$-", "(N wort)", "(N a$-b)", "(D $c-d)"]), max_size=20))
def test_corrupted_brackets_give_every_word_or_error(substrings):
    try:
        forms = [
            token.form for sentence in read_document("".join(substrings)) for token in sentence
        ]
    except InputError:
        return
    assert all(forms)
    assert "".join(forms).count("wort") == substrings.count("(N wort)")
