"""A vendor that is set up: its connection, its wires and what is known of its models."""

import asyncio
from collections import defaultdict

from conf.settings import Settings
from providers.catalogue import Entry
from providers.connection import Connection
from providers.discovery import Listing, discover
from providers.endpoint import locate
from providers.exchange import exchange
from providers.failures import WIRE_ERRORS, MissingModelError, diagnose
from providers.live_list import LiveList
from providers.names import suggestion
from providers.shelf import Shelf
from providers.types import Completion, Listener, Model, Prompt, ProviderCheck, WindowError
from providers.vendors import Vendor, WireName
from providers.wires.base import Wire
from providers.wires.opening import open_wire


class Service:
    def __init__(self, vendor: Vendor, settings: Settings) -> None:
        """Blocks. Raises ConfigError."""
        self._vendor, self._settings = vendor, settings
        endpoint = locate(vendor, settings)
        self._shelf = Shelf(endpoint, settings)
        self.live = LiveList(endpoint, settings.folders.cache, self._discover)
        self._connection = Connection(endpoint, settings)
        self._default_wire = vendor.wire
        self._wires: dict[WireName, Wire] = {}
        self._opening = asyncio.Lock()
        self._refused: defaultdict[str, set[str]] = defaultdict(set)

    @property
    def shelf(self) -> Shelf:
        if self.live.listing and self.live.listing.entries is not self._shelf.live:
            self._shelf.stock(self.live.listing.entries)
        return self._shelf

    async def wire(self, entry: Entry | None = None) -> Wire:
        name = (self.live.listing.wire if self.live.listing else None) or self._default_wire
        if entry and entry.use_openai_response_api is not None and name in ("chat", "responses"):
            name = "responses" if entry.use_openai_response_api else "chat"
        if name not in self._wires:
            async with self._opening:
                if name not in self._wires:
                    self._wires[name] = await asyncio.to_thread(open_wire, name, self._connection, self._settings)
        return self._wires[name]

    async def stream(self, model: Model, prompt: Prompt, listener: Listener) -> Completion:
        self.live.renew()
        entry = self.shelf.entry(model.name)
        default, wire = self._default_wire, await self.wire(entry)
        try:
            return await exchange(wire, self._connection, model, entry, prompt, listener, self._refused[model.name])
        except WindowError as error:
            await self._learn_window(model, error)
            raise
        except MissingModelError as error:
            if default == "responses" and entry.use_openai_response_api is None and error.of_route:
                self._default_wire = "chat"  # many a proxy at OPENAI_BASE_URL has only Chat Completions
                return await self.stream(model, prompt, listener)
            raise MissingModelError(f"{error}{self._instead_of(entry)}") from error

    async def refresh(self) -> str:
        self.live.renew()
        await self.live.settle()
        if not isinstance(self.live.problem, MissingModelError):
            return str(self.live.problem or "")
        variable = self._vendor.model_variable
        if variable and not any(map(self._settings.variable, (variable, self._vendor.catalogue_variable))):
            return f"{self._connection.endpoint.address} does not list its models. Name yours in {variable}."
        return ""

    async def check(self) -> ProviderCheck:
        self.live.renew(now=True)
        await self.live.settle(fully=True)
        endpoint, problem, name = self._connection.endpoint, self.live.problem, self._vendor.name
        if isinstance(problem, MissingModelError):
            return ProviderCheck(name, True, f"{endpoint.address} answers, but does not list its models")
        if problem:
            return ProviderCheck(name, False, str(problem), f"Check {self._vendor.needs}.")
        if self._vendor.name in ("azure", "vertex"):
            return ProviderCheck(name, True, f"{endpoint.address} accepts the credentials")
        if count := len(self.shelf.live):
            return ProviderCheck(name, True, f"{endpoint.address} lists {count} model{'s' * (count > 1)}")
        return ProviderCheck(name, False, f"{endpoint.address} lists no models.", "Pull or load one there.")

    async def aclose(self) -> None:
        await self.live.aclose()
        await self._connection.aclose()

    async def _discover(self) -> Listing:
        try:
            if self._vendor.name != "vertex":
                return await discover(self._connection)
            wire = await self.wire()
            from providers.wires.gemini import GeminiWire

            assert isinstance(wire, GeminiWire)
            for model in self.shelf.models[:1]:
                await wire.probe(model.name)
            return Listing()
        except WIRE_ERRORS as error:
            raise diagnose(error, self._vendor.name, self._connection) from error

    async def _learn_window(self, model: Model, error: WindowError) -> None:
        if self._vendor.custom and self.live.listing:  # it may have loaded the model only now, or anew
            self.live.renew(now=True)
            await self.live.settle()
        listed = self.shelf.window(self.shelf.entry(model.name))
        if error.window and error.window != listed:
            self.shelf.learn_window(model.name, error.window)
        error.window = error.window or listed or None

    def _instead_of(self, entry: Entry) -> str:
        if entry.successor:
            return f" It has been retired; use its successor, {entry.successor}."
        return f"{self.nearest(entry)} Check the name with listmodels, and {self._connection.endpoint.variable}."

    def nearest(self, entry: Entry) -> str:
        others = (name for model in self.shelf.models for name in (model.name, *model.aliases))
        return suggestion(entry.model_name, (name for name in others if name != entry.model_name))
