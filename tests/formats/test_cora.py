import io

import pytest

from postil import formats
from postil.document import MAX_SENTENCE_TOKENS, Analysis
from postil.errors import InputError, OutputError
from postil.formats.cora.parser import MAX_TOKEN_WORDS

DIALECTS = [("tok_dipl", "tok_anno", "infl"), ("dipl", "anno", "morph"), ("dipl", "mod", "morph")]


def build_word(form, name="mod", trans=None, **layers):
    opening = f'<{name} trans="{trans or form}" utf="{form}"'
    content = "".join(f'<{layer} tag="{tag}"/>' for layer, tag in layers.items())
    return f"{opening}>{content}</{name}>" if content else f"{opening}/>"


def build_token(*words, written=(), dipl="dipl"):
    substrings = "".join(f'<{dipl} utf="{substring}"/>' for substring in written)
    return f"<token>{substrings}{''.join(words)}</token>\n"


def build_plain_token(forms):
    return "".join(build_token(build_word(form)) for form in forms.split())


def build_text(*tokens):
    return f'<text id="T1"><header/><layoutinfo/>\n{"".join(tokens)}</text>'


def read_document(markup, format=None):
    return formats.read(io.BytesIO(markup.encode()), format)


def write_document(document, format=None):
    output = io.BytesIO()
    document.write(output, format)
    return output.getvalue().decode()


def list_forms(markup):
    return [" ".join(token.form for token in sentence) for sentence in read_document(markup)]


@pytest.mark.parametrize(("dipl", "name", "morph"), DIALECTS)
def test_reader_parses_each_dialect(dipl, name, morph):
    verb = build_word("ſolt", name, pos="VMFIN", lemma="soln", norm="solt", **{morph: "Sg.2"})
    clitic = build_word("u", name, pos="PPER", lemma="dû", norm="dû", **{morph: "Nom"})
    [sentence] = read_document(build_text(build_token(verb, clitic, written=["ſoltu"], dipl=dipl)))
    [actual] = sentence
    assert (sentence.text_id, actual.form, actual.norm, actual.line) == (
        "T1",
        "ſoltu",
        "solt+dû",
        2,
    )
    assert actual.analyses == (
        Analysis("VMFIN", "Sg.2", lemma="soln", form="ſolt"),
        Analysis("PPER", "Nom", lemma="dû", form="u"),
    )


@pytest.mark.parametrize(("dipl", "name", "morph"), DIALECTS)
def test_patcher_uses_layer_names_of_dialect(add_labels, dipl, name, morph):
    empty_element = build_text(build_token(build_word("Got", name), written=["Got"], dipl=dipl))
    tagged = build_word("Got", name, pos="X", **{morph: "Nom.Sg"}, lemma="got")
    assert write_document(add_labels(read_document(empty_element))) == build_text(
        build_token(tagged, written=["Got"], dipl=dipl)
    )


def test_header_sets_text_id_and_morph_layer(add_labels):
    markup = build_text('<cora-header sigle="F9"/>', build_token(build_word("a", "tok_anno")))
    assert read_document(markup).sentences[0].text_id == "F9"
    assert '<morph tag="Nom.Sg"/>' in write_document(add_labels(read_document(markup)))


def test_reader_joins_diplomatic_parts_into_one_token():
    assert list_forms(build_text(build_token(build_word("geſagt"), written=["ge", "ſagt"]))) == [
        "geſagt"
    ]


def test_reader_ignores_suggestions(add_labels):
    suggested = '<suggestions><pos tag="NA" score="0.9"/></suggestions>'
    markup = build_text(f'<token><mod utf="a">{suggested}</mod></token>')
    assert read_document(markup).sentences[0].tokens[0].pos is None
    assert f'{suggested}<pos tag="X"/>' in write_document(add_labels(read_document(markup)))


def test_dashes_mean_no_features_only_with_pos(add_labels):
    labels = build_word("vnd", pos="KON", morph="--", lemma="unde")
    markup = build_text(
        build_token(labels), build_token(build_word("Er", pos="--", morph="--", lemma="--"))
    )
    assert [actual.morph for actual in read_document(markup).sentences[0]] == ["--", None]
    filled = build_word("Er", pos="X", morph="Nom.Sg", lemma="er")
    assert write_document(add_labels(read_document(markup))) == build_text(
        build_token(labels), build_token(filled)
    )


def test_joined_tag_is_split_on_read_and_kept_on_write(add_labels):
    markup = build_text(
        build_token(build_word("Hus", pos="NA.Neut.Nom")), build_token(build_word(".", pos="$."))
    )
    assert [(t.pos, t.morph) for t in read_document(markup).sentences[0]] == [
        ("NA", "Neut.Nom"),
        ("$.", None),
    ]
    assert build_word("Hus", pos="NA.Neut.Nom", lemma="hus") in write_document(
        add_labels(read_document(markup))
    )


@pytest.mark.parametrize(("layers", "morph"), [({}, None), ({"morph": "Sg"}, "Sg")])
def test_pos_with_dot_round_trips(layers, morph):
    def set_tag(sentences):
        for sentence in sentences:
            sentence.tokens[0].analyses = (Analysis("PRE.DETdef", form="del"),)
            yield sentence

    output = write_document(
        read_document(build_text(build_token(build_word("del", **layers)))).add_transform(
            set_tag, ("pos",)
        )
    )
    assert read_document(output).sentences[0].tokens[0].analyses == (
        Analysis("PRE.DETdef", morph, form="del"),
    )


@pytest.mark.parametrize(
    "last",
    [
        build_token(build_word("kam", bound_sent="Satz")),
        build_token(build_word("kam", boundary="(.)")),
        build_token(build_word("kam", punc="DE")),
        build_token('<mod utf="kam"><cora-flag name="boundary"/></mod>'),
        build_token(build_word("kam"), build_word("", trans="(.)")),
        build_token(build_word("kam")) + build_token(build_word("", trans="(?)")),
    ],
)
def test_boundary_layers_end_sentence(last):
    assert list_forms(
        build_text(build_plain_token("er"), last, build_plain_token("do gie si"))
    ) == ["er kam", "do gie si"]


@pytest.mark.parametrize(
    "last",
    [
        build_token(build_word("kam", boundary="(,)")),
        build_token(build_word("kam", punc="S*")),
        build_token(build_word("kam", bound_sent="--")),
        build_token('<mod utf="kam"><cora-flag name="lemma verified"/></mod>'),
        build_token(build_word("kam"), build_word("", trans="(,)")),
    ],
)
def test_other_layer_values_do_not_end_sentence(last):
    assert list_forms(build_text(build_plain_token("er"), last, build_plain_token("do"))) == [
        "er kam do"
    ]


def test_scribal_point_stays_in_preceding_sentence():
    ending = build_token(build_word("kam", punc="DE")) + build_token(build_word("·", punc="$E"))
    assert list_forms(build_text(build_plain_token("er"), ending, build_plain_token("do"))) == [
        "er kam ·",
        "do",
    ]


def test_punctuation_ends_sentences_without_boundary_layers():
    attached = build_token(build_word("gie"), build_word("?"), written=["gie?"])
    assert list_forms(
        build_text(build_plain_token("Er kam . Wer"), attached, build_plain_token("Si"))
    ) == [
        "Er kam .",
        "Wer gie?",
        "Si",
    ]


def test_overlong_sentence_is_split_and_fully_tagged(add_labels):
    markup = build_text(build_plain_token("wort " * (2 * MAX_SENTENCE_TOKENS + 1)))
    assert list(map(len, read_document(markup))) == [MAX_SENTENCE_TOKENS, MAX_SENTENCE_TOKENS, 1]
    assert (
        write_document(add_labels(read_document(markup))).count("<lemma ")
        == 2 * MAX_SENTENCE_TOKENS + 1
    )


@pytest.mark.parametrize(
    "empty_element", ['<mod utf="a" />', '<mod utf="a"></mod>', '<mod utf="a">/></mod>']
)
def test_patcher_fills_every_form_of_empty_element(add_labels, empty_element):
    assert (
        read_document(
            write_document(add_labels(read_document(build_text(build_token(empty_element)))))
        )
        .sentences[0]
        .tokens[0]
        .lemma
        == "a"
    )


def test_relabelling_replaces_label_and_confidence():
    document = read_document(
        build_text(build_token(build_word("a", pos="NA", pos_gen="NA", confidence="0.2")))
    )
    document.sentences[0].tokens[0].analyses = (Analysis("KON", form="a"),)
    assert write_document(document) == build_text(
        build_token(build_word("a", pos="KON", pos_gen="NA"))
    )


def test_new_file_keeps_contraction_parts():
    rows = ["1-2\tim" + "\t_" * 8, "1\ti\tin\tADP" + "\t_" * 6, "2\tm\tder\tDET" + "\t_" * 6]
    output = write_document(read_document("\n".join(rows), "conllu"), "cora")
    [actual] = read_document(output).sentences[0]
    assert (actual.form, actual.upos, actual.lemma) == ("im", "ADP+DET", "in+der")
    assert [part.form for part in actual.analyses] == ["i", "m"]
    assert '<line id="l1" range="t1_d1..t1_d1"/>' in output


def test_patcher_rejects_analysis_count_mismatch():
    document = read_document(build_text(build_token(build_word("a"), build_word("b"))))
    document.sentences[0].tokens[0].analyses = (Analysis("NA"),)
    with pytest.raises(OutputError, match="'ab' has 2 words"):
        write_document(document)


@pytest.mark.parametrize(
    ("markup", "message"),
    [
        (build_text(build_token(written=["a"])), "No <token> holds a word"),
        (
            build_text(build_plain_token("a"), build_word("b")),
            ":3:1: This <mod> is not directly within",
        ),
        (build_text(build_token(f"<x>{build_word('b')}</x>")), "This <mod> is not directly within"),
        (build_text(build_token(build_word("a") * (MAX_TOKEN_WORDS + 1))), "limit of 2,000 words"),
        (build_text(build_token("<x>" * 300)), "nested deeper"),
        ("<TEI/>", "This is not CorA-XML"),
        (
            "<!DOCTYPE text [<!ENTITY w '<mod utf=\"a\"/>'>]>"
            + build_text(build_token("&w;", written=["a"])),
            "within the entity &w;",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_input_error_names_cause(add_labels, markup, message):
    with pytest.raises(InputError, match=message):
        write_document(add_labels(read_document(markup, "cora")))


@pytest.mark.parametrize(("split", "words"), [("dev", 40_027), ("test", 37_261)])
def test_low_german_corpus_is_read(shared, split, words):
    files = formats.list_input_files([shared / "corpora/low-german" / split])
    sentences = (sentence for file in files for sentence in formats.read(file).stream())
    assert sum(len(token.analyses) for sentence in sentences for token in sentence) == words
