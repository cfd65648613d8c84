"""The picklable options of a run, and its summary."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from postil.errors import PostilError
from postil.formats import parse_read_options


@dataclass
class RunSummary:
    written: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """The outputs that were up to date."""
    failed: list[PostilError] = field(default_factory=list)
    """One error per input without a new output. Its `file` names the file."""
    tokens: int = 0


@dataclass(frozen=True, kw_only=True)
class TaggingConfig:
    model: Path | None
    """None for `auto`."""
    lexicon: Path | None
    strict: bool
    annotate_options: dict[str, Any]

    def get_files(self) -> dict[str, Path]:
        """Return the files to load, by attribute name."""
        paths = {"model": self.model, "lexicon": self.lexicon}
        return {name: path for name, path in paths.items() if path}


@dataclass(frozen=True)
class JobConfig:
    read_options: dict[str, Any]
    format: str | None
    dialect: str | None
    tagging: TaggingConfig | None = None
    """None for a conversion."""
    thread_count: int = 1
    force: bool = False
    protected_paths: tuple[Path, ...] = ()
    """The model and lexicon files, which no output may replace."""

    def compute_digest(self) -> str:
        """Hash everything but the input that determines a tagged output. Empty for a conversion."""
        if not (tagging := self.tagging):
            return ""
        import hashlib
        from importlib.metadata import version

        options = version("postil"), parse_read_options(**self.read_options), self.format
        digest = hashlib.sha256(
            repr((options, self.dialect, tagging.strict, tagging.annotate_options)).encode()
        )
        for path in self.protected_paths:
            digest.update(hashlib.sha256(path.read_bytes()).digest())
        return digest.hexdigest()[:32]
