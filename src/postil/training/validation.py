"""Validating and summarizing a corpus before training."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import chain

from postil.document import Analyses, Sentence, join_labels
from postil.errors import InputError
from postil.fields import LEMMA, POS, TAG, TAG_FAMILIES, TAG_LAYERS
from postil.text.normalization import normalize_unicode
from postil.training.holdout import Text, count_tokens

MIN_ANNOTATED_TOKENS = 20
_LONG_SENTENCE_TOKENS = 500


def select_trainable_fields(
    sentences: Sequence[Sentence], tasks: Sequence[str], corpus_name: str
) -> tuple[str, ...]:
    """Return the annotated layers of the most used tag family, then `lemma` if it is annotated."""
    fields = (*(TAG_LAYERS if TAG in tasks else ()), *((LEMMA,) if LEMMA in tasks else ()))
    counts: Counter[str] = Counter()
    for parts, count in count_analyses(sentences).items():
        counts.update({field: count for field in fields if parts and getattr(parts[0], field)})
    if (max_count := max(counts.values(), default=0)) < MIN_ANNOTATED_TOKENS:
        raise InputError(
            f"Only {max_count} of {count_tokens(sentences):,} tokens have a "
            f"{' or a '.join(tasks)}, and training needs at least {MIN_ANNOTATED_TOKENS}.",
            "Give annotated text, and name a table's columns in a header or with --columns.",
            corpus_name,
        )
    family = max(TAG_FAMILIES, key=lambda layers: max(counts[layer] for layer in layers))
    return tuple(field for field in (*family, LEMMA) if counts[field])


def format_size(texts: Sequence[Text]) -> str:
    sentences = [*chain(*texts)]
    counts = {"token": count_tokens(sentences), "sentence": len(sentences), "text": len(texts)}
    return ", ".join(f"{count:,} {unit}{'s' * (count != 1)}" for unit, count in counts.items())


def describe_data(
    train: Sequence[Sentence],
    dev: Sequence[Sentence],
    fields: Sequence[str],
    known_forms: Container[str],
) -> Iterator[str]:
    """Yield lines of label statistics, and warnings about likely errors in the data."""
    analysis_counts = count_analyses(train)
    token_count, type_counts = analysis_counts.total(), {}
    for field in fields:
        label_counts: Counter[str | None] = Counter()
        for parts, count in analysis_counts.items():
            label_counts[join_labels(parts, field)] += count
        missing = label_counts.pop(None, 0) / token_count
        type_counts[field] = len(label_counts)
        hapax_count = sum(count == 1 for count in label_counts.values())
        gaps = f"; not annotated on {missing:.1%} of the tokens" if missing else ""
        yield f"  {field}: {len(label_counts):,} labels, {hapax_count:,} of them seen once{gaps}"
    if contractions := sum(count for parts, count in analysis_counts.items() if len(parts) > 1):
        yield f"  contractions: {contractions:,}"
    dev_forms = [normalize_unicode("NFC", token.form) for token in chain(*dev)]
    unknown = sum(form not in known_forms for form in dev_forms) / len(dev_forms)
    yield f"  dev tokens whose form is not in the training data: {unknown:.1%}"

    if type_counts.get(POS, 0) > 2 * type_counts.get(LEMMA, token_count):
        yield "Check the columns: there are far more parts of speech than lemmas."
    if long_count := sum(len(sentence) > _LONG_SENTENCE_TOKENS for sentence in train):
        yield f"{long_count:,} sentences exceed {_LONG_SENTENCE_TOKENS} tokens, and are windowed."
    train_forms = set(map(_get_forms, train))
    leaked = [forms for forms in map(_get_forms, dev) if len(forms) > 3 and forms in train_forms]
    if (overlap := sum(map(len, leaked)) / len(dev_forms)) > 0.1:
        yield f"{overlap:.0%} of the dev set is also training data, which inflates its scores."


def count_analyses(sentences: Sequence[Sentence]) -> Counter[Analyses]:
    return Counter(token.analyses for sentence in sentences for token in sentence.tokens)


def _get_forms(sentence: Sentence) -> tuple[str, ...]:
    return tuple(token.form for token in sentence.tokens)
