"""Decisions across edits of the source."""

import itertools
import random

import pytest
from review.utils import (
    NAME,
    TEXT,
    correct_word,
    find_word,
    get_text,
    join_word,
    list_reviewed,
    list_words,
    split_word,
)

from postil import Analysis

pytestmark = pytest.mark.filterwarnings("ignore::postil.FitWarning")

# Two songs of about 1200, from the Carmina Burana and by Walther von der Vogelweide.
REFRAIN = "seht mich an ,\njungen man !\nlât mich iu gevallen !\n"
VERSE = f"""chrâmer gip die varwe mir ,
diu mîn wengel roete ,
dâ mit ich die jungen man
ân ir danc der minnenliebe noete .
{REFRAIN}minnet tugentlîche man
minneclîche vrouwen !
minne tuot iuch hôch gemuot
unde lât iuch in hôhen êren schouwen .
{REFRAIN}wol dir werlt daz dû bist
alsô vreudenrîche !
ich wil dir sîn undertân
durch dîn liebe immer sicherlîche .
{REFRAIN}"""
OTHER_VERSE = """under der linden an der heide
dâ unser zweier bette was
dâ mugent ir vinden schône beide
gebrochen bluomen unde gras
vor dem walde in einem tal
schône sanc diu nahtegal
ich kam gegangen zuo der ouwe
dô was mîn friedel komen ê
dâ wart ich enpfangen hêre frouwe
daz ich bin saelic iemer mê
kuster mich wol tûsentstunt
seht wie rôt mir ist der munt"""


def reload_text(review, text):
    review.tracker.path.write_text(text, "utf-8")
    review.reload_sources()


def number_words(review, lemmas):
    """Review each unreviewed word with its entry of `lemmas`, which identifies it."""
    with review.project.begin_write():
        for word, lemma in zip(list_words(review), lemmas, strict=False):
            if word.status != "reviewed":
                review.decide(word.seen, [NAME._replace(lemma=str(lemma))])


def list_numbers(review):
    return [w.get_label("lemma") if w.status == "reviewed" else None for w in list_words(review)]


def edit_randomly(lines, rng, build_line, unused_lines):
    """Return `lines`, which are lists of (id, form), after one random edit."""
    lines = [list(line) for line in lines]
    index, size = rng.randrange(len(lines)), rng.randint(1, 3)
    line = lines[index]
    offset, new_word = rng.randrange(len(line)), build_line(rng.choice(OTHER_VERSE.split()))
    match rng.choice(["insert", "delete", "replace", "move"]), rng.choice(["line", "word"]):
        case "insert", "line":
            copy = " ".join(form for _, form in rng.choice(lines))
            lines.insert(index, build_line(rng.choice([copy, unused_lines.pop()])))
        case "delete", "line":
            del lines[index : index + size]
        case "replace", "line":
            lines[index] = build_line(unused_lines.pop())
        case "move", _:
            moved, lines = lines[index : index + size], lines[:index] + lines[index + size :]
            lines[(target := rng.randint(0, len(lines))) : target] = moved
        case "insert", "word":
            line[offset:offset] = new_word
        case "delete", "word":
            del line[offset]
        case "replace", "word":
            line[offset : offset + 1] = new_word
    return [line for line in lines if line]


def format_tokens(text):
    """Return `text` with one token a line, so that only its sentence ends remain."""
    return "".join(form + ("\n\n" if form in ".!" else "\n") for form in text.split())


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("name", "serialize"), [("a.txt", str), ("a.tokens", format_tokens)])
def test_random_edits_never_move_a_decision_to_another_word(open_review, name, serialize, seed):
    def build_line(text):
        return [(str(next(counter)), form) for form in text.split()]

    def format_text(lines):
        return "".join(" ".join(form for _, form in line) + "\n" for line in lines)

    rng, counter = random.Random(seed), itertools.count()
    versions = [[build_line(line) for line in VERSE.splitlines()]]
    review = open_review(name, serialize(VERSE))
    unused_lines = rng.sample(OTHER_VERSE.splitlines(), 12)
    decided_ids = set()
    for _ in range(10):
        old_lines = versions[-1]
        old_ids = [word_id for line in old_lines for word_id, _ in line]
        number_words(review, old_ids)
        decided_ids.update(old_ids)
        if is_undo := len(versions) > 1 and rng.random() < 0.3:
            versions.pop()
        else:
            lines = edit_randomly(old_lines, rng, build_line, unused_lines)
            forms = format_text(lines).split()
            if any(
                forms == format_text(version).split() for version in versions
            ):  # Not observable.
                continue
            versions.append(lines)
        reload_text(review, serialize(format_text(versions[-1])))

        ids = [word_id for line in versions[-1] for word_id, _ in line]
        actual = dict(zip(ids, list_numbers(review), strict=True))
        assert all(lemma in (word_id, None) for word_id, lemma in actual.items())
        orphaned_ids = {orphan.analyses[0].lemma for orphan in review.list_orphans()}
        assert decided_ids <= orphaned_ids | set(actual.values())
        old_texts = format_text(old_lines).splitlines()
        new_texts = format_text(versions[-1]).splitlines()
        for line, text in zip(versions[-1], new_texts, strict=True):
            is_unique = len(line) > 2 and old_texts.count(text) == new_texts.count(text) == 1
            if is_undo or (is_unique and name == "a.txt"):
                assert all(actual[word_id] for word_id, _ in line)


@pytest.mark.parametrize(
    ("old", "new", "orphaned_forms"),
    [
        ("ich wil dir sîn undertân", "ich sol dir wesen undertân", ["wil", "sîn"]),
        ("minnet tugentlîche man", "minnent tugentlîche wîp", ["minnet", "man"]),
        ("diu mîn wengel roete ,", "diu dîn wengel roete ,\ndiu sunne schînet ,", ["mîn"]),
        ("noete .\nseht mich an", "noete .\nseht uns an", ["mich"]),
        ("dâ mit ich die jungen man\n", "dâ mit ich\ndie jungen man ", []),
        (
            "wol dir werlt daz dû bist",
            "wol ûf unde sprich daz wort",
            ["wol", "dir", "werlt", "daz", "dû", "bist"],
        ),
    ],
)
def test_edit_orphans_only_changed_words(open_review, old, new, orphaned_forms):
    review = open_review("a.txt", VERSE)
    number_words(review, range(1000))
    reload_text(review, VERSE.replace(old, new))
    assert [orphan.form for orphan in review.list_orphans()] == orphaned_forms


@pytest.mark.parametrize("kept_index", [0, 1])
def test_deleting_one_of_two_similar_lines_orphans_its_decisions(open_review, kept_index):
    lines = ["di baro baret zem dolo\n", "di baro moret ze lanto\n"]
    review = open_review("a.txt", "".join(lines) + TEXT)
    number_words(review, range(10))
    reload_text(review, lines[kept_index] + TEXT)
    assert list_numbers(review)[:6] == [*(str(5 * kept_index + i) for i in range(5)), None]
    assert len(review.list_orphans()) == 5


def test_deleting_one_of_two_equal_lines_orphans_both_until_undone(open_review):
    line = "di hulo funet.\n"
    review = open_review("a.txt", line * 2 + TEXT)
    number_words(review, range(8))
    reload_text(review, line + TEXT)
    assert (list_reviewed(review), len(review.list_orphans())) == ([], 8)
    reload_text(review, line * 2 + TEXT)
    assert list_numbers(review)[:8] == list(map(str, range(8)))
    reload_text(review, line + line.replace("hulo", "moro") + TEXT)
    assert list_numbers(review)[:8] == [*"01234", None, *"67"]


def test_respelling_every_line_of_a_long_text_keeps_other_words(open_review):
    lines = [f"di baro{index} baret ze dolo.\n" for index in range(1100)]
    review = open_review("a.txt", "".join(lines))
    for form in ("baro0", "baro549", "baro550", "baro1099"):
        correct_word(review, form, NAME._replace(lemma=form))
    reload_text(review, "".join(lines[:9] + lines[12:]).replace(" ze ", " zuo "))
    assert [form == lemma for form, lemma in list_reviewed(review)] == [True] * 4


def test_split_and_join_return_with_their_line(open_review):
    line = "dihulo funet zem ni do.\n"
    review = open_review("a.txt", line + TEXT)
    split_word(review, "dihulo", 2)
    correct_word(review, "hulo")
    join_word(review, "ni")
    reload_text(review, TEXT)
    assert [orphan.form for orphan in review.list_orphans()] == ["di", "hulo", "nido"]
    reload_text(review, TEXT + "di salet.\n")
    reload_text(review, TEXT + line + "di salet.\n")
    assert "di hulo funet zem nido" in get_text(review)
    assert (list_reviewed(review), review.list_orphans()) == ([("hulo", "Baro")], [])
    assert b"\nnido\t" in review.download().content


def test_split_that_is_typed_into_the_source_keeps_its_decisions(open_review):
    review = open_review("a.txt", "dihulo funet.\ndimoro salet.\ndinido dolet.\n")
    for form in ("hulo", "moro", "nido"):
        split_word(review, f"di{form}", 2)
        correct_word(review, form)
    reload_text(review, "dihulo funet.\ndi moro salet.\ndinido dolet.\n")
    assert [form for form, _ in list_reviewed(review)] == ["hulo", "moro", "nido"]


def test_export_names_orphans_until_they_are_dismissed(open_review, tmp_path):
    review = open_review("a.txt", TEXT)
    correct_word(review, "kunir")
    (tmp_path / "a.txt").write_text(TEXT.replace("kunir", "kuno"), "utf-8")
    (warning,) = review.export(tmp_path / "out.tsv")
    assert "a.txt: di [kunir] gastant" in warning
    review.dismiss_orphans()
    assert review.download().warnings == []
    reload_text(review, TEXT)
    assert list_reviewed(review) == [("kunir", "Baro")]


SOURCES = {
    "a.tsv": "form\ndi\nbaro\nbaret\nze\ndolo\n",
    "a.xml": "<TEI><text><body><p>di baro baret ze dolo</p></body></text></TEI>",
    "a.conllu": "".join(
        f"{index}\t{form}" + "\t_" * 8 + "\n"
        for index, form in enumerate(["di", "baro", "baret", "ze", "dolo"], 1)
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_hand_correction_in_source_is_a_conflict_or_a_decision(open_review, tmp_path, name):
    review, path = open_review(name, SOURCES[name]), tmp_path / name
    correct_word(review, "baro")
    review.export(path)
    reload_text(review, path.read_text("utf-8").replace("Baro", "Bär").replace("baren", "bern"))
    assert [word.form for word in review.list_conflicts()] == ["baro"]
    assert list_reviewed(review) == [("baret", "bern")]

    assert f"{name}: baro" in review.export(path)[0]
    assert "Bär" in path.read_text("utf-8")
    review = open_review(name)
    word = find_word(review, "baro")
    choice = review.list_choices(word)[0]
    assert (choice.is_from_source, choice.analyses) == (True, (NAME._replace(lemma="Bär"),))
    review.decide(word.seen, choice.analyses)
    assert list_reviewed(review) == [("baro", "Bär"), ("baret", "bern")]
    review.undo(review.get_progress().undo.id)
    review.decide(review.list_conflicts()[0].seen)
    assert review.export(path) == []
    assert list_reviewed(open_review(name)) == [("baro", "Baro"), ("baret", "bern")]


@pytest.mark.parametrize("overwrite", [False, True])
def test_lemma_typed_into_source_counts_as_reviewed(open_review, overwrite):
    table = "form\tlemma\ndi\t_\nbaro\t_\nbaret\tbaren\n"
    review = open_review("a.tsv", table, overwrite=overwrite)
    correct_word(review, "baret")
    reload_text(review, table.replace("baro\t_", "baro\tBär"))
    assert list_reviewed(review) == [("baro", "Bär"), ("baret", "Baro")]
    reload_text(review, table.replace("baro\t_", "baro\tBär").replace("baren", "bern"))
    assert [word.form for word in review.list_conflicts()] == ["baret"]


def test_older_export_as_source_is_no_hand_correction(open_review):
    review = open_review("a.xml", SOURCES["a.xml"])
    correct_word(review, "baro")
    older_export = review.download().content.decode()
    correct_word(review, "baro", Analysis("N", "Pl", lemma="Bär"))
    correct_word(review, "dolo")
    reload_text(review, older_export)
    assert list_reviewed(review) == [("baro", "Bär"), ("dolo", "Baro")]
    assert find_word(review, "baret").status == "predicted"


def test_hand_correction_under_a_split_is_kept_and_orphans_the_split(open_review):
    table = "form\tlemma\ndihulo\t_\nfunet\t_\n"
    review = open_review("a.tsv", table)
    split_word(review, "dihulo", 2)
    reload_text(review, table.replace("dihulo\t_", "dihulo\tDihulo"))
    assert find_word(review, "dihulo").get_label("lemma") == "Dihulo"
    assert [orphan.form for orphan in review.list_orphans()] == ["di", "hulo"]
