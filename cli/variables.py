"""The variables that Confer knows, for telling a mistake from a setting."""

from collections.abc import Mapping
from typing import Final

from conf.settings import RawSettings, Settings
from foundation.errors import ConfigError
from providers.vendors import VENDORS

_OWN: Final = frozenset(str(f.validation_alias) for f in Settings.model_fields.values() if f.validation_alias)
_PROVIDERS: Final = frozenset(
    name
    for vendor in VENDORS
    for name in (
        *(vendor.key_variable, vendor.catalogue_variable, vendor.allowed_variable, vendor.model_variable),
        *(*vendor.url_variables, *vendor.header_variables.values(), *vendor.required_variables),
    )
    if name
)


def sets_up_a_provider(name: str) -> bool:
    return name in _PROVIDERS or name.startswith("CONFER_ENDPOINT_")


def is_setting(name: str) -> bool:
    return name in _OWN or sets_up_a_provider(name)


def intended_variable(name: str) -> str | None:
    """The variable that this one is probably a misspelling of."""
    from rapidfuzz.distance import OSA

    known = _OWN | _PROVIDERS | {"CONFER_HOME", "CONFER_ENV_FILE"}
    closest = min(sorted(known), key=lambda candidate: OSA.distance(name.upper(), candidate))
    # Two letters are all that tell some vendors' variables apart.
    return closest if name not in known and OSA.distance(name.upper(), closest) <= 1 else None


def invalid_values(sources: RawSettings, variables: Mapping[str, str]) -> dict[str, str]:
    """What is wrong with each variable, taken alone."""
    faults = {}
    for name in sorted(_OWN & variables.keys()):
        try:
            sources._replace(variables={name: variables[name]}).settings()
        except ConfigError as error:
            faults[name] = str(error)
    return faults
