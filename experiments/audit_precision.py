"""Inject wrong labels into 1% of the tokens, and measure how `postil check` ranks them.

Only injected errors are true positives, so the corpus's real errors count as false positives.
"""

import argparse
import time

from error_injection import ERROR_TYPES, ErrorInjector, read_documents

import postil
from postil.fields import TAG_LAYERS


def measure_audit(documents, samplers, seed, **options):
    sentences = [sentence for document in documents for sentence in document.sentences]
    originals = ErrorInjector(sentences, seed).inject_errors(samplers)
    findings = postil.check(documents, seed=seed, quiet=True, **options).findings
    hits = [id(finding.token) in originals for finding in findings]
    fixes = [is_fixed(f, originals[id(f.token)]) for f in findings if id(f.token) in originals]
    return {
        "injected": len(originals),
        "listed": len(findings),
        "precision at 100": sum(hits[:100]) / 100,
        "precision at N": sum(hits[: len(originals)]) / len(originals),
        "recall": sum(hits) / len(originals),
        "fixed": sum(fixes) / max(len(fixes), 1),
    }


def is_fixed(finding, original):
    """Return whether the suggestion of `finding` restores the `original` analysis."""
    tag = " ".join(filter(None, original.get_labels(TAG_LAYERS)))
    suggested = finding.suggested_tag or finding.tag, finding.suggested_lemma or finding.lemma
    return suggested == (tag, original.lemma)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", metavar="FILE|DIR")
    parser.add_argument("--columns")
    parser.add_argument("--errors", nargs="+", choices=ERROR_TYPES, default=list(ERROR_TYPES))
    parser.add_argument("--recipe", default="hmm")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--seed", type=int, default=1)
    options = vars(parser.parse_args())
    corpus, columns = options.pop("corpus"), options.pop("columns")
    for error_type in options.pop("errors"):
        start_time = time.process_time()
        metrics = measure_audit(read_documents(corpus, columns), ERROR_TYPES[error_type], **options)
        cells = (f"{k} {v:,}" if isinstance(v, int) else f"{k} {v:.0%}" for k, v in metrics.items())
        seconds = time.process_time() - start_time
        print(f"{error_type}: {', '.join(cells)}; {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
