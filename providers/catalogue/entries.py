"""Catalogue files: Zen's format, with prices and a few more facts."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from conf.files import read_config_json
from conf.folders import INSTALL_FOLDER
from conf.settings import Settings
from foundation.errors import ConfigError, describe_invalid
from providers.catalogue.names import loose, shorthand
from providers.types import Prices, Surcharge
from providers.vendors import Vendor

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Count = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0)]

_WITHOUT_EFFECT = {"friendly_name", "description", "supports_function_calling", "supports_streaming"}


def _aliases(given: object) -> object:
    return [alias.strip() for alias in given.split(",") if alias.strip()] if isinstance(given, str) else given


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, str_strip_whitespace=True
    )


class LongPrompt(_Strict):
    """Prices rise by these factors for a prompt above a size."""

    above_tokens: Count
    input_factor: Amount
    output_factor: Amount


class ChangingFacts(_Strict):
    """The facts of a model that can change on an announced day. Prices are in USD per million tokens."""

    input_price: Amount | None = None
    output_price: Amount | None = None
    cached_price: Amount | None = None
    cache_write_price: Amount | None = None
    long_prompt: LongPrompt | None = None
    successor: str | None = None  # set for a retired model


class CatalogueEntry(ChangingFacts):
    """What is known of a model. A capability that is None is unknown: it is tried, and dropped if refused."""

    model_name: str = Field(min_length=1)
    aliases: Annotated[tuple[str, ...], BeforeValidator(_aliases)] = ()
    deployment: str | None = Field(default=None, validation_alias=AliasChoices("deployment", "deployment_name"))
    intelligence_score: Count = 10
    fast: bool = False
    changes: dict[date, ChangingFacts] = Field(default_factory=dict)  # by the UTC day on which each starts
    is_custom: bool | None = None
    runs_elsewhere: bool | None = None  # the server only passes requests on; None leaves it to the name

    context_window: Count = 0
    max_input_tokens: Count = 0
    max_output_tokens: Count = 0
    max_thinking_tokens: Count = 0
    max_image_size_mb: Amount = 0

    supports_extended_thinking: bool | None = None
    supports_json_mode: bool | None = None
    supports_images: bool | None = None
    supports_temperature: bool = True
    supports_system_prompts: bool = True
    temperature_constraint: Literal["fixed", "discrete", "range"] = "range"
    reasoning_efforts: tuple[Effort, ...] = Field(
        default=(), validation_alias=AliasChoices("reasoning_efforts", "supported_thinking_levels")
    )
    default_reasoning_effort: Effort | None = None
    use_openai_response_api: bool | None = None
    allow_code_generation: bool = False

    @property
    def surcharge(self) -> Surcharge | None:
        return Surcharge(**self.long_prompt.model_dump()) if self.long_prompt else None

    @property
    def prices(self) -> Prices | None:
        """All its prices, or None unless both the input's and the output's are known."""
        if self.input_price is None or self.output_price is None:
            return None
        return Prices(self.input_price, self.output_price, self.cached_price, self.cache_write_price, self.surcharge)

    def on(self, day: date) -> "CatalogueEntry":
        """This entry with the changes that have started by that day."""
        started = [change for start, change in sorted(self.changes.items()) if start <= day]
        update = {name: getattr(change, name) for change in started for name in change.model_fields_set}
        return self.model_copy(update=update) if update else self

    def over(self, base: "CatalogueEntry | None") -> "CatalogueEntry":
        """Lay this entry over `base`: the fields that it states win, and the rest come from there."""
        if base is None:
            return self
        return base.model_copy(update={name: getattr(self, name) for name in self.model_fields_set})


class ModelIndex:
    """Finds entries by name. An id beats an alias, and an exact spelling a loose one."""

    def __init__(self, entries: Iterable[CatalogueEntry]) -> None:
        self.entries = sorted(entries, key=lambda entry: -entry.intelligence_score)
        weakest_first = self.entries[::-1]
        names = [(alias, entry) for entry in weakest_first for alias in entry.aliases]
        names += [(entry.model_name, entry) for entry in weakest_first]
        # Without its maker, `openai/gpt-5` is still that model, and not what the alias `gpt5` means now.
        bare = [(entry.model_name.rpartition("/")[2], entry) for entry in weakest_first]
        self._exact = {name.lower(): entry for name, entry in (*bare, *names)} | dict(names)
        short = [(name, entry) for full, entry in bare for name in shorthand(full)]
        self._loose = {loose(name): entry for name, entry in (*short, *bare, *names)}

    def get(self, name: str) -> CatalogueEntry | None:
        return self._exact.get(name) or self._exact.get(name.lower()) or self._loose.get(loose(name))


def bundled_entries(stem: str | None) -> list[CatalogueEntry]:
    """Read a catalogue in conf/. None stands for a vendor that has none."""
    return _read(INSTALL_FOLDER / "conf" / f"{stem}_models.json") if stem else []


def own_entries(vendor: Vendor, settings: Settings) -> list[CatalogueEntry] | None:
    """The user's catalogue for this vendor, if they have one."""
    given = settings.variable(vendor.catalogue_variable)
    if not given:
        return None
    # Never relative to the working directory, which a cloned repository controls.
    places = [folder / Path(given).expanduser() for folder in (settings.folders.config, INSTALL_FOLDER)]
    try:
        entries = _read(next((place for place in places if place.exists()), places[0]))
    except ConfigError as error:
        raise ConfigError(f"{vendor.catalogue_variable}: {error}") from error
    if any(entry.is_custom for entry in entries):  # Zen once kept custom and OpenRouter models in one file
        return [entry for entry in entries if bool(entry.is_custom) == vendor.custom]
    return entries


def _read(path: Path) -> list[CatalogueEntry]:
    content = read_config_json(path)
    content = {"models": content} if isinstance(content, list) else content
    content = content if isinstance(content, dict) else {}
    models = content.get("models")
    defaults = content.get("defaults", {})
    if not (isinstance(models, list) and all(isinstance(fields, dict) for fields in [*models, defaults])):
        raise ConfigError(f'{path} is not a catalogue. It should read {{"models": [{{"model_name": "..."}}]}}.')
    models = [fields if "successor" in fields else defaults | fields for fields in models]
    return [_entry(fields, f"{path}, model {number}") for number, fields in enumerate(models, 1)]


def _entry(fields: dict[str, Any], place: str) -> CatalogueEntry:
    stated = {
        name: value
        for name, value in fields.items()
        if value not in (None, "") and name not in _WITHOUT_EFFECT and not name.startswith("_")
    }
    if not stated.pop("enabled_by_default", True):  # PAL's mark for a model that is used only when it is named
        stated["intelligence_score"] = 0
    try:
        return CatalogueEntry.model_validate(stated)
    except ValidationError as error:
        named = f" ({stated['model_name']})" if "model_name" in stated else ""
        raise ConfigError(
            f"{place}{named}: {describe_invalid(error)}. Correct it; docs/catalogues.md lists the fields."
        ) from error
