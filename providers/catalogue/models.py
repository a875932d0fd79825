"""All that is known of one provider's models: the bundled catalogue, under the live list, under the user's file."""

import re
from collections.abc import Sequence

from conf import limits
from conf.settings import Settings
from providers.catalogue.entries import CatalogueEntry, ModelIndex, bundled_entries, own_entries
from providers.catalogue.names import has_cloud_tag, is_hosted_name, loose
from providers.types import Model
from providers.vendors import Vendor

_GUESSED_WINDOW = 128_000
_GUESSED_CUSTOM_WINDOW = 32_000
_UNRANKED = {"aliases": (), "fast": False}
_SOUNDS_FAST = re.compile(r"\b(?:flash|mini|haiku|fast)\b")  # Zen's catalogues have no `fast`
_ZEN_SAMPLE_MODEL = "llama3.2"
_ZEN_DEFAULTS = {"supports_extended_thinking": False, "supports_json_mode": False, "supports_images": False}


class ModelCatalogue:
    """One vendor's models, merged from every source. `models` lists those on offer, in `auto`'s order."""

    def __init__(self, vendor: Vendor, settings: Settings, *, on_own_network: bool) -> None:
        """Read the bundled catalogue and the user's. Blocks."""
        self.vendor = vendor
        self._local = on_own_network and vendor.custom
        self._bundled = bundled_entries(vendor)
        self._own = own_entries(vendor, settings)
        self._preferred = settings.variable(vendor.model_variable or "")
        self._windows: dict[str, int] = {}  # as overflows revealed them
        self.merge_live_models(())

    def merge_live_models(self, live: Sequence[CatalogueEntry]) -> None:
        """Rebuild the index and `models` with the entries that the vendor itself lists."""
        self.live = live
        listed = {loose(entry.model_name): entry for entry in live}
        known = {loose(entry.model_name): entry for entry in self._bundled}
        if self._own is None:
            described = {key: _with_live_facts(entry, listed.get(key)) for key, entry in known.items()}
            current = (key for key, entry in described.items() if not entry.successor)
            offered = [key for key in current if key in listed or not live]
        else:
            own = {loose(entry.model_name): entry for entry in self._own}
            described = {key: _own_entry(entry, listed.get(key), known.get(key)) for key, entry in own.items()}
            offered = list(described)
        # What is known of a bundled model holds even when the user's catalogue leaves it out.
        self._facts = {key: entry.model_copy(update=_UNRANKED) for key, entry in known.items()}
        rank = {"intelligence_score": 1 if self.vendor.custom else 0}
        extra = [
            entry.over(self._facts.get(key)).model_copy(update=rank)
            for key, entry in listed.items()
            if key not in described
        ]
        self._index = ModelIndex([*described.values(), *extra])

        # A user's catalogue outlives its models: those that are gone stay on offer, but `auto` takes the others.
        def order(key: str) -> tuple[bool, bool, int, bool]:
            entry = described[key]
            return bool(entry.successor), key not in listed, -entry.intelligence_score, self._runs_elsewhere(entry)

        on_offer = [described[key] for key in sorted(offered, key=order)]
        on_offer += [entry for entry in sorted(extra, key=self._runs_elsewhere) if not entry.successor]
        # Zen only logged CUSTOM_MODEL_NAME, so its sample value is still in the files of people who have other models.
        stale = self._preferred == _ZEN_SAMPLE_MODEL and live and loose(_ZEN_SAMPLE_MODEL) not in listed
        if self._preferred and not stale:
            first = self.entry(self._preferred)
            others = [entry.model_copy(update={"fast": False}) for entry in on_offer if entry is not first]
            on_offer = [first, *others]
        self.models = [self.model(entry) for entry in on_offer]

    def find(self, name: str) -> CatalogueEntry | None:
        """The entry for a name that is listed, or that the user chose as the default."""
        return self._index.get(name) or (self.entry(name) if name == self._preferred else None)

    def entry(self, name: str) -> CatalogueEntry:
        """The entry for any name. One is made up for an id that no list has, since it may still work."""
        if known := self._index.get(name) or self._facts.get(loose(name)):
            return known
        # A variant such as `:nitro` is like its model, and llama.cpp answers to any name with the one that it has.
        alike = self._index.get(name.rpartition(":")[0]) if self.vendor.router else None
        if alike:
            name = f"{alike.model_name}:{name.rpartition(':')[2]}"
        elif self.vendor.custom and len(self.live) == 1 and not has_cloud_tag(name):
            alike = self.live[0]
        unknown = CatalogueEntry.model_construct(model_name=name, aliases=(), input_price=None, output_price=None)
        return unknown.over(alike)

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
