"""Count the review decisions that halve a collection's errors, with gold labels as the reviewer.

The simulated reviewer accepts or corrects the first word of the queue, together with the similar
occurrences that the preview has checked. That is one decision. The preview is never read, so a
correct occurrence can be corrupted, and then stays incorrect.

Reading in order costs one decision for each token, up to the one that halves the errors.
"""

import argparse
import tempfile
import time
from collections import Counter
from itertools import accumulate, groupby
from pathlib import Path

import postil
from postil.document import join_labels, split_labels
from postil.text.normalization import is_punctuation


class SimulatedReviewer:
    def __init__(self, review, gold_tokens):
        self.review = review
        self.fields = tuple(review.predictor.model.card.fields)
        words = self.list_words()
        assert [word.form for word in words] == [token.form for token in gold_tokens]
        self.gold = {word.id: token for word, token in zip(words, gold_tokens, strict=True)}
        self.error_ids = self.find_errors()
        self.counts = Counter()

    def list_words(self):
        return [word for file in self.review.list_files() for word in self.review.list_words(file)]

    def find_errors(self):
        return {word.id for word in self.list_words() if self.is_error(word.id, word.analyses)}

    def is_error(self, word_id, analyses):
        token = self.gold[word_id]
        return any(getattr(token, f) not in (None, join_labels(analyses, f)) for f in self.fields)

    def decide_word(self, word):
        labels = tuple(getattr(self.gold[word.id], f) or word.get_label(f) for f in self.fields)
        analyses = split_labels(self.fields, labels) if word.id in self.error_ids else None
        try:
            occurrences = self.review.find_similar(word.seen, analyses)
        except postil.InputError:  # The gold leaves a part without a label, so the error stays.
            analyses, occurrences = None, []
        others = [occurrence.version for occurrence in occurrences if occurrence.is_likely]
        self.review.decide(word.seen, analyses, others)
        self.counts.update(decisions=1, propagations=bool(others), propagated_words=len(others))
        for word_id, _ in (word.seen, *others):
            if self.is_error(word_id, analyses or word.analyses):
                self.counts["corrupted_words"] += word_id not in self.error_ids
                self.error_ids.add(word_id)
            else:
                self.error_ids.discard(word_id)

    def finetune_model(self, minutes):
        self.review.start_finetuning(minutes)
        status = self.review.finetuner.wait()
        assert status.stage == "done", status
        previous_count, self.error_ids = len(self.error_ids), self.find_errors()
        print(f"{self.counts['decisions']:,} decisions: fine-tuning takes the errors", end=" ")
        print(f"from {previous_count:,} to {len(self.error_ids):,}", flush=True)


def write_unlabelled(corpus, directory):
    """Write each text's forms to `directory`, and return the gold tokens in the same order."""
    gold_tokens = []
    texts = groupby(postil.read(corpus), lambda sentence: sentence.text_id)
    for index, (_, text) in enumerate(texts):
        lines = []
        for sentence in text:
            gold_tokens += sentence.tokens
            lines += [*(token.form for token in sentence), ""]
        (directory / f"{index:05}.tokens").write_text("\n".join(lines), "utf-8")
    return gold_tokens


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", metavar="FILE", help="Annotated texts, unseen by the model.")
    parser.add_argument("--model", "-m", default="middle-high-german")
    parser.add_argument("--finetune-after", type=int, nargs="*", default=[], metavar="DECISIONS")
    parser.add_argument("--minutes", type=float, default=2, help="For each fine-tuning.")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        gold_tokens = write_unlabelled(args.corpus, Path(directory))
        with postil.open_review(directory, args.model) as review:
            reviewer = SimulatedReviewer(review, gold_tokens)
            error_count, counts = len(reviewer.error_ids), reviewer.counts
            start_time = time.process_time()
            fixed_counts = accumulate(word_id in reviewer.error_ids for word_id in reviewer.gold)
            in_order = next(
                i for i, count in enumerate(fixed_counts, 1) if 2 * count >= error_count
            )
            words_in_order = sum(not is_punctuation(token.form) for token in gold_tokens[:in_order])
            print(f"{len(gold_tokens):,} tokens, {error_count:,} with an error", flush=True)
            while 2 * len(reviewer.error_ids) > error_count and (queue := review.queue(1)):
                reviewer.decide_word(queue[0].word)
                if counts["decisions"] in args.finetune_after:
                    reviewer.finetune_model(args.minutes)

    decision_count = counts["decisions"]
    print(f"{len(reviewer.error_ids):,} errors are left after", dict(counts))
    print(f"{1000 * (time.process_time() - start_time) / decision_count:.1f} ms of CPU a decision")
    print(f"in order: {in_order:,} decisions; ratio {decision_count / in_order:.1%}")
    print(f"without punctuation: {words_in_order:,}; ratio {decision_count / words_in_order:.1%}")


if __name__ == "__main__":
    main()
