"""The route that builds the word index of an uploaded file."""

from functools import partial
from io import BytesIO
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from pydantic import Field, create_model

from postil.api.indexing import build_index
from postil.errors import UsageError
from postil.indexing.word_index import SUFFIXES
from postil.models.language_id import LanguageCheck
from postil.web.serve import json_api
from postil.web.serve.schemas import FileRequest
from postil.web.serve.service import Service, TaggingService

_READ_OPTIONS = {"format", "encoding", "columns", "dialect", "skip"}
_OCTET_STREAM = "application/octet-stream"
_input_fields: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in FileRequest.model_fields.items()
    if name in {"model", "file", "attachments", "branch", "overwrite", *_READ_OPTIONS}
}
_InputRequest: Any = create_model("Input", __config__={"extra": "forbid"}, **_input_fields)


class IndexRequest(_InputRequest):  # type: ignore[misc]
    to: str = Field("html", description=f"The index's format: {', '.join(SUFFIXES)}.")
    title: str | None = Field(None, max_length=1000, description="Else it names the file.")


router = APIRouter(prefix="/api", tags=["postil"], dependencies=json_api.router.dependencies)


@router.post("/index", response_class=Response, responses={200: {"content": {_OCTET_STREAM: {}}}})
async def index_file(
    body: Annotated[IndexRequest, Form(media_type="multipart/form-data")],
    request: Request,
    service: Service,
) -> Response:
    """Return the word index of a file, as `postil index -m MODEL` writes it."""
    return await service.run_in_worker(request, partial(_index_file, service, body))


def _index_file(service: TaggingService, body: IndexRequest, warnings: list[str]) -> Response:
    if body.to not in SUFFIXES:
        raise UsageError(f"to must be one of {', '.join(SUFFIXES)}, got {body.to!r:.100}.")
    with service.limits.open_upload(
        body.file.file.read(),
        body.file.filename or "",
        attachments={file.filename or "": file.file.read() for file in body.attachments},
        branches=body.branch,
        **body.model_dump(include=_READ_OPTIONS),
    ) as document:
        model = service.select_model(body.model, document)
        options = {"overwrite": body.overwrite, "language_check": LanguageCheck()}
        index = build_index([document], model.model, title=body.title, **options)
    index.write_stream(stream := BytesIO(), body.to)
    filename = f"index.{body.to}"
    disposition = f"attachment; filename=\"{filename}\"; filename*=UTF-8''{filename}"
    headers = {"Content-Disposition": disposition} | model.build_headers(warnings)
    return Response(stream.getvalue(), headers=headers, media_type=_OCTET_STREAM)
