"""Consistency of the default system's archive entries with each other."""

import numpy as np

from postil.pipeline.onnx_session import OnnxSession
from postil.systems.default.inference.form_encoder import FormEncoder
from postil.systems.default.inference.lemma_ranker import LEMMA_FEATURES, RankingLemmatizer
from postil.systems.default.inference.tag_reranker import INHERENT_FEATURE_COUNT, TagReranker
from postil.systems.default.inference.tagger import Tagger
from postil.utils.onnx_shapes import read_initializer_shapes


def check_tagger(
    encoder: FormEncoder, tagger: Tagger, tag_count: int, pretrained_shape: tuple[int, ...] | None
) -> None:
    """Raise ValueError unless the vocabulary and the tagset have the sizes of the networks."""
    vocabulary, rows = encoder.vocabulary, _count_rows(encoder.session)
    _check("the alphabet", vocabulary.char_count, rows["network.forms.letters"])
    _check("the word list", len(vocabulary.words), rows["network.forms.words"])
    _check("gram_buckets", vocabulary.ngram_bucket_count, rows["network.forms.grams"])
    output_count = _count_rows(tagger.head_session)["common_tags.bias"]
    if tagger.tail_session:
        output_count += _count_rows(tagger.tail_session)["rare_tags.bias"] - 1
    _check("the tagset", tag_count, output_count)
    rows = _count_rows(tagger.sentence_session)
    sizes = [size for name, size in rows.items() if name.endswith(".hints.linear")]
    _check("pretrained/standard.npy", pretrained_shape, (2, sizes[0]) if sizes else None)


def check_lemmatizer(lemmatizer: RankingLemmatizer, reranker: TagReranker, tagger: Tagger) -> None:
    """Raise ValueError unless the lists and arrays have the sizes that the networks need."""
    generator, tag_count = lemmatizer.edit_lemmatizer, len(lemmatizer.tagset)
    rows = _count_rows(generator.session)
    _check("lemmatizer/edits.json", len(generator.edits), rows["network.edits.bias"])
    _check("the alphabet", generator.vocabulary.char_count, rows["network.letters"])
    _check("the tagset", tag_count, rows["network.tags"])
    rows = _count_rows(tagger.sentence_session)
    size = sum(count for name, count in rows.items() if name.endswith(".context.bias"))
    lemma_count = min(max(len(lemmatizer.embeddings), 1), len(lemmatizer.lexicon.lemmas))
    _check("lemmatizer/vectors.npy", lemmatizer.embeddings.shape, (lemma_count, size))
    _check("lemmatizer/vector_scales.npy", lemmatizer.embedding_scales.shape, (size,))
    _check("arbiter/traits.npy", reranker.inherent_bits.shape, (tag_count,))
    _check("arbiter/weights.json", reranker.inherent_weights.shape, (INHERENT_FEATURE_COUNT,))
    for ranker in lemmatizer.ranker, lemmatizer.gold_pos_ranker:
        features, hidden = len(LEMMA_FEATURES), len(ranker.hidden_bias)
        expected = [(features,), (), (features, hidden), (hidden,), (hidden,)]
        _check("lemmatizer/rankers.json", [array.shape for array in ranker], expected)
    weights = *lemmatizer.ranker, *lemmatizer.gold_pos_ranker, lemmatizer.embedding_scales
    if not all(
        np.isfinite(w).all() for w in (*weights, reranker.weights, reranker.inherent_weights)
    ):
        raise ValueError("a weight of the lemmatizer is not a finite number")


def _count_rows(session: OnnxSession) -> dict[str, int]:
    shapes = read_initializer_shapes(session.serialized)
    return {name: shape[0] for name, shape in shapes.items() if shape}


def _check(name: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise ValueError(f"{name} has size {actual}, but the networks need {expected}")
