import json

import pytest
import toy
from cli_runner import run_cli

TRAIN_EXTRA = ("torch", "onnx", "gensim")
TAGGED = toy.HEADER + "di\tART\tSg\tder\nbaro\tN\tSg\tbaro\nfunet\tV\tSg\tfunen\n.\t$_\t--\t.\n\n"


def test_tag_runs_without_train_extra(run_postil, toy_model):
    result = run_postil("tag", "-m", toy_model, stdin="di baro funet.", without=TRAIN_EXTRA)
    assert (result.returncode, result.stdout, result.stderr) == (0, TAGGED, "")


def test_train_writes_model_that_evaluate_and_info_read(toy_corpus, tmp_path):
    model = tmp_path / "new.postil"
    training = run_cli("train", toy_corpus / "train.tsv", "-o", model, "--recipe", "hmm")
    assert (training.returncode, training.stdout) == (0, "")
    assert "Dev scores" in training.stderr
    evaluation = run_cli("evaluate", "-m", model, toy_corpus / "test.tsv", "--json")
    scores = json.loads(evaluation.stdout)["scores"]
    assert list(scores) == ["pos", "morph", "tag", "lemma"]
    assert all(scores["tag"][group] > 90 for group in ("all", "known", "unknown"))
    assert "pos, morph, lemma" in run_cli("info", model).stdout


def test_tag_with_confidence_adds_columns(toy_model):
    result = run_cli("tag", "-m", toy_model, "--confidence", stdin="di baro funet.")
    header, row = (line.split("\t") for line in result.stdout.splitlines()[:2])
    assert header[4:] == ["confidence", "tag_confidence", "lemma_confidence", "lemma_source"]
    assert all(0.5 < float(value) <= 1 for value in row[4:7])
    assert row[7] == "attested"


def test_tag_mirrors_directory_tree(toy_model, tmp_path):
    (tmp_path / "in/deeper").mkdir(parents=True)
    (tmp_path / "in/deeper/a.txt").write_text("di baro funet.")
    (tmp_path / "in/b.tokens").write_text("di\nbaro\nfunet\n.")
    result = run_cli("tag", "-m", toy_model, tmp_path / "in", "-o", tmp_path / "out")
    assert (result.returncode, result.stdout) == (0, "")
    assert (tmp_path / "out/deeper/a.tsv").read_text() == TAGGED
    assert (tmp_path / "out/b.tsv").read_text() == TAGGED


def test_models_lists_bundled_models():
    rows = [line.split()[:2] for line in run_cli("models").stdout.splitlines()]
    assert ["middle-high-german", "gmh"] in rows
    assert ["old-french", "fro"] in rows


@pytest.mark.parametrize(
    ("name", "contents", "fragments"),
    [
        ("gone.txt", None, ["gone.txt: "]),
        ("old.txt", b"di baro\nw\xeepo", ["old.txt:2", "--encoding"]),
        ("ragged.tsv", b"form\tpos\ndi\tART\nbaro\tN\tSg\tbaro\n", ["ragged.tsv:3"]),
    ],
)
def test_tag_of_invalid_input_prints_one_error_and_keeps_output(
    toy_model, tmp_path, name, contents, fragments
):
    if contents:
        (tmp_path / name).write_bytes(contents)
    (tmp_path / "out.tsv").write_text("earlier work")
    result = run_cli("tag", "-m", toy_model, tmp_path / name, "-o", tmp_path / "out.tsv")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert all(part in result.stderr for part in fragments)
    assert (tmp_path / "out.tsv").read_text() == "earlier work"
    assert {path.name for path in tmp_path.iterdir()} <= {name, "out.tsv"}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("middle-hi-german", "Did you mean middle-high-german?"),
        ("klingon", "one of: ancient-greek, historical-dutch"),
        ("gone.postil", "gone.postil: Cannot read the model"),
        (__file__, "not a postil model"),
    ],
)
def test_tag_with_missing_model_gives_hint(model, message):
    result = run_cli("tag", "-m", model, stdin="di")
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_train_without_extra_gives_install_hint(run_postil, toy_corpus, tmp_path):
    arguments = "train", toy_corpus / "train.tsv", "-o", tmp_path / "m.postil"
    result = run_postil(*arguments, without=TRAIN_EXTRA)
    assert result.returncode == 1
    assert "pip install '.[train]'" in result.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [["tag"], ["tag", "-m", "gmh", "--to", "pdf"], ["sing"]])
def test_usage_error_exits_with_2(arguments):
    assert run_cli(*arguments, stdin="di").returncode == 2
