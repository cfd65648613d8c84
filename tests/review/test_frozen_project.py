"""A project that commit 00da01d wrote, with the export that the same commit gave."""

import shutil
from pathlib import Path

import pytest
from review.utils import find_word, get_text, list_reviewed

import postil

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def review(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES / "review/texts", tmp_path / "texts")
    monkeypatch.chdir(FIXTURES / "models")  # The project names its model by a relative path.
    with postil.open_review(tmp_path / "texts") as review:
        yield review


def test_frozen_project_opens_with_decisions_token_edits_and_history(review):
    progress = review.get_progress()
    assert progress[:2] == (20, 34)
    assert "di moro salet zem hulo" in get_text(review)
    assert list_reviewed(review).count(("salko", "Selke")) == 3
    assert [orphan.form for orphan in review.list_orphans()] == ["rosir"]
    review.redo(progress.redo.id)
    assert find_word(review, "wîpo").get_label("lemma") == "Wîpo"


def test_frozen_project_restores_its_orphan(review, tmp_path):
    with (tmp_path / "texts/verses.txt").open("a", encoding="utf-8") as stream:
        stream.write("di rosir funant ze nido.\n")
    decisions = list_reviewed(review)
    review.reload_sources()
    assert list_reviewed(review) == [*decisions, ("rosir", "Rose")]
    assert review.list_orphans() == review.list_conflicts() == []


def test_frozen_project_exports_released_bytes(review, tmp_path):
    review.export(tmp_path / "export")
    for expected in (FIXTURES / "review/export").iterdir():
        assert (tmp_path / "export" / expected.name).read_bytes() == expected.read_bytes()


def test_frozen_project_finetunes_and_keeps_decisions(review):
    decisions = list_reviewed(review)
    review.start_finetuning()
    status = review.finetuner.wait()
    assert status.stage == "done", status
    assert list_reviewed(review) == decisions
    assert postil.load(review.predictor.finetuned_path).tag("di salko dolet.")[1].lemma == "Selke"
