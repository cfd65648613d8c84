"""Collecting the tokens of annotated documents into sorted entries."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import quote

import regex

from postil.document import PART_JOINER, REVIEWED, Analyses, Analysis, Sentence, Token
from postil.fields import MORPH, POS
from postil.formats import Document
from postil.formats.registry import get_uncompressed_name
from postil.headwords import ReferenceDictionary
from postil.indexing.collation import Collation
from postil.indexing.entries import (
    MIN_CONFIDENCE,
    IndexedText,
    IndexEntry,
    IndexForm,
    Occurrence,
    sort_occurrences,
)
from postil.pipeline.lemma_source import UNLISTED
from postil.tagsets.mapping import TagMapping, select_mapping
from postil.tagsets.parsing import get_coarse_pos
from postil.text.normalization import normalize_unicode

_VERB = "verb"
# A dictionary has one entry for a verb's full and auxiliary uses, and one for a conjunction.
# An ADP gets its tag's description, since it may be a preposition or a verb's particle.
_WORD_CLASSES = {
    "ADJ": "adjective", "ADV": "adverb", "AUX": _VERB, "CCONJ": "conjunction", "DET": "determiner",
    "INTJ": "interjection", "NOUN": "noun", "NUM": "numeral", "PART": "particle", "PRON": "pronoun",
    "PROPN": "name", "SCONJ": "conjunction", "VERB": _VERB,
}  # fmt: skip
_WORD_CHAR = regex.compile(r"[\p{L}\p{N}]")
_WEB_URL = regex.compile(r"https?://[\w.-]+(:\d+)?([/?][^#]*)?(#[^#]*)?", regex.ASCII)
_HOMOGRAPH_NUMBER = regex.compile(r"(?<=[\p{L}\p{M}])[0-9]$")
_STRAY_PERCENT = regex.compile(r"%(?![0-9A-Fa-f]{2})")


class _TokenType(NamedTuple):
    """Everything that decides a token's entries and its rows in them."""

    form: str
    analyses: Analyses
    headword: str | None
    lemma_ref: str | None
    follows_member: bool
    """Whether the previous token belongs to the same word."""


_WordType = tuple[_TokenType, ...]
"""One token, or the linked tokens of a split word or particle verb."""
_WordOccurrences = dict[_WordType, list[tuple[Occurrence, ...]]]


class _EntryKey(NamedTuple):
    headword: str
    homograph: str
    pos: str


class _FormKey(NamedTuple):
    lower_case_form: str
    composition: str
    tag: str
    description: str


class _EntryDraft:
    def __init__(self) -> None:
        self.lemmas: set[str] = set()
        self.input_url: str | None = None
        self.dictionary_url: str | None = None
        self.spellings: dict[str, set[str]] = defaultdict(set)
        self.occurrences: dict[_FormKey, list[Occurrence]] = defaultdict(list)


class IndexBuilder:
    def __init__(self) -> None:
        self.word_count = 0
        """The number of indexed words. Linked tokens count once."""
        self.unlemmatized_counts: Counter[str] = Counter()
        """By file name, the number of words that lack a lemma."""
        self.texts: list[IndexedText] = []
        self._text_names: list[tuple[str, str | None]] = []
        self._drafts: dict[_EntryKey, _EntryDraft] = defaultdict(_EntryDraft)

    def add_document(
        self, document: Document, mapping: TagMapping | None, dictionary: ReferenceDictionary | None
    ) -> None:
        """Add the words of `document`. Without `mapping`, a bundled one is selected by its tags."""
        words: _WordOccurrences = defaultdict(list)
        for text_id, sentences in groupby(document.stream(), attrgetter("text_id")):
            self.texts.append(text := IndexedText(number=len(self.texts)))
            self._text_names.append((document.source.name, text_id))
            for sentence_no, sentence in enumerate(sentences, 1):
                for members, occurrence in _read_words(sentence, sentence_no, text):
                    words[members].append(occurrence)
        mapping = mapping or _select_tag_mapping(words)
        for members, occurrences in words.items():
            if self._add_word_type(members, occurrences, mapping, dictionary):
                self.word_count += len(occurrences)
            elif not any(part.lemma for member in members for part in member.analyses):
                self.unlemmatized_counts[document.source.name] += len(occurrences)

    def build_sections(self, collation: Collation) -> dict[str, list[IndexEntry]]:
        """Return the entries under each initial letter, in the order of `collation`."""
        for text, label in zip(self.texts, _list_text_labels(self._text_names), strict=True):
            text.label = label
        sections: dict[str, list[IndexEntry]] = {}
        for key in sorted(self._drafts, key=lambda key: (collation.compute_key(key.headword), key)):
            draft = self._drafts[key]
            entry = IndexEntry(
                headword=key.headword,
                homograph=key.homograph,
                pos=key.pos,
                lemmas=sorted(draft.lemmas),
                lemma_ref=draft.input_url or draft.dictionary_url,
                forms=_build_forms(draft, collation),
            )
            sections.setdefault(collation.get_section(key.headword), []).append(entry)
        return sections

    def _add_word_type(
        self,
        members: _WordType,
        occurrences: list[tuple[Occurrence, ...]],
        mapping: TagMapping | None,
        dictionary: ReferenceDictionary | None,
    ) -> bool:
        """File `occurrences` once under each headword of `members`; return whether there is one."""
        headwords = [_list_headwords(member, dictionary) for member in members]
        heads = _select_heads(members, headwords, mapping)
        for key, (index, part) in heads.items():
            draft = self._drafts[key]
            draft.lemmas.add(normalize_unicode("NFC", part.lemma or key.headword))
            if input_url := _get_input_url(members[index]):
                draft.input_url = draft.input_url or input_url
            elif dictionary and not draft.dictionary_url and dictionary.get_headword(part):
                draft.dictionary_url = dictionary.build_link(key.headword)
            if len(set(headwords[index])) > 1:
                form, composition = members[index].form, " + ".join(headwords[index])
            elif len(heads) > 1:
                form, composition = members[index].form, _join_members(members).lower()
            else:
                form, composition = _join_members(members), ""
            form = normalize_unicode("NFC", form)
            draft.spellings[form.lower()].add(form)
            form_key = _FormKey(
                lower_case_form=form.lower(),
                composition=composition,
                tag=_format_tag(part),
                description=mapping.describe_tag((part,)) if mapping and part.has_tag else "",
            )
            draft.occurrences[form_key] += [word[index] for word in occurrences]
        return bool(heads)


def _read_words(
    sentence: Sentence, sentence_no: int, text: IndexedText
) -> Iterator[tuple[_WordType, tuple[Occurrence, ...]]]:
    """Append the forms of `sentence` to `text`, and yield the members of each of its words."""
    tokens = dict(enumerate((t for t in sentence if not t.is_paratext), len(text.forms)))
    text.forms += [token.form + " " * token.space_after for token in tokens.values()]
    words: dict[str | int, dict[int, Token]] = defaultdict(dict)
    for position, token in tokens.items():
        is_continuation = token.is_fragment and not token.lemma
        if not (token.context_only or is_continuation) and _WORD_CHAR.search(token.form):
            words[token.group or position][position] = token
            text.has_refs |= bool(token.ref)
            text.has_confidences |= _get_confidence(token) is not None
    for word in words.values():
        linked_positions = tuple(word) if len(word) > 1 else ()
        members = tuple(
            _TokenType(
                form=token.form,
                analyses=token.analyses,
                headword=token.headword,
                lemma_ref=token.lemma_ref,
                follows_member=position - 1 in word,
            )
            for position, token in word.items()
        )
        occurrences = tuple(
            Occurrence(
                text=text,
                position=position,
                source_ref=token.ref,
                line=token.line or sentence_no,
                is_uncertain=_is_uncertain(token),
                linked_positions=linked_positions,
            )
            for position, token in word.items()
        )
        yield members, occurrences


def _select_heads(
    members: _WordType, headwords: list[list[str]], mapping: TagMapping | None
) -> dict[_EntryKey, tuple[int, Analysis]]:
    """Return the member index and the part for each headword: a verb, or else the first."""
    heads: dict[str, tuple[_EntryKey, tuple[int, Analysis]]] = {}
    for index, member in enumerate(members):
        for part, headword in zip(member.analyses, headwords[index], strict=True):
            homograph, pos = _get_homograph_number(part, headword), _get_word_class(part, mapping)
            name = headword + homograph
            is_better = name not in heads or pos == _VERB != heads[name][0].pos
            if is_better and _WORD_CHAR.search(headword):
                key = _EntryKey(headword=headword, homograph=homograph, pos=pos)
                heads[name] = key, (index, part)
    return dict(heads.values())


def _join_members(members: _WordType) -> str:
    rest = ((" " if member.follows_member else " … ") + member.form for member in members[1:])
    return members[0].form + "".join(rest)


def _get_confidence(token: Token) -> float | None:
    return token.confidence if token.lemma_confidence is None else token.lemma_confidence


def _is_uncertain(token: Token) -> bool:
    if token.label_source == REVIEWED:
        return False
    confidence = _get_confidence(token)
    is_improbable = confidence is not None and confidence < MIN_CONFIDENCE
    return is_improbable or token.lemma_source == UNLISTED


def _select_tag_mapping(words: _WordOccurrences) -> TagMapping | None:
    part_counts: Counter[Analysis] = Counter()
    for members, occurrences in words.items():
        for part in (part for member in members for part in member.analyses if part.has_tag):
            part_counts[part._replace(lemma=None, form=None)] += len(occurrences)
    return select_mapping(part_counts)


def _list_headwords(token_type: _TokenType, dictionary: ReferenceDictionary | None) -> list[str]:
    """Return each part's headword: the input's, else the dictionary's, else the lemma."""
    parts, joined = token_type.analyses, token_type.headword or ""
    given = joined.split(PART_JOINER) if len(parts) > 1 else [joined]
    headwords = []
    for index, part in enumerate(parts):
        if len(given) == len(parts) and _WORD_CHAR.search(given[index]):
            headwords.append(given[index])
        else:
            headwords.append((dictionary and dictionary.get_headword(part)) or part.lemma or "")
    return [normalize_unicode("NFC", headword) for headword in headwords]


def _get_input_url(token_type: _TokenType) -> str | None:
    """Return the `lemma_ref` of a token with one part, percent-encoded, if it is an HTTP URL."""
    value = _STRAY_PERCENT.sub("%25", token_type.lemma_ref or "")
    url = quote(value, "%/:?#@!$&()*+,;=", errors="replace")
    return url if len(token_type.analyses) == 1 and _WEB_URL.fullmatch(url) else None


def _get_homograph_number(part: Analysis, headword: str) -> str:
    """Return the `2` of the lemma `roi2`, if `headword` does not have it."""
    match = _HOMOGRAPH_NUMBER.search(part.lemma or "")
    return match[0] if match and not headword.endswith(match[0]) else ""


def _get_word_class(part: Analysis, mapping: TagMapping | None) -> str:
    upos = (mapping.add_ud_labels((part,))[0] if mapping else part).upos
    if word_class := _WORD_CLASSES.get(upos or ""):
        return word_class
    entry = mapping and mapping.pos_entries.get(mapping.split_tag(part)[0])
    return (entry.description if entry else "") or get_coarse_pos(part) or ""


def _format_tag(part: Analysis) -> str:
    pos, morph = part.get_label(POS) or "", part.get_label(MORPH) or ""
    if len(pos) == 1 and len(morph) > 2 and morph.islower() and morph[0] == pos:
        return morph  # A positional tag starts with its part of speech.
    return f"{pos} {morph}".strip() if _WORD_CHAR.search(morph) else pos


def _build_forms(draft: _EntryDraft, collation: Collation) -> list[IndexForm]:
    """Return the rows of `draft`. Of forms that differ only in case, it has the lower-case one."""
    keys = sorted(draft.occurrences, key=lambda k: (collation.compute_key(k.lower_case_form), k))
    return [
        IndexForm(
            form=max(draft.spellings[key.lower_case_form]),
            composition=key.composition,
            tag=key.tag,
            description=key.description,
            occurrences=sort_occurrences(draft.occurrences[key]),
        )
        for key in keys
    ]


def list_file_labels(names: Iterable[str]) -> dict[str, str]:
    """Map each of the file `names` to its shortest ending that is distinct, without a suffix."""
    paths = {name: PurePath(name.encode(errors="replace").decode()) for name in names}
    for depth in range(max((len(path.parts) for path in paths.values()), default=0)):
        labels = {
            name: "/".join((*path.parts[-1 - depth : -1], get_uncompressed_name(path.name).stem))
            for name, path in paths.items()
        }
        if len(set(labels.values())) == len(labels):
            return labels
    return {name: path.name for name, path in paths.items()}


def _list_text_labels(text_names: Sequence[tuple[str, str | None]]) -> list[str]:
    """Name each text's file if there are several, and its id if its file has several texts."""
    text_counts = Counter(file for file, _ in set(text_names))
    file_labels = list_file_labels(text_counts) if len(text_counts) > 1 else {}
    return [
        " ".join(filter(None, (file_labels.get(file), text_id if text_counts[file] > 1 else None)))
        for file, text_id in text_names
    ]
