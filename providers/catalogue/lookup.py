"""Which model a name means."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from typing import cast, get_args

from conf.settings import Settings, ThinkingMode
from foundation.errors import ConfigError, InputError, RefusedError
from providers.base import CLI_PROVIDER, Provider
from providers.catalogue.choice import permits
from providers.catalogue.names import near_misses, suggestion
from providers.types import Model
from providers.vendors import VENDORS, Vendor

_OTHER_PREFIXES = {prefix: vendor.name for vendor in VENDORS for prefix in vendor.other_prefixes}
_ROUTER_VARIANTS = {variant for vendor in VENDORS for variant in vendor.variants}
# A host or a file, as in `hf.co/maker/model` or `models/coder.gguf`. No vendor's id looks so.
_PATH_OF_WEIGHTS = re.compile(r"^[^/]*\.[^/]*/|^/|\.gguf$", re.IGNORECASE)


class ModelLookup:
    """Searches the providers for the model that a name means."""

    def __init__(self, providers: Mapping[str, Provider], vendors: Mapping[str, Vendor], settings: Settings) -> None:
        """`providers` come in order of priority. `vendors` has the row of each that is an HTTP API."""
        self._providers = providers
        self._vendors = vendors
        self._settings = settings
        self._by_priority = [provider for provider in providers.values() if provider.name != CLI_PROVIDER]
        self._apis = [providers[name] for name in vendors]
        self._custom = [providers[name] for name, vendor in vendors.items() if vendor.custom]
        self._router = next((providers[name] for name, vendor in vendors.items() if vendor.router), None)
        self._aliases: dict[str, Vendor] = {}

    async def model(self, name: str) -> Model:
        """The model for a name, alias or `provider/model`, each with an optional `:thinking_mode`.

        Raises RefusedError if an allow-list bars it, and InputError or ConfigError if no provider can serve it.
        """
        base, _, option = name.rpartition(":")
        if base and option.lower() in get_args(ThinkingMode) and not await self._is_tag(name):
            return replace(await self.model(base), thinking_mode=cast(ThinkingMode, option.lower()))
        prefix, _, rest = name.partition("/")
        provider = self._providers.get(prefix.lower()) or self._providers.get(_OTHER_PREFIXES.get(prefix.lower(), ""))
        search = self._search_provider(provider, rest, name) if provider and rest else self._search_all(name)
        async for candidates in search:
            for model in candidates:
                if await permits(self._providers[model.provider], model, self._settings):
                    return model
            if candidates:
                variable = self._providers[candidates[0].provider].allowed_variable
                allowed = ", ".join(self._settings.variable_list(variable))
                raise RefusedError(f"{candidates[0].id} is not allowed by {variable}. Choose one of: {allowed}.")
        models = [model for provider in self._providers.values() for model in await provider.models()]
        known = [each for model in models for each in (model.name, model.id, *model.aliases)]
        raise InputError(
            f"No configured provider has a model {name!r}.{suggestion(name, known)} listmodels shows the models; "
            f"provider/model sends any id to one of: {', '.join(self._providers)}."
        )

    async def _is_tag(self, name: str) -> bool:
        """Whether the colon is part of a local model's name, as in `coder:max`."""
        return any([await provider.find(name.removeprefix(f"{provider.name}/")) for provider in self._custom])

    async def _search_provider(self, provider: Provider, rest: str, whole: str) -> AsyncIterator[list[Model]]:
        """Yield the candidates for `provider/rest` step by step. The caller stops at the first step with any."""
        yield _found(await provider.find(rest))
        # LM Studio's `openai/gpt-oss-20b` must not go to OpenAI, and `openrouter/auto` is an id in itself.
        yield _found(*[await other.find(whole) for other in self._custom])
        await provider.refresh()
        yield _found(await provider.find(rest) or await provider.find(whole))
        guess = await self._without_option(provider, rest) or await provider.assume(rest)
        # The prefix may be a local model's maker instead of a provider.
        namesakes = [
            model for model in await self._local_models() if model.name.lower().startswith(f"{provider.name}/")
        ]
        if guess:
            _refuse_near_miss(whole, guess, namesakes)
        yield _found(guess)

    async def _search_all(self, name: str) -> AsyncIterator[list[Model]]:
        """Yield the candidates for a name with no prefix: known models, then live lists, then a guess."""
        yield await self._known(name)
        await asyncio.gather(*(provider.refresh() for provider in self._by_priority))
        yield await self._known(name)
        yield _found(*[await provider.find(name) for provider in self._apis])  # retired everywhere
        optioned = _found(*[await self._without_option(provider, name) for provider in self._by_priority])
        if optioned and name.rpartition(":")[2] not in _ROUTER_VARIANTS:  # it may be a local model's tag
            _refuse_near_miss(name, optioned[0], await self._local_models())
        yield optioned
        provider = await self._likeliest(name)
        guess = await provider.assume(name) if provider else None
        if guess:
            _refuse_near_miss(name, guess, await self._local_models())
            await self._refuse_if_perhaps_local(name, guess)
            yield [guess]

    async def _without_option(self, provider: Provider, name: str) -> Model | None:
        """Find `model:option`. Zen ignores the option; at a router it is a variant, and on a custom server a tag."""
        base = name.rpartition(":")[0]
        vendor = self._vendors.get(provider.name)
        if not base or vendor is None or vendor.custom:
            return None
        model = await provider.find(base)
        return await provider.assume(name) if model and vendor.router else model

    async def _local_models(self) -> list[Model]:
        return [model for provider in self._custom for model in await provider.models() if model.local]

    async def _refuse_if_perhaps_local(self, name: str, guess: Model) -> None:
        """Keep an id that a router does not list from going there, if the user's own server may be meant."""
        vendor = self._vendors.get(guess.provider)
        if not (vendor and vendor.router):
            return
        for provider in self._custom:
            remedy = f"Write {provider.name}/{name} for your own server, or {guess.id} for {vendor.title}."
            if _PATH_OF_WEIGHTS.search(name):
                raise InputError(f"No provider lists {name!r}, which looks like a local model. {remedy}")
            problem = await provider.refresh()
            if problem:
                raise InputError(
                    f"No provider lists {name!r}, but {provider.name} could not be asked: {problem} {remedy}"
                )

    async def _known(self, name: str) -> list[Model]:
        """The first provider's current model that is allowed; failing that, those that are not."""
        found = []
        for provider in self._by_priority:
            model = await provider.find(name)
            if model and not (model.runs_program or model.successor):
                if await permits(provider, model, self._settings):
                    return [model]
                found.append(model)
        return found

    async def _likeliest(self, name: str) -> Provider | None:
        """Where to send an id that no list has."""
        prefix, slash, _ = name.lower().partition("/")
        if slash and prefix == CLI_PROVIDER:
            raise ConfigError(f"{name} is not available: no such command-line model is installed.")
        named = next((vendor for vendor in VENDORS if slash and vendor.name == prefix), None)
        if slash and self._router and (not named or named.on_routers):
            return self._router
        for provider in self._apis:
            if self._vendors[provider.name].resembles(name):
                return provider
        owner = named or await self._owner(name)
        if owner and owner.name not in self._providers:
            elsewhere = f", or write {self._custom[0].name}/{name} for your own server" if self._custom else ""
            raise ConfigError(f"{name} needs {owner.title}, which is not configured. Set {owner.needs}{elsewhere}.")
        if self._custom:
            return self._custom[0]
        return self._apis[0] if len(self._apis) == 1 else None

    async def _owner(self, name: str) -> Vendor | None:
        """The vendor that a name belongs to. A custom server may be a proxy for its ids, but not for our aliases."""
        self._aliases = self._aliases or await asyncio.to_thread(_family_aliases)
        alike = (vendor for vendor in VENDORS if vendor.resembles(name) and not self._custom)
        return self._aliases.get(name.lower()) or next(alike, None)


def _found(*models: Model | None) -> list[Model]:
    return [model for model in models if model]


def _refuse_near_miss(name: str, guess: Model, local_models: list[Model]) -> None:
    """Keep a slip in a local model's name from sending the prompt to the cloud."""
    if guess.local:
        return
    elsewhere = [model for model in local_models if model.provider != guess.provider]
    near = near_misses(name, (each for model in elsewhere for each in (model.name, *model.aliases)))
    if near:
        remedy = "" if name.lower() == guess.id.lower() else f" To send it to the cloud all the same, write {guess.id}."
        raise InputError(f"No provider lists {name!r}. Did you mean the local model {' or '.join(near[:3])}?{remedy}")


def _family_aliases() -> dict[str, Vendor]:
    """Map each bundled alias, such as `opus`, to the vendor that makes the model. Blocks."""
    from providers.catalogue.entries import bundled_entries

    makers = [vendor for vendor in reversed(VENDORS) if vendor.family]
    entries = [(vendor, entry) for vendor in makers for entry in bundled_entries(vendor.catalogue)]
    return {alias: vendor for vendor, entry in entries for alias in entry.aliases}
