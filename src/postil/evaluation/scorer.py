"""Scoring a model, or another tool's output, in one pass over the gold corpus."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from postil.document import Analyses, Sentence, Token
from postil.errors import InputError, UsageError, warn
from postil.evaluation.accumulator import ScoreAccumulator
from postil.evaluation.alignment import TokenAligner
from postil.evaluation.bootstrap import SentenceCounts
from postil.evaluation.results import Evaluation
from postil.evaluation.token_scores import AnnotateFn, OovClassifier, annotate_forms, score_sentence
from postil.formats import Document
from postil.tagsets.parsing import is_foreign
from postil.text.normalization import is_punctuation

EXCLUDABLE_CATEGORIES = ("punctuation", "foreign")
MIN_PLAUSIBLE_PERCENT = 5


@dataclass(frozen=True)
class EvaluatedSystem:
    name: str
    fields: tuple[str, ...]
    source: AnnotateFn | Sequence[Document]
    """A model's annotate function, or a tool's output for the gold tokens."""


@dataclass(frozen=True)
class Scorer:
    gold: Sequence[Document]
    oov_classifier: OovClassifier | None
    excluded: Sequence[str]
    genres: Mapping[str, str] | None

    def __post_init__(self) -> None:
        for category in self.excluded:
            if category not in EXCLUDABLE_CATEGORIES:
                hint = f"Use {' or '.join(EXCLUDABLE_CATEGORIES)}."
                raise UsageError(f"without names the unknown category '{category}'.", hint)

    def evaluate(self, system: EvaluatedSystem, counts: SentenceCounts | None = None) -> Evaluation:
        """Return the evaluation of `system`, and add each sentence's scores to `counts`."""
        accumulator = ScoreAccumulator(self.oov_classifier)
        for file, sentence, tokens in self._iter_outputs(system):
            scores = [
                score
                for score in score_sentence(sentence, tokens, system.fields)
                if score.correctness
                and not (self.excluded and self._is_excluded(score.form, score.gold))
            ]
            accumulator.add_sentence(file, sentence, scores)
            if counts is not None:
                counts.add_sentence(scores)
        evaluation = accumulator.build_evaluation(system.name, self.excluded, self.genres)
        self._check_plausibility(evaluation, system)
        return evaluation

    def _iter_outputs(self, system: EvaluatedSystem) -> Iterator[tuple[str, Sentence, list[Token]]]:
        """Yield (gold file name, gold sentence, predicted tokens)."""
        if callable(system.source):
            for document in self.gold:
                for pair in annotate_forms(system.source, document.stream()):
                    yield document.source.name, *pair
            return
        aligner = TokenAligner(system.source, lambda t: self._is_excluded(t.form, t.analyses))
        for document in self.gold:
            file = document.source.name
            for sentence in document.stream():
                yield file, sentence, [aligner.align_token(token, file) for token in sentence]
        aligner.check_exhausted()

    def _is_excluded(self, form: str, analyses: Analyses) -> bool:
        return ("punctuation" in self.excluded and is_punctuation(form)) or (
            "foreign" in self.excluded and is_foreign(analyses)
        )

    def _check_plausibility(self, evaluation: Evaluation, system: EvaluatedSystem) -> None:
        if not evaluation.scores:
            names = [Path(document.source.name).name for document in self.gold]
            raise InputError(
                f"No token has a gold label for {' or '.join(system.fields)}.",
                "Give annotated text, and name a table's columns in a header or by --columns.",
                ", ".join(names[:3]) + ", …" * (len(names) > 3),
            )
        for name in evaluation.scores:
            accuracy = evaluation.by_group["all"][name]
            is_implausible = accuracy.percent < MIN_PLAUSIBLE_PERCENT and accuracy.tokens >= 100
            if is_implausible and evaluation.confusions[name]:
                confusion = evaluation.confusions[name][0]
                warn(
                    f"The {name} accuracy of {system.name} is {accuracy.percent:.1f}%: it has "
                    f"'{confusion.predicted}' for '{confusion.gold}'. Check that the tagset and "
                    "the columns are the same."
                )
                break
