"""Host and origin checks, security headers, and limits on request bodies."""

import mimetypes
import re
from collections.abc import Collection
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import anyio
from fastapi import FastAPI
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from postil.errors import PostilError, UsageError
from postil.web.errors import ErrorResponse, add_error_handlers, build_error_response

MEGABYTE = 1_000_000

_SECURITY_HEADERS = {
    # Without inline scripts and styles, injected markup has no effect.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-cache",
}
_AUTHORITY = re.compile(r"(?P<name>[\w.-]+|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?", re.ASCII)
_DEFAULT_PORTS = {"http": "80", "https": "443"}
_STALL_TIMEOUT_SECONDS = 60
_DRAIN_TIMEOUT_SECONDS = 5
_MAX_FULL_SIZE_REQUESTS = 10

mimetypes.add_type("text/javascript", ".js")  # Windows may map it to text/plain, which is blocked.


def create_secure_app(
    *,
    hosts: Collection[str] = (),
    origins: Collection[str] = (),
    max_request_bytes: int = 10 * MEGABYTE,
    **metadata: Any,
) -> FastAPI:
    """Create an application with only the route `/static`.

    It accepts the Host `localhost`, IP addresses and `hosts`, and its own Origin and `origins`.
    """
    origins = [_normalize_origin(origin) for origin in origins]
    # FastAPI's documentation pages load their scripts from another site.
    responses: Any = {"4XX": {"model": ErrorResponse}}
    app = FastAPI(docs_url=None, redoc_url=None, responses=responses, **metadata)
    add_error_handlers(app)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    app.add_middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=["Content-Disposition", "Postil-Model", "Postil-Warnings"],
    )
    hostnames = {"localhost", *(_parse_hostname(host.lower()) or host for host in hosts)}
    open_requests: set[_LimitedRequest] = set()

    async def guard_request(inner: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await inner(scope, receive, send)
        headers = Headers(scope=scope)
        request = _LimitedRequest(headers, receive, send, max_request_bytes, open_requests)
        handler = _check_headers(headers, hostnames, origins) or inner
        open_requests.add(request)
        try:
            return await handler(scope, request.receive, request.send)
        finally:
            open_requests.remove(request)

    app.add_middleware(lambda inner: partial(guard_request, inner))
    return app


def _normalize_origin(url: str) -> str:
    """Return the Origin header that a browser sends from `url`."""
    scheme, _, remainder = url.strip().lower().partition("://")
    authority = _AUTHORITY.fullmatch(remainder.partition("/")[0])
    if scheme not in _DEFAULT_PORTS or authority is None:
        hint = "Name one site, such as https://pyrrha.example.org."
        raise UsageError(f"{url!r} is not an origin.", hint)
    has_default_port = authority["port"] == _DEFAULT_PORTS[scheme]
    return f"{scheme}://{authority['name'] if has_default_port else authority[0]}"


def _parse_hostname(host: str) -> str:
    authority = _AUTHORITY.fullmatch(host)
    return authority["name"] if authority else ""


def _check_headers(
    headers: Headers, hostnames: set[str], origins: Collection[str]
) -> ASGIApp | None:
    """Return an error response if the request's Host or Origin is not allowed."""
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    try:
        if (hostname := _parse_hostname(host)) not in hostnames:
            ip_address(hostname.strip("[]"))  # DNS rebinding needs a name, so an address is safe.
    except ValueError:
        hint = "Use localhost or an IP address, or start postil serve with --allow-host."
        return build_error_response(PostilError(f"Host {host!r:.100} is not allowed.", hint))
    if origin is None:  # A program, a navigation, or another site's image or script.
        is_same_origin = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if is_same_origin or headers.get("sec-fetch-dest") == "document":
            return None
    elif origin in (f"http://{host}", f"https://{host}", *origins):
        return None
    message = f"Requests from the pages of {origin or 'other sites':.100} are not allowed."
    return build_error_response(
        PostilError(message, "Start postil serve with --allow-origin."), 403
    )


class _LimitedRequest:
    """Wraps the ASGI channels of one request, to bound its body and add the security headers."""

    def __init__(
        self,
        headers: Headers,
        receive: Receive,
        send: Send,
        max_bytes: int,
        open_requests: Collection["_LimitedRequest"],
    ) -> None:
        self._receive, self._send = receive, send
        self._max_bytes, self._open_requests = max_bytes, open_requests
        self._content_length = int(headers.get("content-length", 0))
        self._received_bytes = 0
        self._has_more_body = self._content_length > 0 or "transfer-encoding" in headers

    async def receive(self) -> Message:
        self._check_size(self._content_length)
        with anyio.move_on_after(_STALL_TIMEOUT_SECONDS if self._has_more_body else None):
            message = await self._receive_message()
            self._received_bytes += len(message.get("body", b""))
            self._check_size(self._received_bytes)
            total_bytes = sum(request._received_bytes for request in self._open_requests)
            # A request that arrives in one message is always accepted.
            if self._has_more_body and total_bytes > _MAX_FULL_SIZE_REQUESTS * self._max_bytes:
                self._received_bytes = 0
                raise HTTPException(503, "The server is busy. Retry soon.", {"Retry-After": "5"})
            return message
        raise HTTPException(408, f"The request stalled for {_STALL_TIMEOUT_SECONDS} seconds.")

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in _SECURITY_HEADERS.items():
                headers.setdefault(name, value)
        elif self._has_more_body and not message.get("more_body"):
            # Many clients read no response until they have sent all, and would see only a reset.
            await self._send({**message, "more_body": True})
            with anyio.move_on_after(_DRAIN_TIMEOUT_SECONDS):
                while self._has_more_body:
                    await self._receive_message()
            message = {"type": "http.response.body"}
        await self._send(message)

    async def _receive_message(self) -> Message:
        message = await self._receive()
        self._has_more_body = message.get("more_body", False)
        return message

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            limit = f"{self._max_bytes / MEGABYTE:g} MB"
            raise HTTPException(413, f"A request may have at most {limit}. Send it in parts.")
