import pytest
import torch
import toy

import postil
from postil.training import checkpoint


def test_interrupted_run_resumes_to_identical_model(
    toy_corpus, toy_model, tmp_path, capsys, monkeypatch
):
    save = checkpoint.Checkpoint.save

    def save_and_interrupt(self, task_name, network, optimizer, state):
        if task_name != "tagger" and state.progress < 1:
            return
        save(self, task_name, network, optimizer, state)
        if task_name == "tagger" and (state.epoch, state.step) == (1, 2):
            raise KeyboardInterrupt

    train, dev, recipe = (toy_corpus / name for name in ("train.tsv", "dev.tsv", "small.toml"))
    output = tmp_path / toy_model.name
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "SAVE_INTERVAL_SECONDS", 0)
        patch.setattr(checkpoint.Checkpoint, "save", save_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            postil.train(train, dev, output=output, recipe=recipe, quiet=True)
    assert not output.exists()

    postil.train(train, dev, output=output, recipe=recipe)
    log = capsys.readouterr().err
    assert "Resuming" in log
    assert {line.split()[1] for line in log.splitlines() if line.startswith("  0:")} <= {"tagger"}
    assert output.read_bytes() == toy_model.read_bytes()
    assert list(tmp_path.iterdir()) == [output]


def test_seed_determines_weights(toy_corpus, tmp_path):
    recipe, corpus = tmp_path / "short.toml", toy_corpus / "dev.tsv"
    recipe.write_text('tasks = ["tag"]\n' + toy.RECIPE.replace("epochs = 4", "epochs = 1"))

    def train_weights(seed):
        model = postil.train(corpus, corpus, recipe=recipe, seed=seed, quiet=True)
        return model.annotator.system.to_archive_entries()["tagger/sentences.onnx"]

    assert train_weights(1) == train_weights(1) != train_weights(2)


def test_time_limit_ends_endless_recipe_with_working_model(toy_corpus, tmp_path):
    recipe = tmp_path / "endless.toml"
    recipe.write_text(toy.RECIPE.replace("epochs = ", "epochs = 100000"))
    model = postil.train(toy_corpus / "train.tsv", recipe=recipe, minutes=0.06, quiet=True)
    assert postil.evaluate(model, toy_corpus / "test.tsv").scores["lemma"]["known"] > 90


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minutes": 0}, "minutes must be positive, got 0"),
        ({"seed": -1}, "seed must be from 0 to 4294967295, got -1"),
        ({"device": "tpu"}, "tpu"),
        ({"from_model": "auto"}, "Name one model"),
    ],
)
def test_train_rejects_invalid_option(toy_corpus, options, message):
    with pytest.raises(postil.UsageError, match=message):
        postil.train(toy_corpus / "dev.tsv", quiet=True, **options)


def test_train_on_missing_gpu_raises_model_error(toy_corpus, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(postil.ModelError, match=r"no GPU to train on.*Omit --device cuda"):
        postil.train(toy_corpus / "dev.tsv", recipe=toy_corpus / "small.toml", device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_train_on_gpu_reaches_cpu_accuracy(toy_corpus):
    recipe = toy_corpus / "small.toml"
    model = postil.train(toy_corpus / "train.tsv", recipe=recipe, device="cuda", quiet=True)
    scores = postil.evaluate(model, toy_corpus / "test.tsv").scores
    assert min(scores["tag"]["all"], scores["lemma"]["all"]) > 95
