"""Adapting a model's weights to a corpus with another tagset and other lemmas.

The encoders carry over. Each new tag starts as the mixture of the source tags that are predicted
for its words, and nothing that would output the source's labels is kept.
"""

import unicodedata

import numpy as np

from postil.nn import quantization
from postil.nn.quantization import ROOT_NAME, Initializers, get_member_name
from postil.pipeline.batch import TokenBatch
from postil.systems.default import export
from postil.systems.default.inference.edit_lemmatizer import COPY, COPY_UPPER, EditLemmatizer
from postil.systems.default.inference.system import DefaultSystem
from postil.training.corpus import TrainingCorpus
from postil.utils.ragged import FloatArray, IntArray

MAX_EXAMPLES_PER_TAG = 200


class WeightTransfer:
    def __init__(self, source: DefaultSystem, corpus: TrainingCorpus, max_head_tags: int) -> None:
        self._corpus = corpus
        self._source = source
        self._head_size = max_head_tags
        batch = TokenBatch(corpus.forms, corpus.form_ids, corpus.sentence_lengths)
        states = source.run_tagger(batch).output.hidden_states
        mixtures = []
        for tag_id in range(len(corpus.tagset)):
            mask = corpus.tag_ids == tag_id
            examples = (states[mask] if mask.any() else states)[:MAX_EXAMPLES_PER_TAG]
            mixtures.append(source.tagger.head_session.run({"states": examples})[0].mean(axis=0))
        self._mixtures: FloatArray = np.stack(mixtures)  # (tag_count, source head size)

    def adapt_tagger_weights(self) -> Initializers:
        weights, mixtures = export.read_tagger_weights(self._source), self._mixtures
        if len(mixtures) > self._head_size:  # The tail class follows the head's tags.
            mixtures = np.insert(mixtures, self._head_size, mixtures[self._head_size :].mean(0), 0)
        for index in range(export.count_members(weights)):
            prefix, size = get_member_name(ROOT_NAME, index), mixtures.shape[1]
            weights[f"{prefix}.tag_bias"] = mixtures @ weights[f"{prefix}.tag_bias"][:size]
            weights[f"{prefix}.tags"] = mixtures @ weights[f"{prefix}.tags"][:size]
            weights[f"{prefix}.lemmas"] = weights[f"{prefix}.lemmas"][:0]
        return weights

    def adapt_edit_weights(self, source: EditLemmatizer) -> tuple[list[str], Initializers]:
        """Return the edits that write only characters of the corpus's lemmas, and the weights."""
        chars = {*unicodedata.normalize("NFD", "".join(self._corpus.lemmas)), COPY, COPY_UPPER}
        edit_ids: IntArray = np.flatnonzero([{*edit} <= chars for edit in source.edits])
        weights = quantization.read_initializers([source.session.serialized])
        mixtures = self._mixtures[:, : -1 if self._source.tagger.tail_session else None]
        mixtures = mixtures / np.maximum(mixtures.sum(axis=1, keepdims=True), 1e-9)
        for index in range(export.count_members(weights)):
            prefix = get_member_name(ROOT_NAME, index)
            weights[f"{prefix}.tags"] = mixtures @ weights[f"{prefix}.tags"][: mixtures.shape[1]]
            for name in f"{prefix}.edits", f"{prefix}.edits.scale", f"{prefix}.edits.bias":
                weights[name] = weights[name][..., edit_ids]
        return [source.edits[edit_id] for edit_id in edit_ids], weights
