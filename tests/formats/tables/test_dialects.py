import csv
import io

import pytest

from postil.errors import PostilWarning, UsageError

pytestmark = pytest.mark.filterwarnings(
    "error::postil.errors.PostilWarning", "ignore:.*cannot hold morph"
)

TAGGED = "form\tpos\tmorph\tlemma\nman\tNA\tNom.Sg\tman\n&\tKON\t--\tunte\n\n<\t$_\t--\t<\n"
EXPECTED = {
    "rnntagger": "man\tNA.Nom.Sg\tman\n&\tKON\tunte\n\n<\t$_\t<\n\n",
    "treetagger": "man\tNA\tman\n&\tKON\tunte\n<\t$_\t<\n",
    "cwb": "<s>\nman\tNA\tman\n&amp;\tKON\tunte\n</s>\n<s>\n&lt;\t$_\t&lt;\n</s>\n",
    "pie": "token\tlemma\tpos\tmorph\nman\tman\tNA\tNom.Sg\n&\tunte\tKON\t--\n\n<\t<\t$_\t--\n\n",
    "pyrrha": "form\tlemma\tPOS\tmorph\nman\tman\tNA\tNom.Sg\n&\tunte\tKON\t--\n\n<\t<\t$_\t--\n\n",
    "galahad": (
        "token\tpos\tlemma\tmorph\tgroup\nman\tNA\tman\tNom.Sg\t\n&\tKON\tunte\t--\t\n\n"
        "<\t$_\t<\t--\t\n\n"
    ),
}


@pytest.mark.parametrize("dialect", EXPECTED)
def test_dialect_round_trips(read_data, serialize, dialect):
    assert serialize(read_data(TAGGED), dialect=dialect) == EXPECTED[dialect]
    tokens = [
        token for sentence in read_data(EXPECTED[dialect], dialect=dialect) for token in sentence
    ]
    assert [(token.form, token.pos, token.lemma) for token in tokens] == [
        ("man", "NA", "man"),
        ("&", "KON", "unte"),
        ("<", "$_", "<"),
    ]


@pytest.mark.parametrize("name", ["input", "a.txt", "a.tokens", "a.tsv"])
def test_patch_rnntagger_keeps_markup(read_data, serialize, add_labels, name):
    document = read_data('<pb n="1"/>\nWort\n<\n# 2\n\nIst\n', name, dialect="rnntagger")
    assert serialize(add_labels(document)) == (
        '<pb n="1"/>\nWort\tX.Nom.Sg\twort\n<\tX.Nom.Sg\t<\n# 2\tX.Nom.Sg\t# 2\n\n'
        "Ist\tX.Nom.Sg\tist\n"
    )


def test_convert_drops_source_dialect(read_data, tmp_path):
    read_data(EXPECTED["rnntagger"], "a.txt", dialect="rnntagger").write(tmp_path / "a.tsv")
    assert (tmp_path / "a.tsv").read_text() == TAGGED + "\n"


def test_read_treetagger_unknown_gives_no_lemma(read_data, list_tokens):
    document = read_data("wîp\tNN\t<unknown>\n", dialect="treetagger")
    assert list_tokens(document, "pos", "lemma") == [[("wîp", "NN", None)]]


def test_pyrrha_escapes_match_csv_module(read_data, serialize, list_tokens):
    output = serialize(read_data('\\\n"\na\\b\n', "a.tokens"), dialect="pyrrha")
    rows = csv.DictReader(
        io.StringIO(output), delimiter="\t", quoting=csv.QUOTE_NONE, escapechar="\\"
    )
    assert [row["form"] for row in rows] == ["\\", '"', "a\\b"]
    assert list_tokens(read_data('form\tPOS\n\\"\tX\n\\\\\tX\n', dialect="pyrrha")) == [['"', "\\"]]


def test_read_tdn_tags_assumes_galahad_order_and_warns(read_data, list_tokens):
    text = "op\tVRB(finiteness=fin)\topstaan\tg1\n.\tPC\t\t\n"
    with pytest.warns(PostilWarning, match="GaLAHaD's order"):
        assert list_tokens(read_data(text, "a.tsv"), "lemma", "group") == [
            [("op", "opstaan", "g1"), (".", None, None)]
        ]


def test_patch_vertical_keeps_markup_and_declares_columns(read_data, serialize, add_labels):
    text = '<?xml version="1.0"?>\n<doc id="d">\n<s>\nA\n<g/>\n&lt;\n</s>\n</doc>\n'
    [sentence] = read_data(text, "a.vrt")
    assert sentence.text_id == "d"
    assert [(token.form, token.space_after) for token in sentence] == [("A", False), ("<", True)]
    assert serialize(add_labels(read_data(text, "a.vrt"))) == (
        '<?xml version="1.0"?>\n<!-- #vrt positional-attributes: word pos morph lemma -->\n'
        '<doc id="d">\n<s>\nA\tX\tNom.Sg\ta\n<g/>\n&lt;\tX\tNom.Sg\t&lt;\n</s>\n</doc>\n'
    )


def test_dialect_unknown_or_incompatible_is_refused(read_data, serialize):
    with pytest.raises(UsageError, match="The dialects are rnntagger"):
        read_data(TAGGED, dialect="brill")
    with pytest.raises(UsageError, match="no cwb dialect of conllu"):
        serialize(read_data(TAGGED), "conllu", dialect="cwb")


def test_read_markup_attribute_allows_any_character(read_data, list_tokens):
    [sentence] = read_data(
        '<text title="a > b &lt; c" id="&amp;lt;">\n&lt;s&gt;\n</text>\n', "a.vrt"
    )
    assert (sentence.text_id, sentence.tokens[0].form) == ("&lt;", "<s>")
