"""The tokens that an edition marks itself, with their fragments, inner words and groups."""

from itertools import takewhile

from postil.formats.tei.attributes import ID_PREFIX, LabelScheme, get_xml_id, parse_analyses
from postil.formats.tei.elements import Role
from postil.formats.tei.text_nodes import NodeType, OpenElement, SourceToken, StartTag, TextNode


class SourceTokenTracker:
    """Tracks the token elements of one text block and its notes."""

    def __init__(self, scheme: LabelScheme) -> None:
        self._scheme = scheme
        self.current: SourceToken | None = None
        self.unfinished: SourceToken | None = None
        """A word whose last fragment is yet to come."""
        self.gap_follows = False
        self._open_stack: list[tuple[OpenElement, SourceToken | None]] = []
        self._pending_links: dict[str, str] = {}

    def is_idle(self) -> bool:
        """Return whether no token is open, and none waits for a later one."""
        return not (self.current or self.unfinished or self._pending_links)

    def open(self, element: OpenElement, start: int, line: int, nodes: list[TextNode]) -> None:
        attributes, name = element.attributes, element.spec.name
        self._open_stack.append((element, self.current))
        if (word := self.unfinished) and self._is_continuation(word, element, nodes):
            self._absorb_link(word, attributes)
            word.tags.append(StartTag(start, attributes))
            _remove_inner_spaces(nodes, word)
            self.current = word
            return
        if name != "pc" or (word and "part" not in word.tags[-1].attributes):
            self.unfinished = None
        if name == "seg" or not nodes or nodes[-1].text != " ":
            nodes.append(TextNode(NodeType.TOKEN, "", start, element))
        tags = [] if name == "seg" else [StartTag(start, attributes)]
        scheme = LabelScheme.TEITOK if name == "tok" else self._scheme
        self.current = SourceToken(element, line, tags, nodes=[], words=[], scheme=scheme)
        if self._pending_links or "next" in attributes:
            self._link_token(self.current, attributes, start)

    def open_within(self, source: SourceToken, element: OpenElement, start: int) -> None:
        source.has_markup = True
        if (
            element.spec.name in ("w", "dtok")
            and element.allows_w
            and self._is_outermost_word(element)
        ):
            source.words.append((StartTag(start, element.attributes), len(source.nodes)))
        elif element.spec.name == "join":  # GaLAHaD gives the tokens of a group the same `n`.
            source.group = element.attributes.get("n")

    def close(self, source: SourceToken, element: OpenElement, offset: int) -> None:
        """Handle the end tag of `element`, which is within or around the current token."""
        if element is not self._open_stack[-1][0]:
            return
        self.current = self._open_stack.pop()[1]
        source.end = offset
        may_continue = element.attributes.get("part") in ("I", "M") or "next" in element.attributes
        if source.tags and source.nodes and may_continue:
            self.unfinished, self.gap_follows = source, False
        elif source is self.unfinished:
            self.unfinished = None

    def _is_continuation(
        self, word: SourceToken, element: OpenElement, nodes: list[TextNode]
    ) -> bool:
        if element.spec.name != word.element.spec.name:
            return False
        labels, word_labels = (
            parse_analyses(element.attributes),
            parse_analyses(word.element.attributes),
        )
        last = word.tags[-1].attributes
        if last.get("part") in ("I", "M") and element.attributes.get("part") in ("M", "F"):
            # In an inscription, the fragments on either side of a gap may be of different words.
            return not self.gap_follows or (bool(labels) and labels == word_labels)
        # Adjacent words that `next` links are a group, unless only a line's end divides them.
        xml_id = get_xml_id(element.attributes)
        if last.get("next") != f"#{xml_id}" or xml_id.startswith(ID_PREFIX) or "join" in last:
            return False
        between = list(takewhile(lambda node: node.source_token is not word, reversed(nodes)))
        tags = (node.element for node in between if node.type is not NodeType.TEXT)
        has_break = any(tag.role in (Role.LINE, Role.BREAK) for tag in tags)
        is_divided = any(node.text for node in between) and not has_break
        return not is_divided and not self.gap_follows and labels in ((), word_labels)

    def _absorb_link(self, word: SourceToken, attributes: dict[str, str]) -> None:
        """Consume a link between two fragments of `word`, which makes no group."""
        if self._pending_links.pop(get_xml_id(attributes), None) is None:
            return
        if word.group and (next_pointer := attributes.get("next")):
            self._pending_links[next_pointer.removeprefix("#")] = word.group
        elif word.group in (get_xml_id(word.element.attributes), f"g{word.tags[0].offset}"):
            word.group = None

    def _is_outermost_word(self, element: OpenElement) -> bool:
        outer = element.parent
        while outer and outer.spec.name not in ("w", "pc", "tok"):
            outer = outer.parent
        return outer is self._open_stack[-1][0]

    def _link_token(self, source: SourceToken, attributes: dict[str, str], start: int) -> None:
        name = get_xml_id(attributes)
        source.group = self._pending_links.pop(name, None)
        if next_pointer := attributes.get("next"):
            source.group = source.group or name or f"g{start}"
            self._pending_links[next_pointer.removeprefix("#")] = source.group


def _remove_inner_spaces(nodes: list[TextNode], word: SourceToken) -> None:
    """Clear the spaces since the last fragment of `word`."""
    for node in reversed(nodes):
        if node.source_token is word or (not node.source_token and node.text.strip()):
            return
        if not node.source_token:
            node.text = ""
