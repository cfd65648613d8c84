"""Pseudo-labelling: training on the tags that another model predicts for unlabelled text."""

from collections.abc import Sequence
from dataclasses import replace

from postil.document import Analyses, Sentence, Token, join_labels
from postil.pipeline.annotator import Annotator
from postil.text.normalization import fold_form
from postil.training.holdout import sample_sentences

MAX_SILVER_RATIO = 4
"""Pseudo-labelled tokens per gold token. More would outweigh the gold annotation."""
MIN_CONFIDENCE = 0.4


def pseudo_label(
    teacher: Annotator, sentences: Sequence[Sentence], gold_token_count: int
) -> list[Sentence]:
    """Return a sample of `sentences` with the teacher's confident tags."""
    sample = sample_sentences(sentences, MAX_SILVER_RATIO * gold_token_count)
    return [
        Sentence([Token(token.form, _get_confident_tag(token)) for token in sentence])
        for sentence in _predict_from_forms(teacher, sample)
    ]


def fill_missing_tags(annotator: Annotator, sentences: Sequence[Sentence]) -> list[Sentence]:
    """Return `sentences` with predicted tags on the unlabelled tokens.

    Users annotate the hard words, and a model trained on those alone would forget the easy ones.
    A prediction that the gold annotation contradicts for a form is never assigned to that form.
    """
    if all(token.analyses for sentence in sentences for token in sentence):
        return list(sentences)
    sentence_pairs = zip(sentences, _predict_from_forms(annotator, sentences), strict=True)
    token_pairs = [list(zip(gold, predicted, strict=True)) for gold, predicted in sentence_pairs]

    def get_key(token: Token) -> tuple[str | None, ...]:
        return fold_form(token.form), token.pos, token.morph

    contradicted = {
        get_key(predicted)
        for pairs in token_pairs
        for gold, predicted in pairs
        for layer in annotator.tagset.layers
        if join_labels(gold.analyses, layer) not in (None, join_labels(predicted.analyses, layer))
    }

    def fill_token(gold: Token, predicted: Token) -> Token:
        if gold.analyses or get_key(predicted) in contradicted:
            return gold
        return replace(gold, analyses=_get_confident_tag(predicted))

    return [Sentence([fill_token(*pair) for pair in pairs]) for pairs in token_pairs]


def _predict_from_forms(annotator: Annotator, sentences: Sequence[Sentence]) -> list[Sentence]:
    unlabelled = (Sentence([Token(token.form) for token in sentence]) for sentence in sentences)
    return list(annotator.annotate(unlabelled))


def _get_confident_tag(token: Token) -> Analyses:
    """Drop the lemma, so that the lexicon holds only attested lemmas."""
    parts = token.analyses if (token.tag_confidence or 0) >= MIN_CONFIDENCE else ()
    return tuple(part._replace(lemma=None) for part in parts)
