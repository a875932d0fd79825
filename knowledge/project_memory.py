"""What a project's calls have drawn on lately. A project is its resolved folder, as in a run's `project`."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accounting.audit import Audit
from conversation.caller import Caller, Permission
from foundation.errors import RefusedError
from foundation.redaction import redact
from foundation.workers import Workers
from knowledge.index_cache import RuleIndexCache
from knowledge.relevance import Rule
from knowledge.store import KnowledgeStore
from storage.base import Store
from workspace.file_access import FileAccess

_Json = dict[str, Any]  # the stored record and the replies have the keys of the JSON API

_PREFIX = "project-memory/"
_KEPT = 100
_SHOWN = 10
_SUMMARISED = 5
_HISTORY = 50
_CONTENT_CHARS = 200
_FADE_SECONDS = 7 * 86400


@dataclass(frozen=True, kw_only=True)
class ProjectMemory:
    """A log, for each project, of the rules that its calls were given. It does not affect which are chosen."""

    store: Store
    ttl: float
    audit: Audit
    knowledge: KnowledgeStore
    indexes: RuleIndexCache
    file_access: Callable[[Caller], FileAccess]
    off_loop: Workers
    secrets: Sequence[str]

    async def remember(self, project: Path, rules: Sequence[Rule]) -> None:
        """Count one use of each rule. The best comes first."""
        now = time.time()
        texts = {rule.id: self._text(rule) for rule in rules}

        def count(stored: _Json | None) -> _Json:
            memory = stored or _empty(project)
            earlier = {context["id"]: context for context in memory["contexts"]}
            used = []
            for key, text in texts.items():
                before = earlier.pop(key, {"id": key, "first_seen": now, "frequency": 0})
                used.append(before | text | {"last_seen": now, "frequency": before["frequency"] + 1})
            lasting = {context["id"] for context in _ranked(list(earlier.values()))[: max(0, _KEPT - len(used))]}
            contexts = [*used, *(context for key, context in earlier.items() if key in lasting)]  # latest first
            history = [*memory["history"], {"ts": now, "contexts": [text["source"] for text in texts.values()]}]
            return memory | {"updated_at": now, "contexts": contexts, "history": history[-_HISTORY:]}

        await self.store.update(_key(project), count, ttl=self.ttl)

    async def show(self, caller: Caller, project: Path) -> _Json:
        """Give `project_id`, `summary`, `updated_at` and `top_contexts`; empty for a project with no memory."""
        return _snapshot(await self._load(caller, project))

    async def refresh(self, caller: Caller, project: Path) -> _Json:
        """Read the documents and knowledge again: what changed is brought up to date, and what is gone is dropped."""
        memory = await self._load(caller, project, "write")
        documents = self.indexes.documents(project, self.file_access(caller))
        files = [Path(context["source"]) for context in memory["contexts"]]
        designs = await self.off_loop(lambda: (documents.design(afresh=True), documents.instructions_for(files)))
        entries = [entry for entry in (await self.knowledge.read()).entries.values() if not entry.suppressed_by]
        rules = {rule.id: rule for rule in [*entries, *(rule for design in designs for rule in design.index.rules)]}

        def renew(stored: _Json | None) -> _Json:
            present = stored or _empty(project)
            contexts = [each | self._text(rules[each["id"]]) for each in present["contexts"] if each["id"] in rules]
            return present | {"updated_at": time.time(), "contexts": contexts}

        if memory["updated_at"]:
            memory = await self.store.update(_key(project), renew, ttl=self.ttl)
        return _snapshot(memory)

    async def forget(self, caller: Caller, project: Path) -> _Json:
        """Erase a project's memory."""
        await self._load(caller, project, "write")
        deleted = await self.store.delete(_key(project))
        if deleted:
            await self.audit.record("forget_project_memory", caller.name, project=str(project))
        return {"project_id": str(project), "deleted": deleted}

    async def history(self, caller: Caller, project: Path) -> _Json:
        """List the last retrievals, oldest first."""
        return {"project_id": str(project), "history": (await self._load(caller, project))["history"]}

    async def stats(self, caller: Caller) -> _Json:
        """Count the memories of the projects that the caller may read."""
        access = self.file_access(caller)
        stored = [record.value for record in await self.store.scan(_PREFIX)]
        memories = [memory for memory in stored if not access.denial_reason(Path(memory["project_id"]))]
        return {
            "project_count": len(memories),
            "total_entries": sum(len(memory["contexts"]) for memory in memories),
            "total_history_items": sum(len(memory["history"]) for memory in memories),
            "latest_update": max((memory["updated_at"] for memory in memories), default=None),
        }

    async def _load(self, caller: Caller, project: Path, permission: Permission = "read") -> _Json:
        if not caller.may(permission):
            raise RefusedError(f"That needs the {permission} permission. Ask for a token that has it.")
        access = self.file_access(caller)
        denial = access.denial_reason(await self.off_loop(access.resolve, str(project)))
        if denial:
            raise RefusedError(f"The folder {project} cannot be read: {denial}.")
        record = await self.store.get(_key(project))
        return record.value if record else _empty(project)

    def _text(self, rule: Rule) -> _Json:
        content = " ".join(redact(rule.content, self.secrets)[0].split())
        return {"content": content[:_CONTENT_CHARS], "source": rule.source}


def _key(project: Path) -> str:
    return _PREFIX + hashlib.sha256(ascii(str(project)).encode()).hexdigest()[:32]


def _empty(project: Path) -> _Json:
    return {"project_id": str(project), "updated_at": None, "contexts": [], "history": []}


def _ranked(contexts: list[_Json]) -> list[_Json]:
    """The contexts with their importance, by how often and how lately they were used, the most important first."""
    now = time.time()
    most = max((context["frequency"] for context in contexts), default=1)

    def importance(context: _Json) -> float:
        recency = min(1.0, max(0.0, 1 - (now - context["last_seen"]) / _FADE_SECONDS))
        return float(round(0.6 * context["frequency"] / most + 0.4 * recency, 3))

    return sorted((each | {"importance": importance(each)} for each in contexts), key=lambda each: -each["importance"])


def _snapshot(memory: _Json) -> _Json:
    return {
        "project_id": memory["project_id"],
        "summary": "\n".join(f"- {context['content']}" for context in memory["contexts"][:_SUMMARISED]),
        "updated_at": memory["updated_at"],
        "top_contexts": _ranked(memory["contexts"])[:_SHOWN],
    }
