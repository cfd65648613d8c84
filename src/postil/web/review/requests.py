"""The request bodies of the review API."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from postil.document import ANALYSIS_KEYS, Analysis
from postil.review.words import WordVersion

MAX_INTEGER = 2**53
Integer = Annotated[int, Field(ge=0, le=MAX_INTEGER)]
AnalysisKey = Literal[ANALYSIS_KEYS]  # type: ignore[valid-type]


class _StrictBody(BaseModel, extra="forbid", strict=True):
    pass


class WordReference(_StrictBody):
    id: Integer
    revision: Integer

    @property
    def version(self) -> WordVersion:
        return WordVersion(self.id, self.revision)


class SimilarRequest(_StrictBody):
    word: WordReference
    parts: list[dict[AnalysisKey, str | None]] | None = None
    """None stands for the word's current analyses."""

    @property
    def analyses(self) -> list[Analysis] | None:
        return None if self.parts is None else list(map(Analysis.from_dict, self.parts))


class DecisionRequest(SimilarRequest):
    others: list[WordReference] = []


class SplitRequest(_StrictBody):
    word: WordReference
    offset: Integer


class JoinRequest(_StrictBody):
    first: WordReference
    second: WordReference


class HistoryRequest(_StrictBody):
    action_id: Integer


class RemovalRequest(_StrictBody):
    name: str


class ContextRequest(_StrictBody):
    word_ids: list[Integer] = Field(max_length=200)
