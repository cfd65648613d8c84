"""ReM's Middle High German lemmas in the spelling of Lexer's dictionary.

ReM writes a word's underlying form (`wîb`, `küni(n)g`), and Lexer its normalised citation form
(`wîp`, `künic`). Rules give the usual spelling. `lexer.tsv` has the lemmas for which Lexer has
another variant; `experiments/headwords.py` writes it.
"""

import re
from functools import cache
from pathlib import Path

EXCEPTIONS_PATH = Path(__file__).with_name("lexer.tsv")
_END = r"(?=-|$)"
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=nt)\(e\)$", "e"),
        (r"\(.*?\)|\.", ""),
        ("oè", "œ"),
        ("[èÉ]", "e"),
        ("nt(?=[aeiæ])", "nd"),
        ("pf", "ph"),
        ("mf", "nf"),
        ("dw", "tw"),
        (f"(?<=.)w{_END}", ""),
        (f"(?<=\\w\\w\\w)ig{_END}", "ec"),
        (f"([^\\W\\d])\\1{_END}", r"\1"),
        # Final obstruents are devoiced.
        (f"b{_END}", "p"),
        (f"d{_END}", "t"),
        (f"(g|c?k){_END}", "c"),
        (f"v{_END}", "f"),
        (f"tz{_END}", "z"),
        ("(?<![cpt])h(?=-[^aeiou]|$)", "ch"),
        ("-", ""),
    )
]


def spell_as_lexer(lemma: str, pos: str) -> str:
    """Return the headword of `lemma`. Both halves of a split word get the same one."""
    key = order_members(lemma, pos)
    exceptions = _load_exceptions()
    return exceptions.get(key) or " ".join(exceptions.get(w) or apply_rules(w) for w in key.split())


def order_members(lemma: str, pos: str) -> str:
    """Return `ûf stân` for the verb `stân/ûf` and for its particle `ûf/stân`."""
    members = lemma.split("/")
    return " ".join(members if pos in ("PTKVZ", "PAVD") else members[::-1])


def apply_rules(lemma: str) -> str:
    for pattern, replacement in _RULES:
        lemma = pattern.sub(replacement, lemma)
    return lemma


@cache
def _load_exceptions() -> dict[str, str]:
    rows = (line.partition("\t") for line in EXCEPTIONS_PATH.read_text("utf-8").splitlines())
    return {lemma: headword for lemma, _, headword in rows}
