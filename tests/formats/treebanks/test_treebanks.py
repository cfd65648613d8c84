import io

import pytest

from postil import formats
from postil.document import MAX_SENTENCE_TOKENS
from postil.errors import InputError

PERSEUS = """<treebank version="2.1"><body>
<sentence id="1" document_id="urn:a">
  <word id="1" form="λόγον" lemma="λόγος" postag="n-s---ma-"/>
  <word id="2" form="[0]" artificial="elliptic" lemma="εἰμί" postag="v3spia---"/>
  <word id="3" form="[1]" lemma="" postag=""/>
  <word id="4" form="†" lemma="?" postag="---------"/>
  <word id="5" form="?" lemma="?" postag="u--------"/>
</sentence>
<sentence id="2" document_id="urn:a"/>
<sentence id="3" document_id="urn:b"><word id="1" form="καί" postag="undefined"/></sentence>
</body></treebank>"""

PROIEL = """<proiel schema-version="2.1"><source id="saga"><div><title>I</title>
<sentence id="1">
  <token form="Ne" lemma="ne" part-of-speech="Df" morphology="---------n" presentation-after=""/>
  <token empty-token-sort="V"/>
  <token form="com" lemma="cuman#1" part-of-speech="V-" morphology="3suia----i"
         presentation-after=", "><slash target-id="1"/></token>
  <token form="he"/>
</sentence></div></source></proiel>"""

TIGER = """<corpus id="zeitung"><head><annotation><feature name="word"/></annotation></head>
<body><s id="s1"><graph><terminals>
  <t id="1" word="Bären" lemma="Bär" pos="NN" morph="Nom.Pl.Masc"/>
  <t id="2" word="&amp;" lemma="--" pos="KON" morph="--"><secedge idref="1"/></t>
  <t id="3" word="so" lemma="--" pos="--" morph="--"/>
</terminals><nonterminals><nt id="500" cat="NP"/></nonterminals></graph></s>
<subcorpus name="zwei"><s id="s2"><graph><terminals><t word="Ja"/></terminals></graph></s>
</subcorpus></body></corpus>"""


def read_document(markup, format=None, encoding="utf-8"):
    return formats.read(io.BytesIO(markup.encode(encoding)), format)


def list_labels(document):
    return [(s.text_id, [(t.form, t.pos, t.morph, t.lemma) for t in s]) for s in document]


def test_perseus_skips_artificial_nodes():
    first = [
        ("λόγον", "n", "n-s---ma-", "λόγος"),
        ("†", None, None, None),
        ("?", "u", "u--------", "?"),
    ]
    assert list_labels(read_document(PERSEUS)) == [
        ("urn:a", first),
        ("urn:b", [("καί", None, None, None)]),
    ]


def test_proiel_skips_empty_nodes():
    words = [
        ("Ne", "Df", "---------n", "ne"),
        ("com", "V-", "3suia----i", "cuman#1"),
        ("he", None, None, None),
    ]
    assert list_labels(read_document(PROIEL)) == [("saga", words)]
    assert [token.space_after for token in read_document(PROIEL).sentences[0]] == [
        False,
        True,
        True,
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "iso-8859-1"])
def test_tiger_uses_declared_encoding(encoding):
    document = read_document(f'<?xml version="1.0" encoding="{encoding}"?>{TIGER}', None, encoding)
    first = [
        ("Bären", "NN", "Nom.Pl.Masc", "Bär"),
        ("&", "KON", "--", "--"),
        ("so", None, None, None),
    ]
    assert list_labels(document) == [("zeitung", first), ("zwei", [("Ja", None, None, None)])]


@pytest.mark.parametrize("attributes", ['form="Ja"', 'tiger2:word="Ja"', 'form="vers" word="Ja"'])
def test_tiger_accepts_alternative_word_attributes(attributes):
    assert read_document(TIGER.replace('word="Ja"', attributes)).sentences[1].tokens[0].form == "Ja"


def test_tagging_writes_table_with_gold_labels(add_labels):
    output = io.BytesIO()
    add_labels(read_document(TIGER)).write(output)
    rows = output.getvalue().decode().splitlines()
    assert rows[0] == "form\tpos\tmorph\tlemma"
    assert {"Bären\tNN\tNom.Pl.Masc\tBär", "so\tX\tNom.Sg\tso"} < set(rows)


@pytest.mark.parametrize(
    ("outer", "word"),
    [
        ("<treebank><sentence>{}</sentence></treebank>", '<word form="a"/>'),
        ("<corpus><terminals>{}</terminals></corpus>", '<t word="a"/>'),
    ],
)
def test_overlong_sentence_is_split(outer, word):
    document = read_document(outer.format(word * (MAX_SENTENCE_TOKENS + 1)))
    assert list(map(len, document)) == [MAX_SENTENCE_TOKENS, 1]


@pytest.mark.parametrize(
    ("markup", "format", "message"),
    [
        (TIGER, "treebank", "not a Perseus or PROIEL treebank"),
        (PERSEUS, "tiger", "not TIGER-XML"),
        (TIGER.replace('word="so"', 'orth="so"'), None, ":5: This terminal has no attribute"),
        ('<corpus><subcorpus external="file:a.xml"/></corpus>', "tiger", "are in file:a.xml"),
        ("<treebank><node word='a'/><sentence>a</sentence></treebank>", None, "has neither"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_invalid_input_error_names_cause(markup, format, message):
    with pytest.raises(InputError, match=message):
        list(read_document(markup, format))


@pytest.mark.parametrize(
    ("path", "tokens"),
    [
        ("corpora/greek/dev", 19_170 - 449),  # The corpus counts its artificial nodes.
        ("corpora/old-english/train", 19_927),
        ("samples/tiger", 30),
    ],
)
def test_real_treebanks_are_read(shared, path, tokens):
    files = formats.list_input_files([shared / path])
    assert sum(len(actual) for file in files for actual in formats.read(file).stream()) == tokens
