"""Citations of lines: printed numbers, with the lines between them counted."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter

from postil.document import Sentence, Token

_Changes = list[tuple[int, str | None]]
_LINE_NUMBER = re.compile(r"(.*?)(\d{1,9})([a-z]?)")
_MARGIN_NUMBER = re.compile(r"(\d+(?:[.,:] ?\d+)?[a-e]?)[.):]?")
_LABEL = re.compile(r"(\d+|[IVXLC]+)\.?")
_FOLIO = re.compile(r"(?i)(?:fol|bl|f)\b.*|.*\d ?[rv][ab]?")
_SECTION = re.compile(r"\d+[a-e]\d?|\D+\d+|[IVXLC]+")


def count_lines(numbers: Sequence[str | None]) -> list[str | None]:
    """Fill the gaps in `numbers`, one per line, from the printed number before or else after.

    Only the last number in a label such as `12,1` is counted. Unnumbered lines count from 1.
    """
    matches = [_LINE_NUMBER.fullmatch(number or "") for number in numbers]
    anchor = next((index for index, match in enumerate(matches) if match), None)
    labels: list[str | None] = []
    for index, number in enumerate(numbers):
        if matches[index]:
            anchor = index
        if number:
            labels.append(number)
        elif anchor is not None and (match := matches[anchor]):
            value = int(match[2]) + index - anchor
            width = len(match[2]) if match[2][0] == "0" else 1
            labels.append(f"{match[1]}{value:0{width}}" if value > 0 else None)
        else:
            labels.append(str(index + 1))
    return labels


def add_line_references(read_sentences: Callable[[], Iterable[Sentence]]) -> Iterator[Sentence]:
    """Yield the sentences of running text with each token's `ref`. The text is read twice."""
    references = _build_references(token for sentence in read_sentences() for token in sentence)
    changes: _Changes = [(0, None)]
    for sentence in read_sentences():
        for token in sentence.tokens:
            changes, position = references.get(token.line or 0, changes), token.start or 0
            token.ref = changes[bisect_right(changes, position, key=itemgetter(0)) - 1][1]
        yield sentence


def _build_references(tokens: Iterable[Token]) -> dict[int, _Changes]:
    """Map each line to its references, each with the offset from which it holds."""
    numbers: dict[int, str | None] = {}
    sections: dict[int, _Changes] = {}
    folios: dict[int, _Changes] = {}
    pending = None  # A number on a line of its own labels the next line.
    for line, group in groupby(tokens, lambda token: token.line or 0):
        has_text, is_attached, number = False, False, numbers.get(line)
        for token in group:
            if not token.is_paratext:
                has_text = True
            elif _FOLIO.fullmatch(locus := token.form.strip("[]{}<>⟨⟩|/() ")):
                folios.setdefault(line, []).append((token.start or 0, locus))
            elif (match := _MARGIN_NUMBER.fullmatch(token.form)) and not is_attached:
                number = match[1]
            elif token.form[0] in "{<⟨[" and _SECTION.fullmatch(locus):
                sections.setdefault(line, []).append((token.start or 0, locus))
            elif token.origin and (match := _LABEL.fullmatch(locus)):
                number = match[1]
            is_attached = not token.space_after  # As a note mark is.
        if has_text or line in numbers:
            numbers[line], pending = number or pending, None
        else:
            pending = number or pending
    if not any(numbers.values()) and (loci := sections or folios):
        references: dict[int, _Changes] = {}
        current = None
        for line in sorted({*numbers, *loci}):
            references[line] = [(0, current), *loci.get(line, ())]
            current = references[line][-1][1]
        return references
    labels = _label_lines(list(numbers.values()))
    return {line: [(0, label)] for line, label in zip(numbers, labels, strict=True)}


def _label_lines(numbers: list[str | None]) -> list[str | None]:
    """Count the lines through the text or, if `numbers` are those of stanzas, within each."""
    printed = [(index, number) for index, number in enumerate(numbers) if number]
    steps = [
        (int(later) - int(earlier), later_index - index)
        for (index, earlier), (later_index, later) in pairwise(printed)
        if earlier.isdecimal() and later.isdecimal()
    ]
    stanza_count = sum(step == 1 and distance > 1 for step, distance in steps)
    is_lettered = sum(not number[-1].isdecimal() for _, number in printed) * 2 > len(printed)
    if not is_lettered and stanza_count * 2 <= len(steps):
        return count_lines(numbers)
    labels: list[str | None] = [None] * printed[0][0]
    for (index, number), (stop, _) in pairwise([*printed, (len(numbers), "")]):
        is_section = stop - index == 1 or number[-1].islower()
        labels += [number if is_section else f"{number}.{n + 1}" for n in range(stop - index)]
    return labels
