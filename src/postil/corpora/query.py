"""Search conditions, and matching tokens against them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from unicodedata import normalize

import regex

from postil.document import PART_JOINER, Analyses, Analysis, Token, join_labels
from postil.errors import UsageError
from postil.fields import HEADWORD, LABEL_FIELDS, LEMMA, MORPH, NORM, POS, POS_LAYERS, REF, XPOS
from postil.formats.output import BoundedCache
from postil.tagsets.parsing import get_coarse_pos, get_features

MATCH_TIMEOUT_SECONDS = 2.0
_WILDCARD_TOKEN = regex.compile(r"\\[*?\\]|\*+|.", regex.DOTALL)
_VALUE_SEPARATOR = regex.compile("[,|]")
# Wildcards match NFD text, and never start between a base character and its combining marks.
_WILDCARD_TO_REGEX = {"*": r"(?!\p{M}).*", "?": r"\P{M}\p{M}*+"}


class SearchPattern:
    """A wildcard pattern or regular expression that must match a complete form or label."""

    def __init__(self, text: str, is_regex: bool, ignore_case: bool) -> None:
        self._text = text
        self.has_joiner = (r"\+" in text or "[+]" in text) if is_regex else PART_JOINER in text
        # A character class such as [âä] needs NFC.
        self._normalize = partial(normalize, "NFC" if is_regex else "NFD")
        source = self._normalize(text)
        if not is_regex:
            tokens = _WILDCARD_TOKEN.findall(source)
            source = "".join(_WILDCARD_TO_REGEX.get(t[0]) or regex.escape(t[-1]) for t in tokens)
        try:
            self._compiled = regex.compile(source, regex.DOTALL | regex.IGNORECASE * ignore_case)
        except (regex.error, OverflowError, RecursionError) as error:
            hint = "Escape a literal character with \\, or omit --regex to use wildcards."
            raise UsageError(f"Invalid regular expression '{text}': {error}.", hint) from error
        self.matches = BoundedCache(self._match_text)

    def _match_text(self, text: str | None) -> bool:
        try:
            return text is not None and bool(
                self._compiled.fullmatch(self._normalize(text), timeout=MATCH_TIMEOUT_SECONDS)
            )
        except TimeoutError as error:
            raise UsageError(
                f"Matching '{self._text}' takes over {MATCH_TIMEOUT_SECONDS:g} seconds on a word.",
                "Use fewer quantifiers, and no nested ones.",
            ) from error


def _list_pos_values(word: Analysis) -> list[str | None]:
    return [*word.get_labels(POS_LAYERS), get_coarse_pos(word)]


def _iter_feature_values(word: Analysis) -> Iterator[str]:
    """Yield each value and each of its alternatives, both with and without the feature's name."""
    for name, values in get_features(word):
        for value in {values, *_VALUE_SEPARATOR.split(values)}:
            yield from (value, f"{name}={value}") if name else (value,)


_LABEL_GETTERS: dict[str, Callable[[Analysis], Iterable[str | None]]] = {
    LEMMA: lambda word: [word.lemma],
    POS: _list_pos_values,
    MORPH: lambda word: [word.get_label(MORPH)],
    "feature": _iter_feature_values,
}


class SearchQuery:
    """Conditions on a token. Those on labels must all hold for the same one of its parts."""

    def __init__(
        self,
        conditions: Mapping[str, str | Sequence[str]],
        *,
        is_regex: bool,
        ignore_case: bool,
        match_joined: bool,
    ) -> None:
        """`conditions` maps the keywords of `postil.search` to their patterns."""
        self._patterns = {
            name: [SearchPattern(text, is_regex, ignore_case) for text in texts]
            for name, value in conditions.items()
            if (texts := [value] if isinstance(value, str) else value)
        }
        if not self._patterns:
            raise UsageError(
                "The query has no condition.",
                "Give --form, --lemma, --pos, --morph, --feature, --part, --norm or --headword, "
                "as in: postil search --lemma sîn corpus/",
            )
        self.annotation_conditions = self._patterns.keys() - {"form"}
        """The names of the conditions that unannotated text cannot meet."""
        self._match_joined = match_joined
        patterns = [p for name in (*_LABEL_GETTERS, HEADWORD) for p in self._patterns.get(name, ())]
        self._counts_joined = match_joined or "part" in self._patterns
        self._counts_joined |= any(pattern.has_joiner for pattern in patterns)
        self._matching_parts = BoundedCache(self._find_matching_parts)

    def find_hits(self, tokens: Sequence[Token]) -> list[int]:
        """Return the indices of the `tokens` that meet all conditions."""
        indices: Iterable[int] = range(len(tokens))
        if self.annotation_conditions - {NORM, HEADWORD}:
            matching_parts = self._matching_parts
            indices = [index for index in indices if matching_parts[tokens[index].analyses]]
        if patterns := self._patterns.get(NORM):
            indices = [index for index in indices if _match_any(patterns, [tokens[index].norm])]
        if patterns := self._patterns.get(HEADWORD):
            indices = [i for i in indices if _match_any(patterns, self._list_headwords(tokens[i]))]
        if patterns := self._patterns.get("form"):
            indices = [index for index in indices if self._match_form(patterns, tokens[index])]
        return list(indices)

    def iter_values(self, token: Token) -> Iterator[dict[str, str | None]]:
        """Yield the form and labels of each way in which the hit `token` meets the conditions.

        These are its matching parts, unless the query is about contractions as a whole.
        """
        analyses, patterns = token.analyses, self._patterns.get("form")
        values = {"form": token.form, NORM: token.norm, HEADWORD: token.headword, REF: token.ref}
        if len(analyses) < 2 or self._counts_joined:
            yield values | {field: join_labels(analyses, field) for field in LABEL_FIELDS}
            return
        headword_patterns = self._patterns.get(HEADWORD)
        headwords = (token.headword or "").split(PART_JOINER)
        for part, headword in zip_longest(analyses, headwords[: len(analyses)]):
            is_match = not headword_patterns or _match_any(headword_patterns, [headword])
            if is_match and part in self._matching_parts[analyses]:
                labels = {field: part.get_label(field) for field in LABEL_FIELDS}
                for form in filter(None, (token.form, part.form)):
                    if not patterns or _match_any(patterns, [form]):
                        yield values | labels | {"form": form, HEADWORD: headword or None}

    def _list_headwords(self, token: Token) -> list[str | None]:
        is_split = token.headword and len(token.analyses) > 1 and not self._counts_joined
        return [*str(token.headword).split(PART_JOINER)] if is_split else [token.headword]

    def _match_form(self, patterns: Sequence[SearchPattern], token: Token) -> bool:
        for pattern in patterns:
            if pattern.matches[token.form]:
                return True
        if len(token.analyses) < 2 or self._match_joined:
            return False
        return _match_any(patterns, [part.form for part in self._matching_parts[token.analyses]])

    def _find_matching_parts(self, parts: Analyses) -> Analyses:
        for pattern in self._patterns.get("part", ()):
            values = (v for part in parts for v in (part.form, part.lemma, *_list_pos_values(part)))
            if len(parts) < 2 or not _match_any([pattern], values):
                return ()
        names = [name for name in _LABEL_GETTERS if name in self._patterns]
        return tuple(p for p in parts if all(self._match_label(name, p, parts) for name in names))

    def _match_label(self, name: str, part: Analysis, parts: Analyses) -> bool:
        def get_values(pattern: SearchPattern) -> Iterable[str | None]:
            is_joined = pattern.has_joiner or self._match_joined
            if len(parts) == 1 or name == "feature" or not is_joined:
                return _LABEL_GETTERS[name](part)
            joined = [join_labels(parts, name)]
            if name == POS:
                joined.append(join_labels(parts, XPOS) if part.xpos else None)
                joined.append(PART_JOINER.join(get_coarse_pos(other) or "_" for other in parts))
            return joined

        results = (_match_any([pattern], get_values(pattern)) for pattern in self._patterns[name])
        return all(results) if name == "feature" else any(results)


def _match_any(patterns: Sequence[SearchPattern], values: Iterable[str | None]) -> bool:
    return any(pattern.matches[value] for value in values for pattern in patterns)
