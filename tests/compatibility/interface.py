"""The public interface as a set of facts.

`.venv/bin/python -m tests.compatibility.interface` adds new ones to the snapshot.
"""

import asyncio
import inspect
import json
import os
import re
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.scene import scene
from cli.app import load_command
from cli.commands import MODULES
from conf.settings import Settings, load_settings, overrides_environment
from console.site import console_routes
from protocol.http.server import Replica
from protocol.opening import open_dispatcher
from protocol.zen import spellings
from providers.vendors import VENDORS, configured_vendors
from runtime.schema import input_schema
from tests.support.clients import ROOT, in_process
from tests.support.endpoint import Say
from tests.support.repository import Repository
from tests.support.team import team_server
from tools.arguments import Mark
from tools.toolsets import TOOLSETS, tools_of

SNAPSHOT = Path(__file__).with_name("interface.txt")
TOOLS = {tool.name: tool for toolset in TOOLSETS for tool in tools_of(toolset)}
FINDING = {"file": "shop.py", "line": 2, "quote": "sum(prices)", "severity": "low"}
FINDING |= {"title": "No rounding", "detail": "Cents are lost.", "fix": "Round it."}
KEYED_BY_DATA = ("tally", "namespaces", "scopes", "shop:api")


class _Watched(dict):
    """Variables that remember which names were looked up."""

    def __init__(self, variables):
        super().__init__(variables)
        self.asked = set()

    def get(self, name, default=None):
        self.asked.add(name)
        return super().get(name, default)


@asynccontextmanager
async def _user():
    """The endpoint, the environment and the project of a user whose only CLI is `cat`."""
    with tempfile.TemporaryDirectory() as folder:
        async with scene(folder) as (endpoint, environment):
            priced = [{"model_name": name, "input_price": 2, "output_price": 10} for name in ("alpha", "beta")]
            Path(environment["CUSTOM_MODELS_CONFIG_PATH"]).write_text(json.dumps({"models": priced}), encoding="utf-8")
            (profiles := Path(folder, "profiles")).mkdir()
            for name, command in ({"cat": "cat"} | dict.fromkeys(("claude", "codex", "gemini"), "absent")).items():
                (profiles / f"{name}.json").write_text(json.dumps({"name": name, "command": command}), encoding="utf-8")
            environment |= {"CLI_CLIENTS_CONFIG_PATH": str(profiles), "DEFAULT_MODEL": "alpha"}
            environment |= {"CONFER_TOOLSETS": "all", "CONFER_STORE": "memory://", "CONFER_PAGE_CHARS": "10000000"}
            environment |= {"CONFER_ALLOW_UNSANDBOXED": "true", "CONFER_WAIT_SECONDS": "300"}
            environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])
            yield endpoint, environment, Repository(Path(folder, "project").resolve())


def _arguments(prefix, schema):
    for name, described in schema["properties"].items():
        need = "required" if name in schema.get("required", ()) else "optional"
        inner = described.get("items", described)
        yield f"{prefix} {name} {described['type']} {need}"
        yield from (f"{prefix} {name} = {value}" for value in inner.get("enum", ()))
        if "properties" in inner:
            yield from _arguments(f"{prefix} {name}", inner)


def _commands(prefix, command):
    yield prefix
    for parameter in command.params:
        yield from (f"{prefix} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts) if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{prefix} {name}", inner)


def _spellings():
    """Each word that the translator's source quotes is tried on each tool."""
    words = set(re.findall(r'"([a-z_]+)"', inspect.getsource(spellings)))
    for tool in TOOLS.values():
        accepted = frozenset(tool.request.model_fields)
        for word in words - accepted:
            meant = spellings.translate(tool.name, {word: "x"}, accepted)
            if word not in meant:
                yield f"spelling {word} means {next(iter(meant), 'nothing')}"


async def _variables(environment):
    """Those that a setting, a vendor or the source names, and those that a server looks up as it starts."""
    names = {field.validation_alias for field in Settings.model_fields.values()}
    named_endpoint = configured_vendors(load_settings(environment | {"CONFER_ENDPOINT_NAME_URL": "http://127.0.0.1"}))
    for vendor in (*VENDORS, *named_endpoint):
        names |= {vendor.key_variable, vendor.catalogue_variable, vendor.allowed_variable, vendor.model_variable}
        names |= {vendor.headers_variable, *vendor.url_variables, *vendor.header_variables.values()}
        names |= {vendor.project_variable, vendor.deployments and vendor.deployments.version_variable}
    for package in ("checks", "conf", "protocol", "providers", "retrieval", "runtime", "tools", "workspace"):
        for file in (ROOT / package).rglob("*.py"):
            names.update(re.findall(r'\.variable\("(\w+)"\)', file.read_text(encoding="utf-8")))
    settings = load_settings(environment)
    watched = _Watched(settings.variables)
    overrides_environment(watched)
    async with open_dispatcher(settings.model_copy(update={"variables": watched})) as dispatcher:
        Replica(dispatcher, "127.0.0.1", 1)
        await dispatcher.services.models.list_models()
    return {f"variable {name}" for name in names | watched.asked if name}


async def _routes(environment):
    async with open_dispatcher(load_settings(environment)) as dispatcher:
        routes = console_routes(Replica(dispatcher, "127.0.0.1", 1))
    api = [route for route in routes if hasattr(route, "methods") and not route.path.startswith("/ui")]
    found = {f"route {method} {route.path}" for route in api for method in route.methods - {"HEAD"}}
    ping = {"json": {"jsonrpc": "2.0", "id": 1, "method": "ping"}}
    async with team_server(environment) as team, team.http(await team.token()) as http:
        for route in ("POST /mcp", "POST /mcp/", "GET /health", "GET /ready", "GET /metrics"):
            if (await http.request(*route.split(), **ping)).status_code == 200:
                found.add(f"route {route}")
    return found


async def facts():
    found = {fact for name in MODULES for fact in _commands(f"command confer {name}", load_command(name))}
    found |= {f"tool {tool.name} in {toolset}" for toolset in TOOLSETS for tool in tools_of(toolset)}
    for name, tool in TOOLS.items():
        found.update(_arguments(f"tool {name}", input_schema(tool.request, list(Mark))))
    async with _user() as (_, environment, _):
        return found | {*_spellings(), *await _variables(environment), *await _routes(environment)}


def _keys(prefix, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys(prefix, item)
    elif isinstance(value, dict):
        for key in value.keys() - {"warnings"}:  # whether there are any depends on the machine
            yield f"{prefix} {key}"
            if key not in KEYED_BY_DATA:
                yield from _keys(f"{prefix} {key}", value[key])


async def reply_keys():
    """The keys of one reply from each tool. A tool that is not named here is given a prompt and a project."""
    replies = {}
    async with _user() as (endpoint, environment, repo), in_process(environment) as confer:

        async def call(tool, **arguments):
            replies[tool] = await confer(tool, **arguments)
            return replies[tool]

        repo.write("test_shop.py", "from shop import total\n\n\ndef test_total():\n    assert total([1]) == 1\n")
        repo.commit()
        source = repo.write("shop.py", "def total(prices):\n    return sum(prices)\n")
        usual = {"prompt": "Is the total right?", "files": [source], "path": str(repo)}
        endpoint.say('Done.\n<write path="shop.py">\ndef total(prices):\n    return round(sum(prices))\n</write>')
        endpoint.default = Say(json.dumps({"summary": "One fault.", "findings": [FINDING]}))
        await call("implement", **usual)
        await call("clink", **usual, cli_name="cat")
        await call("consensus", **usual, models=["alpha", "beta"])
        await call("job", job_id=(await confer("chat", **usual, background=True))["job_id"])

        session = {"session_id": (await call("create_session", purpose="Prices"))["session_id"]}
        await call("add_message", **session, content="A note.")
        await call("search_context", **session, query="note")
        for tool in ("get_session", "get_messages"):
            await call(tool, **session)
        await call("set_memory", key="note", value="A note.")
        await call("get_memory", key="note")
        await call("list_memory")
        await call("delete_memory", key="note")

        namespace, scope = {"name": "shop"}, {"scope": "shop:api"}
        for verb in ("create", "update"):
            await call(f"{verb}_namespace", **namespace, description=verb)
            await call(f"{verb}_scope", **scope, description=verb)
        kept, other = [(await call("write_knowledge", **scope, content=text, context="price"))["id"] for text in "ab"]
        await call("update_knowledge", id=kept, content="Prices are cents.")
        await call("resolve_knowledge_conflict", active_id=kept, suppressed_ids=[other])
        await call("get_task_context", **scope, queries=["price"])
        await call("delete_knowledge", id=kept)
        await call("delete_scope", **scope)
        await call("delete_namespace", **namespace)

        for name in sorted(TOOLS.keys() - replies.keys()):
            accepted = TOOLS[name].request.model_fields
            reply, failed = await confer.attempt(name, **{key: usual[key] for key in usual.keys() & accepted.keys()})
            replies[name] = {} if failed else reply
        replies["(error)"] = await confer.error("chat")
    return {fact for name, reply in replies.items() for fact in _keys(f"reply {name}", reply)}


if __name__ == "__main__":
    released = SNAPSHOT.read_text(encoding="utf-8").splitlines()
    known = {*released, *asyncio.run(facts()), *asyncio.run(reply_keys())}
    SNAPSHOT.write_text("\n".join(sorted(known)) + "\n", encoding="utf-8")
