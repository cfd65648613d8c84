"""The role of each TEI element in the reading text, and where `tei_all` allows a `w`."""

import re
from enum import IntEnum
from typing import NamedTuple

from postil.text.word_boundaries import BREAK_SIGNS, HYPHENS

NAMESPACE = "http://www.tei-c.org/ns/1.0"
MENOTA = "http://www.menota.org/ns/1.0"
_OTHER_MEDIA = re.compile(r"http://www\.w3\.org/(?:1998/Math/|2000/svg)|.*music-encoding\.org")


class Role(IntEnum):
    INLINE = 0
    TOKEN = 1
    BREAK = 2
    """A line, column or page break of the witness. By default it separates words."""
    LINE = 3
    """A verse, through which a sentence may run."""
    BLOCK = 4
    """No sentence runs into or out of it."""
    FLOATING = 5
    """It has its own sentences, and the surrounding sentence continues."""
    SPACE = 6
    """Skipped, but it separates words."""
    IGNORED = 7
    """Skipped, even within a word."""


def _split_names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_ROLES = {
    Role.TOKEN: "w pc punct tok",
    Role.BREAK: "lb pb cb gb line",
    Role.LINE: "l",
    Role.BLOCK: """
        TEI TEI.2 teiCorpus teiCorpus.2 text group front body back floatingText sourceDoc surface
        zone div div0 div1 div2 div3 div4 div5 div6 div7 p ab s u lg lg1 lg2 lg3 lg4 lg5 head
        trailer sp speaker label list item headItem headLabel table row cell argument epigraph
        opener closer dateline byline salute signed postscript addrLine titlePage titlePart
        docTitle docEdition docImprint imprimatur castList castGroup castItem roleDesc set
        prologue epilogue performance entry entryFree sense def etym listBibl""",
    Role.FLOATING: "note stage bibl figure camera caption sound tech view",
    Role.SPACE: """
        teiHeader facsimile standOff fsdDecl space desc figDesc formula code egXML binaryObject
        graphic media idno ident locus locusGrp geo gi att tag val dim dimensions height width
        depth measureGrp meeting postBox postCode biblStruct biblFull msDesc listApp listWit
        witList listPerson listPlace listOrg listEvent listNym listObject listRelation listRef
        listChange msIdentifier respStmt series funder principal sponsor oRef pRef outputRendition
        schemaSpec specGrp classSpec constraintSpec dataSpec elementSpec macroSpec moduleSpec
        altIdentifier collection institution msName repository climate location population state
        terrain trait graph ellipsis""",
    Role.IGNORED: """
        del fw gap rdg wit witDetail metamark index interp interpGrp span spanGrp fs fLib fvLib
        certainty precision respons incident kinesic vocal notatedMusic timeline linkGrp joinGrp
        altGrp listTranspose rt""",
}
_NAME_TO_ROLE = {name: role for role, names in _ROLES.items() for name in names.split()}

CONTEXT_DEPENDENT = _split_names("add am c del div ex g gap milestone note rdg ref seg")
"""The elements whose role `RoleResolver` may change."""
ALTERNATIONS = _split_names("choice app rdgGrp subst")
"""Elements that hold alternatives. The spaces between their children are only layout."""
_FORBIDS_W = ALTERNATIONS | _split_names("am c ex g m")
ELEMENT_ONLY = _split_names("""
    argument back body castGroup castList cit div div1 div2 div3 div4 div5 div6 div7 docTitle entry
    epigraph epilogue figure floatingText front group lg list listBibl performance postscript
    prologue row set sp spGrp surface table text titlePage address hom noteGrp sourceDoc
    surfaceGrp""")
_ALLOWED_IN_PC = _split_names("""
    abbr add am c choice corr damage del ex expan g handShift mod orig redo reg restore retrace
    secl sic subst supplied surplus unclear undo""")
_ALLOWED_IN_W = _ALLOWED_IN_PC | _split_names("""
    addSpan alt altGrp anchor app caesura cb certainty damageSpan delSpan fLib fs fvLib fw gap gb
    hi incident index interp interpGrp join joinGrp kinesic lb link linkGrp listTranspose m
    metamark milestone notatedMusic note pause pb pc precision respons rhyme seg shift space span
    spanGrp substJoin timeline vocal witDetail""")
WHOLE_WORDS = _split_names("""
    actor addName author biblScope country date docAuthor docDate editor forename genName gloss name
    nameLink orgName orth persName placeName pubPlace publisher q quote region role roleName said
    settlement street surname term title""")
"""No word runs from one of these straight into another, even with no space between them."""
COUNTERPARTS = {
    "abbr": "expan",
    "expan": "abbr",
    "sic": "corr",
    "corr": "sic",
    "orig": "reg",
    "reg": "orig",
}
"""Each element's counterpart. P4, which has no `choice`, gives it in an attribute of that name."""

WORD_INTERNAL_MARKS = frozenset(HYPHENS + BREAK_SIGNS + "'’·‧")
"""The marks that belong to the word before them if their `pc` has `force="weak"`."""
TOKEN_SEGS = {"token": "w", "word": "w", "w": "w", "pc": "pc", "punct": "pc", "punctuation": "pc"}
"""The values of `type` by which a `seg` marks a token, and the element that goes inside it."""
EDITORS_NOTE = re.compile(r"(?i)editor|crit|appar|textual|comment")
ELEMENT_NAMES = re.compile(r"[^\W\d][\w:-]*(?:,[^\W\d][\w:-]*)*")
"""A value of `--skip` that names elements. Any other value is a pattern."""
NOTE_MARK = re.compile(r"[(\[]?(?:\d{1,4}[a-z]?|\*+|[†‡]+)[)\]]?|[(\[]?[a-z][)\]]")
SECTION_UNIT = re.compile("(?i)section|chap|verse|para|stanza|strophe|book")
"""The units of a `milestone` that divides the text itself, and so never a word."""
SUPERSCRIPT = re.compile(r"(?i)sup|above|raised|hoch")
SPEECH_ELEMENTS = _split_names("said sp q l lg p")
"""The parents of a `label` that names a speaker or numbers a passage."""
TEXT_DIVISION = "text"
"""The type of a `div` whose `n` names one of several texts."""
AFTER_EDITION = _split_names("apparatus commentary bibliography translation")
"""The types of the divisions that follow the text in EpiDoc."""


class ElementSpec(NamedTuple):
    """The properties that all elements of one name share."""

    name: str
    role: Role = Role.INLINE
    allows_w: bool = True
    allowed_parents: tuple[str, ...] = ()
    prefix: str | None = None
    """The prefix of its name, if that stands for TEI and can serve for a new element."""


def get_element_spec(prefix: str, name: str, namespace: str) -> ElementSpec:
    if _OTHER_MEDIA.match(namespace):
        return ElementSpec(name, Role.SPACE)
    is_tei = namespace == NAMESPACE or not namespace
    if not is_tei and prefix and namespace != MENOTA:
        return ElementSpec(prefix + name)
    parents = ("w", "pc") if name in _ALLOWED_IN_PC else ("w",) if name in _ALLOWED_IN_W else ()
    return ElementSpec(
        name=name,
        role=_NAME_TO_ROLE.get(name, Role.INLINE),
        allows_w=name not in _FORBIDS_W,
        allowed_parents=parents,
        prefix=prefix if namespace == NAMESPACE else None,
    )
