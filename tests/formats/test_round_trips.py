"""Properties of every line format and table, for arbitrary tokens."""

import contextlib
import itertools
import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postil.errors import PostilError
from postil.fields import CONFIDENCE_FIELDS, LABEL_METADATA_FIELDS

pytestmark = pytest.mark.filterwarnings("ignore::postil.errors.PostilWarning")

LABELLED_FORMATS = ["tsv", "csv", "xlsx", "vertical", "conllu", "jsonl"]
FORMATS = ["tokens", *LABELLED_FORMATS]
SPECIAL_FORMS = [
    *"_#+\"<\\,;'&|",
    *["=1+1", "'=1", "<script>", "<s>", "&amp;", "# text = a", "1-2", "_x0041_", "a b", "form"],
    *["wîp", unicodedata.normalize("NFD", "wîp"), "\u1f71", "\u03ac", "ſprach", "uͦ", "\uf1ac"],
]
characters = st.sampled_from("_#+\"<>/\\,;'&|=-@ s1") | st.characters(exclude_categories=["C", "Z"])
forms = st.sampled_from(SPECIAL_FORMS) | st.text(characters, min_size=1, max_size=5).map(str.strip)
texts = st.lists(st.lists(forms.filter(bool), min_size=1, max_size=4), min_size=1, max_size=3)


def format_jsonl(sentences):
    return "".join(json.dumps({"tokens": sentence}) + "\n" for sentence in sentences)


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(FORMATS, 2)))
def test_convert_special_forms_survive_every_format_pair(
    read_data, serialize, list_tokens, first, second
):
    sentences = [[form, "und", form] for form in SPECIAL_FORMS]
    data = serialize(read_data(format_jsonl(sentences)), first)
    data = serialize(read_data(data, format=first), second)
    assert list_tokens(read_data(data, format=second)) == sentences


@pytest.mark.parametrize("format", LABELLED_FORMATS)
@settings(max_examples=25)
@given(sentences=texts)
def test_patch_any_tokens_is_idempotent(
    read_data, serialize, list_tokens, add_labels, format, sentences
):
    unlabelled = serialize(read_data(format_jsonl(sentences)), format)
    assert list_tokens(read_data(unlabelled, format=format)) == sentences
    tagged = serialize(add_labels(read_data(unlabelled, format=format)))
    assert tagged == serialize(add_labels(read_data(tagged)))
    actual = list_tokens(read_data(tagged), "lemma")
    assert [[(form, lemma or "_") for form, lemma in sentence] for sentence in actual] == [
        [
            (form, " ".join(form.lower().split()) if format == "conllu" else form.lower())
            for form in s
        ]
        for s in sentences
    ]


@given(
    rows=st.lists(st.tuples(forms.filter(bool), forms), min_size=1, max_size=5),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_patch_table_only_appends_cells(read_data, serialize, add_labels, rows, end):
    text = "".join(f"1\t{form}\t{note}{end}" for form, note in [("token", "remark"), *rows])
    tagged = serialize(add_labels(read_data(text, "a.tsv", columns="form=token")))
    lines = [line.rsplit("\t", 3)[0] + end for line in tagged.split(end)[:-1]]
    assert "".join(lines) == text


@pytest.mark.parametrize("format", LABELLED_FORMATS)
@pytest.mark.parametrize("into_source", [True, False])
def test_write_confidences_round_trip(
    read_data, serialize, list_tokens, add_labels, format, into_source
):
    def set_confidences(sentences):
        for sentence in sentences:
            for token in sentence:
                token.confidence, token.tag_confidence, token.lemma_confidence = 0.123456, 1.0, 0.0
                token.lemma_source = "variant"
            yield sentence

    document = read_data("a\n", "a.tokens")
    if into_source:
        document = read_data(serialize(document, format), format=format)
    data = serialize(add_labels(document).add_transform(set_confidences, CONFIDENCE_FIELDS), format)
    assert list_tokens(read_data(data), *CONFIDENCE_FIELDS) == [
        [("a", 0.1235, 1.0, 0.0, "variant")]
    ]
    assert (
        serialize(add_labels(read_data(data)).add_transform(set_confidences, CONFIDENCE_FIELDS))
        == data
    )


@pytest.mark.parametrize("format", [*FORMATS, "conll09"])
@pytest.mark.parametrize("empty", ["", "\ufeff"])
def test_patch_empty_file_gives_empty_output(read_data, serialize, add_labels, format, empty):
    assert serialize(add_labels(read_data("" if format == "xlsx" else empty, format=format))) in (
        "",
        empty,
    )


@pytest.mark.parametrize("format", [*FORMATS, "conll09"])
@settings(max_examples=40)
@given(data=st.data())
def test_patch_mutated_file_succeeds_or_raises_postil_error(
    read_data, serialize, list_tokens, add_labels, format, data
):
    table = (
        'form\tpos\tlemma\tnote\n<text id="t">\nzem\tA+B\tze+dër\t"\n,\t$_\t,\t\n\nja\t_\t_\tx\n'
    )
    clean = (
        "1\ta\ta\t_\tN\t_\t_\n\n" if format == "conll09" else serialize(read_data(table), format)
    )
    file = bytearray(clean if format == "xlsx" else clean.encode())
    for _ in range(data.draw(st.integers(1, 3))):
        offset = data.draw(st.integers(0, len(file)))
        replacement = data.draw(
            st.sampled_from([b"", *(bytes([b]) for b in b'\t\n\r",<>#-_1{[\xff')])
        )
        file[offset : offset + data.draw(st.integers(0, 4))] = replacement
    tagged = None
    with contextlib.suppress(PostilError):
        document = read_data(bytes(file), format=format)
        serialize(document, "jsonl")
        tagged = serialize(add_labels(document))
    if tagged is not None:
        reread = read_data(tagged, format=format if format in LABELLED_FORMATS else "tsv")
        assert list_tokens(reread) == list_tokens(document)
        assert all(token.lemma or token.form == "_" for sentence in reread for token in sentence)


REVIEWED = (
    "form\tpos\tlemma\tconfidence\tlemma_source\tlabel_source\n"
    "ritter\tNA\tx\t1\tgiven\treviewed\nzem\tA+B\tx+y\t1\tgiven\treviewed\n"
    "reit\tV\ty\t0.5\tvariant\tpredicted\n"
)
METADATA = ("confidence", "lemma_source", "label_source")


@pytest.mark.parametrize("format", LABELLED_FORMATS)
@pytest.mark.parametrize("is_cached", [False, True])
def test_patch_metadata_follows_changed_label(read_data, serialize, list_tokens, format, is_cached):
    def relabel_tokens(sentences):
        for sentence in sentences:
            for token in sentence.tokens[:2]:
                token.analyses = tuple(part._replace(lemma="new") for part in token.analyses)
                if not is_cached:  # As the annotator does. A caller's edit needs no such care.
                    for field in LABEL_METADATA_FIELDS:
                        setattr(token, field, None)
                token.confidence = 0.25
            yield sentence

    document = read_data(serialize(read_data(REVIEWED), format))
    if is_cached:
        list(relabel_tokens(document))
    else:
        document = document.add_transform(relabel_tokens, ("lemma",))
    assert list_tokens(read_data(serialize(document)), *METADATA) == [
        [
            ("ritter", 0.25, None, None),
            ("zem", 0.25, None, None),
            ("reit", 0.5, "variant", "predicted"),
        ]
    ]
