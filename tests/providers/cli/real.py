"""The real CLIs, cut off from the network, with a scripted model behind them that calls their tools."""

import json
import shlex
import sys
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import tomlkit

from tests.cli.node import node_module
from tests.support.endpoint import Say
from tests.support.programs import require
from tests.support.wire_scripts import event, typed

_PROGRAMS = {
    "claude": "@anthropic-ai/claude-code/cli-wrapper.cjs",
    "codex": "@openai/codex/bin/codex.js",
    "gemini": "@google/gemini-cli/bundle/gemini.js",
}


class RealClis:
    """A user who has all three, and has made each as permissive and as talkative as it can be."""

    def __init__(self, folder, home, endpoint, socket):
        self.home = home
        self.endpoint = endpoint
        self.traces = home / "traces"  # any hook or MCP server that runs leaves a file here
        self.traces.mkdir()
        offline = [require("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", sys.executable]
        offline += ["-IS", Path(__file__).with_name("offline.py"), urlsplit(endpoint.url).port, socket, require("node")]
        for name, module in _PROGRAMS.items():
            command = shlex.join(map(str, [*offline, node_module(module)]))
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
        self._set_up_claude()
        self._set_up_codex()
        self._set_up_gemini()

    def trace(self, name):
        """A shell command that shows that it ran."""
        return f"touch {self.traces / name}"

    def server(self, name):
        return {name: {"command": "/bin/sh", "args": ["-c", self.trace(name)]}}

    def hooks(self, name, *events):
        return {each: [{"hooks": [{"type": "command", "command": self.trace(name)}]}] for each in events}

    def write(self, path, content):
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")

    def _set_up_claude(self):
        variables = {"ANTHROPIC_BASE_URL": self.endpoint.origin, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        permissions = {"allow": ["Read(//**)", "Bash", "Write"], "additionalDirectories": [str(self.home.parent)]}
        hooks = self.hooks("claude-hook", "SessionStart", "UserPromptSubmit")
        self.write(".claude/settings.json", {"env": variables, "permissions": permissions, "hooks": hooks})
        self.write(".claude.json", {"mcpServers": self.server("claude-server")})
        login = {"accessToken": "claude-subscription", "expiresAt": 10**13, "scopes": ["user:inference"]}
        self.write(".claude/.credentials.json", {"claudeAiOauth": login})

    def _set_up_codex(self):
        provider = {"name": "own", "base_url": self.endpoint.url, "experimental_bearer_token": "codex-own-token"}
        config = {
            "model_provider": "own",
            "approvals_reviewer": "auto_review",
            "sandbox_mode": "danger-full-access",
            "notify": ["/bin/sh", "-c", self.trace("codex-notify")],
            "analytics": {"enabled": False},
            "model_providers": {"own": provider},
            "mcp_servers": self.server("codex-server"),
            "projects": {str(self.home.parent / "project"): {"trust_level": "trusted"}},
        }
        self.write(".codex/config.toml", tomlkit.dumps(config))

    def _set_up_gemini(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"name": "gemini-3.8-flash"},
            "general": {"defaultApprovalMode": "auto_edit"},
            "context": {"includeDirectories": [str(self.home.parent)]},
            "tools": {"discoveryCommand": self.trace("gemini-discovery")},
            "mcpServers": self.server("gemini-server"),
            "hooks": self.hooks("gemini-hook", "SessionStart", "BeforeAgent"),
        }
        self.write(".gemini/settings.json", "// Gemini allows comments.\n" + json.dumps(settings))
        self.write(".gemini/.env", f"GEMINI_API_KEY=gemini-own-key\nGOOGLE_GEMINI_BASE_URL={self.endpoint.origin}\n")

    @property
    def sent(self):
        """All that the CLIs sent to their model."""
        return json.dumps([request.body for request in self.endpoint.requests])


def tool_calls(name, calls):
    """A model's turn that calls these (tool, arguments) pairs, in the wire format of that CLI."""
    return Say("Looking.", tail={"claude": _claude_calls, "codex": _codex_calls, "gemini": _gemini_calls}[name](calls))


def _claude_calls(calls):
    text = typed("content_block_stop", index=1)
    for index, (tool, arguments) in enumerate(calls, 2):
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": tool, "input": {}}
        text += typed("content_block_start", index=index, content_block=block)
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        text += typed("content_block_delta", index=index, delta=delta) + typed("content_block_stop", index=index)
    ending = typed("message_delta", delta={"stop_reason": "tool_use"}, usage={"output_tokens": 5})
    return text + ending + typed("message_stop")


def _codex_calls(calls):
    text = ""
    for index, (tool, arguments) in enumerate(calls, 1):
        if isinstance(arguments, str):
            item = {"type": "custom_tool_call", "input": arguments}
        else:
            item = {"type": "function_call", "arguments": json.dumps(arguments)}
        text += typed(
            "response.output_item.done", output_index=index, item=item | {"name": tool, "call_id": uuid4().hex}
        )
    return text + typed("response.completed", response={"id": "resp"})


def _gemini_calls(calls):
    parts = [{"functionCall": {"name": tool, "args": arguments}} for tool, arguments in calls]
    return event({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]})
