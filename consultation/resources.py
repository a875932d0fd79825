"""The long-lived parts of a process that consultations use."""

from contextlib import AsyncExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from accounting.audit import Audit
from accounting.budget import Budget
from conf.settings import Settings
from consultation.system_prompts import SystemPrompts
from conversation.caller import Caller
from conversation.threads import Threads
from foundation.workers import Workers
from providers.registry import Registry
from storage.base import Store
from workspace.file_access import FileAccess

if TYPE_CHECKING:
    from knowledge.index_cache import RuleIndexCache
    from knowledge.project_memory import ProjectMemory
    from knowledge.store import KnowledgeStore
    from retrieval.embeddings import Embedder
    from retrieval.index import CodeIndexes


class Resources:
    """Models, threads, the budget, prompts and indexes.

    Retrieval and knowledge are imported on first use: they are a tenth of start-up, and a bare chat needs neither.
    """

    def __init__(self, settings: Settings, store: Store, models: Registry, budget: Budget) -> None:
        self.settings = settings
        self.secrets = settings.secrets
        self.store = store
        self.models = models
        self.budget = budget
        self.threads = Threads(store, settings)
        self.audit = Audit(store)
        self.off_loop = Workers()
        self.prompts = SystemPrompts(settings, store, self.audit, self.off_loop)
        self.closing = AsyncExitStack()  # unwinds before the store and the providers close
        private = (settings.folders.config, settings.folders.data, settings.server_env_file, *store.files)
        self._private = tuple(path.resolve() for path in private)

    def file_access(self, caller: Caller) -> FileAccess:
        """Which files this caller may have read."""
        settings = self.settings
        if caller.remote:
            base = settings.roots[0] if settings.roots else Path("/")
            return FileAccess(base, settings.roots, self._private, self.secrets, settings.environment)
        base = settings.project or caller.folder or Path.cwd()
        return FileAccess(base, None, self._private, self.secrets, settings.environment)

    def may_run_programs(self, caller: Caller) -> bool:
        """Whether this caller may ask a model that is a program on this machine."""
        return not caller.remote or self.settings.remote_cli

    @cached_property
    def code_indexes(self) -> "CodeIndexes":
        from retrieval.index import CodeIndexes

        indexes = CodeIndexes(self.settings, self.off_loop)
        self.closing.push_async_callback(indexes.aclose)
        return indexes

    @cached_property
    def embedder(self) -> "Embedder | None":
        """The embedding model; None unless CONFER_SEMANTIC is on."""
        from retrieval.embeddings import Embedder

        return Embedder(self.settings) if self.settings.semantic else None

    @cached_property
    def knowledge(self) -> "KnowledgeStore":
        from knowledge.store import KnowledgeStore

        return KnowledgeStore(self.store)

    @cached_property
    def rule_indexes(self) -> "RuleIndexCache":
        from knowledge.index_cache import RuleIndexCache

        return RuleIndexCache()

    @cached_property
    def project_memory(self) -> "ProjectMemory":
        from knowledge.project_memory import ProjectMemory

        return ProjectMemory(
            store=self.store,
            ttl=self.threads.ttl,
            audit=self.audit,
            knowledge=self.knowledge,
            indexes=self.rule_indexes,
            file_access=self.file_access,
            off_loop=self.off_loop,
            secrets=self.secrets,
        )
