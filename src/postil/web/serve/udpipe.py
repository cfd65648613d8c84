"""UDPipe's REST protocol, with a tokenizer and a tagger but no parser."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BytesIO
from itertools import groupby
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.exceptions import HTTPException

from postil.document import Analyses, Analysis, Sentence, Token, has_fixed_words, merge_analyses
from postil.errors import PostilError, UsageError, warn
from postil.fields import LABEL_FIELDS
from postil.formats import conllu
from postil.formats.output import BoundedCache, iter_tokens
from postil.formats.registry import WriteTarget
from postil.models.index import AUTO
from postil.web.serve.forms import describe_form, parse_parameters
from postil.web.serve.service import ServedModel, Service, TaggingService

_TOKENIZER = "generic_tokenizer"
_NO_BREAK_SPACE = "\u00a0"
_PLAIN_WRITERS: dict[str, Callable[[Sentence], str]] = {
    "horizontal": lambda s: " ".join(word.replace(" ", _NO_BREAK_SPACE) for word in _list_words(s)),
    "vertical": lambda s: "".join(word + "\n" for word in _list_words(s)),
    "plaintext": lambda s: "".join(token.form + " " * token.space_after for token in s).rstrip(" "),
}
_FORMATS = {
    "input": ("conllu", "horizontal", "vertical", _TOKENIZER),
    "output": ("conllu", *_PLAIN_WRITERS),
}
_BODY = describe_form(
    data="The text.",
    model="A name from `/models`, or a language code.",
    tokenizer="If present, `data` is running text. Its options are `presegmented` and `ranges`.",
    tagger="If present, the tokens are tagged, and existing labels replaced.",
    parser="Ignored, with a warning: HEAD and DEPREL are unchanged.",
    input="Without `tokenizer`: `conllu` (the default), `horizontal` or `vertical`.",
    output="`conllu` (the default), `horizontal`, `vertical` or `plaintext`.",
)

router = APIRouter(tags=["UDPipe"])


@router.post("/models", include_in_schema=False)
@router.get("/models")
async def list_udpipe_models(service: Service) -> dict[str, Any]:
    """List the models in UDPipe's format."""
    models = {name: ["tokenizer", "tagger"] for name in (*service.cards, AUTO)}
    return {"models": models, "default_model": service.default_model}


@router.get("/process", include_in_schema=False)
@router.post("/process", openapi_extra=_BODY)
async def process_data(request: Request, service: Service) -> Response:
    """Run UDPipe's pipeline, also by GET. Errors are plain text.

    The response has `model`, `acknowledgements`, `result` and `warnings`.
    """
    try:
        parameters = await parse_parameters(request, service.limits.max_bytes)
        return await service.run_in_worker(request, partial(_run_pipeline, service, parameters))
    except PostilError as error:
        return PlainTextResponse(f"{error}\n", 400)
    except HTTPException as error:
        return PlainTextResponse(f"{error.detail}\n", error.status_code, error.headers)


def _run_pipeline(
    service: TaggingService, parameters: dict[str, str], warnings: list[str]
) -> Response:
    if "tokenizer" in parameters:
        parameters["input"] = f"{_TOKENIZER}={parameters['tokenizer']}"
    input_format, options = _parse_format(parameters, "input")
    output_format, _ = _parse_format(parameters, "output")
    text, model_name = parameters["data"], parameters.get("model")
    has_tagger = parameters.get("tagger", "none") != "none"
    if parameters.get("parser", "none") != "none":
        warn("postil has no parser, so HEAD and DEPREL are not predicted.")
    if input_format == "conllu":
        with service.limits.open_upload(text.encode(), "data", {}, format="conllu") as document:
            model = service.select_model(model_name, document)
            if output_format == "conllu":
                document = model.annotate(document, overwrite=True) if has_tagger else document
                document.write(stream := BytesIO())
                result = stream.getvalue().decode()
            else:
                result = _write_sentences(document.stream(), output_format)
    else:
        is_text = input_format == _TOKENIZER
        sample = text if is_text else _read_forms(text, input_format)
        model = service.select_model(model_name, sample)
        transform = model.annotate_sentences if has_tagger else service.limits.limit_sentences
        sentences = transform(_read_sentences(model, text, input_format, "presegmented" in options))
        sentences = sentences if is_text else map(_merge_contractions, sentences)
        result = _write_sentences(sentences, output_format, is_text and "ranges" in options)
    card = model.model.card
    body = {"model": model.name, "acknowledgements": [*filter(None, (card.credit, card.terms))]}
    return JSONResponse(body | {"result": result, "warnings": warnings})


def _parse_format(parameters: dict[str, str], name: str) -> tuple[str, set[str]]:
    """Split a value such as `generic_tokenizer=presegmented;ranges` into format and options."""
    format, _, options = (parameters.get(name) or "conllu").partition("=")
    if format not in _FORMATS[name]:
        hint = f"The formats are {', '.join(_FORMATS[name])}."
        raise UsageError(f"There is no {name} format {format!r:.60}.", hint)
    return format, {option.partition("=")[0].strip() for option in options.split(";")}


def _read_sentences(
    model: ServedModel, text: str, format: str, is_presegmented: bool
) -> Iterable[Sentence]:
    if format != _TOKENIZER:
        words = BoundedCache[str, Analyses](lambda form: (Analysis(form=form),))
        return (Sentence([Token(f, words[f]) for f in row]) for row in _read_forms(text, format))
    if not is_presegmented:
        return model.segment_text(text)
    return _read_presegmented(model, text)


def _read_presegmented(model: ServedModel, text: str) -> Iterator[Sentence]:
    """Tokenize each line separately, as UDPipe does, so that no word spans a line end."""
    for line in re.finditer(r"[^\r\n]+[\r\n]?", text):
        tokens = list(iter_tokens(model.limits.limit_sentences(model.segment_text(line[0]))))
        for token in tokens:
            token.start = line.start() + (token.start or 0)
            token.end = line.start() + (token.end or 0)
        if tokens:
            yield Sentence(tokens)


def _read_forms(text: str, format: str) -> Iterator[list[str]]:
    """Yield the forms of each sentence, in the horizontal or the vertical `format`."""
    lines = (line.strip(" \t") for line in re.split(r"\r\n?|\n", text))
    if format == "horizontal":
        rows = (re.findall(r"[^ \t]+", line) for line in lines if line)
        return ([form.replace(_NO_BREAK_SPACE, " ") for form in row] for row in rows)
    blocks = (block for has_text, block in groupby(lines, bool) if has_text)
    return ([line.partition("\t")[0] for line in block] for block in blocks)


def _merge_contractions(sentence: Sentence) -> Sentence:
    """Keep each input word as one word, since clients align the result by index."""
    for token in sentence.tokens:
        if len(token.analyses) > 1:
            token.analyses = (merge_analyses(token.analyses, None),)
    return sentence


def _write_sentences(sentences: Iterable[Sentence], format: str, with_ranges: bool = False) -> str:
    if format != "conllu":
        return "".join(_PLAIN_WRITERS[format](sentence) + "\n" for sentence in sentences)
    stream = BytesIO()
    conllu.write(sentences, WriteTarget(stream, "<output>", LABEL_FIELDS, with_ranges=with_ranges))
    return stream.getvalue().decode()


def _list_words(sentence: Sentence) -> list[str]:
    return [
        word.form or token.form
        for token in sentence
        for word in (token.analyses if has_fixed_words(token) else (Analysis(),))
    ]
