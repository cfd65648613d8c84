"""The citation of each CorA token, from the pages, columns and lines in `layoutinfo`."""

from postil.formats import xml
from postil.formats.source import Source

_NO_NAME = ("", "-", "--")


def read_references(source: Source) -> list[tuple[int, str | None]]:
    """Return each line's citation, such as `67ra,9`, with the offset of its first token."""
    parser = _LayoutParser(source)
    list(parser)
    return parser.changes


class _LayoutParser(xml.Parser[None]):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.changes: list[tuple[int, str | None]] = []
        self._labels: dict[str, str] = {}
        """The label of each page, column and line, by the id of its first member."""
        self._page = self._column = ""
        self._line: str | None = None
        self._token_start: int | None = None

    def start(self, name: str, attributes: dict[str, str]) -> None:
        def get_name(*keys: str) -> str:
            return next((attributes[k] for k in keys if attributes.get(k, "") not in _NO_NAME), "")

        first_id = attributes.get("range", "").partition("..")[0]
        inherited = self._labels.pop(attributes.get("id", ""), None)
        if name == "page":
            self._labels[first_id] = get_name("no", "name") + get_name("side")
        elif name == "column":
            self._page = self._page if inherited is None else inherited
            self._labels[first_id] = self._page + get_name("name", "count")
        elif name == "line":
            self._column = self._column if inherited is None else inherited
            parts = self._column, get_name("name", "count").lstrip("0")
            self._labels[first_id] = get_name("loc") or ",".join(filter(None, parts))
        elif name == "token":
            self._token_start = self.expat.CurrentByteIndex
        elif name in ("dipl", "tok_dipl"):
            self._line = inherited or self._line
            # A token that continues on the next line is cited by its first.
            if self._token_start is not None and (
                not self.changes or self.changes[-1][1] != self._line
            ):
                self.changes.append((self._token_start, self._line))
            self._token_start = None
