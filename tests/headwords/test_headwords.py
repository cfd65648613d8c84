import io
import json
from urllib.parse import unquote

import pytest
from cli_runner import run_cli

import postil
from postil.headwords import find_dictionary

TAGGED = """form pos morph lemma
des DDART Neut.Gen.Sg dër
lîbes NA Gen.Sg lîb
enstuont PTKNEG+VVFIN --+Ind.Past.Sg.3 ne+stân/ûf
ûf PTKVZ -- ûf/stân
. $_ -- .
""".replace(" ", "\t")


@pytest.fixture(scope="module")
def german():
    return postil.load("gmh")


@pytest.mark.parametrize(
    ("language", "pos", "lemma", "headword", "url_end"),
    [
        ("gmh", "NA", "bërg", "bërc", "Lexer&lemma=berc"),
        ("gmh", "NA", "ge-sèlle-schaft", "geselleschaft", "=geselleschaft"),
        ("gmh", "VVINF", "be-hoèren", "behœren", "=behœren"),
        ("gmh", "NA", "winter", "winter", "=winter"),
        ("gmh", "NA", "sünte", "sünde", "=sünde"),
        ("gmh", "KOUS", "dazz", "daz", "=daz"),
        ("gmh", "VVFIN", "ent-vâhen", "enphâhen", "=enphâhen"),
        ("gmh", "PAVAP", "von(e)/dâr", "dâr von", "=dâr von"),
        ("dum", "VRB", "geraken|raken", "geraken", "lemmodern=geraken"),
        ("gml", "DDARTA", "êⁱn,êⁱne,êⁱn", "êⁱn", "/en#Middle_Low_German"),
        ("fro", "NOMcom", "païs2", "païs", "/pais"),
        ("grc", "n", "\u0314Ερμῆς1", "Ἑρμῆς", "/Ἑρμῆς"),
        ("non", "PROPN", "noregur", "Noregur", "/Noregur"),
    ],
)
def test_headword_and_link_follow_dictionary(language, pos, lemma, headword, url_end):
    dictionary = find_dictionary(["xx", language])
    assert dictionary.get_headword(postil.Analysis(pos=pos, lemma=lemma)) == headword
    assert unquote(dictionary.build_link(headword)).endswith(url_end)


@pytest.mark.parametrize("lemma", [None, ".", "--", "<unknown>", "[!]", "1250"])
def test_placeholder_has_no_headword(lemma):
    assert find_dictionary(["gmh"]).get_headword(postil.Analysis(lemma=lemma)) is None


def test_link_escapes_lemma():
    assert find_dictionary(["dum"]).build_link("a&b #/").endswith("=a%26b%20%23%2F")


def test_headwords_follow_input_labels(german):
    document = postil.read(io.BytesIO(TAGGED.encode()), "tsv")
    [tokens] = german.annotate(document, fields="headword,lemma_ref")
    assert [t.headword for t in tokens] == ["dër", "lîp", "ne+ûf stân", "ûf stân", None]
    assert tokens.tokens[2].lemma_ref == tokens.tokens[3].lemma_ref


def test_multiword_token_has_one_link(german):
    rows = ["1-2 zem _", "1 ze ze", "2 dem dër"]
    conllu = "".join("\t".join(row.split() + ["_"] * 7) + "\n" for row in rows)
    document = postil.read(io.BytesIO(conllu.encode()), "conllu")
    [[token]] = german.annotate(document, fields="headword,lemma_ref")
    assert (token.headword, token.lemma_ref.count("http")) == ("ze+dër", 1)


def test_model_without_dictionary_lacks_headword(toy_model):
    with pytest.raises(postil.UsageError, match="no field 'headword'"):
        postil.load(toy_model).tag("di baro", fields="headword")


def test_lexicon_matches_dictionary_spelling_but_no_other_word(tmp_path):
    (path := tmp_path / "heads.txt").write_text("en-phâhen\nsîn\nsinn-lich\nëʒʒen\n", "utf-8")
    match_lemma = postil.load("gmh", lexicon=path).annotator.user_lexicon.match_lemma
    assert list(map(match_lemma, ["ent-vâhen", "ëzzen", "sinn"])) == ["en-phâhen", "ëʒʒen", None]


def test_search_finds_counts_and_prints_headwords():
    command = "search", "--from", "tsv", "-m", "gmh", "--json"
    result = run_cli(*command, "--headword", "lîp", "--fields", "upos,headword", stdin=TAGGED)
    [hit] = json.loads(result.stdout)
    assert (hit["form"], hit["upos"], hit["headword"]) == ("lîbes", "NOUN", "lîp")
    result = run_cli(*command, "--headword", "ûf *", "--count-by", "headword", stdin=TAGGED)
    assert [row["headword"] for row in json.loads(result.stdout)] == ["ûf stân"]
