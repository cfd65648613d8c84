"""The `norm` field: the default system's lemmatizer, with normalized forms in place of lemmas."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from postil.fields import NORM
from postil.models.model import Model
from postil.models.serialization import build_lexicon_entries, load_lexicon
from postil.pipeline.batch import BatchPredictions, TokenBatch
from postil.pipeline.lexicon import CorpusLexicon
from postil.pipeline.onnx_session import OnnxSession
from postil.systems.default.inference.edit_lemmatizer import EditLemmatizer
from postil.systems.default.inference.lemma_ranker import LemmaQueries, MlpRanker, RankingLemmatizer
from postil.systems.default.inference.system import load_rankers, serialize_rankers
from postil.systems.default.inference.vocabulary import FormVocabulary
from postil.tagsets.tagset import Tagset
from postil.text.normalization import Case, fold_form, get_case
from postil.utils.onnx_shapes import read_initializer_shapes
from postil.utils.ragged import IntArray, factorize_items


class Normalizer(NamedTuple):
    ranking: RankingLemmatizer
    """Its lexicon's lemmas are the normalized forms, in lower case."""
    fields: tuple[str, ...] = (NORM,)

    @classmethod
    def from_parts(
        cls, lexicon: CorpusLexicon, tagset: Tagset, generator: EditLemmatizer, ranker: MlpRanker
    ) -> "Normalizer":
        no_embeddings = np.zeros((1, 1), np.int8), np.ones(1)
        return cls(RankingLemmatizer(lexicon, tagset, generator, *no_embeddings, ranker, ranker))

    def build_queries(self, forms: list[str], tag_ids: IntArray) -> LemmaQueries:
        """Return a query per form. A tag that fine-tuning has added counts as the first tag."""
        unique_forms, form_ids = factorize_items(map(fold_form, forms))
        return LemmaQueries(
            unique_forms=unique_forms,
            form_ids=form_ids,
            tag_ids=np.where(tag_ids < len(self.ranking.tagset), tag_ids, 0),
            tag_probs=np.ones(len(forms)),
            contexts=np.zeros((len(forms), 1)),
            has_input_pos=np.zeros(len(forms), bool),
        )

    def apply(self, batch: TokenBatch, predictions: BatchPredictions) -> None:
        """Normalize each word that has a letter. It is capitalized if its form or lemma is."""
        norms = np.array(batch.forms, object)
        has_letter = np.array([any(map(str.isalpha, form)) for form in batch.unique_forms], bool)
        if len(words := np.flatnonzero(has_letter[batch.form_ids])):
            forms = norms[words].tolist()
            ranked = self.ranking.rank(self.build_queries(forms, predictions.tag_ids[words]))
            best = self.ranking.get_lemmas(ranked, ranked.best_rows)
            norms[words] = list(map(_restore_case, best, forms, predictions.lemmas[words]))
        predictions.columns[NORM] = norms

    def to_entries(self) -> dict[str, Any]:
        generator = self.ranking.edit_lemmatizer
        settings = {"alphabet": generator.vocabulary.alphabet, "edits": generator.edits}
        return build_lexicon_entries(self.ranking.lexicon) | {
            "generator.json": settings,
            "generator.onnx": generator.session.serialized,
            "rankers.json": serialize_rankers([self.ranking.ranker]),
        }


def get_first_parts(tagset: Tagset, tag_count: int) -> Tagset:
    """Return the first `tag_count` tags as single words: a contraction has one normalized form."""
    return Tagset(tagset.layers, [tag[:1] for tag in tagset.tags[:tag_count]], 0)


def load_normalizer(entries: Mapping[str, Any], model_tagset: Tagset) -> Normalizer:
    """Invert `Normalizer.to_entries`. Raise ValueError if the entries disagree."""
    settings, shapes = entries["generator.json"], read_initializer_shapes(entries["generator.onnx"])
    vocabulary, edits = FormVocabulary(settings["alphabet"], [], 2), settings["edits"]
    tagset = get_first_parts(model_tagset, shapes["network.tags"][0])
    sizes = {"letters": vocabulary.char_count, "edits.bias": len(edits), "tags": len(tagset)}
    if any(shapes[f"network.{name}"][0] != size for name, size in sizes.items()):
        raise ValueError("the normalizer's lists do not have the sizes of its network")
    generator = EditLemmatizer(vocabulary, edits, OnnxSession(entries["generator.onnx"]))
    (ranker,) = load_rankers(entries["rankers.json"], "normalizer/rankers.json")
    return Normalizer.from_parts(load_lexicon(entries, tagset), tagset, generator, ranker)


def create_post_processor(model: Model) -> Normalizer | None:
    return model.load_normalizer(lambda entries: load_normalizer(entries, model.annotator.tagset))


def _restore_case(norm: str, form: str, lemma: str | None) -> str:
    if (case := get_case(form)) == Case.UPPER:
        return norm.upper()
    is_title = case == Case.TITLE or (lemma or "")[:1].isupper()
    return norm[:1].upper() + norm[1:] if is_title else norm


class UntaggedSystem:
    """The system of a model that only normalizes."""

    def predict(self, batch: TokenBatch) -> BatchPredictions:
        tag_ids = np.zeros(batch.word_count, np.intp)
        return BatchPredictions.from_tags(tag_ids, np.ones(batch.word_count))

    def to_archive_entries(self) -> dict[str, Any]:
        return {}


def load(*_: object) -> UntaggedSystem:
    return UntaggedSystem()
