"""The three-way merge of a project's words with the old and new labels of their source."""

from collections.abc import Sequence

from postil.document import PREDICTED, Analyses, Analysis, Token, join_labels
from postil.fields import LABEL_FIELDS, TAG_LAYERS
from postil.review.words import Word, parse_labels, serialize_labels


def is_marked_predicted(token: Token) -> bool:
    return token.label_source == PREDICTED or token.confidence is not None


class WordMerger:
    """The new tokens of a file, to which the realignment transfers the stored words.

    `source_tokens` are the same tokens as the reader gave them, and `previous_tokens` those of the
    version last imported, or None if they are not available.
    """

    def __init__(
        self,
        tokens: list[Word],
        source_tokens: Sequence[Token],
        previous_tokens: Sequence[Token] | None,
        overwrite: bool,
    ) -> None:
        self.tokens = tokens
        self.source_tokens = source_tokens
        self._previous_tokens = previous_tokens
        self._overwrite = overwrite
        self._words = [[token] for token in tokens]
        self.changed_indices = set(range(len(tokens)))
        """The tokens that are new, or have other input labels or other neighbours."""
        self.corrected_indices: set[int] = set()
        """The unreviewed tokens whose labels a person has changed in the source."""

    def list_words(self) -> list[Word]:
        """Return the merged words in text order, with the inactive tokens among them."""
        return [word for words in self._words for word in words]

    def transfer(self, span: Sequence[Word], indices: list[int], is_orphan: bool = False) -> bool:
        """Move `span` to the tokens at `indices`. Return False if they cannot take it."""
        previous: Sequence[Token | None] = [None] * len(indices)
        if self._previous_tokens and not is_orphan:
            previous = self._previous_tokens[span[0].first_index : span[-1].last_index + 1]
        if not self._accepts(span, indices):
            return False
        if span[0].is_token:
            self._merge_token(span[0], indices[0], previous[0])
        elif not self._move_span(span, indices, previous):
            return False
        if is_orphan:
            self.changed_indices.update(indices)
        return True

    def transfer_as_tokens(self, span: Sequence[Word], indices: list[int]) -> bool:
        """Move each word of `span` to a token of its own, which is at its entry of `indices`."""
        if span[0].is_token:
            return self.transfer(span, indices)
        pairs = list(zip(span, indices, strict=True))
        if not all(self._accepts([word], [index]) for word, index in pairs):
            return False
        for word, index in pairs:
            self._merge_token(word, index, None)
        return True

    def _accepts(self, span: Sequence[Word], indices: list[int]) -> bool:
        first = indices[0]
        if first < 0 or indices != list(range(first, first + len(indices))):
            return False
        tokens, word = [self.tokens[index] for index in indices], span[0]
        targets = [self._words[index][0] for index in indices]
        part_count = len(tokens[0].input_part_forms)
        return (
            tokens[0].sentence_index == tokens[-1].sentence_index
            and all(token.is_context == word.is_context for token in tokens)
            and not (
                word.is_token and word.reviewed_labels and part_count not in (0, len(word.analyses))
            )
            and all(
                other.is_active and not (other.id and other.reviewed_labels) for other in targets
            )
        )

    def _move_span(
        self, span: Sequence[Word], indices: list[int], previous: Sequence[Token | None]
    ) -> bool:
        """Move split or joined words, unless a person has relabelled one of their tokens."""
        shift = indices[0] - span[0].first_index
        for index, old in zip(indices, previous, strict=True):
            words = [word for word in span if word.first_index <= index - shift <= word.last_index]
            if old and self._find_corrections(words, self.source_tokens[index], old.analyses):
                return False
        for index in indices:
            self._words[index] = [self.tokens[index]._replace(is_active=False)]
        for word in span:
            first, last = (
                self.tokens[word.first_index + shift],
                self.tokens[word.last_index + shift],
            )
            moved = word._replace(
                first_index=first.first_index,
                last_index=last.last_index,
                sentence_index=first.sentence_index,
                line=first.line,
                ref=first.ref,
                left_form=first.left_form,
                right_form=last.right_form,
                space_after=last.space_after if word.stop == last.stop else word.space_after,
            )
            self._words[first.first_index].append(moved)
        self.changed_indices.difference_update(indices)
        return True

    def _merge_token(self, old: Word, index: int, previous: Token | None) -> None:
        new, source = self.tokens[index], self.source_tokens[index]
        base = previous.analyses if previous else parse_labels(old.input_labels)
        is_comparable = not new.is_context and (previous is not None or not self._overwrite)
        fields = self._find_corrections([old], source, base) if is_comparable else []
        input_labels, conflict = new.input_labels, old.conflict_labels
        if fields and old.reviewed_labels:
            base = parse_labels(conflict) or old.analyses
            fields = [f for f in _find_differences(source.analyses, base) if f in fields]
            merged = _merge_fields(base, source.analyses, fields)
            conflict = serialize_labels(merged)
        elif (
            fields
            and previous
            and (source.label_source or source.confidence == previous.confidence)
        ):
            input_labels = serialize_labels(
                source.analyses
            )  # A tagger would change the confidence.
            self.corrected_indices.add(index)
        elif not fields:
            is_unchanged = source.analyses and new.input_part_forms == old.input_part_forms
            if is_unchanged and not (self._overwrite or new.is_context):
                input_labels = old.input_labels
            disputed = _find_differences(parse_labels(conflict), old.analyses)
            if set(disputed).isdisjoint(_find_differences(source.analyses, old.analyses)):
                conflict = ""
        merged_word = old._replace(
            **{attribute: getattr(new, attribute) for attribute in _SOURCE_ATTRIBUTES},
            input_labels=input_labels,
            reviewed_labels=old.reviewed_labels or new.reviewed_labels,
            conflict_labels="" if conflict == old.reviewed_labels else conflict,
        )
        if merged_word.status != old.status or conflict != old.conflict_labels:
            merged_word = merged_word._replace(revision=new.revision)
        self._words[index] = [merged_word]
        if input_labels == old.input_labels and not self._has_new_neighbor(old, index):
            self.changed_indices.discard(index)

    def _has_new_neighbor(self, old: Word, index: int) -> bool:
        new = self.tokens[index]
        sides = (
            (index - 1, old.left_form, new.left_form),
            (index + 1, old.right_form, new.right_form),
        )
        return any(
            before != after and after and self.tokens[other].sentence_index == new.sentence_index
            for other, before, after in sides
        )

    @staticmethod
    def _find_corrections(words: list[Word], token: Token, base: Analyses) -> list[str]:
        """Return the fields of `token` that changed since `base`, unless postil wrote them."""
        if not (fields := _find_differences(token.analyses, base)):
            return []
        is_reviewed = any(word.reviewed_labels for word in words)
        candidates = []
        if is_reviewed or token.label_source:
            candidates.append([word.reviewed_labels or word.predicted_labels for word in words])
        if token.label_source or not is_reviewed:
            candidates.append([word.exported_labels for word in words])
        if is_marked_predicted(token) or (not base and len(fields) > 1):
            candidates.append([word.predicted_labels for word in words])
        for labels in candidates:
            analyses = tuple(part for serialized in labels for part in parse_labels(serialized))
            # A format may read a tag back into another layer than the one that was exported.
            tags = {join_labels(analyses, layer) for layer in TAG_LAYERS}
            if all(
                field in TAG_LAYERS and join_labels(token.analyses, field) in tags
                for field in _find_differences(token.analyses, analyses)
                if field in fields
            ):
                return []
        return fields


_SOURCE_ATTRIBUTES = (
    *("sentence_index", "first_index", "last_index", "start", "stop", "is_token"),
    *("folded_form", "left_form", "right_form", "space_after", "line", "ref", "is_paratext"),
)


def _find_differences(analyses: Analyses, others: Analyses) -> list[str]:
    """Return the fields in which `analyses` has a label that `others` does not have."""
    if analyses == others:
        return []
    return [
        field
        for field in LABEL_FIELDS
        if any(getattr(part, field) for part in analyses)
        and join_labels(analyses, field) != join_labels(others, field)
    ]


def _merge_fields(analyses: Analyses, others: Analyses, fields: list[str]) -> Analyses:
    """Return `analyses` with the labels of `others` in `fields`."""
    if len(analyses) != len(others):
        return others
    return tuple(
        Analysis.from_dict(part.to_dict() | other.select_fields(fields).to_dict())
        for part, other in zip(analyses, others, strict=True)
    )
