"""The system prompt of a call, and the versions that it can have: bundled, in the user's files, or in the store."""

import hashlib
import time
from pathlib import Path
from typing import Any, NamedTuple

from conf.settings import Settings
from conversation.caller import Caller
from foundation.errors import NotFoundError, RefusedError
from storage.base import ConflictError, StoreError
from systemprompts.bundled import SystemPrompt, bundled, names
from systemprompts.overrides import BUNDLED, PromptVersion, newest, parse_version, prompt_name, read_overrides
from tools.base import Reply
from tools.call import Call
from tools.services import Services

# The index is small: {"versions": {name: {version: key}}, "pins": {name: version}}. What a key holds never changes.
_INDEX = "prompts/index"
_BODIES = "prompts/body/"
_FRESH_SECONDS = 0.1  # a burst of calls shares one look at the files and the store
_OUTAGE_SECONDS = 5


class _Version(NamedTuple):
    prompt: PromptVersion
    source: str


class _Catalogue:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._fresh_until = float("-inf")
        self._stored: dict[str, PromptVersion] = {}
        self.pins: dict[str, str] = {}
        self.versions: dict[str, dict[str, _Version]] = {}
        self.faults: list[str] = []

    async def keep_fresh(self) -> None:
        if time.monotonic() > self._fresh_until:
            try:
                await self.reload()
            except StoreError:
                await self._merge_files()
                self.faults.append("The store has just failed, so prompt versions added lately may be missing.")
                self._fresh_until = time.monotonic() + _OUTAGE_SECONDS

    async def reload(self) -> None:
        started, store = time.monotonic(), self._services.store
        index = _or_empty(record.value if (record := await store.get(_INDEX)) else None)
        keys = [key for versions in index["versions"].values() for key in versions.values()]
        known = dict(self._stored)
        for key in keys:
            if key not in known and (body := await store.get(key)):
                known[key] = PromptVersion.model_validate(body.value)
        self._stored, self.pins = {key: known[key] for key in keys if key in known}, index["pins"]
        await self._merge_files()
        self._fresh_until = started + _FRESH_SECONDS

    async def _merge_files(self) -> None:
        files, self.faults = await self._services.off_loop(read_overrides, prompts_folder(self._services.settings))
        self.versions = {}
        for source, prompts in (("store", list(self._stored.values())), ("file", files)):
            for prompt in prompts:
                self.versions.setdefault(prompt.name, {})[prompt.version] = _Version(prompt, source)

    def active(self, name: str) -> SystemPrompt:
        versions, pin = self.versions.get(name, {}), self.pins.get(name)
        version = pin if pin == BUNDLED or pin in versions else newest(versions)
        return SystemPrompt(name, version, versions[version].prompt.text) if version in versions else bundled(name)


def prompts_folder(settings: Settings) -> Path:
    return settings.folders.config / "prompts"


async def system_prompt(call: Call, *names: str) -> str:
    """The named prompts in order, with the version of each noted in the run."""
    catalogue = call.services.shared(_Catalogue)
    await catalogue.keep_fresh()
    for fault in catalogue.faults:
        call.warn(fault)
    prompts = [catalogue.active(name) for name in names]
    call.run.prompt_versions |= {prompt.name: prompt.version for prompt in prompts}
    parts = [prompt.text for prompt in prompts]
    if call.settings.locale:
        parts.append(f"Write your prose in {call.settings.locale}. Leave code, JSON keys and fixed values as they are.")
    text = "\n\n".join(parts)
    return text.replace("{memory}", await _memory(call)) if "{memory}" in text else text


async def list_prompts(services: Services) -> Reply:
    """`prompts`: every version with its fields, `name`, `source` and whether it is `active`; and any `warnings`."""
    catalogue, listed = services.shared(_Catalogue), []
    await catalogue.reload()
    for name in names():
        own = PromptVersion(type=name, version=bundled(name).version, template=bundled(name).text)
        for prompt, source in (_Version(own, BUNDLED), *catalogue.versions.get(name, {}).values()):
            is_active = prompt.version == catalogue.active(name).version
            listed.append(prompt.model_dump() | {"name": name, "source": source, "active": is_active})
    return {"prompts": listed} | ({"warnings": catalogue.faults} if catalogue.faults else {})


async def add_prompt(services: Services, caller: Caller, fields: object) -> Reply:
    """Store a version for every replica, and return it as listed. Raises ConflictError for a repeated one."""
    _require_admin(caller)
    prompt, catalogue = parse_version(fields), services.shared(_Catalogue)
    key = _BODIES + hashlib.sha256(ascii(prompt.model_dump()).encode()).hexdigest()
    repeated = ConflictError(f"The prompt {prompt.name} already has a version {prompt.version}. Give a new version.")

    def enter(stored: Any) -> Any:
        index = _or_empty(stored)
        versions = index["versions"].setdefault(prompt.name, {})
        if prompt.version in versions:
            raise repeated
        versions[prompt.version] = key
        return index

    await catalogue.reload()
    if prompt.version in catalogue.versions.get(prompt.name, {}):
        raise repeated
    await services.store.put(key, prompt.model_dump())
    await services.store.update(_INDEX, enter)
    await services.audit.record("add_prompt", caller.name, name=prompt.name, version=prompt.version)
    listed: list[Reply] = (await list_prompts(services))["prompts"]
    return next(each for each in listed if (each["name"], each["version"]) == (prompt.name, prompt.version))


async def pin_prompt(services: Services, caller: Caller, given: str, version: str | None) -> Reply:
    """Use one version, or `bundled`, whatever is added later. None goes back to the newest."""
    _require_admin(caller)
    name, catalogue = prompt_name(given), services.shared(_Catalogue)
    version = BUNDLED if version == bundled(name).version else version
    await catalogue.reload()
    if version and version not in (known := [BUNDLED, *catalogue.versions.get(name, {})]):
        raise NotFoundError(f"The prompt {name} has no version {version[:80]!r}. Choose from {', '.join(known)}.")

    def pin(stored: Any) -> Any:
        index = _or_empty(stored)
        return index | {"pins": index["pins"] | {name: version}}

    await services.store.update(_INDEX, pin)
    await services.audit.record("pin_prompt", caller.name, name=name, version=version)
    await catalogue.reload()
    return {"name": name, "version": catalogue.active(name).version}


async def _memory(call: Call) -> str:
    from knowledge import project_memory  # not at start-up, since few prompts use it

    if not call.run.project:
        return ""
    try:
        return str((await project_memory.show(call.services, call.caller, Path(call.run.project)))["summary"])
    except StoreError as error:
        call.warn(f"The project's memory could not be added. {error}")
        return ""


def _or_empty(index: Any) -> Any:
    return index or {"versions": {}, "pins": {}}


def _require_admin(caller: Caller) -> None:
    if not caller.may("admin"):
        raise RefusedError("A prompt changes every caller's answers, so it needs the admin permission.")
