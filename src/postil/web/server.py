"""Serving an ASGI application on a TCP port."""

import errno
import logging
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address

import uvicorn
from starlette.types import ASGIApp

from postil.errors import PostilError, warn

LOOPBACK = "127.0.0.1"
MAX_CONNECTIONS = 256


def _print_url(url: str) -> None:
    print(f"postil is listening at {url} (Ctrl-C stops it)", file=sys.stderr, flush=True)


def run_server(
    app: ASGIApp, host: str = LOOPBACK, port: int = 0, ready: Callable[[str], None] = _print_url
) -> None:
    """Serve until interrupted. `port` 0 is any free port. `ready` receives the URL."""
    with _open_listener(host, port) as listener, suppress(KeyboardInterrupt):
        host, port = listener.getsockname()[:2]
        if not ip_address(host).is_loopback:
            warn("Other machines can reach this server, and it has no authentication.")
        host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
        ready(f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/")
        logging.getLogger("python_multipart").setLevel(logging.ERROR)  # The client gets the error.
        config = uvicorn.Config(
            app,
            log_level="warning",
            use_colors=False,
            access_log=False,  # A query string may contain the user's text.
            server_header=False,
            ws="none",
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=5,
        )
        uvicorn.Server(config).run([listener])


def _open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            hint = "Stop the program that uses it, or choose another with --port."
            raise PostilError(f"Port {port} is in use.", hint) from error
        reason = os.strerror(code) if (code := error.errno or 0) > 0 else "no such host"
        hint = "Choose an address of this machine, and a port above 1023."
        raise PostilError(f"Cannot listen at {host}, port {port}: {reason}.", hint) from error
    # With Nagle's algorithm, a short response body waits about 40 ms after its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
