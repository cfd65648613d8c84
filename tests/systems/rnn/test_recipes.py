"""The papers' recipes, through the public interface."""

import sys

import pytest
import torch
import toy

import postil
from postil.training import checkpoint, loop

SYSTEMS = ["schmid", "creten", "pie"]
VARIANTS = ["schmid-lemmas", "creten-tags", "creten-lemmas", "creten-crm", "creten-crm-tags"]


def annotate_rows(model_path, directory, rows):
    """Return the tokens of one-word sentences with the given (form, pos, morph), annotated."""
    table = "form\tpos\tmorph\n" + "".join("\t".join(row) + "\n\n" for row in rows)
    (directory / "input.tsv").write_text(table, "utf-8")
    document = postil.load(model_path).annotate(postil.read(directory / "input.tsv"))
    return [token for sentence in document for token in sentence]


@pytest.fixture
def small_corpus(tmp_path):
    (tmp_path / "small.tsv").write_text(toy.generate_table(25, "little"), "utf-8")
    return tmp_path / "small.tsv"


@pytest.mark.parametrize("name", SYSTEMS)
def test_tag_command_without_pytorch_labels_words(name, get_model_path, run_postil):
    arguments, text = ("tag", "-m", get_model_path(name)), "di baro dolet zem roso."
    process = run_postil(*arguments, stdin=text, without=("torch", "onnx", "gensim"))
    rows = [line.split("\t") for line in process.stdout.strip().splitlines()]
    assert rows[0] == ["form", "pos", "morph", "lemma"]
    assert rows[1] == ["di", "ART", "Sg", "der"]
    assert rows[4] == ["zem", "PREP+ART", "--+Sg", "ze+der"]


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_outputs_fields_of_its_tasks(name, get_model_path):
    expected = {} if name == "creten-lemmas" else {"pos": "$_", "morph": "--"}
    expected |= {} if name.endswith("tags") else {"lemma": "."}
    model = postil.load(get_model_path(name))
    token = model.tag("di baro dolet.")[-1]
    assert {field: getattr(token, field) for field in model.card.fields} == expected


@pytest.mark.parametrize("name", SYSTEMS)
def test_system_learns_toy_language(name, get_model_path, toy_corpus):
    scores = postil.evaluate(get_model_path(name), toy_corpus / "test.tsv").scores
    assert scores["tag"]["all"] > 90
    assert scores["lemma"]["known"] > 75
    # A classifier cannot output a new lemma, but a decoder can.
    assert scores["lemma"]["unknown"] < 20 if name == "creten" else scores["lemma"]["unknown"] > 20


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("name", SYSTEMS)
def test_training_steps_on_gpu_do_not_synchronize(
    name, write_small_recipe, toy_corpus, monkeypatch
):
    run_step = loop.run_step

    def run_step_without_sync(*arguments):
        torch.cuda.set_sync_debug_mode("error")
        try:
            run_step(*arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(loop, "run_step", run_step_without_sync)
    train, dev = toy_corpus / "train.tsv", toy_corpus / "dev.tsv"
    model = postil.train(train, dev, recipe=write_small_recipe(name), device="cuda", quiet=True)
    model = postil.train(dev, from_model=model, device="cuda", quiet=True)
    assert postil.evaluate(model, toy_corpus / "test.tsv").scores["tag"]["all"] > 90


@pytest.mark.parametrize("name", SYSTEMS)
def test_prediction_does_not_depend_on_batch(name, get_model_path):
    sentences = [[row[0] for row in rows] for rows in toy.generate_sentences(12, "batch")]
    sentences += [["Ὧ"], ["baro" * 40, "di"], ["di", "baro", "dolet"] * 50]
    model = postil.load(get_model_path(name))
    expected = [token for sentence in sentences for token in model.tag([sentence])]
    assert model.tag(sentences) == expected
    assert all(token.lemma and 0 <= token.confidence <= 1 for token in expected)


@pytest.mark.parametrize("name", SYSTEMS)
def test_input_pos_constrains_tag(name, get_model_path, tmp_path):
    (token,) = annotate_rows(get_model_path(name), tmp_path, [("baro", "PREP", "")])
    assert (token.pos, token.morph) == ("PREP", "--")
    assert token.tag_confidence > 0.99


@pytest.mark.parametrize("name", ["schmid", "schmid-lemmas"])
def test_schmid_lemmatizer_uses_input_tags(name, get_model_path, tmp_path):
    rows = [("di", "ART", "Sg"), ("di", "PRON", "Sg")]
    tokens = annotate_rows(get_model_path(name), tmp_path, rows)
    assert [(t.lemma, t.lemma_source) for t in tokens] == [("der", "attested"), ("er", "attested")]


def test_schmid_lemmas_looks_up_tags_without_tagger(get_model_path):
    model = postil.load(get_model_path("schmid-lemmas"))
    assert model.annotator.system.tagger is None
    assert [token.pos for token in model.tag([["zem", "dolet"]])] == ["PREP+ART", "V"]


@pytest.mark.parametrize(("name", "interrupted_step"), [("creten-lemmas", 3), ("schmid", 10)])
def test_resumed_run_equals_uninterrupted_run(
    name, interrupted_step, small_corpus, write_small_recipe, tmp_path, monkeypatch
):
    recipe, path = write_small_recipe(name, epochs=3), tmp_path / "model.postil"
    step_count, step_limit, run_step = 0, None, loop.run_step

    def run_counted_step(*arguments):
        nonlocal step_count
        if step_count == step_limit:
            raise KeyboardInterrupt
        step_count += 1
        run_step(*arguments)

    def train_model():
        postil.train(small_corpus, output=path, recipe=recipe, quiet=True)
        return path.read_bytes(), step_count

    monkeypatch.setattr(loop, "run_step", run_counted_step)
    expected = train_model()
    monkeypatch.setattr(checkpoint.Checkpoint, "is_due", lambda _: True)
    step_count, step_limit = 0, interrupted_step
    with pytest.raises(KeyboardInterrupt):
        train_model()
    step_limit = None
    assert train_model() == expected


def test_word2vec_without_word_embedding_is_rejected(small_corpus, tmp_path):
    (tmp_path / "recipe.toml").write_text('base = "pie"\nwords.word2vec = true\n')
    with pytest.raises(postil.InputError, match="word2vec needs a size above 0"):
        postil.train(small_corpus, recipe=tmp_path / "recipe.toml")


def test_only_word2vec_option_needs_gensim(small_corpus, write_small_recipe, monkeypatch):
    for module in "gensim", "gensim.models":
        monkeypatch.setitem(sys.modules, module, None)
    model = postil.train(small_corpus, recipe=write_small_recipe("creten", epochs=1), quiet=True)
    assert model.card.system == "creten"
    with pytest.raises(postil.ModelError, match=r"(?s)words\.word2vec.*gensim.*\[word2vec\]"):
        postil.train(small_corpus, recipe=write_small_recipe("creten-lemmas"), quiet=True)
