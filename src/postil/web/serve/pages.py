"""The HTML pages: the tagging form, and the rendered OpenAPI description."""

import re

import jinja2
from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape

from postil.formats import DIALECT_NAMES, FORMAT_NAMES
from postil.formats.registry import FORMATS, Writer
from postil.indexing.word_index import SUFFIXES
from postil.web.security import MEGABYTE
from postil.web.serve.json_api import list_models
from postil.web.serve.service import Service

_templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
_templates.filters["format_code"] = lambda text: Markup(
    re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text)))
)

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)


@router.get("/")
async def render_index(service: Service) -> str:
    return _templates.get_template("index.html").render(
        dict(await list_models(service)),
        formats=FORMAT_NAMES,
        writable=[f.name for f in FORMATS.values() if f.fields and isinstance(f.module, Writer)],
        index_suffixes=SUFFIXES,
        dialects=DIALECT_NAMES,
        limit=f"{service.limits.max_bytes / MEGABYTE:g} MB",
    )


@router.get("/docs")
async def render_docs(request: Request) -> str:
    api = request.app.openapi()
    return _templates.get_template("docs.html").render(api=api, **api["components"])
