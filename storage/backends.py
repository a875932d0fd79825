"""From a `CONFER_STORE` URL to its store."""

from collections.abc import Callable, Mapping
from pathlib import Path

from foundation.errors import ConfigError
from storage.base import Store
from storage.memory import MemoryStore
from storage.sqlite import SqliteStore

StoreFactory = Callable[[str], Store]


def _sqlite(url: str) -> Store:
    # A relative path would follow the client's working directory, so sqlite:///a/b and sqlite:////a/b are both /a/b.
    location = url.partition("://")[2].lstrip("/")
    if not location:
        raise ConfigError("CONFER_STORE names no file. Write it as sqlite:///PATH.")
    rooted = location.startswith(("~", "./", "../")) or location[1:2] == ":"
    return SqliteStore(Path(location if rooted else f"/{location}").expanduser().absolute())


def _redis(url: str) -> Store:
    from storage.redis import RedisStore

    return RedisStore(url)


_BUILT_IN: Mapping[str, StoreFactory] = {
    "sqlite": _sqlite,
    "memory": lambda _: MemoryStore(),
    "redis": _redis,
    "rediss": _redis,
}


def open_store(url: str, plugins: Mapping[str, StoreFactory] | None = None) -> Store:
    """The store that a URL names, among the built-in back ends and the plugins'. It connects on first use."""
    factories = {**(plugins or {}), **_BUILT_IN}
    scheme, separator, _ = url.partition("://")
    if not separator or scheme.lower() not in factories:
        raise ConfigError(f"CONFER_STORE must start with one of {', '.join(f'{name}://' for name in factories)}.")
    return factories[scheme.lower()](url)
