"""Map the lemmas of ReM's normalised texts to the spellings of its manuscript texts.

Usage: python harmonise.py TRAIN NORMALISED OUTPUT

Their tags differ too, in ways that no table can map. `postil train --extra` handles those.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator

from rapidfuzz.distance import Indel

import postil
from postil.document import Sentence, Token

DIRECTION_MARKS = re.compile("[<>]")
GAP_MARKS = re.compile(r"\[(!+|\.\.\.)\]")


def remove_editorial_marks(sentences: Iterator[Sentence]) -> Iterator[Sentence]:
    """Drop the marks for lost text, and the arrows that point to a verb's other half."""
    for sentence in sentences:
        for token in sentence:
            token.form, token.norm = GAP_MARKS.sub("", token.form), None
            token.analyses = tuple(
                part._replace(lemma=part.lemma and DIRECTION_MARKS.sub("", part.lemma))
                for part in token.analyses
            )
        if tokens := [token for token in sentence if token.form]:
            yield Sentence(tokens, sentence.text_id)


def build_lemma_mapping(main: list[Token], other: list[Token]) -> dict[str, str]:
    """Map lemmas that are rare in `main` to the similar lemma that it gives the same forms."""
    lemma_counts = defaultdict(Counter)
    for token in main:
        lemma_counts[token.norm, token.pos][token.lemma] += 1
    main_counts, other_counts = (
        Counter(token.lemma for token in tokens) for tokens in (main, other)
    )
    target_counts = defaultdict(Counter)
    for token in other:
        if token.lemma and other_counts[token.lemma] > 8 * main_counts[token.lemma]:
            for lemma, _ in lemma_counts[token.form, token.pos].most_common(1):
                target_counts[token.lemma][lemma] += 1
    mapping = {}
    for lemma, counts in target_counts.items():
        ((target, count),) = counts.most_common(1)
        if (
            target
            and count >= max(0.8 * counts.total(), 0.3 * other_counts[lemma])
            and all(target.count(separator) == lemma.count(separator) for separator in "+/")
            and Indel.normalized_similarity(target, lemma) >= 0.6
        ):
            mapping[lemma] = target
    return mapping


def harmonise_lemmas(main: list[Sentence], other: list[Sentence]) -> None:
    main_tokens, other_tokens = (
        [t for sentence in part for t in sentence] for part in (main, other)
    )
    mapping = build_lemma_mapping(main_tokens, other_tokens)
    for token in other_tokens:
        token.analyses = tuple(
            part._replace(lemma=mapping.get(part.lemma, part.lemma)) for part in token.analyses
        )
    print(f"Mapped {len(mapping):,} lemmas.", file=sys.stderr)


if __name__ == "__main__":
    train, normalised, output = sys.argv[1:]
    sentences = list(remove_editorial_marks(postil.read(normalised).stream()))
    harmonise_lemmas(postil.read(train).sentences, sentences)
    with open(output, "w", encoding="utf-8") as stream:  # noqa: PTH123
        print("form", "pos", "morph", "lemma", sep="\t", file=stream)
        for sentence in sentences:
            for token in sentence:
                labels = token.pos, token.morph, token.lemma
                print(token.form, *(label or "_" for label in labels), sep="\t", file=stream)
            print(file=stream)
