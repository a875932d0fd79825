"""confer console: the web console for one user, signed in."""

import asyncio
import sys
import threading
import webbrowser
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cli.dispatching import operator
from cli.options import JsonFlag
from cli.terminal import note, print_json
from conf.settings import load_settings
from foundation.logs import start_logging


def console(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the link, besides printing it.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Browse threads, runs and spend, and start runs."""
    from console.signin import SignInCode
    from console.site import console_routes
    from protocol.http.server import Replica, serve_http

    settings = load_settings()
    start_logging(settings.folders.logs, settings.log_level, settings.secrets)
    sign_in_code = SignInCode(replace(operator(settings), folder=Path.cwd()))

    def ready(replica: Replica) -> None:
        link = f"{replica.url}/ui/sign-in#code={sign_in_code.code}"
        note(f"The console is at {link} (the link works once). Stop it with Ctrl-C.")
        if as_json:
            print_json({"url": link})
            sys.stdout.flush()
        if browser:  # opening may block until the browser exits
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    routes = partial(console_routes, sign_in_code=sign_in_code)
    asyncio.run(serve_http(settings, "127.0.0.1", port, routes, ready, note))


def register(app: typer.Typer) -> None:
    app.command()(console)
