"""Confer's entry point. Without arguments it serves MCP over stdio; with any, it is the command line."""

import gc
import sys
from pathlib import Path


def main() -> None:
    # An installed wheel keeps the packages beside this file, out of site-packages' top level.
    folder = str(Path(__file__).resolve().parent)
    if sys.path[0] != folder:
        sys.path.insert(0, folder)
    if sys.argv[1:2] == ["--demo"]:
        sys.argv[1] = "demo"
    if sys.argv[1:]:
        from cli.app import run

        run()
    else:
        _serve()


def _serve() -> None:
    gc.disable()  # imports leave next to no garbage, and looking for it would add 17% to the start-up
    import asyncio

    from conf.settings import load_settings
    from foundation.errors import ConferError
    from foundation.logs import start_logging
    from protocol.mcp.stdio import serve_stdio

    gc.freeze()
    gc.enable()
    try:
        settings = load_settings()
        start_logging(settings.folders.logs, settings.log_level, settings.secrets)
        asyncio.run(serve_stdio(settings))
    except ConferError as error:
        sys.exit(f"confer: {error}")


if __name__ == "__main__":
    main()
