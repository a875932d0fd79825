"""What the demo shows: a chat, a continuation after a restart, a review and a consensus."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp_types import TextContent
from rich.console import Console
from rich.json import JSON

from cli.demo.local_model import NAME
from conf.folders import INSTALL_FOLDER

_SAMPLE = "def average(numbers):\n    return sum(numbers) / len(numbers)\n"
_CAVEAT = "This model has 135 million parameters. It shows that the plumbing works, and is too small to judge code."


class Tour:
    """Makes the demo's calls through a real MCP client, and prints each with its reply."""

    def __init__(self, url: str, scratch: Path, *, quiet: bool) -> None:
        self.calls: list[dict[str, Any]] = []
        self._scratch = scratch
        self._console = Console(quiet=quiet, markup=False, highlight=False)
        # Nothing of the user's own: not their keys, their settings or their store.
        environment = {"CUSTOM_API_URL": url, "DEFAULT_MODEL": NAME, "CONFER_HOME": str(scratch / "home")}
        environment |= {"CONFER_ENV_FILE": os.devnull, "CONFER_WAIT_SECONDS": "900", "CONFER_PAGE_CHARS": "100000"}
        self._server = StdioServerParameters(
            command=sys.executable, args=[str(INSTALL_FOLDER / "server.py")], env=environment
        )

    async def run(self) -> None:
        sample = self._scratch / "average.py"
        sample.write_text(_SAMPLE, encoding="utf-8")
        self._console.print(_CAVEAT, style="bold")
        async with Client(self._server) as client:
            first = await self._call(
                client, "A chat", "chat", prompt="What does this function do?", files=[str(sample)]
            )
        async with Client(self._server) as client:
            await self._call(
                client,
                "The same thread, after restarting the server",
                "chat",
                prompt="What was the function's name?",
                continuation_id=first.get("continuation_id"),
            )
            await self._call(client, "A review", "codereview", files=[str(sample)])
            panel = [{"model": NAME, "stance": stance} for stance in ("for", "against")]
            await self._call(
                client, "A consensus", "consensus", prompt="Should every function have a test?", models=panel
            )
        self._console.print(f"\n{_CAVEAT} To add a real one, run: confer setup", style="bold")

    async def _call(self, client: Client, heading: str, tool: str, **arguments: Any) -> dict[str, Any]:
        self._console.rule(heading)
        self._console.print(f"{tool} {json.dumps(arguments)}", style="dim")
        (block,) = (await client.call_tool(tool, arguments)).content
        assert isinstance(block, TextContent)
        reply: dict[str, Any] = json.loads(block.text)
        self._console.print(JSON(block.text, ensure_ascii=True))
        self.calls.append({"tool": tool, "arguments": arguments, "reply": reply})
        return reply
