"""Training a normalizer on the `norm` column of a corpus."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from postil.document import Analyses, Analysis, Sentence, Token
from postil.evaluation.token_scores import annotate_forms
from postil.pipeline.annotator import Annotator
from postil.pipeline.lexicon import CorpusLexicon
from postil.systems.default.config import DefaultRecipe
from postil.systems.default.export import export_edit_networks
from postil.systems.default.inference.edit_lemmatizer import EditLemmatizer
from postil.systems.default.inference.vocabulary import FormVocabulary
from postil.systems.default.network import EditNetwork
from postil.systems.default.training import rankers
from postil.systems.default.training.edit_task import INITIAL_EDITS, EditExamples, EditTask
from postil.systems.normalizer.inference import Normalizer, UntaggedSystem, get_first_parts
from postil.tagsets.tagset import Tagset, extract_tag
from postil.text.normalization import fold_form, normalize_unicode
from postil.training.checkpoint import Checkpoint
from postil.training.corpus import build_sorted_lexicon
from postil.training.holdout import sample_sentences
from postil.training.loop import fit
from postil.training.trainer import Trainer
from postil.utils.ragged import IntArray, factorize_items
from postil.utils.string_index import StringVocabulary

MAX_GENERATOR_FORMS = 40_000
FULL_EPOCH_SLOTS, MIN_EPOCH_FRACTION = 50_000, 1 / 3
"""More examples get fewer epochs than a lemmatizer's, since spellings are easier to learn."""
MAX_RANKER_TOKENS = 20_000


class NormalizerTrainer(Trainer[DefaultRecipe]):
    """Only `train_normalizer` learns anything. `corpus` gives the tagset."""

    recipe_type = DefaultRecipe

    def train(self) -> UntaggedSystem:
        return UntaggedSystem()

    def train_normalizer(self, annotator: Annotator, train: Sequence[Sentence]) -> Normalizer:
        """Train on `train`, and fit the ranker on `dev` under the tags of `annotator`."""
        tagset = get_first_parts(annotator.tagset, len(annotator.tagset))
        lexicon = _build_lexicon(train, annotator.tagset, tagset)
        generator = self._train_generator(lexicon, tagset)
        ranker = rankers.create_prior_ranker(self.seed)
        normalizer = Normalizer.from_parts(lexicon, tagset, generator, ranker)
        pairs = [
            (gold, token)
            for sentence, tokens in annotate_forms(
                annotator.annotate, sample_sentences(self.dev, MAX_RANKER_TOKENS)
            )
            for gold, token in zip(sentence.tokens, tokens, strict=True)
            if _is_example(gold)
        ]
        if pairs:
            tag_ids = _find_tag_ids([token.analyses for _, token in pairs], annotator.tagset)
            queries = normalizer.build_queries([gold.form for gold, _ in pairs], tag_ids.clip(0))
            norms = np.array([_get_target(gold) for gold, _ in pairs], object)
            ranker = rankers.fit_ranker(ranker, normalizer.ranking, queries, norms)
        return Normalizer.from_parts(lexicon, tagset, generator, ranker)

    @staticmethod
    def rebuild_lexicon(
        old: Normalizer, sentences: Sequence[Sentence], tagset: Tagset
    ) -> Normalizer:
        """Return `old` with the lexicon of `sentences`, whose tags are in `tagset`."""
        lexicon = _build_lexicon(sentences, tagset, old.ranking.tagset)
        return Normalizer(replace(old.ranking, lexicon=lexicon))

    def _train_generator(self, lexicon: CorpusLexicon, tagset: Tagset) -> EditLemmatizer:
        forms, config = lexicon.folded_forms, self.recipe.edit_lemmatizer
        alphabet = sorted(char for char, count in Counter("".join(forms)).items() if count > 1)
        vocabulary = FormVocabulary("".join(alphabet), [], 2)
        is_sampled = np.random.default_rng(self.seed).permutation(len(forms)) < MAX_GENERATOR_FORMS
        entries = lexicon.entries[:, is_sampled[lexicon.entry_form_ids]]
        entries[2] = entries[2].clip(0)  # A word without a tag still teaches its spelling.
        sample = CorpusLexicon(forms, lexicon.lemmas, entries, tagset)
        examples = EditExamples(sample, vocabulary, INITIAL_EDITS)
        torch.manual_seed(self.seed)
        network = EditNetwork(vocabulary.char_count, tagset, len(examples.edits), config)
        fraction = np.clip(FULL_EPOCH_SLOTS / len(examples.targets), MIN_EPOCH_FRACTION, 1)
        epochs = config.schedule.epochs * float(fraction)
        schedule = config.schedule.model_copy(update={"epochs": epochs})
        task = EditTask(network, examples, schedule, False, self.device)
        task.name, seconds = "normalizer", (self.deadline - time.monotonic()) * 0.8
        task.choose_batch_size(seconds)
        with self.reporter.track_stage(task.name, None, 0.8) as on_step:
            fit(task, self.seed, seconds, Checkpoint(None, ""), on_step)
        return EditLemmatizer(vocabulary, examples.edits, export_edit_networks([network]))


def _is_example(token: Token) -> bool:
    return bool(token.norm) and any(map(str.isalpha, token.form))


def _get_target(token: Token) -> str:
    return normalize_unicode("NFC", (token.norm or "").lower())


def _find_tag_ids(analyses: list[Analyses], tagset: Tagset) -> IntArray:
    """Return the id of each word's tag, or -1."""
    tag_to_id = {tag: tag_id for tag_id, tag in enumerate(tagset.tags)}
    unique, ids = factorize_items(analyses)
    tags = (extract_tag(parts or (Analysis(),), tagset.layers) for parts in unique)
    return np.array([tag_to_id.get(tag, -1) for tag in tags]).take(ids)


def _build_lexicon(
    sentences: Sequence[Sentence], tagset: Tagset, first_parts: Tagset
) -> CorpusLexicon:
    """Count the triples of folded form, normalized form and tag. Nothing depends on word order."""
    tokens = [token for sentence in sentences for token in sentence.tokens if _is_example(token)]
    forms, form_ids = factorize_items(fold_form(token.form) for token in tokens)
    targets = list(map(_get_target, tokens))
    norms = StringVocabulary(sorted(set(targets)))
    tag_ids = _find_tag_ids([token.analyses for token in tokens], tagset)
    entries = np.stack([form_ids, norms.encode(targets), tag_ids, np.ones_like(tag_ids)])
    return build_sorted_lexicon(forms, list(norms.strings), entries, first_parts)
