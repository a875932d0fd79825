"""What one process's calls share."""

from functools import cached_property
from typing import TYPE_CHECKING

from accounting.budget import Budget
from accounting.jobs import Jobs
from accounting.ledger import Ledger
from accounting.liveness import ProcessLock
from accounting.rescue import Rescue
from conf.settings import Settings
from consultation.resources import Resources
from foundation.plugins import Plugins
from providers.registry import Registry
from sessions.notes import Notes
from sessions.sessions import Sessions
from storage.backends import open_store
from storage.base import Store

if TYPE_CHECKING:
    from checks.check_runner import CheckRunners


class Services(Resources):
    """The resources of consultations, and beside them the ledger, jobs, sessions, notes and checks."""

    def __init__(self, settings: Settings, plugins: Plugins | None = None, store: Store | None = None) -> None:
        self.plugins = plugins or Plugins()
        self._process_lock = ProcessLock(settings.folders.data / "processes")
        store = store or open_store(settings.store, self.plugins.stores)
        super().__init__(settings, store, Registry(settings, self.plugins), Budget(store, settings, self._process_lock))
        self.ledger = Ledger(store, self.threads, self._process_lock)
        self.jobs = Jobs(store, self.threads.ttl, self._process_lock)
        self.rescue = Rescue(store, self.threads, self.jobs)
        self.sessions = Sessions(store, self.threads, self.audit, self.rescue)
        self.notes = Notes(store, self.threads, self.audit)

    @cached_property
    def check_runners(self) -> "CheckRunners":
        from checks.check_runner import CheckRunners  # not at start-up, for a toolset that is off by default

        return CheckRunners(self.settings, self.off_loop)

    async def aclose(self) -> None:
        await self.closing.aclose()
        await self.models.aclose()
        await self.store.aclose()
        self._process_lock.close()
        self.off_loop.close()
