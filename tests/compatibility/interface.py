"""The public interface as a set of facts. `python -m tests.compatibility.interface` adds new ones to the snapshot."""

import asyncio
from pathlib import Path

from cli.app import load_command
from cli.commands import MODULES
from conf.settings import Settings, load_settings
from console.site import console_routes
from protocol.dispatcher import open_dispatcher
from protocol.http.server import Replica
from providers.vendors import VENDORS
from tools.arguments import Mark
from tools.schema import input_schema
from tools.toolsets import TOOLSETS, tools_of

SNAPSHOT = Path(__file__).with_name("interface.txt")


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


async def facts(environment):
    found = {fact for name in MODULES for fact in _commands(f"command confer {name}", load_command(name))}
    for toolset in TOOLSETS:
        for tool in tools_of(toolset):
            found |= {
                f"tool {tool.name} in {toolset}",
                *_arguments(f"tool {tool.name}", input_schema(tool.request, list(Mark))),
            }
    variables = [field.validation_alias for field in Settings.model_fields.values() if field.validation_alias]
    for vendor in VENDORS:
        variables += [vendor.key_variable, *vendor.url_variables, vendor.catalogue_variable, vendor.allowed_variable]
    found |= {f"variable {name}" for name in variables}
    async with open_dispatcher(load_settings(environment | {"CONFER_STORE": "memory://"})) as dispatcher:
        routes = console_routes(Replica(dispatcher, "127.0.0.1", 1))
    api = [route for route in routes if hasattr(route, "methods") and not route.path.startswith("/ui")]
    return found | {f"route {method} {route.path}" for route in api for method in route.methods - {"HEAD"}}


if __name__ == "__main__":
    released = SNAPSHOT.read_text(encoding="utf-8").splitlines() if SNAPSHOT.exists() else []
    SNAPSHOT.write_text("\n".join(sorted({*released, *asyncio.run(facts({}))})) + "\n", encoding="utf-8")
