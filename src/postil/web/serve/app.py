"""Assembly of the routes of `postil serve`."""

from collections.abc import Collection, Sequence
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles

from postil.web.security import MEGABYTE, create_secure_app
from postil.web.serve import index_api, json_api, pages, pyrrha, udpipe
from postil.web.serve.limits import RequestLimits
from postil.web.serve.service import TaggingService


def create_app(
    models: Sequence[str], *, hosts: Collection[str], origins: Collection[str], max_megabytes: int
) -> FastAPI:
    limits = RequestLimits(max_megabytes * MEGABYTE)
    app = create_secure_app(
        hosts=hosts,
        origins=origins,
        max_request_bytes=limits.max_bytes,
        title="postil",
        version=version("postil"),
        description=f"A request may have {max_megabytes} MB and {limits.max_tokens:,} tokens.",
    )
    app.state.service = TaggingService(models, limits)
    for module in (pages, json_api, index_api, udpipe, pyrrha):
        app.include_router(module.router)
    app.mount("/assets", StaticFiles(directory=Path(__file__).parent / "static"))
    return app
