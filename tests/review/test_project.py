import os
import shutil
import sqlite3
import stat
import sys
from contextlib import closing

import pytest
from cli_runner import run_cli
from review.utils import (
    TEXT,
    correct_word,
    find_word,
    get_text,
    join_word,
    list_reviewed,
    list_words,
    split_word,
)

import postil
from postil import InputError, ModelError, OutputError, PostilWarning
from postil.review import database

EXTRA_TEXT = "di rosir salant ze wîpo.\ndi hulo funet zem nido.\n"


def read_lemmas(path):
    return [token.lemma for sentence in postil.read(path) for token in sentence]


def test_newer_project_is_rejected_unchanged(open_review, tmp_path):
    path = open_review("a.txt", TEXT).project.path
    assert path == tmp_path / "a.txt.postil-review"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"version 99.*Upgrade postil"):
        open_review("a.txt")
    assert path.read_bytes() == before


def test_migration_is_atomic(open_review, monkeypatch):
    correct_word(open_review("a.txt", TEXT), "baro")
    released, script = database.MIGRATIONS, "ALTER TABLE words ADD COLUMN remark TEXT"
    monkeypatch.setattr(database, "MIGRATIONS", [*released, f"{script}; NONSENSE"])
    with pytest.raises(sqlite3.OperationalError):
        open_review("a.txt")
    monkeypatch.setattr(database, "MIGRATIONS", [*released, script])
    review = open_review("a.txt")
    assert list_reviewed(review) == [("baro", "Baro")]
    with review.project.begin_read() as db:
        assert db.execute("PRAGMA user_version").fetchone() == (len(released) + 1,)


def test_other_files_are_rejected_as_projects(open_review, tmp_path):
    text_file, other_database = tmp_path / "text_file", tmp_path / "other.db"
    text_file.write_text("Some text_file of mine.")
    with closing(sqlite3.connect(other_database)) as db:
        db.execute("CREATE TABLE mine (x)")
    for path in (text_file, other_database):
        before = path.read_bytes()
        with pytest.raises(InputError, match="not a review project"):
            open_review("a.txt", TEXT, project=path)
        assert path.read_bytes() == before
    with pytest.raises(OutputError, match="--project"):
        open_review("a.txt", project=tmp_path / "nowhere" / "a.postil-review")


def test_failed_open_leaves_no_project(open_review, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        open_review("missing.txt")
    with pytest.raises(InputError, match="--encoding"):
        open_review("a.txt", "di wîpo".encode("cp1252"))
    with pytest.raises(ModelError):
        open_review("a.txt", model="klingon")
    assert [path.name for path in tmp_path.iterdir()] == ["a.txt"]
    assert get_text(open_review("a.txt", encoding="cp1252")) == "di wîpo"
    assert b"w\xc3\xaepo" in open_review("a.txt", model=None).download().content


def test_reload_keeps_decisions_and_token_edits(open_review):
    review = open_review("a.txt", TEXT + EXTRA_TEXT)
    correct_word(review, "baro", index=1)
    correct_word(review, "hulo")
    split_word(review, "rosir", 3)
    correct_word(review, "ros")
    join_word(review, "lanto")
    review = open_review("a.txt", "di baro salet.\n" + TEXT.replace("dolo", "dolir") + EXTRA_TEXT)
    assert list_reviewed(review) == [("baro", "Baro"), ("ros", "Baro"), ("hulo", "Baro")]
    assert find_word(review, "baro", 2).status == "reviewed"
    assert "di lantomoret zem baro . di ros ir salant" in get_text(review)
    assert review.list_orphans() == []


def test_reload_follows_moved_passage(open_review):
    review = open_review("a.txt", TEXT + EXTRA_TEXT)
    correct_word(review, "hulo")
    correct_word(review, "kunir")
    assert [form for form, _ in list_reviewed(open_review("a.txt", EXTRA_TEXT + TEXT))] == [
        "hulo",
        "kunir",
    ]


def test_orphaned_decision_returns_with_its_passage(open_review):
    correct_word(open_review("a.txt", TEXT + EXTRA_TEXT), "hulo")
    review = open_review("a.txt", TEXT)
    assert list_reviewed(review) == []
    assert [orphan[:4] for orphan in review.list_orphans()] == [("a.txt", "di", "hulo", "funet")]
    review = open_review("a.txt", EXTRA_TEXT + TEXT)
    assert (list_reviewed(review), review.list_orphans()) == ([("hulo", "Baro")], [])


def test_orphaned_decision_returns_with_its_form(open_review):
    correct_word(open_review("a.txt", TEXT), "kunir")
    assert list_reviewed(open_review("a.txt", TEXT.replace("kunir", "kuno"))) == []
    assert list_reviewed(open_review("a.txt", TEXT)) == [("kunir", "Baro")]


def test_export_reloads_changed_source(open_review, tmp_path):
    review = open_review("a.txt", TEXT)
    correct_word(review, "kunir")
    (tmp_path / "a.txt").write_text(EXTRA_TEXT + TEXT, "utf-8")
    assert review.tracker.has_changes()
    review.export(tmp_path / "out.tsv")
    lemmas = read_lemmas(tmp_path / "out.tsv")
    assert (len(lemmas), lemmas.index("Baro")) == (30, 19)


@pytest.mark.parametrize("source_state", ["deleted", "broken"])
def test_project_without_readable_source_uses_stored_copy(open_review, tmp_path, source_state):
    review = open_review("a.xml", f"<TEI><text><body><p>{TEXT}</p></body></text></TEI>")
    correct_word(review, "kunir")
    expected = review.download().content
    if source_state == "deleted":
        (tmp_path / "a.xml").unlink()
    else:
        (tmp_path / "a.xml").write_text("<TEI><text><body><p>di baro</body></TEI>")
    for name in ("a.xml", "a.xml.postil-review"):
        with pytest.warns(PostilWarning, match="a.xml"):
            _, content, warnings = open_review(name).download()
        assert content == expected
        assert "a.xml" in warnings[0]


def test_renamed_or_moved_source_finds_project(open_review, tmp_path):
    correct_word(open_review("old/a.txt", TEXT), "kunir")
    (tmp_path / "old/a.txt").rename(tmp_path / "old/b.txt")
    assert list_reviewed(open_review("old/b.txt")) == [("kunir", "Baro")]
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    assert open_review("new/a.txt.postil-review").tracker.path == tmp_path / "new/b.txt"
    review = open_review("c.txt", TEXT + EXTRA_TEXT, project=tmp_path / "old/a.txt.postil-review")
    assert list_reviewed(review) == [("kunir", "Baro")]
    assert review.download().name == "c-reviewed.tsv"


def test_directory_tracks_new_and_renamed_files(open_review, tmp_path):
    directory = tmp_path / "texts"
    (directory / "late").mkdir(parents=True)
    (directory / "a.txt").write_text(TEXT, "utf-8")
    correct_word(open_review("texts"), "kunir")
    (directory / "a.txt").rename(directory / "late/z.txt")
    (directory / "late/z.tsv").write_text("form\tlemma\nhulo\t_\n", "utf-8")
    review = open_review("texts")
    assert [file.name for file in review.list_files()] == ["late/z.tsv", "late/z.txt"]
    with pytest.raises(OutputError, match="outside texts"):
        review.export(directory / "out")
    review.export(tmp_path / "out")
    assert "Baro" in read_lemmas(tmp_path / "out/late/z.txt.tsv")
    assert len(read_lemmas(tmp_path / "out/late/z.tsv")) == 1
    assert review.download().name == "texts-reviewed.zip"


def test_export_in_place_keeps_word_states(open_review, tmp_path):
    review = open_review("a.tsv", "form\tlemma\ndi\tmine\nbaro\t_\nzemdolo\t_\nbaret\t_\n")
    correct_word(review, "baro")
    split_word(review, "zemdolo", 3)
    correct_word(review, "dolo")
    expected = [(word.form, word.input_labels, word.status) for word in list_words(review)]
    review.export(tmp_path / "a.tsv")
    exported = (tmp_path / "a.tsv").read_bytes()
    review = open_review("a.tsv")
    assert [(word.form, word.input_labels, word.status) for word in list_words(review)] == expected
    assert review.list_orphans() == []
    assert review.download().content.split(b"\n")[2] == exported.split(b"\n")[2]


def test_new_model_retags_and_keeps_decisions(open_review):
    review = open_review("a.txt", "di baro baret unde der kuno.")
    correct_word(review, "baro")
    review = open_review("a.txt", model="middle-high-german")
    assert find_word(review, "unde").get_label("pos") == "KON"
    assert list_reviewed(review) == [("baro", "Baro")]


def test_export_onto_unreadable_source_is_refused(open_review, tmp_path):
    open_review("a.xml", f"<TEI><text><body><p>{TEXT}</p></body></text></TEI>")
    (path := tmp_path / "a.xml").write_text(edited := "<TEI><text><body><p>di baro</body></TEI>")
    result = run_cli("review", path, "-o", path, "--force")
    assert (result.returncode, path.read_text()) == (1, edited)
    assert "Fix the source" in result.stderr


def test_export_never_replaces_project_or_model(open_review, toy_model):
    review = open_review("a.txt", TEXT)
    for path in (review.project.path, toy_model, review.tracker.path):
        before = path.read_bytes()
        with pytest.raises(OutputError, match="replace this input"):
            review.export(path, force=True)
        assert path.read_bytes() == before


def test_export_to_directory_keeps_changed_outputs_unless_forced(open_review, tmp_path):
    open_review("texts/a.txt", TEXT, project=tmp_path / "other.postil-review")
    review, output = open_review("texts"), tmp_path / "out/a.tsv"
    for _ in range(2):
        review.export(output.parent)
    output.write_text("corrected by hand")
    with pytest.raises(OutputError, match=r"a\.tsv.*was changed"):
        review.export(output.parent)
    assert output.read_text() == "corrected by hand"
    review.export(output.parent, force=True)
    assert len(read_lemmas(output)) == 18


def test_renamed_and_edited_source_finds_project(open_review, tmp_path):
    correct_word(open_review("a.txt", TEXT), "kunir")
    (tmp_path / "a.txt").unlink()
    assert list_reviewed(open_review("other.txt", EXTRA_TEXT)) == []
    review = open_review("b.txt", TEXT.replace("dolo", "nido") + "di salet.")
    assert list_reviewed(review) == [("kunir", "Baro")]


def test_directory_recognizes_edited_rename_and_removes_missing_text(open_review, tmp_path):
    directory = tmp_path / "texts"
    directory.mkdir()
    (directory / "a.txt").write_text(TEXT, "utf-8")
    (directory / "b.txt").write_text(EXTRA_TEXT, "utf-8")
    review = open_review("texts")
    correct_word(review, "kunir")
    correct_word(review, "hulo")
    with pytest.raises(InputError, match="not a missing text"):
        review.remove_file("b.txt")
    for name in ("a.txt", "b.txt"):
        (directory / name).unlink()
    (directory / "c.txt").write_text(TEXT.replace("dolo", "nido"), "utf-8")
    with pytest.warns(PostilWarning, match="b.txt is missing"):
        review.reload_sources()
    review.remove_file("b.txt")
    review = open_review("texts")
    assert [file.name for file in review.list_files()] == ["c.txt"]
    assert (list_reviewed(review), review.get_progress()[:2]) == ([("kunir", "Baro")], (1, 17))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_project_is_no_more_readable_than_its_source(open_review, tmp_path):
    (tmp_path / "a.txt").write_text(TEXT, "utf-8")
    (tmp_path / "a.txt").chmod(0o400)
    assert stat.S_IMODE(open_review("a.txt").project.path.stat().st_mode) == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not Unicode")
def test_latin1_file_name_is_rejected_with_its_bytes(open_review, tmp_path):
    name = os.fsdecode("rôse.txt".encode("latin-1"))
    for path in (f"texts/{name}", "texts"):
        with pytest.raises(InputError, match=r"r\\xf4se.txt: The file name is not UTF-8"):
            open_review(path, TEXT if path != "texts" else None)
    assert [path.name for path in (tmp_path / "texts").iterdir()] == [name]
