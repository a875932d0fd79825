"""Refreshes the prices in conf/*_models.json, and shows where those files differ from the SDKs.

Run `python -m scripts.refresh_catalogues` after upgrading genai-prices or an SDK. Ranks, aliases and successors take
judgement, so new, unknown and ending models are only reported.
"""

import inspect
import json
import re
from datetime import UTC, date, datetime
from importlib import import_module
from typing import get_args

from conf.folders import INSTALL_FOLDER
from providers.catalogue.families import family_and_version
from providers.catalogue.names import undated
from providers.catalogue.prices import PriceList
from providers.vendors import VENDORS

PRICE_FIELDS = ("input_price", "output_price", "cached_price", "cache_write_price", "long_prompt")
SDK_TYPES = {
    "openai": ("openai.types.shared.chat_model", "ChatModel"),
    "anthropic": ("anthropic.types.model", "Model"),
    "gemini": ("google.genai._gaos.types.interactions.model", "Model"),
}
# The id in genai-prices for each catalogue that holds prices.
PRICE_LISTS = {vendor.catalogue: vendor.price_list for vendor in VENDORS if vendor.catalogue and vendor.price_list}


def path_of(name):
    return INSTALL_FOLDER / "conf" / f"{name}_models.json"


def refreshed(catalogue, prices, today):
    """The catalogue with each current model's prices for today and its announced changes."""
    defaults = catalogue["defaults"]
    models = [
        model if "successor" in model else priced(model, defaults, prices, today) for model in catalogue["models"]
    ]
    readme = re.sub(r"\d{4}-\d\d-\d\d", today.isoformat(), catalogue["_README"])
    return catalogue | {"_README": readme, "models": models}


def priced(model, defaults, prices, today):
    schedule = prices.schedule(model["model_name"], today)
    if today not in schedule:
        return model
    changes = {day: without_prices(change) for day, change in model.get("changes", {}).items()}
    before = defaults
    for day, facts in schedule.items():
        after = facts.model_dump(include=set(PRICE_FIELDS))
        changed = {name: plain(value) for name, value in after.items() if value != before.get(name)}
        changes[day.isoformat()] = changes.get(day.isoformat(), {}) | changed
        before = after
    fields = without_prices(model) | changes.pop(today.isoformat())
    fields.pop("changes", None)
    later = {day: change for day, change in sorted(changes.items()) if change}
    return fields | ({"changes": later} if later else {})


def without_prices(fields):
    return {name: value for name, value in fields.items() if name not in PRICE_FIELDS}


def plain(value):
    """The value with 2 in place of 2.0."""
    if isinstance(value, dict):
        return {name: plain(inner) for name, inner in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_text(catalogue):
    """The catalogue as JSON with a model to a line."""
    head = "".join(f'  "{name}": {json.dumps(catalogue[name])},\n' for name in ("_README", "defaults"))
    models = ",\n".join(f"    {json.dumps(model)}" for model in catalogue["models"])
    return f'{{\n{head}  "models": [\n{models}\n  ]\n}}\n'


def sdk_models(name):
    """The ids that a vendor's SDK names. Empty for a vendor without one."""

    def literals(hint):
        return [hint] if isinstance(hint, str) else [each for part in get_args(hint) for each in literals(part)]

    module, attribute = SDK_TYPES.get(name, (None, None))
    return literals(getattr(import_module(module), attribute)) if module else []


def sdk_endings():
    """The day on which each model is shut down, as OpenAI's and Anthropic's SDKs announce it."""
    from anthropic.resources.messages.messages import DEPRECATED_MODELS

    endings = {
        name: datetime.strptime(re.sub(r"(?<=\d)[a-z]{2}", "", day) + " +0000", "%B %d, %Y %z").date()
        for name, day in DEPRECATED_MODELS.items()
    }
    notes = " ".join(inspect.getsource(import_module(SDK_TYPES["openai"][0])).split())
    for names, day in re.findall(r'- ((?:"[^"]+",? ?)+): Announced shutdown date: ([\d-]{10})', notes):
        endings |= dict.fromkeys(re.findall(r'"([^"]+)"', names), date.fromisoformat(day))
    return endings


def differences(catalogue, prices, named, endings, today):
    """Yield a line for each way in which the catalogue disagrees with genai-prices or the ids that an SDK names."""
    current = {model["model_name"]: model for model in catalogue["models"] if "successor" not in model}
    for name, model in current.items():
        if not prices.schedule(name, today):
            yield f"{name} has no price in genai-prices"
        if named and name not in named:
            yield f"{name} is not named by the SDK"
        if name in endings and "successor" not in model.get("changes", {}).get(endings[name].isoformat(), {}):
            yield f"{name} ends on {endings[name]}, and has no successor from then"
    newest = dict(sorted(map(family_and_version, current)))
    latest_major = max(major for major, _ in newest.values())
    described = {model["model_name"] for model in catalogue["models"]}
    for name in dict.fromkeys(map(undated, named)):
        family, version = family_and_version(name)
        is_new = version > newest[family] if family in newest else not 0 < version[0] < latest_major
        is_on_sale = name not in endings and not name.endswith("-latest") and prices.schedule(name, today)
        if is_new and is_on_sale and name not in described:
            yield f"{name} is named by the SDK, and missing"


def main():
    today = datetime.now(UTC).date()
    endings = sdk_endings()
    for name, price_list in PRICE_LISTS.items():
        prices = PriceList(price_list)
        before = json.loads(path_of(name).read_text(encoding="utf-8"))
        after = refreshed(before, prices, today)
        path_of(name).write_text(as_text(after), encoding="utf-8")
        for old, new in zip(before["models"], after["models"], strict=True):
            if old != new:
                print(f"{name}: {new['model_name']} has new prices")
        for line in differences(after, prices, sdk_models(name), endings, today):
            print(f"{name}: {line}")
    # OpenRouter's prices come from its live list. That it has an id is all that can be checked here.
    router = json.loads(path_of("openrouter").read_text(encoding="utf-8"))
    for line in differences(router, PriceList("openrouter"), [], {}, today):
        print(f"openrouter: {line}")


if __name__ == "__main__":
    main()
