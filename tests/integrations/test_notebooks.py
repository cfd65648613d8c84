import sys
from io import BytesIO
from xml.etree import ElementTree

import pytest

import postil

TABLE = (
    b'form\tpos\tlemma\n<text id="a">\nNA\tNA\tnull\n1\t_\t_\n\nzem\tAPPR+DDART\tze+der\n</text>\n'
)


@pytest.fixture(scope="module")
def model(toy_model):
    return postil.load(toy_model)


def render_texts(value):
    return list(ElementTree.fromstring(value._repr_html_()).itertext())


def test_to_pandas_keeps_labels_as_strings():
    table = postil.to_pandas(postil.read(BytesIO(TABLE)))
    assert list(table) == ["text_id", "sentence", "form", "pos", "lemma", "line", "space_after"]
    assert table.form.tolist() == ["NA", "1", "zem"]
    assert table.pos.fillna("?").tolist() == ["NA", "?", "APPR+DDART"]
    assert table.sentence.tolist() == [1, 1, 2]
    assert set(table.text_id) == {"a"}


def test_to_pandas_accepts_tagged_tokens(model):
    tokens = model.tag("Dô sprach der künec.")
    table = postil.to_pandas(tokens)
    for field in "form", "pos", "morph", "lemma", "confidence", "lemma_source", "start":
        assert table[field].tolist() == [getattr(token, field) for token in tokens]
    assert postil.to_pandas([]).form.tolist() == []


def test_to_pandas_without_pandas_gives_install_hint(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(postil.PostilError, match="pip install pandas"):
        postil.to_pandas([])


def test_notebook_html_escapes_tokens(model):
    tokens = model.tag([["<script>", "sprach", "&amp;"]])
    expected = [label for t in tokens for label in (t.form, t.lemma, t.pos, t.morph)]
    assert render_texts(tokens) == expected
    assert render_texts(tokens[1:]) == expected[4:]


@pytest.mark.parametrize(("token_count", "ending"), [(300, []), (301, ["… after 300 tokens"])])
def test_notebook_html_truncates_long_document(token_count, ending):
    document = postil.read(BytesIO(b"er\n\n" * token_count), "tokens")
    assert render_texts(document) == ["er"] * 300 + ending
