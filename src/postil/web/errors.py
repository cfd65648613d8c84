"""The one JSON body of every error response."""

from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from postil.errors import PostilError

CLIENT_CLOSED_REQUEST = 499


class ErrorResponse(BaseModel):
    error: str = Field(description="The complete message: location, problem and remedy.")
    problem: str
    remedy: str = ""
    file: str | None = None
    line: int | None = None
    column: int | None = None


def build_error_response(
    error: PostilError, status: int = 400, headers: Mapping[str, str] | None = None
) -> Response:
    # A message may quote the request, which may contain a lone surrogate.
    texts = {"error": str(error), "problem": error.problem, "remedy": error.remedy}
    texts |= {"file": error.file} if error.file else {}
    escaped = {key: text.encode(errors="backslashreplace").decode() for key, text in texts.items()}
    body = ErrorResponse(**escaped, line=error.line, column=error.column)
    return Response(body.model_dump_json(), status, headers, "application/json")


def add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(PostilError)
    async def handle_postil_error(_: Request, error: PostilError) -> Response:
        return build_error_response(error)

    @app.exception_handler(HTTPException)
    async def handle_http_error(_: Request, error: HTTPException) -> Response:
        return build_error_response(PostilError(error.detail), error.status_code, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def handle_disconnect(*_: object) -> Response:
        return Response(status_code=CLIENT_CLOSED_REQUEST)

    @app.exception_handler(RequestValidationError)
    async def handle_invalid_request(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        location, message = ".".join(map(str, first["loc"])), first["msg"]
        if first["type"] == "json_invalid":
            message += f" ({first['ctx']['error']})"
        is_unparsed = isinstance(error.body, bytes)
        hint = "Send the header Content-Type: application/json." if is_unparsed else ""
        return build_error_response(PostilError(f"{location:.200}: {message}.", hint), 422)
