"""PAGE XML, in every version of its schema, as Transkribus, eScriptorium and OCR-D write it."""

import re
from collections.abc import Iterator
from itertools import islice

from postil.document import Sentence
from postil.formats import xml
from postil.formats.ocr.layout import read_regions, release_page, sort_by_reading_order
from postil.formats.ocr.regions import (
    Box,
    OcrLine,
    Region,
    RegionRole,
    arrange_page,
    get_segmonto_role,
)
from postil.formats.sentences import require_root
from postil.formats.source import Source

_REGIONS = ("TextRegion", "TableCell")  # Transkribus puts a table's lines in cells of its own.
_DRAWING = ("Baseline", "TextStyle", "AlternativeImage", "Graphemes")
_CUSTOM_INDEX = re.compile(r"readingOrder\s*\{\s*index:\s*(\d+)")
_CUSTOM_TYPE = re.compile(r"structure\s*\{(?:[^{}]*;)?\s*type:([^;{}]*)")
_POINT = re.compile(r"(-?\d{1,9})[.\d]*,(-?\d{1,9})")
_INTEGER = re.compile(r"\s*[-+]?\d{1,18}\s*")
_ROLES = {"heading": RegionRole.HEADING, "drop-capital": RegionRole.INITIAL}
_FLOATING_TYPE = re.compile(
    "header|footer|page-number|signature-mark|catch-word|marginalia|footnote|endnote|caption"
)


def read(source: Source) -> Iterator[Sentence]:
    require_root(source, "PAGE XML", "PcGts")
    return read_regions(_iter_regions(source), source)


def _iter_pages(source: Source) -> Iterator[xml.Element]:
    """Yield the pages. Words and glyphs are costly, and parsed only once a line has no text."""
    for number, page in enumerate(xml.iter_subtrees(source, "Page", skip=(*_DRAWING, "Word"))):
        if not all(map(_get_direct_text, page.iter_descendants("TextLine"))):
            yield from islice(xml.iter_subtrees(source, "Page", skip=_DRAWING), number, None)
            return
        yield page


def _iter_regions(source: Source) -> Iterator[Region]:
    for page in _iter_pages(source):
        order = page.find("ReadingOrder")
        ids = (
            _iter_region_ids(order)
            if order
            else (r.get("id") or "" for r in _sort_children(page, *_REGIONS))
        )
        elements = sort_by_reading_order(page, _REGIONS, "id", ids)
        yield from arrange_page((Region(_get_role(e), _read_lines(e)) for e in elements), _read_box)
        release_page(page)


def _iter_region_ids(group: xml.Element) -> Iterator[str]:
    """Yield the region ids in a reading order `group`: those of its children, then its own."""
    for child in sorted(group.children, key=lambda child: _get_index(child) or 0):
        yield from _iter_region_ids(child)
    if name := group.get("regionRef"):
        yield name


def _get_index(element: xml.Element) -> int | None:
    if _INTEGER.fullmatch(index := element.get("index") or ""):
        return int(index)
    custom = _CUSTOM_INDEX.search(element.get("custom") or "")
    return int(custom[1][:18]) if custom else None


def _sort_children(parent: xml.Element, *names: str) -> list[xml.Element]:
    """Return the children with `names`, by index if each has one, else in file order."""
    children = parent.find_all(*names)
    if len(children) > 1 and None not in map(_get_index, children):
        children.sort(key=lambda child: _get_index(child) or 0)
    return children


def _get_custom_type(element: xml.Element) -> str:
    custom = _CUSTOM_TYPE.search(element.get("custom") or "")
    return custom[1].strip() if custom else ""


def _get_role(region: xml.Element) -> RegionRole:
    custom_type = _get_custom_type(region)
    type_name = region.get("type") or custom_type
    if _FLOATING_TYPE.match(type_name) or region.find_ancestor("TableRegion"):
        return RegionRole.FLOATING
    return get_segmonto_role(custom_type or type_name) or _ROLES.get(type_name, RegionRole.BODY)


def _read_box(element: xml.Element) -> Box | None:
    coords = element.find("Coords")
    points = _POINT.findall(coords.get("points") or "") if coords else []
    if not points:
        return None
    xs, ys = ([*map(int, values)] for values in zip(*points, strict=True))
    return Box(left=min(xs), top=min(ys), right=max(xs), bottom=max(ys))


def _read_lines(region: xml.Element) -> list[OcrLine]:
    """Return the lines of `region`, or its direct text if no line has any."""
    lines = [
        OcrLine(_read_text(line), line, get_segmonto_role(_get_custom_type(line)))
        for line in _sort_children(region, "TextLine")
    ]
    if any(line.text for line in lines) or any(map(_read_lines, region.find_all(*_REGIONS))):
        return [line for line in lines if line.text]
    return [OcrLine(text, region) for text in _get_direct_text(region).splitlines() if text.strip()]


def _read_text(element: xml.Element) -> str:
    """Return the text of a line or word. Editors correct lines, so direct text is preferred."""
    return (
        _get_direct_text(element)
        or " ".join(map(_read_text, _sort_children(element, "Word"))).strip()
        or "".join(map(_read_text, element.find_all("Glyph")))
    )


def _get_direct_text(element: xml.Element) -> str:
    """Return the TextEquiv of `element` with the lowest index."""
    readings = element.find_all("TextEquiv")
    readings.sort(key=lambda reading: ((index := _get_index(reading)) is None, index))
    for reading in readings:
        for type_name in ("Unicode", "PlainText"):
            if (content := reading.find(type_name)) and (text := content.get_full_text().strip()):
                return text
    return ""
