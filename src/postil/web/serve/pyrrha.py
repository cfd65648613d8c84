"""The lemmatizer protocol of Pyrrha's page for a new corpus."""

from io import BytesIO

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from postil.fields import LEMMA, MORPH, POS
from postil.formats.output import iter_tokens
from postil.formats.registry import WriteTarget
from postil.formats.tables.escaping import BackslashEscapes
from postil.formats.tables.writer import TableEncoder
from postil.web.serve.forms import describe_form, parse_parameters
from postil.web.serve.service import Service

_FIELDS = (LEMMA, MORPH, POS)  # Pyrrha matches the header exactly.
_BODY = describe_form(data="Running text.")

router = APIRouter(tags=["Pyrrha"])


@router.post("/pyrrha", include_in_schema=False)
@router.post("/pyrrha/{model}", response_class=PlainTextResponse, openapi_extra=_BODY)
async def tag_for_pyrrha(request: Request, service: Service, model: str | None = None) -> Response:
    """Return a table of `token`, `lemma`, `morph` and `pos`. `/pyrrha` uses the default model."""
    parameters = await parse_parameters(request, service.limits.max_bytes)

    def build_table(warnings: list[str]) -> Response:
        served = service.select_model(model or parameters.get("model"), parameters["data"])
        tokens = iter_tokens(served.annotate_sentences(served.segment_text(parameters["data"])))
        target = WriteTarget(BytesIO(), "<output>", _FIELDS)
        rows = map(TableEncoder(target, BackslashEscapes().encode).encode_cells, tokens)
        table = "\n".join(["\t".join(("token", *_FIELDS)), *map("\t".join, rows), ""])
        return PlainTextResponse(table, headers=served.build_headers(warnings))

    return await service.run_in_worker(request, build_table)
