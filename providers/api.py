"""A vendor's HTTP API as a provider. Nothing is read, imported or connected until it is used."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from conf.settings import Settings
from foundation.errors import InputError
from providers.base import Provider
from providers.types import Completion, Listener, Model, Prompt, ProviderCheck
from providers.vendors import Vendor

if TYPE_CHECKING:
    from providers.service import Service
    from providers.shelf import Shelf

_VENDOR_ID = re.compile(r"(?!.*\.\.)[\w@~][\w.:/@+~-]*")
_LONGEST_ID = 300


class ApiProvider(Provider):
    def __init__(self, vendor: Vendor, settings: Settings) -> None:
        self.name, self.vendor = vendor.name, vendor
        self._settings = settings
        self._opened: Service | None = None
        self._opening = asyncio.Lock()

    @property
    def allowed_variable(self) -> str:
        return self.vendor.allowed_variable

    async def models(self) -> Sequence[Model]:
        return (await self._shelf()).models

    async def find(self, name: str) -> Model | None:
        shelf = await self._shelf()
        entry = shelf.find(name)
        return shelf.model(entry) if entry else None

    async def assume(self, name: str) -> Model:
        # A vendor's id may become part of a URL. A local server's may be any file's path.
        plausible = name.isprintable() if self.vendor.custom else _VENDOR_ID.fullmatch(name)
        if not plausible or len(name) > _LONGEST_ID:
            raise InputError(f"{name[:80]!r} is not a model's name. listmodels shows the models.")
        shelf = await self._shelf()
        entry = shelf.entry(name)
        # Many a local server answers to any name, so a slip would pass for another model.
        nearest = self.vendor.custom and (await self._service()).nearest(entry)
        return replace(shelf.model(entry), caveat=f"{self.name} does not list {name}.{nearest}" if nearest else "")

    async def stream(self, model: Model, prompt: Prompt, listener: Listener) -> Completion:
        return await (await self._service()).stream(model, prompt, listener)

    async def refresh(self) -> str:
        return await (await self._service()).refresh()

    async def check(self) -> ProviderCheck:
        return await (await self._service()).check()

    async def warm(self) -> None:
        service = await self._service()
        if self.vendor.custom:
            await self.refresh()  # which wire it speaks depends on what it is
        await service.wire()

    async def aclose(self) -> None:
        if self._opened:
            await self._opened.aclose()

    async def _shelf(self) -> "Shelf":
        service = await self._service()
        if self.vendor.custom:  # no bundled catalogue can know a user's own server
            service.live.renew()
            if not service.live.usable:
                await service.live.settle()
        return service.shelf

    async def _service(self) -> "Service":
        if self._opened is None:
            async with self._opening:
                self._opened = self._opened or await asyncio.to_thread(self._open)
        return self._opened

    def _open(self) -> "Service":
        from providers.service import Service

        return Service(self.vendor, self._settings)
