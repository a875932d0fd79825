"""The configured providers. The layers above reach every model through this."""

import asyncio
import logging
import re
from collections.abc import Iterator, Sequence

from conf.settings import Settings
from foundation.errors import ConferError, ConfigError, RefusedError
from foundation.plugins import Plugins
from foundation.redaction import redact
from providers.attempts import Attempts
from providers.base import CLI_PROVIDER, Provider
from providers.catalogue.choice import best, current, diverse, kept_local, permitted, with_stand_ins
from providers.catalogue.lookup import ModelLookup
from providers.cli.provider import CliProvider
from providers.http.provider import ApiProvider
from providers.meter import Meter
from providers.types import (
    Category,
    Completion,
    Compose,
    Display,
    Model,
    NotInPlanError,
    ProviderCheck,
    ProviderError,
    ProviderModels,
)
from providers.vendors import PLUGIN_PRIORITY, VENDORS, configured_vendors

log = logging.getLogger("confer.providers")


class Registry:
    """Holds the providers in order of priority, resolves models' names, and gets answers from them."""

    def __init__(self, settings: Settings, plugins: Plugins) -> None:
        self._settings = settings
        self._vendors = {vendor.name: vendor for vendor in configured_vendors(settings)}
        providers: list[Provider] = [ApiProvider(vendor, settings) for vendor in self._vendors.values()]
        providers += _plugged_in(plugins, {provider.name for provider in providers})
        providers.append(CliProvider(settings))
        providers.sort(key=self._priority)
        self._providers = {provider.name: provider for provider in providers}
        self._lookup = ModelLookup(self._providers, self._vendors, settings)

    async def resolve(self, name: str, category: Category, *, programs: bool = True, local: bool = False) -> Model:
        """The model that a name, alias, `provider/model` or `auto` means. CLI models need `programs`.

        With `local`, `auto` picks only a local model, so that what was given to one does not leave unasked.
        """
        if name.lower() in ("auto", ""):
            groups = await self._local_candidates() if local else await self._auto_candidates(programs, first_only=True)
            if not groups:
                raise ConfigError("`auto` found no local model. To send this to the cloud, name a model.")
            return with_stand_ins([best(groups[0], category)], groups)[0]
        if name.lower().startswith(f"{CLI_PROVIDER}/"):
            _require_programs(name, programs)
        elif self._providers.keys() <= {CLI_PROVIDER} and not re.match(r"\w+/", name):
            raise self._nothing_configured()
        model = await self._lookup.model(name)
        if model.runs_program:
            _require_programs(model.id, programs)
        return model

    async def strongest(self, count: int, *, programs: bool = True, local: bool = False) -> list[Model]:
        """Up to `count` strong models, from different vendors as far as there are any. With `local`, only such."""
        groups = await self._local_candidates() if local else await self._auto_candidates(programs)
        return with_stand_ins(diverse(groups, self._vendors)[:count], groups)

    async def complete(
        self, model: Model, compose: Compose, listener: Display, *, programs: bool = True, meter: Meter | None = None
    ) -> Completion:
        """Get one answer, with retries and then the fallback models. Raises ProviderError."""
        if model.runs_program:
            _require_programs(model.id, programs)
        attempts = Attempts(self._settings, compose, listener, meter or Meter())
        try:
            return attempts.succeeded(await attempts.ask(self._providers[model.provider], model))
        except ProviderError as error:
            fallbacks = self._settings.fallback_models
            if isinstance(error, NotInPlanError) and model.stand_in:
                fallbacks += (model.stand_in,)
            if not fallbacks:
                raise attempts.failed(error) from error.__cause__
            failures = [str(error)]
            tried = {model.id}
        for name in fallbacks:
            try:
                other = await self.resolve(name, Category.REASONING, programs=programs, local=model.local)
                if other.id not in tried:
                    tried.add(other.id)
                    listener.restart(f"falling back to {other.id}")
                    completion = await attempts.ask(self._providers[other.provider], other)
                    note = f"{other.id} answered as a fallback for {model.id}. {' '.join(failures)}"
                    return attempts.succeeded(completion, note)
            except ConferError as error:
                failures.append(f"Fallback {name}: {error}")
        raise attempts.failed(ProviderError(" ".join(failures)))

    async def list_models(self, search: str = "") -> list[ProviderModels]:
        """Each configured provider's usable models; with `search`, those whose id or aliases hold all its words."""

        async def usable_models(provider: Provider) -> ProviderModels:
            try:
                problem = await provider.refresh()
                models = await permitted(provider, self._settings)
            except ConferError as error:
                problem = str(error)
                models = []
            found = [model for model in models if _matches(model, search)]
            return ProviderModels(provider.name, found, redact(problem, self._settings.secrets)[0])

        return list(await asyncio.gather(*map(usable_models, await self._present())))

    async def check(self) -> list[ProviderCheck]:
        """Ask each configured provider for its list of models, which costs nothing."""

        async def check(provider: Provider) -> ProviderCheck:
            try:
                found = await provider.check()
            except ConferError as error:
                found = ProviderCheck(provider.name, False, str(error), "Correct that setting.")
            return ProviderCheck(found.name, found.ok, redact(found.detail, self._settings.secrets)[0], found.fix)

        return list(await asyncio.gather(*map(check, await self._present())))

    async def warm(self) -> None:
        """Import the configured providers' SDKs, off the event loop. What fails here is reported by a call."""
        for provider in self._providers.values():  # in turn, so that the likeliest is ready first
            (outcome,) = await asyncio.gather(provider.warm(), return_exceptions=True)
            if outcome:
                log.warning("not ready", extra={"fields": {"provider": provider.name, "kind": type(outcome).__name__}})

    async def aclose(self) -> None:
        await asyncio.gather(*(provider.aclose() for provider in self._providers.values()), return_exceptions=True)

    def _priority(self, provider: Provider) -> int:
        vendor = self._vendors.get(provider.name)
        return vendor.priority if vendor else PLUGIN_PRIORITY

    async def _present(self) -> list[Provider]:
        """The providers to show to the user: the command-line one only if a CLI is installed."""
        return [
            provider
            for provider in self._providers.values()
            if provider.name != CLI_PROVIDER or await provider.models()
        ]

    async def _auto_candidates(self, programs: bool, *, first_only: bool = False) -> list[Sequence[Model]]:
        """What `auto` may pick, by provider. Programs count only when no vendor is configured."""
        programs = programs and not self._vendors
        groups: list[Sequence[Model]] = []
        retired: list[Model] = []
        for provider in self._providers.values():
            allowed = await permitted(provider, self._settings)
            models = [model for model in allowed if programs or not model.runs_program]
            retired += [model for model in models if model.successor]
            if candidates := kept_local(current(models)):
                groups.append(candidates)
            if groups and first_only:
                break
        if groups or retired:
            return groups or [retired]
        if not self._vendors:
            raise self._nothing_configured()
        raise ConfigError(
            f"`auto` found no model at {', '.join(self._vendors)}. Check that it is running "
            "and has one, or name a model in `model` or DEFAULT_MODEL; `confer doctor` tests each provider."
        )

    async def _local_candidates(self) -> list[Sequence[Model]]:
        """The local models that `auto` may pick, by provider."""
        offered = [await permitted(provider, self._settings) for provider in self._providers.values()]
        groups = [current([model for model in models if model.local]) for models in offered]
        return [group for group in groups if group]

    def _nothing_configured(self) -> ConfigError:
        keys = ", ".join(vendor.key_variable for vendor in VENDORS if vendor.needs_only_key)
        return ConfigError(
            f"No provider is configured. Run `confer setup`, or set one of {keys}, or CUSTOM_API_URL for a local "
            f"server, in the client's config or in {self._settings.folders.env_file}; then restart. "
            "Or log in to the claude or codex program. docs/providers.md has Azure and Vertex AI."
        )


def _matches(model: Model, search: str) -> bool:
    names = " ".join((model.id, *model.aliases)).lower()
    return all(word in names for word in search.lower().split())


def _require_programs(name: str, programs: bool) -> None:
    if not programs:
        raise RefusedError(
            f"{name} runs a program on the server, which the operator has not allowed (CONFER_REMOTE_CLI)."
        )


def _plugged_in(plugins: Plugins, taken: set[str]) -> Iterator[Provider]:
    """The plugins' providers. One of the wrong kind, or with a name that is taken, is skipped and noted."""
    taken = {*taken, CLI_PROVIDER, *(vendor.name for vendor in VENDORS)}
    for name, provider in plugins.providers.items():
        if not isinstance(provider, Provider) or not re.fullmatch(r"[a-z0-9_-]+", getattr(provider, "name", "")):
            plugins.skip(name, "it did not give a Provider with a lower-case name")
        elif provider.name in taken:
            plugins.skip(name, f"the provider name {provider.name} is taken")
        else:
            taken.add(provider.name)
            yield provider
