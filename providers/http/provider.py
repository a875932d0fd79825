"""A vendor's HTTP API as a provider. Nothing is read, imported or connected until it is used."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from conf.settings import Settings
from foundation.errors import InputError
from providers.base import Provider
from providers.catalogue.names import suggestion
from providers.http.endpoint import Endpoint, locate
from providers.types import (
    Completion,
    Listener,
    MissingModelError,
    Model,
    NeedsResponsesError,
    NotInPlanError,
    Prompt,
    ProviderCheck,
    ProviderError,
    WindowError,
)
from providers.vendors import Vendor, WireName

if TYPE_CHECKING:
    from providers.catalogue.entries import CatalogueEntry
    from providers.catalogue.models import ModelCatalogue
    from providers.catalogue.prices import PriceList
    from providers.http.client import ApiClient
    from providers.http.live_list import LiveList

_VENDOR_ID = re.compile(r"(?!.*\.\.)[\w@~][\w.:/@+~-]*")
_LONGEST_ID = 300


class ApiProvider(Provider):
    """Serves one vendor's models: it keeps their catalogue up to date, and picks the wire format for each request."""

    # `_open` sets these, on first use.
    _endpoint: Endpoint
    _catalogue: "ModelCatalogue"
    _live: "LiveList"
    _client: "ApiClient"

    def __init__(self, vendor: Vendor, settings: Settings) -> None:
        self.name = vendor.name
        self._vendor = vendor
        self._settings = settings
        self._default_wire = vendor.wire
        self._needing_responses: set[str] = set()  # the models that Chat Completions turned away
        self._has_price_list = False
        self._is_open = False
        self._opening = asyncio.Lock()

    @property
    def allowed_variable(self) -> str:
        return self._vendor.allowed_variable

    async def models(self) -> Sequence[Model]:
        return (await self._ready_catalogue()).models

    async def find(self, name: str) -> Model | None:
        catalogue = await self._ready_catalogue()
        return await self._model(name) if catalogue.find(name) else None

    async def assume(self, name: str) -> Model:
        """A model for any plausible id, since lists lag behind what vendors serve. Raises InputError."""
        # A vendor's id may become part of a URL. A local server's may be any file's path.
        plausible = name.isprintable() if self._vendor.custom else _VENDOR_ID.fullmatch(name)
        if not plausible or len(name) > _LONGEST_ID:
            raise InputError(f"{name[:80]!r} is not a model's name. listmodels shows the models.")
        catalogue = await self._ready_catalogue()
        entry = catalogue.entry(name)
        # Many a local server answers to any name, so a slip would pass for another model.
        nearest = self._suggest_names(entry) if self._vendor.custom else ""
        caveat = f"{self.name} does not list {name}.{nearest}" if nearest else ""
        return replace(await self._model(name), caveat=caveat)

    async def stream(self, model: Model, prompt: Prompt, listener: Listener) -> Completion:
        """Make one attempt. If the server wants the other of OpenAI's two formats, use that from then on."""
        await self._open()
        self._live.renew()
        catalogue = self._merged_catalogue()
        entry = catalogue.entry(model.name)
        wire = self._wire_name(entry)
        may_change_wire = entry.use_openai_response_api is None and model.name not in self._needing_responses
        try:
            return await self._client.send(wire, model, catalogue, prompt, listener)
        except NeedsResponsesError:
            if wire != "chat" or entry.use_openai_response_api is not None:
                raise
            self._needing_responses.add(model.name)
            return await self.stream(model, prompt, listener)
        except NotInPlanError as error:
            quick = next((other for other in catalogue.models if other.fast and other.name != model.name), None)
            raise NotInPlanError(f"{error} {quick.name} may be free." if quick else str(error)) from error
        except WindowError as error:
            await self._learn_window(model, error)
            raise
        except MissingModelError as error:
            if wire == "responses" and may_change_wire and error.of_route:
                self._default_wire = "chat"  # many a proxy at OPENAI_BASE_URL has only Chat Completions
                return await self.stream(model, prompt, listener)
            raise MissingModelError(f"{error}{self._advice_for_missing(entry)}") from error

    async def refresh(self) -> str:
        """Renew the live list if that is due. A server without one is a problem only if the user named no model."""
        await self._open()
        self._live.renew()
        await self._live.settle()
        await self._load_price_list()  # a live list has models that the catalogues lack
        if not isinstance(self._live.problem, MissingModelError):
            return str(self._live.problem or "")
        variable = self._vendor.model_variable
        if variable and not any(map(self._settings.variable, (variable, self._vendor.catalogue_variable))):
            return f"{self._endpoint.address} does not list its models. Name yours in {variable}."
        return ""

    async def check(self) -> ProviderCheck:
        """Test the address and the credentials by fetching the live list."""
        await self._open()
        self._live.renew(now=True)
        await self._live.settle(fully=True)
        address = self._endpoint.address
        problem = await self._key_problem() or self._live.problem
        if isinstance(problem, MissingModelError):
            return ProviderCheck(self.name, True, f"{address} answers, but does not list its models")
        if problem:
            return ProviderCheck(self.name, False, str(problem), f"Check {self._vendor.needs}.")
        if not self._vendor.lists_models:
            return ProviderCheck(self.name, True, f"{address} accepts the credentials")
        if count := len(self._merged_catalogue().live):
            return ProviderCheck(self.name, True, f"{address} lists {count} model{'s' if count > 1 else ''}")
        return ProviderCheck(self.name, False, f"{address} lists no models.", "Pull or load one there.")

    async def warm(self) -> None:
        """Import the SDK that the first call is likely to need."""
        await self._open()
        if self._vendor.custom:
            await self.refresh()  # which wire it speaks depends on what it is
        await self._client.wire(self._wire_name())

    async def aclose(self) -> None:
        if self._is_open:
            await self._live.aclose()
            await self._client.aclose()

    async def _key_problem(self) -> ProviderError | None:
        try:
            await self._client.check_key()
        except ProviderError as error:
            return None if isinstance(error, MissingModelError) else error  # a proxy may lack the route
        return None

    async def _open(self) -> None:
        """Read the configuration, unless that is done. After a ConfigError, the next use tries again."""
        if not self._is_open:
            async with self._opening:
                if not self._is_open:
                    opened = await asyncio.to_thread(self._load)
                    self._endpoint, self._catalogue, self._live, self._client = opened
                    self._is_open = True

    def _load(self) -> tuple[Endpoint, "ModelCatalogue", "LiveList", "ApiClient"]:
        """Import the slow modules and read the catalogues. Blocks."""
        from providers.catalogue.models import ModelCatalogue
        from providers.http.client import ApiClient
        from providers.http.live_list import LiveList

        endpoint = locate(self._vendor, self._settings)
        catalogue = ModelCatalogue(self._vendor, self._settings, on_own_network=endpoint.local)
        client = ApiClient(endpoint, self._settings)
        live = LiveList(endpoint, self._settings.folders.cache, lambda: client.list_models(catalogue.models))
        return endpoint, catalogue, live, client

    async def _ready_catalogue(self) -> "ModelCatalogue":
        """The catalogue, after waiting for a custom server's first list: no bundled file can know its models."""
        await self._open()
        if self._vendor.custom:
            self._live.renew()
            if not self._live.usable:
                await self._live.settle()
        if self._merged_catalogue().lacks_prices:
            await self._load_price_list()
        return self._catalogue

    async def _model(self, name: str) -> Model:
        """The model for a name, with a price if any source has one."""
        if self._catalogue.entry(name).prices is None:
            await self._load_price_list()
        return self._catalogue.model(self._catalogue.entry(name))

    async def _load_price_list(self) -> None:
        """Give the catalogue genai-prices' list, once. A server on the user's own network is not in it."""
        may_be_listed = self._vendor.price_list or (self._vendor.custom and not self._endpoint.local)
        if may_be_listed and not self._has_price_list:
            self._catalogue.use_price_list(await asyncio.to_thread(self._read_price_list))
            self._has_price_list = True

    def _read_price_list(self) -> "PriceList":
        from providers.catalogue.prices import PriceList

        return PriceList(self._vendor.price_list, self._endpoint.address)

    def _merged_catalogue(self) -> "ModelCatalogue":
        """The catalogue, with the newest live list and the present prices merged into it."""
        listing = self._live.listing
        if listing and listing.entries is not self._catalogue.live:
            self._catalogue.merge_live_models(listing.entries)
        elif self._catalogue.is_out_of_date:
            self._catalogue.merge_live_models(self._catalogue.live)
        return self._catalogue

    def _wire_name(self, entry: "CatalogueEntry | None" = None) -> WireName:
        """The wire format to use: the model's own choice, else the one that discovery found, else the vendor's."""
        discovered = self._live.listing.wire if self._live.listing else None
        name = discovered or self._default_wire
        if entry and entry.use_openai_response_api is not None and name in ("chat", "responses"):
            return "responses" if entry.use_openai_response_api else "chat"
        return "responses" if entry and entry.model_name in self._needing_responses else name

    async def _learn_window(self, model: Model, error: WindowError) -> None:
        """Remember the window that an overflow revealed, or else tell the error the one that is known."""
        if self._vendor.custom and self._live.listing:  # it may have loaded the model only now, or anew
            self._live.renew(now=True)
            await self._live.settle()
        catalogue = self._merged_catalogue()
        listed = catalogue.window(catalogue.entry(model.name))
        if error.window and error.window != listed:
            catalogue.learn_window(model.name, error.window)
        error.window = error.window or listed or None

    def _advice_for_missing(self, entry: "CatalogueEntry") -> str:
        if entry.successor:
            return f" It has been retired; use its successor, {entry.successor}."
        return f"{self._suggest_names(entry)} Check the name with listmodels, and {self._endpoint.variable}."

    def _suggest_names(self, entry: "CatalogueEntry") -> str:
        names = (name for model in self._merged_catalogue().models for name in (model.name, *model.aliases))
        return suggestion(entry.model_name, (name for name in names if name != entry.model_name))
