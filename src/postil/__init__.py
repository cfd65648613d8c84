"""Part of speech, morphology and lemma for historical texts.

import postil

model = postil.load("middle-high-german")
for token in model.tag("Uns ist in alten mæren wunders vil geseit."):
    print(token.form, token.lemma, token.pos, token.morph, token.confidence)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from postil.document import Analysis, RunnerUp, Sentence, Token
from postil.errors import (
    FitWarning,
    InputError,
    ModelError,
    OutputError,
    PostilError,
    PostilWarning,
    UsageError,
)

if TYPE_CHECKING:
    from postil.api.auditing import check
    from postil.api.corpora import describe, search, split
    from postil.api.evaluation import compare, evaluate
    from postil.api.files import convert_files, tag_files
    from postil.api.indexing import index
    from postil.api.loading import load
    from postil.api.reviewing import open_review
    from postil.api.training import train
    from postil.auditing.findings import Audit, Finding
    from postil.evaluation.results import Comparison, Evaluation
    from postil.formats import Document, read
    from postil.indexing.word_index import Index
    from postil.integrations.pandas import to_pandas
    from postil.models.language_id import Fit
    from postil.models.model import Model

__all__ = [
    "Analysis", "Audit", "Comparison", "Document", "Evaluation", "Finding", "Fit", "FitWarning",
    "Index", "InputError", "Model", "ModelError", "OutputError", "PostilError", "PostilWarning",
    "RunnerUp", "Sentence", "Token", "UsageError", "check", "compare", "convert_files", "describe",
    "evaluate", "index", "load", "open_review", "read", "search", "split", "tag_files", "to_pandas",
    "train",
]  # fmt: skip

# Imported on first use, so that reading a file or asking for help does not load ONNX Runtime.
_LAZY_EXPORTS = {
    "api.auditing": ("check",),
    "api.corpora": ("describe", "search", "split"),
    "api.evaluation": ("compare", "evaluate"),
    "api.files": ("convert_files", "tag_files"),
    "api.indexing": ("index",),
    "api.loading": ("load",),
    "api.reviewing": ("open_review",),
    "api.training": ("train",),
    "auditing.findings": ("Audit", "Finding"),
    "evaluation.results": ("Comparison", "Evaluation"),
    "formats": ("Document", "read"),
    "indexing.word_index": ("Index",),
    "integrations.pandas": ("to_pandas",),
    "models.language_id": ("Fit",),
    "models.model": ("Model",),
}


def __getattr__(name: str) -> object:
    for module, names in _LAZY_EXPORTS.items():
        if name in names:
            return getattr(import_module(f"postil.{module}"), name)
    raise AttributeError(f"module 'postil' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
