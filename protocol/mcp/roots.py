"""Where a local client is working, which is the project of a call that names no folder."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Final

import mcp_types as types
from mcp import MCPError
from pydantic import ValidationError

from conf.folders import INSTALL_FOLDER
from conf.settings import Settings
from protocol.mcp.context import McpContext
from tools.base import Tool
from workspace.file_access import FileAccess, repository_of

_QUESTION = "roots"
# Since protocol 2026-07-28 a server cannot send requests. It answers with this, and the client repeats its call.
ASK_FOR_ROOTS: Final = types.InputRequiredResult(input_requests={_QUESTION: types.ListRootsRequest()})
_FIRST_WITHOUT_REQUESTS = "2026-07-28"
_ANSWER_SECONDS = 5
# Where clients keep plugins, often as git clones. Their other folders may hold the user's work trees.
_PLUGIN_FOLDER = re.compile(r"/\.(?:claude|codex|cursor|gemini|vscode)/(?:plugins|extensions)/")
_PLUGIN_VARIABLES = {
    "CLAUDE_PLUGIN_ROOT": "",
    "PLUGIN_ROOT": "",
    "CODEX_HOME": "plugins",
    "CLAUDE_CONFIG_DIR": "plugins",
}


def needs_folder(tool: Tool[Any] | None, arguments: Mapping[str, Any]) -> bool:
    """Whether the tool works in a project, and the call does not say where that is."""
    takes_path = tool is not None and "path" in tool.request.model_fields
    return takes_path and not Path(str(arguments.get("path") or "")).is_absolute()


async def client_roots(context: McpContext, params: types.CallToolRequestParams) -> list[types.Root] | None:
    """The client's roots: empty if it has none or will not say, and None if it must be sent `ASK_FOR_ROOTS`."""
    session = context.session
    if session.client_capabilities is None or session.client_capabilities.roots is None:
        return []
    if session.protocol_version >= _FIRST_WITHOUT_REQUESTS:
        if params.input_responses is None:
            return None
        answer = params.input_responses.get(_QUESTION)
        return answer.roots if isinstance(answer, types.ListRootsResult) else []
    try:
        return (await session.send_request(types.ListRootsRequest(), types.ListRootsResult, _ANSWER_SECONDS)).roots
    except (MCPError, ValidationError):
        return []


def working_folder(roots: Sequence[types.Root], settings: Settings) -> Path | None:
    """The root to work in, or else the folder that the server was started in if that is in the user's repository."""
    started_in = _start_folder(settings.environment)
    named = (FileAccess(Path()).resolve(str(root.uri)) for root in roots)
    folders = [folder for folder in named if os.path.isdir(folder)]  # noqa: PTH112 - never raises
    if not folders:
        return started_in
    repositories = [folder for folder in folders if repository_of(folder)]
    around_start = [folder for folder in repositories if started_in and started_in.is_relative_to(folder)]
    return (around_start or repositories or folders)[0]


def _start_folder(environment: Mapping[str, str]) -> Path | None:
    """The working directory, if it is in a repository that is neither a plugin's nor Confer's own."""
    try:
        folder = Path.cwd().resolve()
    except OSError:  # it has been deleted
        return None
    plugins = [Path(environment[name], below) for name, below in _PLUGIN_VARIABLES.items() if environment.get(name)]
    is_plugin = _PLUGIN_FOLDER.search(f"{folder.as_posix()}/") or any(
        folder.is_relative_to(plugin.resolve()) for plugin in plugins
    )
    return None if is_plugin or folder == INSTALL_FOLDER or not repository_of(folder) else folder
