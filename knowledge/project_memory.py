"""What a project's calls have drawn on lately. A project is its resolved folder, as in a run's `project`."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from conversation.caller import Caller, Permission
from foundation.errors import RefusedError
from foundation.redaction import redact
from knowledge.relevance import Rule
from tools.base import Reply
from tools.knowledge.access import library, read_knowledge
from tools.services import Services

_PREFIX = "project-memory/"
_KEPT, _SHOWN, _SUMMARISED, _HISTORY = 100, 10, 5, 50
_CONTENT_CHARS = 200
_FADE_SECONDS = 7 * 86400


async def remember(services: Services, project: Path, rules: Sequence[Rule]) -> None:
    """Count one use of each rule. The best comes first."""
    now, texts = time.time(), {rule.id: _text(services, rule) for rule in rules}

    def count(stored: Reply | None) -> Reply:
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

    await services.store.update(_key(project), count, ttl=services.threads.ttl)


async def show(services: Services, caller: Caller, project: Path) -> Reply:
    """`project_id`, `summary`, `updated_at` and `top_contexts`; empty for a project with no memory."""
    return _snapshot(await _load(services, caller, project))


async def refresh(services: Services, caller: Caller, project: Path) -> Reply:
    """Read the documents and knowledge again: what changed is brought up to date, and what is gone is dropped."""
    memory = await _load(services, caller, project, "write")
    shelf = services.shared(library).documents(project, services.file_access(caller))
    files = [Path(context["source"]) for context in memory["contexts"]]
    designs = await services.off_loop(lambda: (shelf.design(afresh=True), shelf.instructions_for(files)))
    entries = [entry for entry in (await read_knowledge(services)).entries.values() if not entry.suppressed_by]
    rules = {rule.id: rule for rule in [*entries, *(rule for design in designs for rule in design.index.rules)]}

    def renew(stored: Reply | None) -> Reply:
        present = stored or _empty(project)
        contexts = [each | _text(services, rules[each["id"]]) for each in present["contexts"] if each["id"] in rules]
        return present | {"updated_at": time.time(), "contexts": contexts}

    if memory["updated_at"]:
        memory = await services.store.update(_key(project), renew, ttl=services.threads.ttl)
    return _snapshot(memory)


async def forget(services: Services, caller: Caller, project: Path) -> Reply:
    await _load(services, caller, project, "write")
    if deleted := await services.store.delete(_key(project)):
        await services.audit.record("forget_project_memory", caller.name, project=str(project))
    return {"project_id": str(project), "deleted": deleted}


async def history(services: Services, caller: Caller, project: Path) -> Reply:
    """The last retrievals, oldest first."""
    return {"project_id": str(project), "history": (await _load(services, caller, project))["history"]}


async def stats(services: Services, caller: Caller) -> Reply:
    """Over the projects that the caller may read."""
    access = services.file_access(caller)
    memories = [
        r.value for r in await services.store.scan(_PREFIX) if not access.denial_reason(Path(r.value["project_id"]))
    ]
    return {
        "project_count": len(memories),
        "total_entries": sum(len(memory["contexts"]) for memory in memories),
        "total_history_items": sum(len(memory["history"]) for memory in memories),
        "latest_update": max((memory["updated_at"] for memory in memories), default=None),
    }


async def _load(services: Services, caller: Caller, project: Path, permission: Permission = "read") -> Reply:
    if not caller.may(permission):
        raise RefusedError(f"That needs the {permission} permission. Ask for a token that has it.")
    access = services.file_access(caller)
    if refusal := access.denial_reason(await services.off_loop(access.resolve, str(project))):
        raise RefusedError(f"The folder {project} cannot be read: {refusal}.")
    record = await services.store.get(_key(project))
    return record.value if record else _empty(project)


def _key(project: Path) -> str:
    return _PREFIX + hashlib.sha256(ascii(str(project)).encode()).hexdigest()[:32]


def _empty(project: Path) -> Reply:
    return {"project_id": str(project), "updated_at": None, "contexts": [], "history": []}


def _text(services: Services, rule: Rule) -> Reply:
    content = " ".join(redact(rule.content, services.secrets)[0].split())
    return {"content": content[:_CONTENT_CHARS], "source": rule.source}


def _ranked(contexts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    now, most = time.time(), max((context["frequency"] for context in contexts), default=1)

    def importance(context: dict[str, Any]) -> float:
        recency = min(1.0, max(0.0, 1 - (now - context["last_seen"]) / _FADE_SECONDS))
        return float(round(0.6 * context["frequency"] / most + 0.4 * recency, 3))

    return sorted((each | {"importance": importance(each)} for each in contexts), key=lambda each: -each["importance"])


def _snapshot(memory: Reply) -> Reply:
    return {
        "project_id": memory["project_id"],
        "summary": "\n".join(f"- {context['content']}" for context in memory["contexts"][:_SUMMARISED]),
        "updated_at": memory["updated_at"],
        "top_contexts": _ranked(memory["contexts"])[:_SHOWN],
    }
