"""The most frequent confusions of labels, with examples."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache

from postil.document import Analyses, Sentence, join_labels
from postil.evaluation.token_scores import Correctness, TokenScore, get_scored_layers
from postil.fields import NORM, TAG
from postil.utils.json_records import JsonRecord

MAX_REPORTED_CONFUSIONS = 25
MAX_EXAMPLES = 3
CONTEXT_TOKENS = 6
MAX_TRACKED_CONFUSIONS = 50_000
"""Past this many distinct confusions in one layer, the less frequent half is discarded."""

_LabelPair = tuple[str, str]


@dataclass(slots=True)
class ConfusionExample(JsonRecord):
    json_keys = ("before", "form", "after", "file", "line", "text")

    before: str
    form: str
    after: str
    file: str
    line: int | None
    text: str | None


@dataclass(frozen=True)
class Confusion(JsonRecord):
    json_keys = ("gold", "predicted", "count", "examples")

    gold: str
    predicted: str
    count: int
    examples: list[ConfusionExample]


class ConfusionCounter:
    def __init__(self) -> None:
        self._counts: dict[str, Counter[_LabelPair]] = defaultdict(Counter)
        self._examples: dict[str, dict[_LabelPair, list[ConfusionExample]]] = defaultdict(dict)

    def add_errors(self, score: TokenScore, sentence: Sentence, file: str) -> None:
        example = None
        for name, pair in _list_errors(score.gold, score.predicted, score.correctness):
            counts, examples = self._counts[name], self._examples[name]
            counts[pair] = count = counts.get(pair, 0) + 1
            # Sampling at powers of two distributes the examples over the corpus.
            if count.bit_count() == 1:
                example = example or _build_example(sentence, score.token_index, file)
                examples[pair] = [*examples.get(pair, ()), example][-MAX_EXAMPLES:]
            if len(counts) > MAX_TRACKED_CONFUSIONS:
                for discarded, _ in counts.most_common()[MAX_TRACKED_CONFUSIONS // 2 :]:
                    del counts[discarded], examples[discarded]

    def get_most_frequent(self, score_name: str) -> list[Confusion]:
        examples = self._examples[score_name]
        return [
            Confusion(gold=pair[0], predicted=pair[1], count=count, examples=examples[pair])
            for pair, count in self._counts[score_name].most_common(MAX_REPORTED_CONFUSIONS)
        ]


@lru_cache(maxsize=1 << 14)
def _list_errors(
    gold: Analyses, predicted: Analyses, correctness: Correctness
) -> list[tuple[str, _LabelPair]]:
    """Return (score name, (gold label, predicted label)) for each incorrect score."""

    def format_label(analyses: Analyses, name: str) -> str:
        fields = get_scored_layers(correctness) if name == TAG else [name]
        return " ".join(join_labels(analyses, field) or "_" for field in fields)

    names = (name for name, is_correct in correctness if not is_correct and name != NORM)
    return [(name, (format_label(gold, name), format_label(predicted, name))) for name in names]


def _build_example(sentence: Sentence, index: int, file: str) -> ConfusionExample:
    tokens = sentence.tokens
    return ConfusionExample(
        before=" ".join(token.form for token in tokens[max(0, index - CONTEXT_TOKENS) : index]),
        form=tokens[index].form,
        after=" ".join(token.form for token in tokens[index + 1 : index + 1 + CONTEXT_TOKENS]),
        file=file,
        line=tokens[index].line,
        text=sentence.text_id,
    )
