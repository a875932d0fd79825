"""What one process's calls share."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from accounting.audit import Audit
from accounting.budget import Budget
from accounting.jobs import Jobs
from accounting.ledger import Ledger
from accounting.liveness import Presence
from accounting.rescue import Rescue
from conf.settings import Settings
from conversation.caller import Caller
from conversation.threads import Threads
from foundation.plugins import Plugins
from providers.registry import Registry
from storage.backends import open_store
from workspace.file_access import FileAccess

P = ParamSpec("P")
T = TypeVar("T")


class Services:
    def __init__(self, settings: Settings, plugins: Plugins | None = None) -> None:
        self.settings = settings
        self.plugins = plugins or Plugins()
        self.store = open_store(settings.store, self.plugins.stores)
        self.models = Registry(settings, self.plugins)
        self.threads = Threads(self.store, settings)
        self._presence = Presence(settings.folders.data / "processes")
        self.ledger = Ledger(self.store, self.threads, self._presence)
        self.budget = Budget(self.store, settings, self._presence)
        self.jobs = Jobs(self.store, self.threads.ttl, self._presence)
        self.rescue = Rescue(self.store, self.threads, self.jobs)
        self.audit = Audit(self.store)
        self.secrets = settings.secrets
        self.closing = AsyncExitStack()  # unwinds before the store and the providers close
        self._shared: dict[object, Any] = {}
        # Apart from anyio's pool, which the transports need.
        self._workers = ThreadPoolExecutor(8, "confer-work")
        private = (settings.folders.config, settings.folders.data, settings.server_env_file, *self.store.files)
        self._private = tuple(path.resolve() for path in private)

    def shared(self, build: Callable[["Services"], T]) -> T:
        """The one `build(services)` of this process, made on first use: an index, a cache, a plugin's client."""
        if build not in self._shared:
            self._shared[build] = build(self)
        return cast(T, self._shared[build])

    async def off_loop(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._workers, partial(work, *args, **kwargs))

    def file_access(self, caller: Caller) -> FileAccess:
        environment = self.settings.environment
        if caller.remote:
            roots = self.settings.roots
            return FileAccess(roots[0] if roots else Path("/"), roots, self._private, self.secrets, environment)
        return FileAccess(self.settings.project or Path.cwd(), None, self._private, self.secrets, environment)

    async def aclose(self) -> None:
        await self.closing.aclose()
        await self.models.aclose()
        await self.store.aclose()
        self._presence.close()
        self._workers.shutdown(wait=False, cancel_futures=True)
