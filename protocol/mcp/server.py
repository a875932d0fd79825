"""The MCP server: one set of handlers for both protocol eras and every transport."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import Server

from conf.clients import is_error
from conf.version import __version__
from foundation.errors import InputError
from foundation.pages import to_text
from protocol.mcp import prompts as mcp_prompts
from protocol.mcp import resources as mcp_resources
from protocol.mcp.context import Identify, McpContext
from protocol.mcp.roots import ASK_FOR_ROOTS, client_roots, needs_folder, working_folder
from protocol.mcp.subscriptions import Subscriptions
from runtime.dispatcher import Dispatcher
from runtime.jobs import JobRunner
from runtime.schema import input_schema
from tools.arguments import Mark
from tools.base import Tool
from tools.toolsets import why_absent


def build_server(
    dispatcher: Dispatcher, runner: JobRunner, identify: Identify, subscriptions: Subscriptions, *, remote: bool = False
) -> Server[Any]:
    """The SDK's Server, with Confer's tools, prompts and resources. `identify` says who sent a request."""
    settings = dispatcher.services.settings
    warming: list[asyncio.Task[None]] = []
    shown = [Mark.REMOTE] if remote else []
    if "check" in dispatcher.tools:
        shown.append(Mark.QUALITY)

    async def list_tools(_: McpContext, __: object) -> types.ListToolsResult:
        if not warming:  # only now, so that importing an SDK never delays the handshake
            warming.append(asyncio.create_task(_warm(dispatcher)))
        return types.ListToolsResult(tools=[_listed(tool, shown) for tool in dispatcher.tools.values()])

    async def call_tool(
        context: McpContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        async def notify(seconds: float, message: str) -> None:
            await context.session.report_progress(seconds, None, message)

        caller = identify(context)
        arguments = params.arguments or {}
        # A remote caller's folders are on another machine, and the server's own is none of its business.
        if not (caller.remote or settings.project) and needs_folder(dispatcher.tools.get(params.name), arguments):
            roots = await client_roots(context, params)
            if roots is None:
                return ASK_FOR_ROOTS
            caller = replace(caller, folder=working_folder(roots, settings))
        reply = await runner.call(params.name, arguments, caller, notify)
        # MCP makes an unknown tool a protocol error. One that is only switched off is for the model to read about.
        is_unknown = params.name not in dispatcher.tools and not why_absent(params.name, settings)
        if is_unknown and reply.get("code") == InputError.code:
            raise MCPError(types.INVALID_PARAMS, reply["content"])
        content = types.TextContent(type="text", text=to_text(reply))
        return types.CallToolResult(content=[content], is_error=is_error(reply))

    return Server(
        "confer",
        version=__version__,
        instructions=(Path(__file__).parent / "instructions.md").read_text(encoding="utf-8"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        **mcp_prompts.handlers(dispatcher),
        **mcp_resources.handlers(dispatcher, identify, subscriptions),
    )


async def _warm(dispatcher: Dispatcher) -> None:
    """Import the providers' SDKs once the tool list has gone out, so that the first call need not."""
    await asyncio.sleep(0.05)
    await dispatcher.services.models.warm()


def _listed(tool: Tool[Any], shown: list[Mark]) -> types.Tool:
    """A tool as tools/list shows it. Of its marked arguments, only those in `shown` appear."""
    harmless = {"destructive_hint": False, "open_world_hint": False} if tool.additive else {}
    read_only = tool.read_only and not (tool.additive or tool.runs_code)
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=input_schema(tool.request, shown),
        annotations=types.ToolAnnotations.model_validate({"read_only_hint": read_only} | harmless),
    )
