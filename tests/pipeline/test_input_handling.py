import io
import re
import unicodedata

import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st
from model_editing import write_modified_model

import postil
from postil.document import Sentence, Token, split_labels
from postil.pipeline.onnx_session import OnnxSession
from postil.text.normalization import normalize_unicode


def annotate(model, text, format_name, **options):
    document = model.annotate(postil.read(io.BytesIO(text.encode()), format_name), **options)
    return [token for sentence in document for token in sentence]


def test_changed_label_loses_its_metadata_and_unchanged_keeps_it(model):
    table = "form\tpos\tmorph\tlemma\tconfidence\tlabel_source\n"
    table += "di\tART\tSg\tder\t1\treviewed\nbaro\tV\tSg\tmine\t1\treviewed\n"
    table += "funet\tV\t_\t_\t1\treviewed\n"
    kept = annotate(model, table, "tsv")
    assert [token.label_source for token in kept] == ["reviewed", "reviewed", None]
    same, changed, _ = annotate(model, table, "tsv", overwrite=True)
    assert (same.label_source, changed.label_source) == ("reviewed", None)
    assert (changed.lemma, changed.confidence < 1) == ("baro", True)


@pytest.mark.parametrize("column", ["pos", "morph"])
def test_tag_column_without_any_known_value_is_refused(model, column):
    table = f"form\t{column}\ndi\t12r\nbaro\t12v\n"
    with pytest.raises(postil.InputError, match=f":2: No value of the column {column} .*'12r'"):
        annotate(model, table, "tsv")
    assert annotate(model, table, "tsv", overwrite=True)[1].pos == "N"


def test_sparse_custom_tag_is_kept(model):
    tokens = annotate(model, "form\tpos\ndi\t_\nbaro\tLATIN\nfunet\t_\n", "tsv")
    assert tokens[1].pos == "LATIN"


def test_white_space_around_form_does_not_change_analysis(model):
    padded = model.tag([[" di ", "baro\n", "\tfunet", " . "]])
    assert [t.analyses for t in padded] == [t.analyses for t in model.tag("di baro funet.")]
    assert padded[0].form == " di "


def test_contraction_with_one_input_pos_gets_its_first_part(model):
    tokens = annotate(model, "form\tpos\ndi\t_\nfunet\t_\nzem\tPREP\nbaro\t_\n", "tsv")
    assert (tokens[2].pos, tokens[2].morph, tokens[2].lemma) == ("PREP", "--", "ze")


def test_unsplit_contraction_in_conllu_gets_its_first_word(tmp_path):
    (path := tmp_path / "ud.tsv").write_text(
        toy.generate_table(60, 0).replace("pos\tmorph", "upos\tfeats", 1), "utf-8"
    )
    ud_model = postil.train(path, recipe="hmm", quiet=True)
    forms = enumerate(["di", "funet", "zem", "baro"], 1)
    conllu = "".join(f"{index}\t{form}" + "\t_" * 8 + "\n" for index, form in forms) + "\n"
    token = annotate(ud_model, conllu, "conllu")[2]
    assert (token.upos, token.lemma) == ("PREP", "ze")


def test_paratext_gets_no_labels_and_is_no_context(model):
    def build_token(form):
        return Token(form, context_only=form.isdigit(), is_paratext=form.isdigit())

    lines = ["5"], ["di", "10", "baro", "funet", "."]
    sentences = model.annotate_sentences(Sentence([*map(build_token, line)]) for line in lines)
    tokens = [token for sentence in sentences for token in sentence]
    assert [token.form for token in tokens if not token.analyses] == ["5", "10"]
    expected = [token.confidence for token in model.tag("di baro funet.")]
    assert [token.confidence for token in tokens if token.analyses] == expected


def test_form_with_many_combining_marks_is_tagged(model):
    form = "a" + "\u0301\u0316" * 250_000
    token = model.tag([["di", form]])[1]
    assert token.form == form
    assert len(token.lemma) < 2000


@given(st.text("aeê \u0301\u0316\u0323ᾳ", max_size=30), st.sampled_from(["NFC", "NFD"]))
def test_normalize_unicode_long_text_equals_standard(text, normal_form):
    text = (text + "x") * 20
    assert normalize_unicode(normal_form, text) == unicodedata.normalize(normal_form, text)


@given(st.text("a+()", min_size=1, max_size=12))
def test_split_labels_splits_at_plus_outside_brackets(pos):
    parts = re.split(r"\+(?![^()]*\))", pos)
    expected = parts if all(parts) else [pos]
    assert [part.pos for part in split_labels(("pos",), (pos,))] == expected


def test_split_labels_many_parts_returns_all():
    assert len(split_labels(("pos",), ("+".join(["N"] * 100_000),))) == 100_000


CORRUPTIONS = {
    "lemma added": ("lexicon/lemmas.json", lambda lemmas: lemmas.insert(0, "x")),
    "lemma removed": ("lexicon/lemmas.json", list.pop),
    "tag removed": ("tagset.json", lambda tagset: tagset["tags"].pop(0)),
    "empty tag": ("tagset.json", lambda tagset: tagset["tags"][0].clear()),
    "punctuation tag": ("tagset.json", lambda tagset: tagset.update(punctuation=99)),
    "short calibration": ("calibration.json", lambda stored: stored["tag"].pop()),
    "substitution": ("habits.json", lambda stored: stored.update(stand_ins={"ab": 1})),
}


@pytest.mark.parametrize(("entry_name", "corrupt"), CORRUPTIONS.values(), ids=CORRUPTIONS)
def test_inconsistent_model_is_refused_on_load(toy_model, tmp_path, entry_name, corrupt):
    path = write_modified_model(toy_model, tmp_path / "corrupted.postil", entry_name, corrupt)
    with pytest.raises(postil.ModelError, match=r"corrupted\.postil: .*corrupted"):
        postil.load(path)


def test_graph_with_external_data_is_refused():
    onnx = pytest.importorskip("onnx")
    tensor = onnx.helper.make_tensor("weights", onnx.TensorProto.FLOAT, [1], b"\0" * 4, raw=True)
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    graph = onnx.helper.make_model(onnx.helper.make_graph([], "graph", [], [], [tensor]))
    with pytest.raises(ValueError, match="external data"):
        OnnxSession(graph.SerializeToString())
