"""Choosing models for `auto`, within the allow-lists."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from conf.settings import Settings
from providers.base import Provider
from providers.catalogue.names import loose, unprefixed
from providers.types import Category, Model
from providers.vendors import Vendor


async def allow_list(provider: Provider, settings: Settings) -> list[Model] | None:
    """The models that the provider's allow-list names, by id or alias; None if it has none."""
    names = [name.removeprefix(f"{provider.name}/") for name in settings.variable_list(provider.allowed_variable)]
    if not names:
        return None
    if not all([await provider.find(name) for name in names]):
        await provider.refresh()  # or `o3-mini` would mean one id before OpenRouter's list arrives, and another after
    models = [await provider.find(name) or await provider.assume(name) for name in names]
    return [model for model in models if model]


async def permits(provider: Provider, model: Model, settings: Settings) -> bool:
    """Whether the provider's allow-list lets this model be used."""
    allowed = await allow_list(provider, settings)
    return allowed is None or any(other.name.lower() == model.name.lower() for other in allowed)


async def permitted(provider: Provider, settings: Settings) -> Sequence[Model]:
    """The provider's models that may be used, strongest first."""
    models = await provider.models()
    allowed = await allow_list(provider, settings)
    if allowed is None:
        return models
    names = {model.name: model for model in allowed}
    ordered = [names.pop(model.name) for model in models if model.name in names]
    return ordered + sorted(names.values(), key=lambda model: bool(model.successor))


def best(models: Sequence[Model], category: Category) -> Model:
    """Pick from models that come strongest first: a quick one for a quick question, else the first."""
    fast = (model for model in models if model.fast and not model.successor)
    return next(fast, models[0]) if category is Category.FAST else models[0]


def with_stand_ins(picks: Sequence[Model], groups: Iterable[Sequence[Model]]) -> list[Model]:
    """Give each provider's first pick that provider's quick model as a stand-in, since a free key may have no other.

    No model stands in for two picks, or for one beside itself: its answers would pass for agreement.
    """
    quick = {models[0].provider: best(models, Category.FAST) for models in groups}
    result = []
    for model in picks:
        other = quick.pop(model.provider, model)
        result.append(model if other in picks else replace(model, stand_in=other.id))
    return result


def current(models: Sequence[Model]) -> Sequence[Model]:
    """The models that `auto` can rely on: not retired, and ranked if any is."""
    ranked = [model for model in models if model.score]
    return [model for model in ranked or models if not model.successor]


def kept_local(models: Sequence[Model]) -> Sequence[Model]:
    """Keep only a provider's local models if its first is local, since the user did not choose it for the cloud."""
    return [model for model in models if model.local] if models and models[0].local else models


def diverse(groups: Iterable[Sequence[Model]], vendors: Mapping[str, Vendor]) -> list[Model]:
    """Order models for a panel: each maker's strongest, then each one's second, and so on. None comes twice."""
    makers: dict[str, list[Model]] = {}
    seen: set[str] = set()
    for models in groups:
        fresh = [model for model in models if unprefixed(model.name) not in seen]
        seen.update(unprefixed(model.name) for model in fresh)
        for model in fresh:
            makers.setdefault(_maker(model, vendors.get(model.provider)), []).append(model)
    rounds = (sorted(filter(None, row), key=lambda model: -model.score) for row in zip_longest(*makers.values()))
    return list(chain.from_iterable(rounds))


def _maker(model: Model, vendor: Vendor | None) -> str:
    """Who made the model, as far as its provider and its name tell."""
    if vendor is None:
        return model.provider
    if vendor.router:
        return loose(model.name.partition("/")[0])
    return vendor.maker or vendor.name
