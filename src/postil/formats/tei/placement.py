"""Where the tags of a new `w` or `pc` go, so that the file stays well-formed and valid."""

from typing import NamedTuple

from postil.formats.tei.elements import ELEMENT_ONLY
from postil.formats.tei.text_nodes import NodeType, OpenElement, TextNode


class ElementSpan(NamedTuple):
    """The bytes that one new element encloses."""

    start: int
    end: int
    prefix: str


class TokenExtent(NamedTuple):
    """A token's first and last node index, and its start and end within their texts."""

    first: int
    start: int
    last: int
    end: int


def find_element_spans(nodes: list[TextNode], extent: TokenExtent, name: str) -> list[ElementSpan]:
    """Return one span if an element `name` can wrap the token, else one for each fragment.

    Return none if the token shares an entity, a CDATA section or an `ex` with another.
    """
    return _SpanFinder(nodes, extent, name).find_spans()


class _SpanFinder:
    def __init__(self, nodes: list[TextNode], extent: TokenExtent, name: str) -> None:
        self._nodes = nodes
        self._extent = extent
        self._name = name

    def find_spans(self) -> list[ElementSpan]:
        ranges = self._find_ranges()
        spans = [span for first, last in ranges if (span := self._build_span(first, last))]
        return spans if len(spans) == len(ranges) else []

    def _find_ranges(self) -> list[tuple[int, int]]:
        """Return the longest ranges of sibling nodes that the new element may contain."""
        ranges: list[tuple[int, int]] = []
        is_open_range = False
        index = self._find_outermost_start()
        while index <= self._extent.last:
            node, last = self._nodes[index], index
            if node.type is NodeType.OPEN and (close := self._find_enclosed_close(index)):
                last = close
            elif node.type is NodeType.TEXT:
                has_element = node.source_token and node.source_token.tags
                if node.text and (has_element or not node.element.allows_w):
                    return []
            elif node.type is not NodeType.LEAF or not self._can_enclose(node.element):
                is_open_range = False
            is_text = node.type is NodeType.TEXT or last > index
            if is_text and any(inner.text for inner in self._nodes[index : last + 1]):
                ranges.append((ranges.pop()[0] if is_open_range else index, last))
                is_open_range = True
            index = last + 1
        return ranges

    def _find_outermost_start(self) -> int:
        """Return the index of the first node, or of an ancestor that must be enclosed too."""
        nodes, (first, start, last, _) = self._nodes, self._extent
        ancestors: list[OpenElement] = []
        element: OpenElement | None = nodes[last].element
        while element:
            ancestors.append(element)
            element = element.parent
        element, index = nodes[first].element, first
        while element and index and not start:
            if element.allows_w and element in ancestors:
                break
            index -= 1
            if nodes[index].type is NodeType.OPEN and nodes[index].element is element:
                first, element = index, element.parent
            elif nodes[index].text:
                break
        return first

    def _can_enclose(self, element: OpenElement) -> bool:
        """Return whether the new element may contain `element`, and is allowed in its parent."""
        parent = element.parent
        if parent is None or not parent.allows_w or parent.spec.name in ELEMENT_ONLY:
            return False
        return self._name in element.spec.allowed_parents

    def _find_enclosed_close(self, index: int) -> int | None:
        """Return the closing index of the element at `index`, if it holds only the token."""
        element, (_, _, last, end) = self._nodes[index].element, self._extent
        if not self._can_enclose(element):
            return None
        for position in range(index + 1, len(self._nodes)):
            node = self._nodes[position]
            if node.type is NodeType.CLOSE and node.element is element:
                return position
            has_more_text = position >= last and node.text[end if position == last else 0 :]
            if has_more_text or node.type >= NodeType.BARRIER:
                break
        return None

    def _build_span(self, first: int, last: int) -> ElementSpan | None:
        nodes, extent = self._nodes, self._extent
        head, tail = nodes[first], nodes[last]
        element = head.element if head.type is NodeType.TEXT else head.element.parent
        assert element is not None
        leading_text = head.text[: extent.start] if first == extent.first else ""
        text = tail.text[: extent.end] if last == extent.last else tail.text + tail.hyphen
        if head.is_literal:
            start = head.start + head.skipped_bytes + len(leading_text.encode())
        elif leading_text or self._find_neighbour_offset(first, -1) is None:
            return None
        else:
            start = head.start
        if tail.is_literal:
            end = tail.start + tail.skipped_bytes + len(text.encode())
            return ElementSpan(start, end, element.prefix)
        following = self._find_neighbour_offset(last, 1)
        if following is None or len(text) < len(tail.text):
            return None
        return ElementSpan(start, following, element.prefix)

    def _find_neighbour_offset(self, index: int, step: int) -> int | None:
        """Return the offset of the adjacent node, or None if one entity ties its text to it."""
        nodes, offset = self._nodes, self._nodes[index].start
        while 0 <= (index := index + step) < len(nodes):
            node = nodes[index]
            if node.start != offset:
                return node.start
            if node.text or not (node.type is NodeType.LEAF and self._can_enclose(node.element)):
                return None
        return offset
