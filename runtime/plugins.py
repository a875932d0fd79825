"""Loading what other installed packages offer through entry points. One that fails is skipped, never fatal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import entry_points

from conf.settings import Settings
from foundation.plugins import Plugins


def load_plugins(settings: Settings) -> Plugins:
    """Import the tools, providers and stores that installed packages offer."""
    plugins = Plugins()
    groups = {"confer.tools": plugins.tools, "confer.providers": plugins.providers, "confer.stores": plugins.stores}
    installed = entry_points()
    for group, loaded in groups.items():
        for point in installed.select(group=group):
            with _contained(plugins, point.name):
                offered = point.load()
                if group != "confer.tools" and not callable(offered):
                    plugins.skip(point.name, "it is not a class or a function")
                elif point.name in loaded:
                    plugins.skip(point.name, f"another package has that name in {group}")
                else:
                    loaded[point.name] = offered(settings) if group == "confer.providers" else offered
    return plugins


@contextmanager
def _contained(plugins: Plugins, name: str) -> Iterator[None]:
    """At start-up, what the dispatcher is to a call: the one boundary around code that can raise anything."""
    try:
        with redirect_stdout(sys.stderr):  # stdout carries the protocol
            yield
    except (Exception, SystemExit) as error:  # noqa: BLE001
        plugins.skip(name, f"{type(error).__name__}: {error}")
