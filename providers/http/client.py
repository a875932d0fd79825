"""The network side of an ApiProvider. It is apart so that the server starts without importing any HTTP library."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from conf.settings import Settings
from providers.catalogue.models import ModelCatalogue
from providers.http.connection import Connection
from providers.http.discovery import ModelListing, discover, get_json
from providers.http.endpoint import Endpoint
from providers.http.failures import WIRE_ERRORS, diagnose
from providers.http.send import Refusals, send_request
from providers.http.wires.base import Wire
from providers.types import Completion, Listener, Model, Prompt
from providers.vendors import WireName


class ApiClient:
    """Sends prompts and requests for the list of models to one endpoint."""

    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        """Prepare the connection. Blocks, and raises ConfigError."""
        self._vendor = endpoint.vendor
        self._settings = settings
        self._connection = Connection(endpoint, settings)
        self._wires: dict[WireName, Wire] = {}
        self._opening = asyncio.Lock()
        self._refusals: defaultdict[str, Refusals] = defaultdict(Refusals)  # by model

    async def wire(self, name: WireName) -> Wire:
        """The wire of that name, opened on first use."""
        if name not in self._wires:
            async with self._opening:
                if name not in self._wires:
                    self._wires[name] = await asyncio.to_thread(_open_wire, name, self._connection, self._settings)
        return self._wires[name]

    async def send(
        self, wire_name: WireName, model: Model, catalogue: ModelCatalogue, prompt: Prompt, listener: Listener
    ) -> Completion:
        """Send a prompt, without the parameters that this model has rejected before."""
        wire = await self.wire(wire_name)
        return await send_request(
            wire, self._connection, model, catalogue, prompt, listener, self._refusals[model.name]
        )

    async def list_models(self, known: Sequence[Model]) -> ModelListing:
        """Fetch the live list. On Vertex AI, only test the credentials on a known model. Raises ConferError."""
        try:
            if not self._vendor.project_variable:
                return await discover(self._connection)
            wire = await self.wire("gemini")
            from providers.http.wires.gemini import GeminiWire  # opening the wire imported it, off the event loop

            assert isinstance(wire, GeminiWire)
            if known:
                await wire.probe(known[0].name)
            return ModelListing()
        except WIRE_ERRORS as error:
            raise diagnose(error, self._vendor.name, self._connection) from error

    async def check_key(self) -> None:
        """Test the key where fetching the live list does not. Raises ConferError."""
        if self._vendor.key_route:
            try:
                await get_json(self._connection, self._connection.endpoint.url + self._vendor.key_route)
            except WIRE_ERRORS as error:
                raise diagnose(error, self._vendor.name, self._connection) from error

    async def aclose(self) -> None:
        await self._connection.aclose()


def _open_wire(name: WireName, connection: Connection, settings: Settings) -> Wire:
    """Import a wire and open it. Blocks: each SDK takes up to a second, and tens of megabytes."""
    match name:
        case "chat":
            from providers.http.wires.chat import ChatWire

            return ChatWire(connection)
        case "responses":
            from providers.http.wires.responses import ResponsesWire

            return ResponsesWire(connection)
        case "anthropic":
            from providers.http.wires.anthropic import AnthropicWire

            return AnthropicWire(connection)
        case "gemini":
            from providers.http.wires.gemini import GeminiWire

            return GeminiWire(connection, settings)
        case "ollama":
            from providers.http.wires.ollama import OllamaWire

            return OllamaWire(connection)
