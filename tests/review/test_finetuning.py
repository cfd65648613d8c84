import os
import subprocess
import sys

import pytest
from review.utils import NAME, TEXT, correct_word, find_word, list_reviewed, list_words

import postil
from postil import Analysis, InputError
from postil.review.finetuning import iter_training_sentences

LABELLED_TABLE = "form\tpos\tmorph\tlemma\nsalko\tV\tPl\tsalken\n"
NOUN = Analysis("N", "Sg", lemma="Selke")


def accept_words(review, count):
    for word in list_words(review)[:count]:
        review.decide(word.seen)


def test_finetuning_retags_unreviewed_words_only(open_review, tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/a.txt").write_text(TEXT.replace("baro", "salko") * 5, "utf-8")
    (tmp_path / "texts/b.tsv").write_text(LABELLED_TABLE, "utf-8")
    review = open_review("texts")
    for index in range(12):
        correct_word(review, "salko", NOUN, index=index)
    for index in range(8):
        review.decide(find_word(review, "di", index).seen)
    review.start_finetuning()
    with pytest.raises(InputError, match="already"):
        review.start_finetuning()
    correct_word(review, "salko", NAME, index=13)
    decisions = list_reviewed(review)
    status = review.finetuner.wait()
    assert status.stage == "done", status

    assert list_reviewed(review) == decisions
    retagged, source_word = find_word(review, "salko", 12), find_word(review, "salko", 15)
    assert (retagged.analyses, retagged.status) == ((NOUN,), "predicted")
    assert (source_word.get_label("lemma"), source_word.status) == ("salken", "given")
    assert find_word(review, "kunir").get_label("lemma") == "kuno"
    assert postil.load(review.predictor.finetuned_path).tag("di salko baret.")[1].lemma == "Selke"

    before = [(word.analyses, word.confidence) for word in list_words(review)[:90]]
    with (tmp_path / "texts/a.txt").open("a", encoding="utf-8") as stream:
        stream.write("di salko baret.\n")
    words = list_words(open_review("texts"))
    assert [(word.analyses, word.confidence) for word in words[:90]] == before
    assert words[91].analyses == (NOUN,)


def test_finetuning_with_too_few_words_names_missing_count(open_review):
    review = open_review("a.txt", TEXT * 2)
    accept_words(review, 18)
    with pytest.raises(InputError, match="2 more"):
        review.start_finetuning()


def test_training_sentences_have_only_reviewed_labels(open_review):
    review = open_review("a.txt", "di baro baret.\ndi kuno moret.\n")
    correct_word(review, "baro")
    (sentence,) = iter_training_sentences(list_words(review))
    assert [token.pos for token in sentence] == [None, "NAME", None, None]


def test_stopped_finetuning_changes_nothing(open_review):
    review = open_review("a.txt", TEXT * 2)
    accept_words(review, 20)
    before = list_words(review)
    review.start_finetuning()
    review.finetuner.stop()
    assert review.finetuner.status.stage == "idle"
    assert list_words(review) == before
    assert not review.predictor.finetuned_path.exists()


def test_finetuning_without_pytorch_names_extra(open_review, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    review = open_review("a.txt", TEXT * 2)
    accept_words(review, 20)
    review.start_finetuning()
    stage, _, message = review.finetuner.wait()
    assert stage == "failed"
    assert ".[train]" in message


def test_worker_exits_and_cleans_up_without_parent(tmp_path, toy_corpus, toy_model):
    directory = tmp_path / "job"
    directory.mkdir()
    (corpus := directory / "a.tsv").write_bytes((toy_corpus / "train.tsv").read_bytes())
    command = [
        sys.executable,
        "-m",
        "postil.review.finetune_worker",
        corpus,
        toy_model,
        directory / "a.postil",
        "5",
    ]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(60) == 1
    assert not directory.exists()
