"""Fit the weights by which `postil check` ranks its findings, on errors injected into corpora.

python experiments/fit_check_weights.py CORPUS[:COLUMNS]...
"""

import argparse
import json
import math
from collections import defaultdict
from itertools import chain

import numpy as np
from error_injection import ERROR_TYPES, ErrorInjector, read_documents

from postil.auditing.cross_validation import predict_out_of_fold
from postil.auditing.features import WEIGHTS_PATH, CandidateFeatureExtractor
from postil.auditing.gold import GoldCorpus
from postil.training.progress import ProgressReporter
from postil.training.recipe import read_recipe
from postil.training.validation import select_trainable_fields
from postil.utils.loglinear import fit_loglinear

# Annotators mostly confuse the analyses of homographs.
SAMPLERS = [
    *chain(*ERROR_TYPES.values()),
    ErrorInjector.sample_similar_tag,
    *[ErrorInjector.sample_homograph] * 4,
]
L2_STRENGTH = 5


def generate_examples(corpus, seed):
    """Yield each set of `LabelCandidates`, with whether each one's gold label was corrupted."""
    path, _, columns = corpus.partition(":")
    documents = read_documents(path, columns or None)
    sentences = [sentence for document in documents for sentence in document.sentences]
    recipe = read_recipe("hmm")
    fields = select_trainable_fields(sentences, recipe.tasks, path)
    clean = GoldCorpus(sentences, fields)
    ErrorInjector(sentences, seed).inject_errors(SAMPLERS)
    noisy = GoldCorpus(sentences, fields)
    predictions = predict_out_of_fold(noisy, recipe, 5, seed, math.inf, ProgressReporter(True))
    for candidates in CandidateFeatureExtractor(noisy, predictions).extract_candidates():
        field, indices = candidates.field, candidates.word_indices
        before, after = (
            c.format_labels(field)[c.label_ids[field][indices]] for c in (clean, noisy)
        )
        yield candidates, before != after


def fit_weights(examples):
    """Return the logistic regression's weights by feature name. The bias is not regularized."""
    names = list(examples[0][0].features)
    features = np.vstack([np.column_stack([*c.features.values()]) for c, _ in examples])
    is_error = np.concatenate([is_error for _, is_error in examples])
    l2_strengths = np.array([L2_STRENGTH * (name != "bias") for name in names])
    weights = fit_loglinear(features, is_error, np.zeros(len(names)), l2_strengths)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", metavar="CORPUS[:COLUMNS]")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    examples = defaultdict(list)
    for corpus in args.corpora:
        for candidates, is_error in generate_examples(corpus, args.seed):
            examples[candidates.field].append((candidates, is_error))
    weights = {field: fit_weights(examples[field]) for field in examples}
    WEIGHTS_PATH.write_text(json.dumps(weights, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    main()
