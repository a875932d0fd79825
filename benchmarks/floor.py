"""The least that a bridge can do: an MCP server that streams the answer to a prompt through the openai SDK."""

import asyncio
import os
from functools import cache

import mcp_types as types
from mcp.server import Server
from mcp.server.stdio import stdio_server


@cache
def client():
    import openai  # not at the top, which would flatter everyone else's start-up

    return openai.AsyncOpenAI(base_url=os.environ["CUSTOM_API_URL"], api_key="none")


async def list_tools(_, __):
    schema = {"type": "object", "properties": {"prompt": {"type": "string"}}}
    return types.ListToolsResult(tools=[types.Tool(name="chat", input_schema=schema)])


async def call_tool(_, params):
    messages = [{"role": "user", "content": params.arguments["prompt"]}]
    chunks = await client().chat.completions.create(model=params.arguments["model"], messages=messages, stream=True)
    text = "".join([choice.delta.content or "" async for chunk in chunks for choice in chunk.choices])
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)])


async def main():
    server = Server("floor", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(main())
