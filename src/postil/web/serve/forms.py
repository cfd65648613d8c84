"""Form parameters of the UDPipe and Pyrrha protocols: in the query, URL-encoded or multipart."""

from typing import Any
from urllib.parse import parse_qsl

from fastapi import Request

from postil.errors import InputError, UsageError

_MAX_FIELDS = 100


async def parse_parameters(request: Request, max_bytes: int) -> dict[str, str]:
    """Return the parameters of `request`, which must include `data`. The body takes precedence."""
    values = _parse_urlencoded(request.scope["query_string"])
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        limits = {"max_files": _MAX_FIELDS, "max_fields": _MAX_FIELDS, "max_part_size": max_bytes}
        async with request.form(**limits) as form:
            for name, part in form.items():
                values[name] = part.encode() if isinstance(part, str) else await part.read()
    else:
        values |= _parse_urlencoded(await request.body())
    if "data" not in values:
        raise UsageError("The parameter data is missing.", "Send it URL-encoded or multipart.")
    return {name: _decode_value(name, value) for name, value in values.items()}


def _parse_urlencoded(encoded: bytes) -> dict[str, bytes]:
    """Return each value's bytes, escaped or not: `curl --data` sends raw UTF-8."""
    try:
        query = encoded.decode("latin-1")
        pairs = parse_qsl(query, True, encoding="latin-1", max_num_fields=_MAX_FIELDS)
    except ValueError as error:
        raise UsageError(f"A request may have at most {_MAX_FIELDS} parameters.") from error
    return {name: value.encode("latin-1") for name, value in pairs}


def _decode_value(name: str, value: bytes) -> str:
    try:
        return value.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = value.count(b"\n", 0, error.start) + 1
        raise InputError("The value is not UTF-8.", "Convert it.", name[:100], line) from error


def describe_form(**descriptions: str) -> dict[str, Any]:
    """Return the OpenAPI description of a request body with these string parameters."""
    fields = {name: {"type": "string", "description": text} for name, text in descriptions.items()}
    body = {"schema": {"type": "object", "properties": fields, "required": ["data"]}}
    media_types = ("application/x-www-form-urlencoded", "multipart/form-data")
    return {"requestBody": {"required": True, "content": dict.fromkeys(media_types, body)}}
