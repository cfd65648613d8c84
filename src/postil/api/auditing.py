"""`check`."""

from postil.api.documents import CorpusInput, PathLikeName, format_file_names, read_documents
from postil.api.training import compute_deadline, validate_seed
from postil.auditing.cross_validation import predict_out_of_fold
from postil.auditing.explanations import FindingBuilder
from postil.auditing.features import CandidateFeatureExtractor, SuspectedErrors, rank_candidates
from postil.auditing.findings import Audit
from postil.auditing.gold import GoldCorpus
from postil.errors import UsageError, warn
from postil.training.progress import ProgressReporter
from postil.training.recipe import read_recipe
from postil.training.validation import select_trainable_fields

MAX_FOLDS = 100
RANKED_WORDS_PER_SECOND = 50_000
"""The throughput of feature extraction and ranking on a slow laptop."""


def check(
    corpus: CorpusInput,
    *,
    limit: int | None = None,
    folds: int = 5,
    recipe: PathLikeName = "hmm",
    minutes: float | None = None,
    seed: int = 0,
    quiet: bool = False,
) -> Audit:
    """List the tags and lemmas of `corpus` that may be wrong, by descending error probability.

    Each of the `folds` is tagged by a model of `recipe` that is trained on the others. Progress
    goes to standard error, unless `quiet` is set.
    """
    if not 2 <= folds <= MAX_FOLDS:
        raise UsageError(f"folds must be from 2 to {MAX_FOLDS}, got {folds}.")
    if limit is not None and limit < 1:
        raise UsageError(f"limit must be at least 1, got {limit}.")
    validate_seed(seed)
    deadline = compute_deadline(minutes)
    config, documents = read_recipe(recipe), read_documents(corpus)
    files, sentences = [], []
    for document in documents:
        for sentence in document.add_references().stream():
            if any(token.analyses for token in sentence.tokens):
                files.append(document.source.name)
                sentences.append(sentence)
    fields = select_trainable_fields(sentences, config.tasks, format_file_names(documents))
    gold = GoldCorpus(sentences, fields)

    deadline -= len(gold.forms) / RANKED_WORDS_PER_SECOND
    predictions = predict_out_of_fold(gold, config, folds, seed, deadline, ProgressReporter(quiet))
    if (coverage := predictions.is_predicted.mean()) < 1:
        warn(
            f"The time limit ended cross-validation after {min(coverage, 0.99):.0%} of the words. "
            "The others were only compared with similar occurrences. Give more --minutes."
        )
    extractor = CandidateFeatureExtractor(gold, predictions)
    errors = rank_candidates(extractor.extract_candidates())
    listed = SuspectedErrors._make(column[:limit] for column in errors)
    findings = list(FindingBuilder(extractor, files).build_findings(listed))
    return Audit(findings=findings, finding_count=len(errors.scores), word_count=len(gold.forms))
