"""An artificial inflected language on which a model trains in seconds.

`di` is an article or a pronoun, depending on its context. `zem` is a contraction. Stems are random,
so another seed gives unknown forms, whose suffixes determine their tags and lemmas.
"""

import random

HEADER = "form\tpos\tmorph\tlemma\n"
_STEMS = ["bar", "dol", "fun", "gast", "hul", "kun", "lant", "mor", "nid", "ros", "sal", "wîp"]


def generate_sentences(sentence_count, seed):
    """Return `sentence_count` lists of (form, pos, morph, lemma)."""
    rng = random.Random(seed)

    def sample_stem():
        if rng.random() < 0.7:
            return rng.choice(_STEMS)
        return "".join(map(rng.choice, ["bdfghklmnrsw", "aeiou", "lnr", "bdgkt"]))

    def sample_noun(number):
        stem = sample_stem()
        return stem + {"Sg": "o", "Pl": "ir"}[number], "N", number, stem + "o"

    def sample_sentence():
        number, verb = rng.choice(["Sg", "Pl"]), sample_stem()
        if rng.random() < 0.3:
            words = [("di", "PRON", number, "er")]
        else:
            words = [("di", "ART", number, "der"), sample_noun(number)]
        words.append((verb + {"Sg": "et", "Pl": "ant"}[number], "V", number, verb + "en"))
        if rng.random() < 0.3:
            words += [("zem", "PREP+ART", "--+Sg", "ze+der"), sample_noun("Sg")]
        elif rng.random() < 0.4:
            words += [("ze", "PREP", "--", "ze"), sample_noun(rng.choice(["Sg", "Pl"]))]
        return [*words, (".", "$_", "--", ".")]

    return [sample_sentence() for _ in range(sentence_count)]


def generate_table(sentence_count, seed, text_count=1):
    """Return a tsv table of `text_count` texts with `sentence_count` sentences each."""
    lines = []
    for text_index in range(text_count):
        lines.append(f'<text id="t{seed}-{text_index}">')
        for sentence in generate_sentences(sentence_count, f"{seed}-{text_index}"):
            lines += [*map("\t".join, sentence), ""]
        lines.append("</text>")
    return HEADER + "\n".join(lines) + "\n"


RECIPE = """
ensemble.tokens = 0

[tagger]
letter_size = 16
filters = [32, 32]
vector_size = 8
form_size = 30
hidden_size = 22
state_size = 32
common_tags = 6
lemma_size = 8
dropout = 0.1
schedule = { rate = 0.015, epochs = 4 }

[speller]
letter_size = 14
tag_size = 8
hidden_size = 22
schedule = { rate = 0.015, epochs = 5 }
"""
"""A small default system. `common_tags` is low, so that both softmax levels are used."""
