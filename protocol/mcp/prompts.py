"""MCP prompts: the slash commands that a client offers for each tool."""

from typing import Any, get_args

import mcp_types as types
from mcp import MCPError

from conf.settings import ThinkingMode
from foundation.text import well_formed
from protocol.zen.prompts import ZEN_PROMPT_NAMES
from runtime.dispatcher import Dispatcher
from runtime.validation import nearest
from tools.base import Tool
from tools.toolsets import tools_of

_CONTINUE = "continue"
_MOST_COMPLETIONS = 100  # the protocol's limit


def handlers(dispatcher: Dispatcher) -> dict[str, Any]:
    """The handlers for prompts and completions, as keyword arguments for the SDK's Server."""
    # The other toolsets are plumbing between agents, which a person does not start from a menu.
    names = {tool.name for tool in tools_of("consult")} - {"job", "context"}
    offered = {ZEN_PROMPT_NAMES.get(name, name): tool for name, tool in dispatcher.tools.items() if name in names}
    if "chat" in offered:
        offered[_CONTINUE] = offered["chat"]

    async def list_prompts(_: object, __: object) -> types.ListPromptsResult:
        # No argument is declared: a client would then ask for each before it runs the command.
        prompts = [
            types.Prompt(name=name, description=_description(name, tool), arguments=[])
            for name, tool in offered.items()
        ]
        return types.ListPromptsResult(prompts=prompts)

    async def get_prompt(_: object, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        tool = offered.get(params.name) or dispatcher.tools.get(params.name)
        if tool is None:
            message = f"There is no prompt {params.name[:80]!r}.{nearest(params.name, offered)} See prompts/list."
            raise MCPError(types.INVALID_PARAMS, message)
        content = types.TextContent(type="text", text=well_formed(_request(params.name, tool, params.arguments or {})))
        message_of_user = types.PromptMessage(role="user", content=content)
        return types.GetPromptResult(description=_description(params.name, tool), messages=[message_of_user])

    async def complete(_: object, params: types.CompleteRequestParams) -> types.CompleteResult:
        choices = await _choices(dispatcher, params.argument.name) if params.ref.type == "ref/prompt" else []
        values = [choice for choice in choices if choice.lower().startswith(params.argument.value.lower())]
        more = len(values) > _MOST_COMPLETIONS
        completion = types.Completion(values=values[:_MOST_COMPLETIONS], total=len(values), has_more=more)
        return types.CompleteResult(completion=completion)

    return {"on_list_prompts": list_prompts, "on_get_prompt": get_prompt, "on_completion": complete}


def _description(name: str, tool: Tool[Any]) -> str:
    return "Continue the latest conversation with another model." if name == _CONTINUE else tool.description


def _request(name: str, tool: Tool[Any], given: dict[str, str]) -> str:
    """The message that a slash command sends to the agent in the user's name."""
    parts = [f"Call Confer's `{tool.name}` tool for what I am asking about."]
    if name == _CONTINUE:
        parts = ["Continue our latest Confer conversation: call its `chat` tool with that continuation_id."]
    fields = tool.request.model_fields
    parts += [f"Set {key} to {given[key]}." for key in ("model", "thinking_mode") if given.get(key) and key in fields]
    if "files" in fields:
        parts.append("The model cannot see our conversation, so give the whole question, and name the code in `files`.")
        parts.append("Check its answer before you act on it, and tell me where you disagree.")
    return f"{' '.join(parts)}\n\n{given.get('prompt', '')}".strip()


async def _choices(dispatcher: Dispatcher, argument: str) -> list[str]:
    """Every value that a prompt's argument can be completed to."""
    if argument == "model":
        models = [model for offer in await dispatcher.services.models.list_models() for model in offer.models]
        return list(dict.fromkeys(["auto", *(name for model in models for name in (model.name, *model.aliases))]))
    return list(get_args(ThinkingMode)) if argument == "thinking_mode" else []
