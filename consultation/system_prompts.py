"""System prompts, and the versions that each can have: bundled, in the user's files, or in the store."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from accounting.audit import Audit
from conf.settings import Settings
from conversation.caller import Caller
from foundation.errors import NotFoundError, RefusedError
from foundation.workers import Workers
from storage.base import ConflictError, Store, StoreError
from systemprompts.bundled import SystemPrompt, bundled, names
from systemprompts.overrides import BUNDLED, PromptVersion, newest, parse_version, prompt_name, read_overrides

PROMPTS_PREFIX = "prompts/"
# The index is small: {"versions": {name: {version: key}}, "pins": {name: version}}. What a key holds never changes.
_INDEX = f"{PROMPTS_PREFIX}index"
_BODIES = f"{PROMPTS_PREFIX}body/"
_FRESH_SECONDS = 0.1  # a burst of calls shares one look at the files and the store
_OUTAGE_SECONDS = 5
_MEMORY = "{memory}"


class _Override(NamedTuple):
    prompt: PromptVersion
    source: str  # "store" or "file"


@dataclass(frozen=True)
class ComposedPrompt:
    """Several named prompts joined into one."""

    template: str
    versions: Mapping[str, str]  # by name
    warnings: Sequence[str]

    @property
    def wants_memory(self) -> bool:
        return _MEMORY in self.template

    def text(self, memory: str = "") -> str:
        """The prompt, with the project's memory in the place that an override left for it."""
        return self.template.replace(_MEMORY, memory)


def prompts_folder(settings: Settings) -> Path:
    """Where the user's own versions of prompts are."""
    return settings.folders.config / "prompts"


class SystemPrompts:
    """Every version of every system prompt, and which of them is in use."""

    def __init__(self, settings: Settings, store: Store, audit: Audit, off_loop: Workers) -> None:
        self._settings = settings
        self._store = store
        self._audit = audit
        self._off_loop = off_loop
        self._fresh_until = float("-inf")
        self._stored: dict[str, PromptVersion] = {}  # by key
        self._pins: dict[str, str] = {}
        self._overrides: dict[str, dict[str, _Override]] = {}  # by name, then by version
        self._faults: list[str] = []

    async def compose(self, parts: Sequence[str]) -> ComposedPrompt:
        """Join the active versions of the named prompts. A failing store is only a warning."""
        await self._keep_fresh()
        prompts = [self._active(name) for name in parts]
        texts = [prompt.text for prompt in prompts]
        locale = self._settings.locale
        if locale:
            texts.append(f"Write your prose in {locale}. Leave code, JSON keys and fixed values as they are.")
        versions = {prompt.name: prompt.version for prompt in prompts}
        return ComposedPrompt("\n\n".join(texts), versions, list(self._faults))

    async def listing(self) -> dict[str, Any]:
        """`prompts`: every version with its fields, `name`, `source`, `active` and `pinned`; and any `warnings`."""
        await self._reload()
        listed = []
        for name in names():
            own = PromptVersion(type=name, version=bundled(name).version, template=bundled(name).text)
            for prompt, source in (_Override(own, BUNDLED), *self._overrides.get(name, {}).values()):
                is_active = prompt.version == self._active(name).version
                is_pinned = self._pins.get(name) == (BUNDLED if source == BUNDLED else prompt.version)
                facts = {"name": name, "source": source, "active": is_active, "pinned": is_pinned}
                listed.append(prompt.model_dump() | facts)
        return {"prompts": listed} | ({"warnings": self._faults} if self._faults else {})

    async def add(self, caller: Caller, fields: object) -> dict[str, Any]:
        """Store a version for every replica, and return it as listed. Raises ConflictError for a repeated one."""
        _require_admin(caller)
        prompt = parse_version(fields)
        key = _BODIES + hashlib.sha256(ascii(prompt.model_dump()).encode()).hexdigest()
        repeated = ConflictError(
            f"The prompt {prompt.name} already has a version {prompt.version}. Give a new version."
        )

        def enter(stored: Any) -> Any:
            index = _or_empty(stored)
            versions = index["versions"].setdefault(prompt.name, {})
            if prompt.version in versions:
                raise repeated
            versions[prompt.version] = key
            return index

        await self._reload()
        if prompt.version in self._overrides.get(prompt.name, {}):
            raise repeated
        await self._store.put(key, prompt.model_dump())
        await self._store.update(_INDEX, enter)
        await self._audit.record("add_prompt", caller.name, name=prompt.name, version=prompt.version)
        listed: list[dict[str, Any]] = (await self.listing())["prompts"]
        return next(each for each in listed if each["name"] == prompt.name and each["version"] == prompt.version)

    async def pin(self, caller: Caller, given: str, version: str | None) -> dict[str, Any]:
        """Use one version, or `bundled`, whatever is added later. None goes back to the newest."""
        _require_admin(caller)
        name = prompt_name(given)
        if version == bundled(name).version:
            version = BUNDLED
        await self._reload()
        known = [BUNDLED, *self._overrides.get(name, {})]
        if version and version not in known:
            raise NotFoundError(f"The prompt {name} has no version {version[:80]!r}. Choose from {', '.join(known)}.")

        def pin(stored: Any) -> Any:
            index = _or_empty(stored)
            return index | {"pins": index["pins"] | {name: version}}

        await self._store.update(_INDEX, pin)
        await self._audit.record("pin_prompt", caller.name, name=name, version=version)
        await self._reload()
        return {"name": name, "version": self._active(name).version}

    def _active(self, name: str) -> SystemPrompt:
        versions = self._overrides.get(name, {})
        pinned = self._pins.get(name)
        version = pinned if pinned == BUNDLED or pinned in versions else newest(versions)
        return SystemPrompt(name, version, versions[version].prompt.text) if version in versions else bundled(name)

    async def _keep_fresh(self) -> None:
        if time.monotonic() <= self._fresh_until:
            return
        try:
            await self._reload()
        except StoreError:
            await self._read_files()
            self._faults.append("The store has just failed, so prompt versions added lately may be missing.")
            self._fresh_until = time.monotonic() + _OUTAGE_SECONDS

    async def _reload(self) -> None:
        started = time.monotonic()
        record = await self._store.get(_INDEX)
        index = _or_empty(record.value if record else None)
        stored = {}
        for key in (key for versions in index["versions"].values() for key in versions.values()):
            if key in self._stored:
                stored[key] = self._stored[key]
            elif body := await self._store.get(key):
                stored[key] = PromptVersion.model_validate(body.value)
        self._stored = stored
        self._pins = index["pins"]
        await self._read_files()
        self._fresh_until = started + _FRESH_SECONDS

    async def _read_files(self) -> None:
        """Lay the user's files over the stored versions."""
        files, self._faults = await self._off_loop(read_overrides, prompts_folder(self._settings))
        self._overrides = {}
        for source, prompts in (("store", list(self._stored.values())), ("file", files)):
            for prompt in prompts:
                self._overrides.setdefault(prompt.name, {})[prompt.version] = _Override(prompt, source)


def _or_empty(index: Any) -> Any:
    return index or {"versions": {}, "pins": {}}


def _require_admin(caller: Caller) -> None:
    if not caller.may("admin"):
        raise RefusedError("A prompt changes every caller's answers, so it needs the admin permission.")
