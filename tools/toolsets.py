"""Finding the tools. A toolset is a package here, and each of its modules offers `TOOL` or `TOOLS`."""

import importlib
import pkgutil
from collections.abc import Iterator
from typing import Any, Final

from conf.settings import Settings
from foundation.errors import ConfigError
from foundation.plugins import Plugins
from tools.arguments import Arguments
from tools.base import Tool

TOOLSETS: Final = ("consult", "sessions", "memory", "knowledge", "quality")
_ALWAYS: Final = ("listmodels", "version", "job")


def tools_of(toolset: str) -> Iterator[Tool[Any]]:
    """Import a toolset's modules, and yield the tools that they declare."""
    package = importlib.import_module(f"tools.{toolset}")
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        module = importlib.import_module(found.name)
        yield from getattr(module, "TOOLS", [module.TOOL] if hasattr(module, "TOOL") else [])


def enabled_tools(settings: Settings, plugins: Plugins) -> dict[str, Tool[Any]]:
    """The tools to serve, by name: those of the chosen toolsets and of plugins, less the disabled ones."""
    if unknown := set(settings.toolsets) - {*TOOLSETS, "all"}:
        raise ConfigError(
            f"CONFER_TOOLSETS names {', '.join(sorted(unknown))}. Choose from {', '.join(TOOLSETS)}, all."
        )
    chosen = [name for name in TOOLSETS if {name, "all"} & set(settings.toolsets)]
    tools = {tool.name: tool for toolset in chosen for tool in tools_of(toolset)}
    # Any long call or long reply is collected through `job`.
    tools |= {tool.name: tool for tool in tools_of("consult") if tool.name == "job"}
    for name, tool in plugins.tools.items():
        if not isinstance(tool, Tool):
            plugins.skip(name, "it is not a Tool")
        elif not (isinstance(tool.request, type) and issubclass(tool.request, Arguments)):
            plugins.skip(name, "its request is not a subclass of Arguments")
        elif tools.setdefault(tool.name, tool) is not tool:
            plugins.skip(name, f"there already is a tool named {tool.name}")
    return {name: tool for name, tool in tools.items() if name in _ALWAYS or name not in settings.disabled_tools}


def why_absent(name: str, settings: Settings) -> str | None:
    """How to switch on a built-in tool that is not listed."""
    if name in settings.disabled_tools:
        return "Remove it from DISABLED_TOOLS."
    toolset = next((each for each in TOOLSETS if any(tool.name == name for tool in tools_of(each))), None)
    return toolset and f"Add {toolset} to CONFER_TOOLSETS."
