"""The text of one block or note, turned into sentences while it is still being read."""

from collections import deque
from dataclasses import replace
from functools import lru_cache, partial

from postil.document import MAX_SENTENCE_TOKENS, Sentence, Token
from postil.formats.source import ReadOptions
from postil.formats.tei.elements import ELEMENT_NAMES
from postil.formats.tei.text_nodes import JOIN_CONTEXT_CHARS, NodeType, TextNode, join_at_break
from postil.formats.tei.tokens import TokenBuilder
from postil.text.paratext import ParatextFinder
from postil.text.segmenter import split_sentences

_BATCH_TOKENS = 2 * MAX_SENTENCE_TOKENS
"""A long block is split this many tokens at a time, however the file happens to be read."""


@lru_cache(maxsize=16)
def _create_finder(skip: tuple[str, ...]) -> ParatextFinder:
    patterns = tuple(value for value in skip if not ELEMENT_NAMES.fullmatch(value))
    return ParatextFinder(patterns, has_lines=False)


class TextBlock:
    """Collects text nodes, and emits its sentences and its notes' in order of their start."""

    def __init__(self, options: ReadOptions, sentences: list[Sentence]) -> None:
        self.nodes: list[TextNode] = []
        self.sentences = sentences
        self.is_one_sentence = False
        self.text_id: str | None = None
        self._create_builder = partial(TokenBuilder, options.elisions, _create_finder(options.skip))
        self._breaks: list[tuple[int, bool]] = []
        self._builder = self._create_builder()
        self._floating: deque[Sentence] = deque()
        self._unsplit_count = 0

    def add_break(self, node: TextNode, joins: bool) -> None:
        """Add a line break. If `joins` is False, a hyphen may still join the words around it."""
        may_merge = self._breaks and not node.source_token
        if may_merge and self._has_only_space_since(self._breaks[-1][0]):
            joins = self._breaks.pop()[1] or joins
        self._breaks.append((len(self.nodes), joins))
        self.nodes.append(node)

    def add_floating(self, sentences: list[Sentence]) -> None:
        self._floating += sentences
        if not self._builder.tokens and not any(node.text.strip() for node in self.nodes):
            self.finish(self.nodes[-1])

    def finish(self, end: TextNode) -> None:
        """End the last sentence. The node `end` gives the end offset of the last text."""
        if any(node.text for node in self.nodes) or self._builder.tokens:
            self.nodes.append(end)
            self._join_breaks(len(self.nodes))
            self._builder.add_nodes(self.nodes, len(self.nodes) - 1)
            self._emit_sentences(is_final=True)
            self._builder = self._create_builder()
        self.nodes.clear()
        self._breaks.clear()
        self._unsplit_count = 0
        self.sentences += self._floating
        self._floating.clear()

    def flush_settled(self) -> int:
        """Tokenize all that later text cannot change, so that a long block takes little memory.

        Return the size of what had to be kept because it has no word boundary.
        """
        nodes = self.nodes
        if len(nodes) < 2 * self._unsplit_count:
            return 0
        settled, char_count = len(nodes), 0
        while settled and char_count < 2 * JOIN_CONTEXT_CHARS:
            settled -= 1
            node = nodes[settled]
            char_count += len(node.run.tokens if node.run else node.text.strip())
        self._join_breaks(settled)
        split_index = next((i for i in reversed(range(settled)) if _separates_words(nodes, i)), 0)
        if split_index:
            node = nodes[split_index]
            remainder = replace(node)
            if node.is_literal:
                node.text = node.text[: max(node.text.rfind(" "), 0)]
                remainder.skip_chars(len(node.text))
            self._builder.add_nodes(nodes, split_index + node.is_literal)
            nodes[: split_index + 1] = [remainder]
            self._breaks = [(index - split_index, joins) for index, joins in self._breaks]
            self._emit_sentences(is_final=False)
        self._unsplit_count = 0 if split_index else len(nodes)
        return 0 if split_index else sum(len(node.text) or 1 for node in nodes)

    def _has_only_space_since(self, index: int) -> bool:
        nodes = self.nodes
        return not any(nodes[i].text.strip() for i in range(len(nodes) - 1, index - 1, -1))

    def _join_breaks(self, limit: int) -> None:
        for index, joins in self._breaks:
            if index < limit:
                join_at_break(self.nodes, index, joins)
        self._breaks = [(index, joins) for index, joins in self._breaks if index >= limit]

    def _emit_sentences(self, is_final: bool) -> None:
        tokens, origins = self._builder.tokens, self._builder.origins
        while len(tokens) > (0 if is_final else _BATCH_TOKENS):
            batch = tokens[:_BATCH_TOKENS]
            if self.is_one_sentence:
                sentences = [batch[:MAX_SENTENCE_TOKENS]]
            else:
                sentences = list(split_sentences(batch))
                if len(tokens) > _BATCH_TOKENS:
                    sentences.pop()
            token_count = sum(map(len, sentences))
            for token, origin in zip(batch, origins[:token_count], strict=False):
                token.origin = origin
            del tokens[:token_count], origins[:token_count]
            for sentence in sentences:
                self._emit_sentence(sentence)

    def _emit_sentence(self, tokens: list[Token]) -> None:
        start = tokens[0].start or 0
        while self._floating and (self._floating[0].tokens[0].start or 0) < start:
            self.sentences.append(self._floating.popleft())
        self.sentences.append(Sentence(tokens, self.text_id))


def _separates_words(nodes: list[TextNode], index: int) -> bool:
    node = nodes[index]
    if node.type is NodeType.TOKEN:
        return True
    if node.source_token:
        return False
    return " " in node.text if node.is_literal else node.text.isspace()
