"""The public results of `check`."""

from dataclasses import dataclass, field

from postil.document import Token
from postil.fields import LEMMA, TAG
from postil.formats.output import replace_line_breaks
from postil.utils.json_records import JsonRecord


@dataclass(frozen=True)
class Finding(JsonRecord):
    """A word whose tag or lemma may be wrong. A label that is not suspected has no suggestion."""

    json_keys = (
        *("score", "file", "line", "text", "left", "form", "right"),
        *("tag", "suggested_tag", "lemma", "suggested_lemma", "why", "ref"),
    )

    score: float
    """The approximate probability of an error, in a corpus with an error rate of 1%."""
    file: str
    line: int | None
    text: str | None
    left: str
    form: str
    right: str
    tag: str | None
    suggested_tag: str | None
    lemma: str | None
    suggested_lemma: str | None
    why: str
    ref: str | None
    token: Token = field(compare=False, repr=False)

    def __str__(self) -> str:
        labels = (TAG, self.tag, self.suggested_tag), (LEMMA, self.lemma, self.suggested_lemma)
        location = f"{format_location(self.file, self.line)} {self.ref or ''}".rstrip()
        lines = [
            f"{location}  score {self.score:.2f}",
            f"{self.left} [{self.form}] {self.right}".strip(),
            *(f"{name}: {old}" + (f" -> {new}" if new else "") for name, old, new in labels if old),
            self.why,
        ]
        return "\n    ".join(map(replace_line_breaks, lines))


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]
    """By descending score."""
    finding_count: int
    """Before `limit` was applied."""
    word_count: int

    def format_summary(self) -> str:
        summary = f"Suspected errors: {self.finding_count:,} of {self.word_count:,} words."
        is_truncated = len(self.findings) < self.finding_count
        return summary + f" These are the first {len(self.findings):,}." * is_truncated

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self.findings), self.format_summary()])


def format_location(file: str, line: int | None) -> str:
    return file if line is None else f"{file}:{line}"
