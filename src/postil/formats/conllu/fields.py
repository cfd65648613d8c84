"""CoNLL-U's ten columns, the MISC attributes that postil knows, and tags stored in XPOS."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from postil.document import Analyses, Analysis, Token, split_labels
from postil.fields import LABEL_FIELDS, MORPH, POS, get_format_names
from postil.formats.output import CLEARABLE_FIELDS, format_field, parse_field

if TYPE_CHECKING:
    from postil.tagsets.tagset import Tagset

ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)
NO_SPACE = "SpaceAfter=No"
GOES_WITH = "goeswith"
"""The relation of a later fragment of a wrongly split word to the first, which has the labels."""
NEW_TEXT = re.compile(r"#\s*newdoc\b(?:\s+id\s*=(.*))?")
LABEL_COLUMNS = {"lemma": LEMMA, "upos": UPOS, "xpos": XPOS, "feats": FEATS}
MISC_KEYS = {f: key for f, key in get_format_names("conllu").items() if f not in LABEL_FIELDS}
_FIELD_BY_KEY = {name: field for field, name in MISC_KEYS.items()}
_KNOWN_ATTRIBUTE = re.compile(rf"(?:^|\|)({'|'.join(_FIELD_BY_KEY)})=([^|]+)")
_ESCAPES = {"\\": "\\\\", "|": "\\p", " ": "\\s", "\t": "\\t", "\r": "\\r", "\n": "\\n"}
_ESCAPE = str.maketrans(_ESCAPES)
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}


def has_space(misc: str) -> bool:
    return NO_SPACE not in misc.strip().split("|")


def read_attributes(misc: str) -> dict[str, str | float]:
    values: dict[str, str | float] = {}
    for name, text in _KNOWN_ATTRIBUTE.findall(misc):
        text = re.sub(r"\\.", lambda m: _UNESCAPES.get(m[0], m[0]), text)
        if (value := parse_field(_FIELD_BY_KEY[name], text)) is not None:
            values[_FIELD_BY_KEY[name]] = value
    return values


def set_attributes(misc: str, token: Token, fields: Iterable[str]) -> str:
    """Return `misc` with the `fields` of `token` set, and all other entries unchanged."""
    entries = [] if misc == "_" else misc.split("|")
    present = read_attributes(misc)
    for field in fields:
        text, prefix = format_field(token, field), f"{MISC_KEYS[field]}="
        if text is None and field in present and field in CLEARABLE_FIELDS:
            entries = [entry for entry in entries if not entry.startswith(prefix)]
        elif text is not None and present.get(field) != getattr(token, field):
            indices = (index for index, entry in enumerate(entries) if entry.startswith(prefix))
            index = next(indices, len(entries))
            entries[index : index + 1] = [prefix + text.translate(_ESCAPE)]
    return "|".join(entries) or "_"


def set_spacing(misc: str, space_after: bool) -> str:
    entries = [entry for entry in misc.split("|") if entry not in ("_", NO_SPACE)]
    return "|".join(entries if space_after else [*entries, NO_SPACE]) or "_"


def map_labels(analyses: Analyses, tagset: "Tagset") -> Analyses:
    """Move each XPOS that is a tag of `tagset` to `pos` and `morph`, if `tagset` has those."""
    if POS not in tagset.layers:
        return analyses
    if len(analyses) != 1:
        return tuple(_split_xpos(part, tagset) for part in analyses)
    parts = split_labels(LABEL_FIELDS, analyses[0].get_labels())
    mapped = tuple(_split_xpos(part, tagset) for part in parts)
    return mapped if all(part.pos for part in mapped) else analyses


def _split_xpos(part: Analysis, tagset: "Tagset") -> Analysis:
    pos, morph = part.xpos, None
    if MORPH in tagset.layers:
        pos, _, morph = (part.xpos or "").partition(".")
    mapped = part._replace(pos=pos, morph=morph, xpos=None)
    return mapped if pos and morph != "" and tagset.get_pos_id(mapped) >= 0 else part
