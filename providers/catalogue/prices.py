"""Prices from the genai-prices package, with their dates. Importing it is slow, so only a missing price does that."""

import re
from datetime import UTC, date, datetime, time
from decimal import Decimal

from genai_prices import data, types

from providers.catalogue.entries import ChangingFacts, LongPrompt


class PriceList:
    """One provider's published prices. It is empty for a provider that genai-prices does not know."""

    def __init__(self, name: str | None, url: str = "") -> None:
        """Find the provider by its id in genai-prices, or else by its address."""
        found = (each for each in data.providers if (each.id == name if name else _is_at(each, url)))
        self._provider = next(found, None)

    def at(self, model: str, moment: datetime) -> ChangingFacts | None:
        """A model's prices at that moment, if both the input's and the output's are known."""
        listed = self._find(model)
        prices = listed.get_prices(moment) if listed else None
        if prices is None or prices.input_mtok is None or prices.output_mtok is None:
            return None
        return ChangingFacts(
            input_price=_base(prices.input_mtok),
            output_price=_base(prices.output_mtok),
            cached_price=_base(prices.cache_read_mtok),
            cache_write_price=_base(prices.cache_write_mtok),
            long_prompt=_long_prompt(prices.input_mtok, prices.output_mtok),
        )

    def schedule(self, model: str, today: date) -> dict[date, ChangingFacts]:
        """A model's prices today, and from each later day on which they are announced to change."""
        listed = self._find(model)
        conditions = [each.constraint for each in listed.prices] if listed and isinstance(listed.prices, list) else []
        starts = [each.start_date for each in conditions if isinstance(each, types.StartDateConstraint)]
        days = [today, *sorted(day for day in starts if day > today)]
        prices = {day: self.at(model, datetime.combine(day, time(), UTC)) for day in days}
        return {day: found for day, found in prices.items() if found}

    def _find(self, model: str) -> types.ModelInfo | None:
        return self._provider.find_model(model, all_providers=data.providers) if self._provider else None


def _is_at(provider: types.Provider, url: str) -> bool:
    return bool(re.match(provider.api_pattern, url))


def _base(price: Decimal | types.TieredPrices | None) -> float | None:
    if price is None:
        return None
    return float(price.base if isinstance(price, types.TieredPrices) else price)


def _long_prompt(*prices: Decimal | types.TieredPrices) -> LongPrompt | None:
    """The surcharge for the input's and the output's price. Several tiers become one: the dearest, from the first."""
    starts = []
    factors = []
    for price in prices:
        if isinstance(price, types.TieredPrices) and price.tiers and price.base:
            starts.append(price.tiers[0].start)
            factors.append(float(max(tier.price for tier in price.tiers) / price.base))
        else:
            factors.append(1)
    return LongPrompt(above_tokens=min(starts), input_factor=factors[0], output_factor=factors[1]) if starts else None
