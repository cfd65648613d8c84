"""Sampling sentences, and holding out a dev set."""

import math
import random
from collections.abc import Sequence
from itertools import compress

from postil.corpora.partition import partition_sizes
from postil.document import Sentence

Text = list[Sentence]

DEV_FRACTION = 0.1
MAX_DEV_TOKENS = 40_000
_MAX_EXCESS_TOKENS = 25


def count_tokens(sentences: Sequence[Sentence]) -> int:
    return sum(map(len, sentences))


def sample_sentences(sentences: Sequence[Sentence], token_count: float) -> list[Sentence]:
    """Return a deterministic random sample of about `token_count` tokens, in corpus order."""
    count = math.ceil(len(sentences) * min(token_count / count_tokens(sentences), 1))
    indices = random.Random(0).sample(range(len(sentences)), count)
    return [sentences[index] for index in sorted(indices)]


def split_dev_set(texts: Sequence[Text]) -> tuple[list[Text], list[Text], str]:
    """Return the training texts, the dev texts and a description of the split.

    Whole texts best estimate accuracy on a new scribe. The split is independent of the training
    seed, so that runs on one corpus are comparable.
    """
    sizes = [count_tokens(text) for text in texts]
    dev_size = min(DEV_FRACTION * sum(sizes), MAX_DEV_TOKENS)
    if len(texts) > 1:
        is_dev = partition_sizes(sizes, [sum(sizes) - dev_size, dev_size], seed=0)
        if abs(sum(compress(sizes, is_dev)) - dev_size) <= 2 / 3 * dev_size:
            train = [text for text, held_out in zip(texts, is_dev, strict=True) if not held_out]
            return train, [*compress(texts, is_dev)], "whole texts held out"
    splits = [_split_tail(text, dev_size / sum(sizes)) for text in texts]
    description = "the end of each text, as no whole text has a suitable size"
    return [head for head, _ in splits], [tail for _, tail in splits if tail], description


def _split_tail(text: Text, fraction: float) -> tuple[Text, Text]:
    """Split off the last `fraction` of the tokens, inside a sentence if that is very long."""
    head, remaining = list(text), round(fraction * count_tokens(text))
    tail: Text = []
    while remaining > 0:
        last = head.pop()
        if len(last) > remaining + _MAX_EXCESS_TOKENS or not head:
            head.append(Sentence(last.tokens[:-remaining], last.text_id))
            last = Sentence(last.tokens[-remaining:], last.text_id)
        tail.append(last)
        remaining -= len(last)
    return head, tail[::-1]
