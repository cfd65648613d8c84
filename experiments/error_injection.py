"""Injecting wrong labels into annotated sentences."""

import random
from collections import Counter, defaultdict

from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import extract

import postil
from postil.fields import TAG_LAYERS
from postil.formats import list_input_files

ERROR_RATE = 0.01


def read_documents(path, columns):
    return [postil.read(file, columns=columns) for file in list_input_files([path])]


class ErrorInjector:
    """Each `sample_*` method returns a wrong analysis of a word, or None if there is none."""

    def __init__(self, sentences, seed):
        self.rng = random.Random(seed)
        self.error_count = max(round(ERROR_RATE * sum(map(len, sentences))), 1)
        self.tokens = [
            token
            for sentence in sentences
            for token in sentence
            if len(token.analyses) == 1 and token.pos and token.lemma and token.form.isalpha()
        ]
        self.words = [token.analyses[0] for token in self.tokens]
        self.form_to_words = defaultdict(list)
        for token, word in zip(self.tokens, self.words, strict=True):
            self.form_to_words[token.form.lower()].append(word)
        self.lemma_counts = Counter(word.lemma for word in self.words)
        self.tag_counts = Counter(map(_format_tag, self.words))
        self.tag_to_word = {_format_tag(word): word for word in self.words}

    def inject_errors(self, samplers):
        """Corrupt tokens with each of `samplers` in turn; return their gold analyses by `id`."""
        originals = {}
        for token in self.rng.sample(self.tokens, len(self.tokens)):
            sampler, (word,) = samplers[len(originals) % len(samplers)], token.analyses
            corrupted = sampler(self, token.form, word)
            if corrupted is not None and corrupted != word:
                token.analyses, originals[id(token)] = (corrupted,), word
            if len(originals) == self.error_count:
                break
        return originals

    def sample_random_tag(self, form, word):
        return _copy_tag(self.rng.choice(self.words), word)

    def sample_random_lemma(self, form, word):
        return word._replace(lemma=self.rng.choice(self.words).lemma)

    def sample_similar_tag(self, form, word):
        """The result usually differs in a single feature."""
        tag = self._sample_neighbour(_format_tag(word), self.tag_counts)
        return tag and _copy_tag(self.tag_to_word[tag], word)

    def sample_similar_lemma(self, form, word):
        lemma = self._sample_neighbour(word.lemma, self.lemma_counts)
        return lemma and word._replace(lemma=lemma)

    def sample_homograph(self, form, word):
        """Return the tag and lemma of another occurrence of `form`."""
        others = [other._replace(form=word.form) for other in self.form_to_words[form.lower()]]
        others = [other for other in others if other != word]
        return self.rng.choice(others) if others else None

    def sample_tag_typo(self, form, word):
        layers = [layer for layer in TAG_LAYERS if getattr(word, layer) not in (None, "_")]
        layer = self.rng.choice(layers)
        return word._replace(**{layer: self._insert_typo(getattr(word, layer))})

    def sample_lemma_typo(self, form, word):
        return word._replace(lemma=self._insert_typo(word.lemma))

    def _insert_typo(self, label):
        """Duplicate or delete a character, or transpose it with the next."""
        index = self.rng.randrange(len(label))
        bigram = label[index : index + 2]
        replacement = self.rng.choice([bigram[0] + bigram, bigram[1:], bigram[::-1]])
        return label[:index] + replacement + label[index + 2 :] or label

    def _sample_neighbour(self, label, counts):
        """Sample one of the five labels nearest in edit distance, weighted by `counts`."""
        nearest = extract(label, list(counts), scorer=Levenshtein.distance, limit=6)
        others = [other for other, _, _ in nearest if other != label]
        return self.rng.choices(others, [counts[other] for other in others])[0] if others else None


ERROR_TYPES = {
    "random": (ErrorInjector.sample_random_tag, ErrorInjector.sample_random_lemma),
    "realistic": (
        ErrorInjector.sample_similar_tag,
        ErrorInjector.sample_similar_lemma,
        ErrorInjector.sample_homograph,
    ),
    "typing": (ErrorInjector.sample_tag_typo, ErrorInjector.sample_lemma_typo),
}


def _format_tag(word):
    return " ".join(label or "" for label in word.get_labels(TAG_LAYERS))


def _copy_tag(source, word):
    return source._replace(lemma=word.lemma, form=word.form)
