"""Keeps a family's aliases, such as `opus`, on the newest member that the provider lists."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from providers.catalogue.entries import CatalogueEntry, ChangingFacts
from providers.catalogue.names import undated

# A minor version has one digit: grok-4.20 is older than grok-4.7.
_VERSION = re.compile(r"(?<=-)v?(\d{1,2})(?:[-.](\d))?(?=-|$)")


class Succession(NamedTuple):
    """The bundled model that holds a family's aliases, and the listed one that should."""

    holder: str
    heir: str


def family_and_version(name: str) -> tuple[str, tuple[int, int]]:
    """`claude-opus-*` and (5, 6) for `claude-opus-5-6`. A name without a version is a family of its own."""
    name = undated(name)
    found = _VERSION.search(name)
    if not found:
        return name, (0, 0)
    return f"{name[: found.start()]}*{name[found.end() :]}", (int(found[1]), int(found[2] or 0))


def successions(bundled: Mapping[str, CatalogueEntry], listed: Mapping[str, CatalogueEntry]) -> list[Succession]:
    """The families whose newest listed member is not their newest bundled one. The results are keys of these maps."""
    current = {key: entry for key, entry in bundled.items() if not entry.successor}
    holders = _newest(current.items())
    found = []
    not_retired = [(key, entry) for key, entry in listed.items() if key in current or key not in bundled]
    for family, heir in _newest(not_retired).items():
        holder = holders.get(family)
        if holder is None or not _family_aliases(bundled[holder]):
            continue
        _, held = family_and_version(bundled[holder].model_name)
        _, offered = family_and_version(listed[heir].model_name)
        # An older model that the catalogue does not describe may lack what the family has now.
        if offered > held or (offered < held and heir in current):
            found.append(Succession(holder, heir))
    return found


def newcomer(listed: CatalogueEntry, holder: CatalogueEntry) -> CatalogueEntry:
    """The entry for a new member of a family. It is taken to rank and work like the last, but not to cost the same."""
    return listed.over(holder.model_copy(update=dict(ChangingFacts()) | {"aliases": ()}))


def hand_over(holder: CatalogueEntry, heir: CatalogueEntry) -> tuple[CatalogueEntry, CatalogueEntry]:
    """Both entries, once the family's aliases and its place as the quick model have gone to the heir."""
    moved = _family_aliases(holder)
    kept = tuple(alias for alias in holder.aliases if alias not in moved)
    lower_score = max(holder.intelligence_score - 1, 1)
    return (
        holder.model_copy(update={"aliases": kept, "fast": False, "intelligence_score": lower_score}),
        heir.model_copy(update={"aliases": (*moved, *heir.aliases), "fast": holder.fast or heir.fast}),
    )


def _family_aliases(entry: CatalogueEntry) -> list[str]:
    """The aliases that name no version. `gpt6` must not come to mean GPT-7."""
    return [alias for alias in entry.aliases if not re.search(r"\d", alias)]


def _newest(entries: Iterable[tuple[str, CatalogueEntry]]) -> dict[str, str]:
    """The key of each family's newest member. An id without a date beats its snapshots."""

    def age(item: tuple[str, CatalogueEntry]) -> tuple[tuple[int, int], bool, str]:
        name = item[1].model_name
        return family_and_version(name)[1], name == undated(name), name

    return {family_and_version(entry.model_name)[0]: key for key, entry in sorted(entries, key=age)}
