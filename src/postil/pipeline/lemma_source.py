"""The values of the `lemma_source` field, and the rule that assigns them."""

from collections.abc import Iterable

import numpy as np

from postil.pipeline.batch import BatchPredictions, TokenBatch
from postil.pipeline.lexicon import CorpusLexicon
from postil.text.normalization import fold_form, is_punctuation
from postil.utils.ragged import BoolArray, FloatArray, ObjectArray

ATTESTED, VARIANT, GENERATED = "attested", "variant", "generated"
"""The corpus has the lemma for this form, has it only for other forms, or lacks it."""
INPUT, USER_LEXICON, UNLISTED = "given", "dictionary", "unlisted"
"""The input or the user lexicon supplied the lemma; or a strict user lexicon has no match."""


def get_lemma_sources(is_attested: BoolArray, is_known: BoolArray) -> ObjectArray:
    """Return each lemma's source, given whether the corpus has it for this form, and at all."""
    return np.array([GENERATED, VARIANT, ATTESTED], object)[np.where(is_attested, 2, is_known)]


def find_lemma_sources(
    lexicon: CorpusLexicon, folded_forms: Iterable[str], lemmas: Iterable[str]
) -> ObjectArray:
    """Look up each pair of `folded_forms` and `lemmas` in `lexicon`, and return its source."""
    lemma_ids = lexicon.get_lemma_ids(lemmas)
    word_indices, entry_ids = lexicon.find_entries(lexicon.get_form_ids(list(folded_forms)))
    is_attested = np.zeros(len(lemma_ids), bool)
    is_attested[word_indices[lexicon.entry_lemma_ids[entry_ids] == lemma_ids[word_indices]]] = True
    return get_lemma_sources(is_attested, lemma_ids >= 0)


def set_network_lemmas(
    predictions: BatchPredictions,
    batch: TokenBatch,
    lexicon: CorpusLexicon,
    lemmas: ObjectArray,
    probs: FloatArray,
) -> None:
    """Set `lemmas` and their sources. Punctuation that `lexicon` lacks is copied as its lemma."""
    forms = np.array(batch.unique_forms, object)
    folded_forms = np.array(list(map(fold_form, forms)), object)
    is_unknown = lexicon.get_form_ids(folded_forms.tolist()) < 0
    is_copied = (is_unknown & np.array(list(map(is_punctuation, forms)), bool))[batch.form_ids]
    lemmas = np.where(is_copied, forms[batch.form_ids], lemmas)
    sources = find_lemma_sources(lexicon, folded_forms[batch.form_ids], lemmas)
    sources[is_copied] = GENERATED
    predictions.set_lemmas(lemmas, np.where(is_copied, 1, probs), sources)
