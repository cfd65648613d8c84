"""Turning suspected errors into findings, each with its location, context and reason."""

from collections.abc import Iterator, Sequence

import numpy as np

from postil.auditing.features import CandidateFeatureExtractor, SuspectedErrors
from postil.auditing.findings import Finding, format_location
from postil.auditing.gold import NO_LABEL
from postil.document import Token, has_fixed_words
from postil.fields import LEMMA, TAG
from postil.utils.ragged import IntArray, compute_segment_ids, compute_segment_starts

CONTEXT_WORDS = 6
MAX_PRINTED_ODDS = 1000
_CONTEXT_DESCRIPTIONS = {
    "five_gram": "Between the same four words",
    "trigram": "Between the same two words",
    "form_lemma": "With this lemma",
    "form_pos": "As this part of speech",
    "form": "Elsewhere",
}
"""The contexts that a reason may cite, most specific first."""


class FindingBuilder:
    def __init__(self, extractor: CandidateFeatureExtractor, sentence_files: Sequence[str]) -> None:
        self._extractor, self._gold, self._files = extractor, extractor.gold, sentence_files
        self._sentence_starts = compute_segment_starts(self._gold.sentence_lengths)
        self._sentence_ids = compute_segment_ids(self._gold.sentence_lengths)

    def build_findings(self, errors: SuspectedErrors) -> Iterator[Finding]:
        gold, indices, is_tag = self._gold, errors.word_indices, errors.is_tag
        tags, lemmas = gold.format_labels(TAG), gold.format_labels(LEMMA)
        tag_ids = np.where(is_tag, errors.label_ids, NO_LABEL)
        lemma_ids = np.where(is_tag, self._suggest_lemmas(indices, tag_ids), errors.label_ids)
        reasons = np.empty(len(indices), object)
        for field, mask in (TAG, is_tag), (LEMMA, ~is_tag):
            reasons[mask] = [*self._build_reasons(field, indices[mask], errors.label_ids[mask])]
        for rank, index in enumerate(indices.tolist()):
            sentence_id, token = self._sentence_ids[index], self._find_token(index)
            start = self._sentence_starts[sentence_id]
            end = start + gold.sentence_lengths[sentence_id]
            yield Finding(
                score=round(float(errors.scores[rank]), 4),
                file=self._files[sentence_id],
                line=token.line,
                text=gold.sentences[sentence_id].text_id,
                left=" ".join(gold.forms[max(start, index - CONTEXT_WORDS) : index]),
                form=gold.forms[index],
                right=" ".join(gold.forms[index + 1 : min(end, index + 1 + CONTEXT_WORDS)]),
                tag=tags[gold.label_ids[TAG][index]] or None,
                suggested_tag=tags[tag_ids[rank]] or None,
                lemma=lemmas[gold.label_ids[LEMMA][index]] or None,
                suggested_lemma=lemmas[lemma_ids[rank]] or None,
                why=reasons[rank],
                ref=token.ref,
                token=token,
            )

    def _find_token(self, word_index: int) -> Token:
        sentence_id = int(self._sentence_ids[word_index])
        tokens = self._gold.sentences[sentence_id].tokens
        ends = np.cumsum([len(token.analyses) if has_fixed_words(token) else 1 for token in tokens])
        offset = word_index - self._sentence_starts[sentence_id]
        return tokens[int(np.searchsorted(ends, offset, "right"))]

    def _suggest_lemmas(self, indices: IntArray, tag_ids: IntArray) -> IntArray:
        """Return the predicted lemma where the gold lemma never has the POS of `tag_ids`."""
        extractor, predictions = self._extractor, self._extractor.predictions
        gold_ids, lemma_ids = (x.label_ids[LEMMA][indices] for x in (self._gold, predictions))
        pos_ids = extractor.tag_pos_ids[tag_ids]
        mask = extractor.lemma_pos_groups.count_occurrences(indices, pos_ids) == 0
        mask &= pos_ids != extractor.tag_pos_ids[self._gold.label_ids[TAG][indices]]
        mask &= predictions.probs[LEMMA][indices] > 0.5
        mask &= (gold_ids != NO_LABEL) & (gold_ids != lemma_ids)
        return np.where(mask, lemma_ids, NO_LABEL)

    def _build_reasons(self, field: str, indices: IntArray, label_ids: IntArray) -> Iterator[str]:
        """Cite the most specific context that favours the suggestion, or else any that has it."""
        groups, gold_ids = self._extractor.groups[field], self._gold.label_ids[field][indices]
        citations, best_ranks = [""] * len(indices), np.zeros(len(indices), int)
        for context in filter(groups.__contains__, _CONTEXT_DESCRIPTIONS):
            counts = groups[context].count_occurrences(indices, label_ids)
            gold_counts = groups[context].count_occurrences(indices, gold_ids)
            examples = groups[context].find_examples(indices, label_ids).tolist()
            ranks = (counts > 0).astype(int) + (counts > gold_counts)
            for i in np.flatnonzero(ranks > best_ranks).tolist():
                best_ranks[i], file = ranks[i], self._files[self._sentence_ids[examples[i]]]
                location = format_location(file, self._find_token(examples[i]).line)
                citations[i] = (
                    f"{_CONTEXT_DESCRIPTIONS[context]}, the form has the suggested {field} "
                    f"{_format_times(counts[i])} (see {location}) "
                    f"and this one {_format_times(gold_counts[i])}."
                )
        is_unique = groups["corpus"].count_occurrences(indices, gold_ids) == 0
        for i, citation in enumerate(citations):
            uniqueness = f"No other word has this {field}." if is_unique[i] else ""
            prediction = self._describe_prediction(field, indices[i], label_ids[i])
            yield " ".join(filter(None, (uniqueness, citation, prediction)))

    def _describe_prediction(self, field: str, word_index: int, label_id: int) -> str:
        predictions = self._extractor.predictions
        if predictions.label_ids[field][word_index] != label_id:
            return ""
        probability = min(predictions.probs[field][word_index], 0.99)
        reason = f"A model of the other sentences suggests it, at {probability:.0%}"
        if field == TAG and (odds := predictions.tag_odds[word_index]) >= 2:
            ratio = f"{odds:.0f}" if odds < MAX_PRINTED_ODDS else f"over {MAX_PRINTED_ODDS:,}"
            reason += f", and finds it {ratio} times likelier"
        return reason + "."


def _format_times(count: float) -> str:
    return {0: "never", 1: "once", 2: "twice"}.get(int(count), f"{count:,.0f} times")
