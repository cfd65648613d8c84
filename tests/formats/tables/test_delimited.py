import csv
import io

import pytest

from postil.document import MAX_SENTENCE_TOKENS, Analysis
from postil.errors import InputError, PostilWarning, UsageError

pytestmark = pytest.mark.filterwarnings("error::postil.errors.PostilWarning")

CLEAN = "form\tpos\tlemma\nDër\tDDART\tdër\nkünec\tNA\tküning\n\nsprach\tVVFIN\tsprëchen\n"
TOKENS = [
    [("Dër", "DDART", "dër"), ("künec", "NA", "küning")],
    [("sprach", "VVFIN", "sprëchen")],
]
VARIANTS = {
    "unchanged": lambda text, separator: text,
    "byte-order mark": lambda text, separator: "\ufeff" + text,
    "CRLF": lambda text, separator: text.replace("\n", "\r\n"),
    "CR": lambda text, separator: text.replace("\n", "\r"),
    "no last line end": lambda text, separator: text.rstrip(),
    "capitals": lambda text, separator: text.replace("form", "Token").replace("pos", "POS"),
    "empty cells": lambda text, separator: text.replace("\n\n", f"\n{separator * 2}\n \n"),
    "title": lambda text, separator: f"Das Lied{separator * 2}\n\n{text}",
    "spaces": lambda text, separator: text.replace(separator, f" {separator} "),
    "empty last column": lambda text, separator: text.replace("\n", f"{separator}\n"),
    "repeated header": lambda text, separator: text.replace("\n\n", f"\n{text.splitlines()[0]}\n"),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.txt"])
@pytest.mark.parametrize("separator", "\t,;")
def test_table_in_any_saved_variant_reads_and_patches(
    read_data, serialize, list_tokens, add_labels, separator, name, variant
):
    text = VARIANTS[variant](CLEAN.replace("\t", separator), separator)
    assert list_tokens(read_data(text, name), "pos", "lemma") == TOKENS
    assert serialize(read_data(text, name)) == text
    tagged = serialize(add_labels(read_data(text, name)))
    assert list_tokens(read_data(tagged, name), "pos", "lemma") == TOKENS
    assert {token.morph for sentence in read_data(tagged, name) for token in sentence} == {"Nom.Sg"}
    assert serialize(add_labels(read_data(tagged, name))) == tagged


def test_patch_fills_gaps_and_keeps_custom_columns(read_data, serialize, add_labels):
    text = 'Vers;Wort;Lemma;Notiz\r\n1;"Uns";wir;"so; B\nnicht A"\r\n;;;\r\n02;Ist;;\r\n'
    assert serialize(add_labels(read_data(text, "a.csv"))) == (
        'Vers;Wort;Lemma;Notiz;pos;morph\r\n1;"Uns";wir;"so; B\nnicht A";X;Nom.Sg\r\n'
        ";;;;;\r\n02;Ist;ist;;X;Nom.Sg\r\n"
    )


def test_patch_keeps_input_encoding(read_data, add_labels):
    output = io.BytesIO()
    add_labels(read_data("form\nWîp\n".encode("cp1252"), "a.tsv", encoding="cp1252")).write(output)
    assert output.getvalue().decode("cp1252") == "form\tpos\tmorph\tlemma\nWîp\tX\tNom.Sg\twîp\n"


def test_read_plus_splits_only_compound_tag(read_data):
    [sentence] = read_data("form\tpos\tlemma\nzem\tAPPR+DDART\tze+dër\na+b\tNA\ta+b\n_\t_\t_\n")
    assert [token.analyses for token in sentence] == [
        (Analysis("APPR", lemma="ze"), Analysis("DDART", lemma="dër")),
        (Analysis("NA", lemma="a+b"),),
        (),
    ]


def test_read_ids_separate_texts_and_sentences(read_data):
    marked = read_data('form\tpos\n<text id="A &amp; B">\na\tX\n</text>\nb\tX\n', "a.tsv")
    assert [sentence.text_id for sentence in marked] == ["A & B", None]
    columns = read_data("text_id,sentence,form\nA,1,a\nA,1,b\nA,2,c\nB,2,d\n", "a.csv")
    assert [(s.text_id, len(s)) for s in columns] == [("A", 2), ("A", 1), ("B", 1)]


@pytest.mark.parametrize("dialect", [None, "pie"])
def test_read_without_header_requires_columns(read_data, list_tokens, dialect):
    with pytest.raises(InputError, match=r"a.tsv:1: No header.*--columns"):
        list_tokens(read_data("Dër\tdër\tDDART\n", "a.tsv", dialect=dialect))


@pytest.mark.parametrize(
    "rows",
    [
        "Wort\tNA\t_\nman\tNA\tman\n",
        "mot\tNOM\tmot1\nroi\tNOM\troi\n",
        "word\tNN\tword\nof\tIN\tof\n",
        "het\t\t\nwoord\t\t\nis\tVRB\tzijn\n",
    ],
)
def test_read_token_resembling_heading_keeps_token(read_data, list_tokens, rows):
    forms = [row.split("\t")[0] for row in rows.splitlines()]
    assert list_tokens(read_data(rows, "a.tsv", columns="form,pos,lemma")) == [forms]


def test_read_columns_option_maps_by_index_or_heading(read_data, list_tokens):
    text = "Nr\tBeleg\tGrundform\n1\twîbes\twîb\n"
    by_heading = read_data(text, "a.tsv", columns="form=Beleg,lemma=grundform")
    assert list_tokens(by_heading, "lemma") == [[("wîbes", "wîb")]]
    by_index = read_data("1\twîbes\twîb\n", "a.tsv", columns="verse,form,lemma")
    assert list_tokens(by_index, "lemma") == [[("wîbes", "wîb")]]
    with pytest.raises(UsageError, match="pos,lemma names no column `form`"):
        list_tokens(read_data(text, "a.tsv", columns="pos,lemma"))


def test_patch_without_header_adds_header(read_data, serialize, add_labels):
    tagged = serialize(add_labels(read_data("Man\tNA\n", "a.tsv", columns="form,pos")))
    assert tagged == "form\tpos\tmorph\tlemma\nMan\tNA\tNom.Sg\tman\n"
    assert serialize(add_labels(read_data(tagged, "a.tsv", columns="form,pos"))) == tagged


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", "form\tpos\tlemma\na\tX\ta\nb\tX\n", "a.tsv:3: This row has 2 cells"),
        ("a.tsv", "form\tpos\na\tX\tY\n", "a.tsv:2: This row has 3 cells"),
        ("a.tsv", "form\tpos\tpos\n", "a.tsv:1: Two columns are named `pos`"),
        ("a.tsv", "form\tconfidence\na\thigh\n", "a.tsv:2: The confidence 'high'"),
        ("a.csv", 'form,pos\n",X\nb,X\n', "a.csv:2: A quotation mark opens"),
        ("a.csv", 'form,pos\n",X\n",X\n', "a.csv:2: This form spans several lines"),
        ("a.tokens", "a\nb\tX\n", "a.tokens:2: This line has a tab"),
    ],
)
def test_read_malformed_row_reports_line(read_data, list_tokens, name, text, message):
    with pytest.raises(InputError, match=message):
        list_tokens(read_data(text, name))


def test_read_row_without_form_warns(read_data, list_tokens):
    with pytest.warns(PostilWarning, match="a.tsv:3: Rows with no form"):
        assert list_tokens(read_data("form\tpos\na\tX\n\tX\nb\tX\n", "a.tsv")) == [["a", "b"]]


@pytest.mark.parametrize(("cell", "hint"), [('""""', "--from csv"), ('\\"', "--dialect pyrrha")])
def test_read_escaped_quote_in_tsv_warns(read_data, list_tokens, cell, hint):
    with pytest.warns(PostilWarning, match=hint):
        assert list_tokens(read_data(f"form\tpos\n{cell}\tX\n", "a.tsv")) == [[cell]]


@pytest.mark.parametrize("cell", ['"', '""""'])
def test_read_tabbed_csv_detects_quoting(read_data, list_tokens, cell):
    assert list_tokens(read_data(f"form\tpos\n{cell}\tX\nja\tX\n{cell}\tX\n", "a.csv")) == [
        ['"', "ja", '"']
    ]


def test_write_csv_escapes_formulas(read_data, serialize):
    output = serialize(read_data('=1+1\n@SUM(A1)\n-\n-3\na,"b\n', "a.tokens"), "csv")
    assert list(csv.reader(io.StringIO(output))) == [
        ["form"],
        ["'=1+1"],
        ["'@SUM(A1)"],
        ["-"],
        ["-3"],
        ['a,"b'],
        [],
    ]


def test_read_tokens_never_splits_line(read_data, list_tokens):
    assert list_tokens(read_data("New York\nd'un\n\n\n<s>\n# 1", "a.tokens")) == [
        ["New York", "d'un"],
        ["<s>", "# 1"],
    ]


@pytest.mark.parametrize("format", ["tokens", "tsv", "csv", "vertical", "conllu", "jsonl"])
def test_read_overlong_sentence_splits_without_loss(
    read_data, serialize, list_tokens, add_labels, format
):
    forms = [f"W{number}" for number in range(MAX_SENTENCE_TOKENS * 2 + 1)]
    document = read_data("a", "a.tokens")
    [sentence] = document
    sentence.tokens[:] = [
        token for part in read_data("\n".join(forms), "a.tokens") for token in part
    ]
    tagged = serialize(add_labels(read_data(serialize(document, format), format=format)))
    sentences = list_tokens(read_data(tagged, format="tsv" if format == "tokens" else format))
    assert max(map(len, sentences)) == MAX_SENTENCE_TOKENS
    assert [form for sentence in sentences for form in sentence] == forms
    assert f"w{len(forms) - 1}" in tagged
