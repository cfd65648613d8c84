"""The routes of the review server. None takes a file path: an export is a download."""

import json
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import FastAPI, Query, Request, Response
from fastapi import Path as PathParameter
from fastapi.responses import FileResponse
from starlette.staticfiles import StaticFiles

from postil.fields import LABEL_FIELDS
from postil.review.session import Review
from postil.review.words import OutdatedError
from postil.web.errors import build_error_response
from postil.web.review import requests, views
from postil.web.review.views import Json
from postil.web.security import create_secure_app

_PAGE_DIRECTORY = Path(__file__).parent / "page"

PathInteger = Annotated[int, PathParameter(ge=0, le=requests.MAX_INTEGER)]
QueryText = Annotated[str, Query(max_length=1000)]
LabelField = Literal[LABEL_FIELDS]  # type: ignore[valid-type]


def create_app(review: Review, minutes: float | None = None) -> FastAPI:
    """Build the server for `review`. `minutes` is the time limit for fine-tuning."""
    app = create_secure_app(openapi_url=None)
    app.mount("/page", StaticFiles(directory=_PAGE_DIRECTORY))

    @app.exception_handler(OutdatedError)
    async def handle_outdated(_: Request, error: OutdatedError) -> Response:
        return build_error_response(error, 409)

    @app.get("/")
    def get_index() -> Response:
        return FileResponse(_PAGE_DIRECTORY / "index.html")

    _add_query_routes(app, review)
    _add_decision_routes(app, review)

    @app.post("/api/start-finetuning")
    def start_finetuning() -> Json:
        review.start_finetuning(minutes)
        return views.build_status(review)

    @app.post("/api/stop-finetuning")
    def stop_finetuning() -> Json:
        review.finetuner.stop()
        return views.build_status(review)

    @app.post("/api/reload")
    def reload_sources() -> Json:
        review.reload_sources()
        return views.build_status(review)

    @app.post("/api/remove-file")
    def remove_file(body: requests.RemovalRequest) -> Json:
        review.remove_file(body.name)
        return views.build_status(review)

    @app.post("/api/dismiss-orphans")
    def dismiss_orphans() -> Json:
        review.dismiss_orphans()
        return views.build_status(review)

    @app.post("/api/export")
    def export_project(format: QueryText = "", fields: QueryText = "") -> Response:
        download = review.download(format or None, fields=fields or None)
        encoded_name = quote(download.name, errors="replace")
        headers = {
            "content-disposition": f"attachment; filename*=UTF-8''{encoded_name}",
            "postil-warnings": json.dumps(download.warnings[:10]),
        }
        return Response(download.content, headers=headers, media_type="application/octet-stream")

    return app


def _add_query_routes(app: FastAPI, review: Review) -> None:
    @app.get("/api/status")
    def get_status() -> Json:
        return views.build_status(review) | {"source_has_changed": review.tracker.has_changes()}

    @app.get("/api/state")
    def get_state(queue_size: Annotated[int, Query(ge=0, le=5000)] = 30) -> Json:
        return views.build_state(review, queue_size)

    @app.get("/api/files/{file_id}/pages/{page_index}")
    def get_page(file_id: PathInteger, page_index: PathInteger) -> list[Json]:
        words = review.list_words(review.get_file(file_id), page_index)
        return list(map(views.serialize_word, words))

    @app.get("/api/words/{word_id}")
    def get_word(word_id: PathInteger) -> Json:
        return views.build_word_detail(review, word_id)

    @app.get("/api/find")
    def find_words(query: QueryText) -> list[int]:
        return review.find_words(query)

    @app.get("/api/fields")
    def list_fields() -> tuple[str, ...]:
        return review.predictor.model.available_fields

    @app.get("/api/completions")
    def complete_label(field: LabelField, prefix: QueryText = "", pos: QueryText = "") -> list[str]:
        return review.complete_label(field, prefix, pos or None)

    @app.post("/api/contexts")
    def list_contexts(body: requests.ContextRequest) -> list[Json]:
        return [views.build_context(review, review.get_word(word_id)) for word_id in body.word_ids]

    @app.post("/api/similar")
    def find_similar(body: requests.SimilarRequest) -> list[Json]:
        return [
            {"id": version.id, "revision": version.revision, "is_likely": is_likely}
            for version, is_likely in review.find_similar(body.word.version, body.analyses)
        ]


def _add_decision_routes(app: FastAPI, review: Review) -> None:
    @app.post("/api/decide")
    def decide_word(body: requests.DecisionRequest) -> Json:
        others = [other.version for other in body.others]
        return {"word_id": review.decide(body.word.version, body.analyses, others)}

    @app.post("/api/split")
    def split_word(body: requests.SplitRequest) -> Json:
        return {"word_id": review.split(body.word.version, body.offset)}

    @app.post("/api/join")
    def join_words(body: requests.JoinRequest) -> Json:
        return {"word_id": review.join(body.first.version, body.second.version)}

    @app.post("/api/undo")
    def undo_action(body: requests.HistoryRequest) -> Json:
        return {"word_id": review.undo(body.action_id)}

    @app.post("/api/redo")
    def redo_action(body: requests.HistoryRequest) -> Json:
        return {"word_id": review.redo(body.action_id)}
