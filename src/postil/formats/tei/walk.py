"""The traversal of the elements that are read, which flattens their text into blocks."""

import unicodedata

from postil.document import Sentence
from postil.formats.source import ReadOptions
from postil.formats.tei import elements
from postil.formats.tei.attributes import LabelScheme, get_xml_id
from postil.formats.tei.roles import NameResolver, RoleResolver, continues_word
from postil.formats.tei.source_tokens import SourceTokenTracker
from postil.formats.tei.text_block import TextBlock
from postil.formats.tei.text_nodes import (
    NodeType,
    OpenElement,
    SourceElements,
    SourceToken,
    TextNode,
    TokenRun,
)
from postil.text.tokenizer import CONTINUATION_CHARS

_MAX_BALANCE = 20
_RUN_PLACEHOLDER = "\ufffc"  # Represents a run of source tokens in the reading text.
_SKIPPED_ROLES = {
    elements.Role.BLOCK: elements.Role.BLOCK,
    elements.Role.FLOATING: elements.Role.IGNORED,
    elements.Role.IGNORED: elements.Role.IGNORED,
}
_TEXT_ROOTS = ("TEI", "TEI.2")


class ElementWalker:
    def __init__(
        self,
        options: ReadOptions,
        roles: RoleResolver,
        scheme: LabelScheme,
        sentences: list[Sentence],
    ) -> None:
        self.roles = roles
        self.names = NameResolver()
        self.block = TextBlock(options, sentences)
        self.skip_depth = 0
        """The current depth within a skipped element."""
        self.floating_start = 0
        """The offset of the outermost note that is open, if one is."""
        self._substitute: tuple[str, int, int] | None = None
        """(text, offset, line) of a P4 attribute's word, or of a `g` that is empty so far."""
        self._options = options
        names = filter(elements.ELEMENT_NAMES.fullmatch, options.skip)
        self.skipped_names = {
            name.rpartition(":")[2] for value in names for name in value.split(",")
        }
        self._element = self._outside = OpenElement(
            elements.ElementSpec(""), elements.Role.BLOCK, None, "", False, False, {}
        )
        self._suspended: list[tuple[TextBlock, SourceToken | None, int]] = []
        self._tracker = SourceTokenTracker(scheme)
        self._balance = 0
        """The count of recent characters inside source tokens, minus those outside them."""
        self._text_count = 0

    @property
    def has_text_root(self) -> bool:
        return self._text_count > 0

    def is_between_tokens(self) -> bool:
        is_in_text = (
            not self.skip_depth
            and self.skipped_names.isdisjoint(("w", "pc"))
            and self._element.allows_w
        )
        return is_in_text and not self._substitute and self._tracker.is_idle()

    def _is_within_word(self) -> bool:
        """Return whether a letter of running text or of an unfinished token directly precedes."""
        last = next((node for node in reversed(self.block.nodes) if node.text), None)
        if last is None or unicodedata.category(last.text[-1])[0] not in "LM":
            return False
        return last.source_token in (None, self._tracker.current, self._tracker.unfinished)

    def add_run(self, run: TokenRun) -> None:
        element, tokens = self._element, run.tokens
        if element.is_foreign:
            for token in tokens:
                token.context_only = True
        self._balance += sum(len(token.form) for token in tokens[:_MAX_BALANCE])
        start = run.origins[0].tags[0].offset
        self.block.nodes.append(TextNode(NodeType.TOKEN, _RUN_PLACEHOLDER, start, element, run=run))

    def open(
        self,
        tag: str,
        attributes: dict[str, str],
        start: int,
        line: int,
        is_literal: bool,
        is_chosen: bool | None = None,
        weak_mark: str = "",
    ) -> None:
        """Handle a start tag. `weak_mark` is the text of a `pc` whose `force` is `weak`."""
        if self.skip_depth:
            self.skip_depth += 1
            return
        parent = self._element
        spec = self.names.specs.get(tag)
        if spec is None or "xmlns" in attributes:
            spec = self.names.resolve_tag(tag, attributes, parent)
        role, is_foreign, counterpart = spec.role, parent.is_foreign, ""
        is_skipped = bool(self.skipped_names) and tag.rpartition(":")[2] in self.skipped_names
        if is_chosen is False:
            role = elements.Role.IGNORED
        elif is_skipped:
            role = _SKIPPED_ROLES.get(role, elements.Role.SPACE)
        elif weak_mark in elements.WORD_INTERNAL_MARKS and self._is_within_word():
            is_spelled = weak_mark not in "·‧" and (
                self._tracker.current or not self._tracker.unfinished
            )
            role = elements.Role.INLINE if is_spelled else elements.Role.IGNORED
            is_literal = False  # No new element may go inside it.
        elif spec.name in elements.CONTEXT_DEPENDENT:
            in_token = self._tracker.current is not None
            role = self.roles.get_role(spec, attributes, parent, bool(is_chosen), in_token)
            self._tracker.gap_follows |= spec.name == "gap"
        if attributes or spec.name == "foreign":
            is_foreign = self.roles.is_foreign(spec, attributes, parent)
            if role is elements.Role.INLINE:
                counterpart = self.roles.get_counterpart(spec, attributes)
        is_glyph = spec.name == "g" and role is elements.Role.INLINE
        self._substitute = (counterpart, start, line) if counterpart or is_glyph else None
        prefix = parent.prefix if spec.prefix is None else spec.prefix
        allows_w = spec.allows_w and is_literal and not counterpart
        self._element = element = OpenElement(
            spec, role, parent, prefix, is_foreign, allows_w, attributes
        )
        is_label = spec.name == "label" and parent.spec.name in elements.SPEECH_ELEMENTS
        is_label |= spec.name == "bibl" and parent.spec.name == "cit"
        element.is_paratext = parent.is_paratext or is_label or spec.name == "speaker"
        if (source := self._tracker.current) and source.tags:
            self._open_within_token(source, element, start)
        elif role is elements.Role.TOKEN:
            self._tracker.open(element, start, line, self.block.nodes)
        else:
            self._open_in_text(element, start)
        if counterpart or is_skipped:
            self.skip_depth = 1

    def close(self, offset: int) -> None:
        if self.skip_depth:
            self.skip_depth -= 1
            if self.skip_depth:
                return
        element = self._element
        if self._substitute:
            (text, start, line), self._substitute = self._substitute, None
            if text := text or self.roles.get_glyph_text(element.attributes):
                self.add_text(text, start, line, is_literal=False)
                offset = start
        assert element.parent is not None
        self._element = element.parent
        if "xmlns" in element.attributes:
            self.names.clear_cache()
        if source := self._tracker.current:
            self._tracker.close(source, element, offset)
            if source.tags:
                return
        role, nodes = element.role, self.block.nodes
        if role is elements.Role.BLOCK:
            self._end_block(element, offset)
            self.block.is_one_sentence = self._element.is_within("s")
        elif role is elements.Role.FLOATING:
            self._close_floating(element, offset)
        elif role >= elements.Role.SPACE:
            return
        elif nodes and nodes[-1].element is element and nodes[-1].type is NodeType.OPEN:
            nodes[-1].type = NodeType.LEAF
        elif role is elements.Role.LINE:
            self.block.add_break(TextNode(NodeType.CLOSE, "\n", offset, element), joins=False)
        else:
            nodes.append(TextNode(NodeType.CLOSE, "", offset, element))

    def add_text(self, text: str, start: int, line: int, is_literal: bool) -> None:
        if self.skip_depth:
            return
        self._substitute = None
        nodes, element, source = self.block.nodes, self._element, self._tracker.current
        if not text.isspace():
            if source:
                self._balance += len(text)
            else:
                self._balance = max(min(self._balance, _MAX_BALANCE) - len(text), -_MAX_BALANCE)
                self._tracker.unfinished = None
        elif element.spec.name in elements.ALTERNATIONS:
            return
        elif not source:
            if text == "\n" and nodes and nodes[-1].text.rstrip()[-1:] in CONTINUATION_CHARS:
                self.block.add_break(TextNode(NodeType.TEXT, " ", start, element), joins=False)
            elif not nodes or nodes[-1].text != " ":
                nodes.append(TextNode(NodeType.TEXT, " ", start, element))
            return
        node = TextNode(NodeType.TEXT, text, start, element, line, is_literal, source)
        nodes.append(node)
        if source:
            source.nodes.append(node)

    def _open_in_text(self, element: OpenElement, start: int) -> None:
        role, block = element.role, self.block
        if seg := self._tracker.current:
            seg.has_markup = True
            if role in (elements.Role.BLOCK, elements.Role.LINE, elements.Role.FLOATING):
                element.role = role = (
                    elements.Role.IGNORED
                    if role is elements.Role.FLOATING
                    else elements.Role.INLINE
                )
        if role is elements.Role.INLINE:
            space = " " if _are_whole_words(block.nodes, element) else ""
            block.nodes.append(TextNode(NodeType.OPEN, space, start, element))
        elif role is elements.Role.LINE:
            block.nodes.append(TextNode(NodeType.OPEN, " ", start, element))
        elif role is elements.Role.BREAK:
            block.add_break(TextNode(NodeType.OPEN, " ", start, element), continues_word(element))
        elif role is elements.Role.BLOCK:
            self._end_block(element, start)
            block.is_one_sentence = self._element.is_within("s")
            self._set_text_id(element)
            self._balance = min(max(self._balance, -1), 1)
        elif role is elements.Role.FLOATING:
            space = "" if element.spec.name == "note" else " "
            block.nodes.append(TextNode(NodeType.BARRIER, space, start, element))
            self.floating_start = self.floating_start or start
            self._suspended.append((block, self._tracker.unfinished, self._balance))
            self._tracker.unfinished = None
            self.block = TextBlock(self._options, [])
            self.block.text_id = block.text_id
        else:
            space = " " if role is elements.Role.SPACE else ""
            block.nodes.append(TextNode(NodeType.LEAF, space, start, element))
            self.skip_depth = 1

    def _open_within_token(self, source: SourceToken, element: OpenElement, start: int) -> None:
        self._tracker.open_within(source, element, start)
        if element.role >= elements.Role.FLOATING:
            self.skip_depth = 1
        elif element.role is elements.Role.BREAK:
            node = TextNode(NodeType.LEAF, "", start, element, source_token=source)
            self.block.add_break(node, joins=True)

    def _end_block(self, element: OpenElement, offset: int) -> None:
        self._tracker.unfinished = None
        self.block.finish(TextNode(NodeType.BARRIER, "", offset, element))

    def _close_floating(self, element: OpenElement, offset: int) -> None:
        self._end_block(element, offset)
        sentences = self.block.sentences
        self.block, self._tracker.unfinished, self._balance = self._suspended.pop()
        self.floating_start = self.floating_start if self._suspended else 0
        # Where the editors have tokenized the text but not a note, the note is no part of it.
        is_tokenized = self._balance > 0
        if any(
            isinstance(token.origin, SourceElements) if is_tokenized else not token.context_only
            for sentence in sentences
            for token in sentence.tokens
        ):
            self.block.add_floating(sentences)

    def _set_text_id(self, element: OpenElement) -> None:
        name, attributes = element.spec.name, element.attributes
        if name in _TEXT_ROOTS:
            self._text_count += 1
            default_id = None if element.parent is self._outside else str(self._text_count)
            self.block.text_id = get_xml_id(attributes) or default_id
        elif name == "div" and attributes.get("type") == elements.TEXT_DIVISION:
            self.block.text_id = attributes.get("n") or self.block.text_id


def _are_whole_words(nodes: list[TextNode], element: OpenElement) -> bool:
    """Return whether an element such as `surname` directly follows another such."""
    if element.spec.name not in elements.WHOLE_WORDS or not nodes:
        return False
    return nodes[-1].type is NodeType.CLOSE and nodes[-1].element.spec.name in elements.WHOLE_WORDS
