"""All that is known of one provider's models: the bundled catalogue, under the live list, under the user's file."""

import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from conf import limits
from conf.settings import Settings
from providers.catalogue.entries import CatalogueEntry, ModelIndex, bundled_entries, own_entries
from providers.catalogue.families import Succession, hand_over, newcomer, successions
from providers.catalogue.names import has_cloud_tag, is_hosted_name, loose, undated
from providers.types import Model
from providers.vendors import Vendor

if TYPE_CHECKING:
    from providers.catalogue.prices import PriceList

_HALF_HOUR_SECONDS = 1800
_GUESSED_WINDOW = 128_000
_GUESSED_CUSTOM_WINDOW = 32_000
_UNRANKED = {"aliases": (), "fast": False, "deployment": None}
_SOUNDS_FAST = re.compile(r"\b(?:flash|mini|haiku|fast)\b")  # Zen's catalogues have no `fast`
_ZEN_SAMPLE_MODEL = "llama3.2"
_ZEN_DEFAULTS = {"supports_extended_thinking": False, "supports_json_mode": False, "supports_images": False}


class ModelCatalogue:
    """One vendor's models, merged from every source. `models` lists those on offer, in `auto`'s order."""

    def __init__(self, vendor: Vendor, settings: Settings, *, on_own_network: bool) -> None:
        """Read the bundled catalogue and the user's. Blocks."""
        self.vendor = vendor
        self._local = on_own_network and vendor.custom
        self._bundled = bundled_entries(vendor.catalogue)
        self._borrowed = bundled_entries(vendor.borrowed_catalogue)
        self._own = own_entries(vendor, settings)
        self._preferred = settings.variable(vendor.model_variable or "")
        self._has_budget = settings.daily_budget_usd is not None or settings.token_daily_usd is not None
        self._windows: dict[str, int] = {}  # as overflows revealed them
        self._price_list: PriceList | None = None
        self.merge_live_models(())

    @property
    def is_out_of_date(self) -> bool:
        """Whether a price may have changed since the last merge."""
        return self._moment != _half_hour()

    def use_price_list(self, price_list: "PriceList") -> None:
        """Take from this list the prices that no catalogue and no live list gives."""
        self._price_list = price_list
        self.merge_live_models(self.live)

    def merge_live_models(self, live: Sequence[CatalogueEntry]) -> None:
        """Rebuild the index and `models` with today's prices and the entries that the vendor itself lists."""
        self.live = live
        self._moment = _half_hour()
        listed = {loose(entry.model_name): entry for entry in live}
        served = set(listed)
        if self.vendor.family:  # it may list only a snapshot of a model that it also serves without the date
            served |= {loose(undated(entry.model_name)) for entry in live}
        known = self._for_today(self._bundled)
        # The vendor that lends a catalogue retires its models on other days than this one does.
        borrowed = self._for_today(self._borrowed)
        facts = {key: entry.model_copy(update={"successor": None}) for key, entry in borrowed.items()} | known
        if self._own is None:
            described = {key: _with_live_facts(entry, listed.get(key)) for key, entry in known.items()}
            described = self._follow_families(described, listed)
            current = (key for key, entry in described.items() if not entry.successor)
            offered = [key for key in current if key in served or not live]
        else:
            own = self._for_today(self._own)
            described = {key: _own_entry(entry, listed.get(key), facts.get(key)) for key, entry in own.items()}
            offered = list(described)
        described = {key: self._priced(entry) for key, entry in described.items()}
        # What is known of a bundled model holds even when the user's catalogue leaves it out.
        self._facts = {key: entry.model_copy(update=_UNRANKED) for key, entry in (facts | described).items()}
        rank = {"intelligence_score": 1 if self.vendor.custom else 0}
        extra = [
            self._priced(entry.over(self._facts_of(entry.model_name))).model_copy(update=rank)
            for key, entry in listed.items()
            if key not in described
        ]
        self._index = ModelIndex([*described.values(), *extra])

        # A user's catalogue outlives its models: those that are gone stay on offer, but `auto` takes the others.
        def order(key: str) -> tuple[bool, bool, int, bool]:
            entry = described[key]
            return bool(entry.successor), key not in served, -entry.intelligence_score, self._runs_elsewhere(entry)

        on_offer = [described[key] for key in sorted(offered, key=order)]
        on_offer += [entry for entry in sorted(extra, key=self._runs_elsewhere) if not entry.successor]
        # Zen only logged CUSTOM_MODEL_NAME, so its sample value is still in the files of people who have other models.
        stale = self._preferred == _ZEN_SAMPLE_MODEL and live and loose(_ZEN_SAMPLE_MODEL) not in listed
        if self._preferred and not stale:
            first = self.entry(self._preferred)
            others = [entry.model_copy(update={"fast": False}) for entry in on_offer if entry is not first]
            on_offer = [first, *others]
        self.models = [self.model(entry) for entry in on_offer]
        # Whether a price may be missing for a model that `auto` or an alias may pick.
        has_newcomers = any(pair.heir not in known for pair in self._successions(known, listed))
        self.lacks_prices = has_newcomers or any(model.score and model.cost(1, 1) is None for model in self.models)

    def find(self, name: str) -> CatalogueEntry | None:
        """The entry for a name that is listed, or that the user chose as the default."""
        return self._index.get(name) or (self.entry(name) if name == self._preferred else None)

    def entry(self, name: str) -> CatalogueEntry:
        """The entry for any name. One is made up for an id that no list has, since it may still work."""
        if known := self._index.get(name):
            return known
        if facts := self._facts_of(name):
            keeps_spelling = self.vendor.deployments or loose(name) not in self._facts  # a deployment, or a snapshot
            return self._priced(facts.model_copy(update={"model_name": name}) if keeps_spelling else facts)
        # A variant such as `:nitro` is like its model, and llama.cpp answers to any name with the one that it has.
        alike = self._index.get(name.rpartition(":")[0]) if self.vendor.router else None
        if alike:
            name = f"{alike.model_name}:{name.rpartition(':')[2]}"
        elif self.vendor.custom and len(self.live) == 1 and not has_cloud_tag(name):
            alike = self.live[0]
        unknown = CatalogueEntry.model_construct(model_name=name, aliases=(), input_price=None, output_price=None)
        return self._priced(unknown.over(alike))

    def has_own_output_limit(self, name: str) -> bool:
        """Whether the user's catalogue gives this model's output limit."""
        return any(entry.max_output_tokens for entry in self._own or () if entry.model_name == name)

    def learn_window(self, name: str, window: int) -> None:
        """Remember the window that an overflow revealed."""
        self._windows[name] = window
        self.merge_live_models(self.live)

    def window(self, entry: CatalogueEntry) -> int:
        """The model's context window in tokens, or zero if it is unknown."""
        return min(filter(None, (entry.context_window, self._windows.get(entry.model_name))), default=0)

    def _for_today(self, entries: Sequence[CatalogueEntry]) -> dict[str, CatalogueEntry]:
        return {loose(entry.model_name): entry.on(self._moment.date()) for entry in entries}

    def _facts_of(self, name: str) -> CatalogueEntry | None:
        """What is known of this id, or else of the model that it is a dated snapshot of."""
        return self._facts.get(loose(name)) or self._facts.get(loose(undated(name)))

    def _priced(self, entry: CatalogueEntry) -> CatalogueEntry:
        """The entry, with the price list's figures where it has none."""
        if entry.prices or not self._price_list:
            return entry
        prices = self._price_list.at(entry.model_name, self._moment)
        prices = prices or self._price_list.at(undated(entry.model_name), self._moment)
        return entry.model_copy(update={name: value for name, value in prices or () if getattr(entry, name) is None})

    def _successions(self, bundled: dict[str, CatalogueEntry], listed: dict[str, CatalogueEntry]) -> list[Succession]:
        """The families whose aliases should move. A user's own aliases, and those of a user's server, never do."""
        has_families = self._own is None and (self.vendor.family or self.vendor.router)
        return successions(bundled, listed) if has_families else []

    def _follow_families(
        self, bundled: dict[str, CatalogueEntry], listed: dict[str, CatalogueEntry]
    ) -> dict[str, CatalogueEntry]:
        """The bundled entries, with each family's aliases on its newest listed member."""
        entries = dict(bundled)
        for holder, key in self._successions(bundled, listed):
            heir = bundled.get(key) or self._priced(newcomer(listed[key], bundled[holder]))
            if heir.prices or not self._has_budget:  # a budget refuses a model without a price
                entries[holder], entries[key] = hand_over(bundled[holder], heir)
        return entries

    def _runs_elsewhere(self, entry: CatalogueEntry) -> bool:
        """Whether a local server only passes this model's requests on."""
        if not self._local:
            return False
        return is_hosted_name(entry.model_name) if entry.runs_elsewhere is None else entry.runs_elsewhere

    def model(self, entry: CatalogueEntry) -> Model:
        """Turn an entry into a Model, working out how much prompt fits."""
        known = self.window(entry)
        elsewhere = self._runs_elsewhere(entry)
        guess = _GUESSED_CUSTOM_WINDOW if self.vendor.custom and not elsewhere else _GUESSED_WINDOW
        window = known or entry.max_input_tokens or guess
        room = window - min(entry.max_output_tokens or window, window // 4)
        return Model(
            provider=self.vendor.name,
            name=entry.model_name,
            input_tokens=min(room, entry.max_input_tokens or room),
            supports_images=entry.supports_images is not False,
            image_bytes=int(entry.max_image_size_mb * limits.MIB) or None,
            input_price=entry.input_price,
            output_price=entry.output_price,
            code_generation=entry.allow_code_generation,
            local=self._local and not elsewhere,
            aliases=entry.aliases,
            context_window=known or None,
            score=entry.intelligence_score,
            fast=entry.fast,
            successor=entry.successor,
            max_output_tokens=entry.max_output_tokens or None,
            cache_write_price=entry.cache_write_price,
            long_prompt=entry.surcharge,
        )


def _half_hour() -> datetime:
    """The start of this half hour. Prices change at midnight UTC, and off-peak ones at other such times."""
    return datetime.fromtimestamp(time.time() // _HALF_HOUR_SECONDS * _HALF_HOUR_SECONDS, UTC)


def _with_live_facts(bundled: CatalogueEntry, live: CatalogueEntry | None) -> CatalogueEntry:
    return live.over(bundled) if live else bundled


def _own_entry(entry: CatalogueEntry, live: CatalogueEntry | None, bundled: CatalogueEntry | None) -> CatalogueEntry:
    """Complete an entry of the user's. What it states wins, but a window cannot exceed the server's."""
    assumed = _ZEN_DEFAULTS | {"fast": bool(_SOUNDS_FAST.search(entry.model_name))}
    base = bundled.model_copy(update={"aliases": ()}) if bundled else entry.model_copy(update=assumed)
    base = _with_live_facts(base, live)
    windows = (entry.context_window, live.context_window if live else 0)
    window = min(filter(None, windows), default=base.context_window)
    return entry.over(base).model_copy(update={"context_window": window})
