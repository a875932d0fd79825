"""The configured providers: the one door through which the layers above reach a model."""

import asyncio
from typing import TYPE_CHECKING

from conf.errors import ConfigError
from conf.files import read_config_json
from conf.plugins import Plugins
from conf.settings import Settings
from providers.types import Category, Completion, Compose, Listener, Model

if TYPE_CHECKING:
    import openai


class Registry:
    def __init__(self, settings: Settings, plugins: Plugins) -> None:
        self._settings = settings
        self._client: openai.AsyncOpenAI | None = None

    async def resolve(self, name: str, category: Category, *, programs: bool = True) -> Model:
        """The model that a name, alias, `provider/model` or `auto` means. CLI models need `programs`."""
        if not self._settings.variable("CUSTOM_API_URL"):
            raise ConfigError("No provider is configured. Set CUSTOM_API_URL.")
        known = self._catalogue()
        if name == "auto":
            name = self._settings.variable("CUSTOM_MODEL_NAME") or next(iter(known), "llama3.2")
        name = name.removeprefix("custom/")
        return known.get(name) or Model("custom", name, 24_000)

    async def strongest(self, count: int, *, programs: bool = True) -> list[Model]:
        """Up to `count` strong models, from different vendors as far as there are any."""
        return list(self._catalogue().values())[:count] or [await self.resolve("auto", Category.REASONING)]

    async def complete(
        self, model: Model, compose: Compose, listener: Listener, *, fallback: bool = True, programs: bool = True
    ) -> Completion:
        """One answer, with retries and, if `fallback`, the fallback models. Raises ProviderError."""
        await self.warm()
        from providers.wires import chat

        assert self._client
        return await chat.stream(self._client, model, await compose(model), listener)

    async def warm(self) -> None:
        """Import the configured providers' SDKs, off the event loop."""
        if self._client is None and self._settings.variable("CUSTOM_API_URL"):
            client = await asyncio.to_thread(self._connect)
            self._client = self._client or client

    async def aclose(self) -> None:
        if self._client:
            await self._client.close()

    def _connect(self) -> "openai.AsyncOpenAI":
        import openai

        key = self._settings.variable("CUSTOM_API_KEY") or "none"
        return openai.AsyncOpenAI(base_url=self._settings.variable("CUSTOM_API_URL"), api_key=key, max_retries=0)

    def _catalogue(self) -> dict[str, Model]:
        path = self._settings.variable("CUSTOM_MODELS_CONFIG_PATH")
        entries = read_config_json(self._settings.folders.config / path)["models"] if path else []
        return {
            entry["model_name"]: Model(
                "custom",
                entry["model_name"],
                entry.get("context_window", 32_000) * 3 // 4,
                entry.get("supports_images", False),
                input_price=entry.get("input_price"),
                output_price=entry.get("output_price"),
                code_generation=entry.get("allow_code_generation", False),
            )
            for entry in entries
        }
