import pickle

import pytest
import spacy
from spacy.tokens import Doc

import postil

TEXT = "Dô gienc der ritter zem künege.\n\nEr  sprach"
HEADER = "form\tupos\txpos\tfeats\tlemma\n"
SENTENCE = """\
au	ADP+DET	PRE+DETdef	_+Definite=Def|PronType=Art	à+le
roi	NOUN	NOMcom	Case=Acc,Dat|Number=Sing	roi

"""


def create_pipeline(**config):
    nlp = spacy.blank("xx")
    nlp.add_pipe("postil", config=config)
    return nlp


def get_labels(doc):
    return [(t.text, t.tag_, t.pos_, str(t.morph), t.lemma_) for t in doc if not t.is_space]


@pytest.fixture(scope="module")
def nlp():
    return create_pipeline(model="gmh")


@pytest.fixture
def ud_model(tmp_path):
    (corpus := tmp_path / "corpus.tsv").write_text(HEADER + SENTENCE * 20, "utf-8")
    postil.train(corpus, corpus, output=tmp_path / "own.postil", recipe="hmm", quiet=True)
    return tmp_path / "own.postil"


def test_component_sets_model_labels(nlp):
    doc = Doc(nlp.vocab).from_bytes(nlp(TEXT).to_bytes())
    words = [token for token in doc if not token.is_space]
    for word, token in zip(words, postil.load("gmh").tag(TEXT, fields="upos,feats"), strict=True):
        assert (word.tag_, word.lemma_, word._.postil_morph) == (
            token.pos,
            token.lemma,
            token.morph,
        )
        assert word._.postil_confidence == pytest.approx(token.confidence)
        assert word.pos_ == token.analyses[0].upos
        features = {feature for part in token.analyses for feature in part.feats.split("|")}
        assert set(word.morph) == features - {"_"}
    assert [token.tag_ for token in doc if token.is_space] == ["", ""]


def test_pipe_equals_single_document_calls(nlp):
    texts = [TEXT, "", " ", "sprach", "Si lachete. " * 3]
    expected = [get_labels(nlp(text)) for text in texts]
    assert [get_labels(doc) for doc in nlp.pipe(texts, batch_size=3)] == expected
    assert get_labels(create_pipeline()(TEXT)) == expected[0]


def test_component_follows_spacy_sentences(nlp):
    sentences = [["er", "sach", "der"], ["minne", "daz"]]
    starts = [True, False, False, True, False]
    doc = nlp(Doc(nlp.vocab, [*sentences[0], *sentences[1]], sent_starts=starts))
    expected = [token.confidence for token in postil.load("gmh").tag(sentences)]
    assert [token._.postil_confidence for token in doc] == expected


def test_component_keeps_labels_unless_overwrite(ud_model):
    for overwrite, lemma in (False, "mine"), (True, "roi"):
        nlp = create_pipeline(model=str(ud_model), overwrite=overwrite)
        (token,) = nlp(Doc(nlp.vocab, ["roi"], lemmas=["mine"]))
        assert (token.lemma_, token.pos_) == (lemma, "NOUN")


def test_serialized_pipeline_includes_model(ud_model, tmp_path):
    nlp = create_pipeline(model=str(ud_model))
    nlp.to_disk(tmp_path / "pipeline")
    data, pickled = nlp.to_bytes(), pickle.dumps(nlp)
    ud_model.unlink()
    for restored in (
        spacy.load(tmp_path / "pipeline"),
        create_pipeline(model=str(ud_model)).from_bytes(data),
        pickle.loads(pickled),
    ):
        assert get_labels(restored("au roi")) == [
            ("au", "PRE+DETdef", "ADP", "Definite=Def|PronType=Art", "à+le"),
            ("roi", "NOMcom", "NOUN", "Case=Acc,Dat|Number=Sing", "roi"),
        ]


def test_auto_pipeline_is_serialized_without_model(nlp, tmp_path):
    create_pipeline().to_disk(tmp_path)
    assert get_labels(spacy.load(tmp_path)(TEXT)) == get_labels(nlp(TEXT))
