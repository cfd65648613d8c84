"""The request and response bodies of the JSON API."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from fastapi import UploadFile
from pydantic import BaseModel, Field, create_model, model_validator

from postil import fields
from postil.fields import parse_fields

MAX_NBEST = 5

# A length constraint also makes pydantic reject lone surrogates.
_Text = Annotated[str, Field(min_length=0)]
_Option = Annotated[str, Field(max_length=1000)]
# Without fail_fast, a million invalid items would produce a million errors.
_Forms = Annotated[list[Annotated[str, Field(min_length=1)]], Field(fail_fast=True)]
_Sentences = Annotated[list[_Forms], Field(fail_fast=True)]

_FIELDS_DESCRIPTION = f"The fields to return, of: {', '.join(fields.SELECTABLE_FIELDS)}."
_FIELD_DESCRIPTIONS = {
    fields.POS: "Part of speech. `+` joins a contraction's parts.",
    fields.MORPH: "Morphology, in the notation of the model's corpus.",
    fields.UPOS: "UD's part of speech.",
    fields.XPOS: "The treebank's own tag.",
    fields.FEATS: "UD's features.",
    fields.NORM: "The normalised spelling.",
    fields.HEADWORD: "The lemma as the language's standard dictionary spells it.",
    fields.LEMMA_REF: "A URL at which to look the lemma up.",
    fields.REF: "The token's citation, such as its verse number.",
    fields.GROUP: "An id that the tokens of one word share.",
    fields.CONFIDENCE: "The probability that all labels are correct.",
    fields.LEMMA_SOURCE: "Such as `attested` or `generated`.",
}


class _BaseRequest(BaseModel, extra="forbid"):
    model: _Option | None = Field(None, description="A model's name, a language code or `auto`.")
    fields: _Option | Annotated[list[_Option], Field(max_length=100)] | None = Field(
        None, description=_FIELDS_DESCRIPTION
    )
    describe: bool = Field(False, description="Give each analysis its tag in words, in JSON.")
    runners_up: int = Field(0, ge=0, le=MAX_NBEST, description="Alternative analyses per token.")

    @property
    def selected_fields(self) -> tuple[str, ...] | None:
        names = self.fields if isinstance(self.fields, str) else ",".join(self.fields or ())
        return parse_fields(names) if names else None


class TagRequest(_BaseRequest):
    text: _Text | None = Field(None, description="Running text.")
    sentences: _Sentences | None = Field(None, description="Or tokens, which are kept as they are.")

    @model_validator(mode="after")
    def _check_single_input(self) -> Self:
        if (self.text is None) == (self.sentences is None):
            raise ValueError("give either text or sentences")
        return self


class FileRequest(_BaseRequest):
    file: UploadFile = Field(description="In any format that postil reads; it may be gzipped.")
    attachments: list[UploadFile] = Field([], description="DTD and entity files that it names.")
    format: _Option | None = Field(None, alias="from", description="Else it is detected.")
    encoding: _Option | None = Field(None, description="If not UTF-8, such as `cp1252`.")
    columns: _Option | None = Field(None, description="A table's columns: `form,pos,lemma`.")
    dialect: _Option | None = Field(None, description="The tool that wrote the table.")
    branch: _Option | None = Field(None, description="The TEI alternatives to read: `reg,abbr`.")
    skip: _Option | None = Field(None, description="TEI elements, or a pattern, to leave untagged.")
    overwrite: bool = Field(False, description="Replace the file's annotation.")
    confidence: bool = Field(False, description="Also write the confidences into the file.")
    groups: bool = Field(False, description="Add a table column for the ids of linked words.")
    provenance: bool = Field(False, description="Record the model in the file's header.")
    to: _Option | None = Field(None, description="A format or `json`. Else the file's, or `tsv`.")
    to_dialect: _Option | None = Field(None, description="Write the table of this tool.")
    utf8_fallback: bool = Field(False, description="Write UTF-8 if `encoding` lacks a character.")
    token_limit: int | None = Field(
        None, alias="first", ge=1, description="With `to=json`: stop after this token's sentence."
    )

    @property
    def is_json_output(self) -> bool:
        return (self.to or "").lower() == "json"

    @model_validator(mode="after")
    def _check_json_options(self) -> Self:
        if (self.token_limit or self.runners_up) and not self.is_json_output:
            raise ValueError("first and runners_up need to=json")
        return self


def _create_base_schema(names: Iterable[str]) -> Any:
    """Return a base class with one optional attribute for each of the token fields `names`."""
    types = dict.fromkeys(fields.PROBABILITY_FIELDS, float)
    attributes: dict[str, Any] = {
        name: (types.get(name, str) | None, Field(None, description=_FIELD_DESCRIPTIONS.get(name)))
        for name in names
    }
    return create_model("Fields", **attributes)


_LabelFields, _AllFields = map(_create_base_schema, (fields.LABEL_FIELDS, fields.ALL_FIELDS))


class PartJson(_LabelFields):  # type: ignore[misc, valid-type]
    form: str | None = Field(None, description="Present if the source spells the part out.")


class AlternativeJson(_LabelFields):  # type: ignore[misc, valid-type]
    analyses: list[PartJson] = Field([], description="A contraction's parts.")
    description: str | None = Field(None, description="With `describe`: the tag in words.")
    confidence: float = Field(description="The probability that this analysis is correct.")


class TokenJson(_AllFields):  # type: ignore[misc, valid-type]
    form: str = Field(description="As in the input.")
    analyses: list[PartJson] = Field([], description="A contraction's parts.")
    description: str | None = Field(None, description="With `describe`: the tag in words.")
    start: int | None = Field(None, description="Offset in code points of text, or bytes of XML.")
    end: int | None = None
    space_after: bool
    runners_up: list[AlternativeJson] = Field([], description="Most probable first.")


class SentenceJson(BaseModel):
    text_id: str | None = Field(description="Set if the file names its texts.")
    tokens: list[TokenJson]


class TagResponse(BaseModel):
    model: str = Field(description="The model that was used, also if `auto` selected it.")
    fields: list[str] = Field(description="The labels that it predicts.")
    credit: str = Field(description="The attribution of its training corpus.")
    sentences: list[SentenceJson]
    warnings: list[str] = Field(description="Such as a mismatch between model and language.")
    is_whole: bool = Field(True, description="For a file: false if `first` truncated it.")
    output_format: str | None = Field(None, description="For a file: the default of `to`.")


class ModelJson(BaseModel, from_attributes=True):
    name: str
    description: str
    languages: list[str] = []
    fields: list[str] = []
    corpus: str = ""
    terms: str = ""
    credit: str = ""


class ModelsResponse(BaseModel):
    default: str
    models: list[ModelJson]
