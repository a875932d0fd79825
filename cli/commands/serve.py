"""confer serve: MCP over stdio, or the team server."""

import asyncio
import gc
import sys
from typing import Annotated

import typer

from cli.options import JsonFlag
from cli.terminal import note, print_json
from conf.settings import load_settings
from foundation.errors import InputError
from foundation.logs import start_logging


def serve(
    http: Annotated[bool, typer.Option("--http", help="Serve HTTP, with tokens and the console.")] = False,
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="0 takes a free one.", show_default="8765")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Serve MCP over stdio, or with --http to a team."""
    if not http and (host or port is not None or as_json):
        raise InputError("--host, --port and --json are for the team server. Add --http.")
    settings = load_settings()
    start_logging(settings.folders.logs, settings.log_level, settings.secrets)
    if not http:
        from protocol.mcp.stdio import serve_stdio

        asyncio.run(serve_stdio(settings))
        return
    from console.site import console_routes
    from protocol.http.server import Replica, serve_http

    def ready(replica: Replica) -> None:
        # Skip the imported SDKs, and wait until most of a call's objects are gone. With 200 clients, that cuts the
        # collector's time from 2.2 to 0.4 ms a call, and its longest pause to a third.
        gc.freeze()
        gc.set_threshold(20_000)
        note(f"MCP at {replica.url}/mcp, the console at /ui. Make a token with `confer token create NAME`.")
        if as_json:
            print_json({"url": f"{replica.url}/mcp", "console_url": f"{replica.url}/ui"})
            sys.stdout.flush()

    asyncio.run(serve_http(settings, host or "127.0.0.1", 8765 if port is None else port, console_routes, ready, note))


def register(app: typer.Typer) -> None:
    app.command()(serve)
