"""Helpers that conduct a review by word form."""

from postil import Analysis

NAME = Analysis(pos="NAME", morph="Sg", lemma="Baro")
TEXT = "di baro baret zem dolo.\ndi kunir gastant ze baro.\ndi lanto moret zem baro.\n"


def list_words(review):
    return [word for file in review.list_files() for word in review.list_words(file)]


def get_text(review):
    return " ".join(word.form for word in list_words(review))


def find_word(review, form, index=0):
    return [word for word in list_words(review) if word.form == form][index]


def correct_word(review, form, *analyses, index=0):
    review.decide(find_word(review, form, index).seen, analyses or [NAME])


def split_word(review, form, offset):
    review.split(find_word(review, form).seen, offset)


def join_word(review, form):
    first = find_word(review, form)
    review.join(first.seen, review.get_context(first)[1][0].seen)


def list_reviewed(review):
    return [
        (word.form, word.get_label("lemma"))
        for word in list_words(review)
        if word.status == "reviewed"
    ]
