"""Finding the tokens that match a query, with their locations and context."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

from postil.corpora.query import SearchQuery
from postil.document import Sentence, Token
from postil.errors import InputError, UsageError, warn
from postil.fields import CONFIDENCE, HEADWORD, LABEL_FIELDS, LEMMA, MORPH, NORM, POS, REF, XPOS
from postil.formats import Document
from postil.text.normalization import normalize_unicode

LOCATION_FIELDS = ("file", "text")
COUNTABLE_FIELDS = ("form", *LABEL_FIELDS, NORM, HEADWORD, REF, *LOCATION_FIELDS)
HIT_COLUMNS = (
    *("file", "line", "text", "sentence", "position", "left", "form", "right"),
    *(LEMMA, POS, MORPH, XPOS, NORM, CONFIDENCE, REF),
)
COUNT_COLUMNS = ("hits", "tokens", "per_10000")
_REQUIRED_FIELDS = {"part": POS, "feature": POS}
_FIELD_DESCRIPTIONS = {POS: "part of speech", MORPH: "morphological label", NORM: "normalised form"}


@dataclass(slots=True)
class Hit:
    """One matching word. The linked tokens of a split word are one hit, at the first match."""

    file: str
    text_id: str | None
    sentence: int
    """The sentence's number in its text, from 1."""
    position: int
    """The token's number in its sentence, from 1."""
    token: Token
    left: list[Token]
    right: list[Token]
    """The context tokens, across sentence boundaries but within the text."""
    members: list[Token]
    """All matching tokens of the word, `token` first."""

    def row(self, *fields: str) -> dict[str, Any]:
        """Return a dict with the keys `HIT_COLUMNS` and `fields`, as `pandas.DataFrame` takes."""
        token = self.token
        values = (
            *(self.file, token.line, self.text_id, self.sentence, self.position),
            *(_join_forms(self.left), token.form, _join_forms(self.right)),
            *(token.lemma, token.pos, token.morph),
            token.xpos if any(part.xpos for part in token.analyses) else None,
            *(token.norm, token.confidence and round(token.confidence, 4), token.ref),
        )
        row = dict(zip(HIT_COLUMNS, values, strict=True))
        return row | {field: getattr(token, field) for field in fields}


class Search:
    """A lazy iterable of hits. Each iteration reads the corpus again."""

    def __init__(self, documents: list[Document], query: SearchQuery, context_size: int) -> None:
        self._documents, self._query, self._context_size = documents, query, context_size
        self._text_sizes: Counter[tuple[str, str | None]] = Counter()

    @property
    def tokens(self) -> int:
        """The number of tokens searched so far."""
        return self._text_sizes.total()

    def __iter__(self) -> Iterator[Hit]:
        self._text_sizes.clear()
        required = {_REQUIRED_FIELDS.get(name, name) for name in self._query.annotation_conditions}
        missing_fields: dict[str, set[str]] = {}
        for document in self._documents:
            file = document.source.name
            for text_id, text in groupby(document.stream(), attrgetter("text_id")):
                missing = missing_fields.setdefault(file, set(required))
                yield from self._search_text(file, text_id, text, missing)
        _report_missing_fields(missing_fields)

    def count(self, *by: str) -> list[dict[str, Any]]:
        """Return a row for each value of the fields `by`, most frequent first, or one for all hits.

        A row has the hit count of this search with the row's values as further conditions.
        `tokens` is the size of the row's text or file if `by` has one, else of the corpus. If `by`
        has nothing else, texts and files without hits get a row too.
        """
        if unknown := [field for field in by if field not in COUNTABLE_FIELDS]:
            hint = f"Use {', '.join(COUNTABLE_FIELDS)}."
            raise UsageError(f"Hits cannot be counted by '{unknown[0]}'.", hint)
        by = tuple(dict.fromkeys(by))
        hit_counts = Counter(key for hit in self for key in self._list_keys(hit, by))
        locations = [field for field in by if field in LOCATION_FIELDS]
        sizes: Counter[tuple[str | None, ...]] = Counter({} if locations else {(): 0})
        for (file, text_id), size in self._text_sizes.items():
            sizes[tuple(_get_location(file, text_id, field) for field in locations)] += size
        if len(locations) == len(by):
            hit_counts.update(dict.fromkeys(sizes, 0))
        rows = []
        for key, count in hit_counts.most_common():
            row: dict[str, Any] = dict(zip(by, key, strict=True))
            size = sizes[tuple(row[field] for field in locations)]
            frequency = round(10_000 * count / (size or 1), 2)
            rows.append(row | dict(zip(COUNT_COLUMNS, (count, size, frequency), strict=True)))
        return rows

    def _list_keys(self, hit: Hit, fields: Sequence[str]) -> list[tuple[str | None, ...]]:
        """Return the distinct combinations of values that `hit` has in `fields`."""
        location = {field: _get_location(hit.file, hit.text_id, field) for field in LOCATION_FIELDS}
        rows = (values for token in hit.members for values in self._query.iter_values(token))
        keys = (tuple(location.get(f) or _to_nfc(row[f]) for f in fields) for row in rows)
        return list(dict.fromkeys(keys))

    def _search_text(
        self, file: str, text_id: str | None, text: Iterable[Sentence], missing_fields: set[str]
    ) -> Iterator[Hit]:
        """Yield the hits in `text`, and remove the fields that it has from `missing_fields`."""
        size = self._context_size
        previous: list[Token] = []
        pending: deque[Hit] = deque()  # Their right context is still incomplete.
        for sentence_no, sentence in enumerate(text, 1):
            tokens = sentence.tokens
            self._text_sizes[file, text_id] += len(tokens)
            missing_fields -= {f for f in missing_fields if any(getattr(t, f) for t in tokens)}
            for hit in pending:
                hit.right += tokens[: size - len(hit.right)]
            window = previous + tokens
            group_to_hit: dict[str | int, Hit] = {}
            for index in self._query.find_hits(tokens):
                token, end = tokens[index], len(previous) + index
                if (key := token.group or index) not in group_to_hit:
                    context = window[max(end - size, 0) : end], window[end + 1 : end + 1 + size]
                    hit = Hit(file, text_id, sentence_no, index + 1, token, *context, members=[])
                    pending.append(group_to_hit.setdefault(key, hit))
                group_to_hit[key].members.append(token)
            previous = window[max(len(window) - size, 0) :]
            while pending and len(pending[0].right) == size:
                yield pending.popleft()
        yield from pending


def _join_forms(tokens: Sequence[Token]) -> str:
    return "".join(token.form + " " * token.space_after for token in tokens).rstrip()


def _get_location(file: str, text_id: str | None, field: str) -> str:
    return text_id if field == "text" and text_id is not None else file


def _to_nfc(value: str | None) -> str | None:
    return value and normalize_unicode("NFC", value)


def _report_missing_fields(missing_fields: dict[str, set[str]]) -> None:
    """Distinguish a file without the annotation from one without hits."""
    if not (files := [file for file, fields in missing_fields.items() if fields]):
        return
    field = min(missing_fields[files[0]])
    others = f", nor can {len(files) - 1:,} more of the files be searched" if files[1:] else ""
    message = f"No token has a {_FIELD_DESCRIPTIONS.get(field, field)}{others}."
    hint = "Search by --form." if field == NORM else "Tag it during the search with -m MODEL."
    if len(files) == len(missing_fields):
        raise InputError(message, hint, files[0])
    warn(f"{files[0]}: {message} {hint}")
