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

import postil
from postil import Analysis, InputError
from postil.review.words import OutdatedError


def undo_last(review):
    return review.undo(review.get_progress().undo.id)


def redo_last(review):
    return review.redo(review.get_progress().redo.id)


def test_import_predicts_same_labels_as_model(open_review, toy_model):
    review = open_review("a.txt", TEXT)
    expected = [(t.form, t.analyses, t.confidence) for t in postil.load(toy_model).tag(TEXT)]
    assert [(w.form, w.analyses, w.confidence) for w in list_words(review)] == expected
    assert review.get_progress()[:2] == (0, 18)


def test_queue_starts_with_lowest_confidence_and_empties(open_review):
    review = open_review("a.txt", TEXT + "di xqz baret.")
    assert review.queue(1)[0].word == min(list_words(review), key=lambda word: word.confidence)
    assert sum(1 + others for _, others in review.queue(100)) == 22
    for _ in range(22):
        review.decide(review.queue(1)[0].word.seen)
    assert review.queue(1) == []
    assert review.get_progress()[:3] == (22, 0, 0)


def test_queue_priority_uses_similar_count_and_decisions(open_review):
    def get_queue_head():
        return [(word.form, others) for word, others in review.queue(2)]

    mislabelled = "kuno\tV\tPl\tkunen\n\n" + "baro\tV\tPl\tbaren\n\n" * 3
    review = open_review(
        "a.tsv", "form\tpos\tmorph\tlemma\n" + mislabelled + "dolo\t_\t_\t_\n\n" * 2
    )
    assert get_queue_head() == [("baro", 2), ("kuno", 0)]
    review.decide(find_word(review, "baro").seen)
    assert get_queue_head() == [("kuno", 0), ("baro", 1)]
    review.decide(find_word(review, "baro", 1).seen)
    correct_word(review, "dolo")
    assert get_queue_head() == [("kuno", 0), ("dolo", 0)]


def test_undo_and_redo_work_after_reopening(open_review):
    review = open_review("a.txt", TEXT)
    before = list_words(review)
    correct_word(review, "baro")
    split_word(review, "zem", 2)
    join_word(review, "kunir")
    after = [(word.form, word.analyses, word.status) for word in list_words(review)]
    assert get_text(review).startswith("di baro baret ze m dolo . di kunirgastant ze")

    review = open_review("a.txt")
    assert review.get_progress().undo.description == "join “kunir” and “gastant”"
    assert [review.get_word(undo_last(review)).form for _ in range(3)] == ["kunir", "zem", "baro"]
    assert [w._replace(revision=0) for w in list_words(review)] == [
        w._replace(revision=0) for w in before
    ]
    assert review.get_progress().undo is None
    for _ in range(3):
        redo_last(review)
    assert [(word.form, word.analyses, word.status) for word in list_words(review)] == after

    undo_last(review)
    correct_word(review, "dolo")
    assert review.get_progress().redo is None


def test_decide_with_similar_occurrences_is_one_action(open_review):
    review = open_review("a.txt", "di baro baret.\n" * 2 + "di Baro moret.\ndi kuno baret.\n")
    first = find_word(review, "baro")
    occurrences = review.find_similar(first.seen, [Analysis("N", "Pl", lemma="baro")])
    assert [(review.get_word(c.version.id).form, c.is_likely) for c in occurrences] == [
        ("baro", False),
        ("Baro", False),
    ]
    assert [occurrence.is_likely for occurrence in review.find_similar(first.seen)] == [True, False]
    assert list_reviewed(review) == []

    review.decide(first.seen, [NAME], [occurrence.version for occurrence in occurrences])
    assert list_reviewed(review) == [("baro", "Baro"), ("baro", "Baro"), ("Baro", "Baro")]
    undo_last(review)
    assert list_reviewed(review) == []


def test_find_similar_omits_reviewed_words(open_review):
    review = open_review("a.txt", "di baro baret.\n" * 3)
    review.decide(find_word(review, "baro", 1).seen)
    (occurrence,) = review.find_similar(find_word(review, "baro").seen, [NAME])
    assert occurrence.version == find_word(review, "baro", 2).seen


def test_outdated_version_is_rejected_without_changes(open_review):
    first, other = open_review("a.txt", TEXT), open_review("a.txt")
    stale, second = find_word(first, "baro").seen, find_word(first, "baro", 1).seen
    correct_word(first, "dolo")
    last = first.get_progress().undo.id
    correct_word(other, "baro")
    for attempt in (
        lambda: first.decide(stale),
        lambda: first.decide(second, None, [stale]),
        lambda: first.split(stale, 1),
        lambda: first.undo(last),
    ):
        with pytest.raises(OutdatedError):
            attempt()
    assert list_reviewed(first) == [("baro", "Baro"), ("dolo", "Baro")]


def test_choices_and_variants_include_earlier_decisions(open_review):
    review = open_review("a.txt", TEXT)
    correct_word(review, "baro", index=1)
    word = find_word(review, "baro")
    choices = review.list_choices(word)
    assert (choices[0].analyses, choices[0].decision_count) == ((NAME,), 1)
    assert word.analyses not in [choice.analyses for choice in choices]
    assert word.analyses in [
        choice.analyses for choice in review.list_choices(find_word(review, "baro", 1))
    ]
    assert {variant.form for variant in review.list_variants(word)} == {"baro", "barir"}
    assert review.list_variants(find_word(review, "baro", 1)) == [("baro", 0, 1)]
    count, lines = review.build_concordance("BARO", 2)
    assert (count, [line.status for line in lines]) == (3, ["reviewed", "predicted"])


def test_complete_label_uses_model_and_decisions(open_review):
    review = open_review("a.txt", TEXT)
    correct_word(review, "baro")
    assert review.complete_label("pos", "n")[:2] == ["N", "NAME"]
    assert set(review.complete_label("lemma", "wip")[:2]) == {"wîpo", "wîpen"}
    assert review.complete_label("morph", "", "PREP")[0] == "--"
    correct_word(review, "dolo", Analysis(" N ", "Sg", lemma="wi\u0302po"))
    assert find_word(review, "dolo").analyses == (Analysis("N", "Sg", lemma="wîpo"),)


@pytest.mark.parametrize(
    ("analyses", "message"),
    [
        ([], "from 1 to 8 parts"),
        ([NAME, Analysis()], "no labels"),
        ([NAME._replace(lemma=" ")], "lemma of 'baro' is empty"),
        ([NAME._replace(pos="A+B")], "Add a part"),
        ([NAME._replace(lemma="a+b"), NAME], "Add a part"),
        ([NAME._replace(lemma="a\0")], "invalid character"),
        ([NAME._replace(lemma="a" * 201)], "at most 200"),
    ],
)
def test_decide_rejects_labels_that_formats_cannot_hold(open_review, analyses, message):
    review = open_review("a.txt", TEXT)
    with pytest.raises(InputError, match=message):
        review.decide(find_word(review, "baro").seen, analyses)
    assert review.get_progress().undo is None


def test_split_and_join_respect_graphemes_and_sentences(open_review):
    review = open_review("a.tokens", "du\u0366ze\nbar o\n\ndi\n")
    for offset in (0, 2, 5, -1):
        with pytest.raises(InputError, match="cannot be split"):
            split_word(review, "du\u0366ze", offset)
    with pytest.raises(InputError, match="neighbours"):
        join_word(review, "bar o")
    split_word(review, "du\u0366ze", 3)
    split_word(review, "bar o", 3)
    join_word(review, "ze")
    assert [word.form for word in list_words(review)] == ["du\u0366", "zebar", "o", "di"]
    assert all(word.analyses for word in list_words(review))


def test_input_labels_are_kept_and_get_model_confidence(open_review):
    table = "form\tpos\tmorph\tlemma\ndi\tART\tSg\tder\nbaro\tV\tPl\tbaren\nbaret\t_\t_\tmine\n"
    review = open_review("a.tsv", table)
    assert [(w.get_label("lemma"), w.status) for w in list_words(review)] == [
        ("der", "given"),
        ("baren", "given"),
        ("mine", "predicted"),
    ]
    assert find_word(review, "baro").confidence < 0.5 < find_word(review, "di").confidence
    assert review.list_choices(find_word(review, "baro"))[0].analyses[0].pos == "N"
    assert find_word(open_review("a.tsv", overwrite=True), "baro").get_label("pos") == "N"


def test_pages_partition_a_long_text(open_review):
    review = open_review("a.txt", TEXT * 30 + "\n" + "baro " * 900)
    (file,) = review.list_files()
    pages = [review.list_words(file, page) for page in range(len(file.page_starts))]
    assert [word for page in pages for word in page] == list_words(review)
    assert max(map(len, pages)) <= 400
    assert [review.get_page_index(page[-1]) for page in pages] == list(range(len(pages)))


def test_find_words_ignores_case_and_accents(open_review):
    review = open_review("a.txt", "di Wîpo baret ze wipo.\n" * 30)
    forms = [review.get_word(word_id).form for word_id in review.find_words("wípo")]
    assert forms == ["Wîpo", "wipo"] * 30
