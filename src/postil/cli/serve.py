import gc
from typing import Annotated

from typer import Option

from postil.cli.options import option

Names = list[str] | None


def run_serve(
    models: Annotated[
        Names, option("--model -m", "MODEL", "An additional model. The first is the default.")
    ] = None,
    host: Annotated[
        str, option("--host", "ADDRESS", "The address to listen on. 0.0.0.0 allows remote clients.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    origins: Annotated[
        Names, option("--allow-origin", "URL", "An origin whose pages may call the server.")
    ] = None,
    hosts: Annotated[Names, option("--allow-host", "NAME", "Another host name to accept.")] = None,
    max_megabytes: Annotated[
        int, Option("--max-size", min=1, metavar="MB", help="The maximum request size.")
    ] = 20,
) -> None:
    """Tag in the browser and over HTTP, also for the clients of UDPipe and Pyrrha."""
    from postil.web.serve.app import create_app
    from postil.web.server import run_server

    hosts = [host, *(hosts or ())]
    app = create_app(models or [], hosts=hosts, origins=origins or (), max_megabytes=max_megabytes)
    gc.set_threshold(700, 10, 10)  # The default, so that a failed request's cycles are collected.
    run_server(app, host, port)
