"""The vendors that Confer knows. A new OpenAI-compatible one is a row here and a catalogue in conf/."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal

from conf.settings import Settings

WireName = Literal["chat", "responses", "gemini", "anthropic", "ollama"]

_NAMED_URL = re.compile(r"CONFER_ENDPOINT_([A-Z0-9_]+)_URL")


@dataclass(frozen=True, kw_only=True)
class Vendor:
    name: str  # the prefix in `provider/model`
    title: str
    key_variable: str
    url_variables: tuple[str, ...]  # the first that is set wins
    url: str | None = None  # without one, the user must give it
    wire: WireName = "chat"
    key_header: str = "Authorization"
    header_variables: Mapping[str, str] = field(default_factory=dict)
    catalogue: str | None = None  # the stem of its file in conf/
    catalogue_variable: str
    allowed_variable: str
    model_variable: str | None = None  # names the model that `auto` picks
    family: str | None = None  # matches ids that are this vendor's although no list has them yet
    custom: bool = False  # the user's own server, which may need no key

    @property
    def headers_variable(self) -> str:
        """Holds further headers, a `Name: value` to a line, as the OpenAI and Anthropic SDKs read them."""
        return self.key_variable.removesuffix("_KEY").removesuffix("_API") + "_CUSTOM_HEADERS"

    @property
    def needs(self) -> str:
        """The variables that switch it on."""
        if self.name == "vertex":
            return "GOOGLE_GENAI_USE_VERTEXAI=true and GOOGLE_CLOUD_PROJECT"
        if self.custom:
            return self.url_variables[0]
        return self.key_variable if self.url else f"{self.key_variable} and {self.url_variables[0]}"

    def resembles(self, model: str) -> bool:
        return bool(self.family and re.match(self.family, model, re.IGNORECASE))

    def enabled(self, settings: Settings) -> bool:
        if not self.url:
            return bool(
                settings.variable(self.url_variables[0]) and (self.custom or settings.variable(self.key_variable))
            )
        switches = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE") if self.name == "vertex" else ()
        switched_on = any((settings.variable(name) or "").lower() in ("true", "1") for name in switches)
        return switched_on or bool(settings.variable(self.key_variable))


def _vendor(name: str, title: str, prefix: str = "", **unusual: Any) -> Vendor:
    """A vendor whose variables start with its name, or with `prefix`."""
    prefix = prefix or name.upper()
    usual: dict[str, Any] = {
        "key_variable": f"{prefix}_API_KEY",
        "url_variables": (f"{prefix}_BASE_URL",),
        "catalogue": prefix.lower(),
        "catalogue_variable": f"{prefix}_MODELS_CONFIG_PATH",
        "allowed_variable": f"{prefix}_ALLOWED_MODELS",
    }
    return Vendor(name=name, title=title, **usual | unusual)


_GOOGLE = _vendor(
    "google",
    "Google Gemini",
    "GEMINI",
    url_variables=("GEMINI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"),
    url="https://generativelanguage.googleapis.com",
    wire="gemini",
    key_header="x-goog-api-key",
    allowed_variable="GOOGLE_ALLOWED_MODELS",
    family="gemini-",
)

# In order of priority: native, custom, OpenRouter.
VENDORS: Final = (
    _GOOGLE,
    replace(
        _GOOGLE,
        name="vertex",
        title="Gemini on Vertex AI",
        key_variable="CONFER_VERTEX_API_KEY",
        url_variables=("GOOGLE_VERTEX_BASE_URL",),
        url="https://aiplatform.googleapis.com",
    ),
    _vendor(
        "openai",
        "OpenAI",
        url="https://api.openai.com/v1",
        wire="responses",
        header_variables={"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"},
        family=r"(?:chat)?gpt-(?!oss)|o\d",
    ),
    _vendor("anthropic", "Anthropic", url="https://api.anthropic.com", wire="anthropic", family="claude-"),
    _vendor(
        "azure",
        "Azure OpenAI",
        "AZURE_OPENAI",
        url_variables=("AZURE_OPENAI_ENDPOINT",),
        key_header="api-key",
        catalogue=None,
        catalogue_variable="AZURE_MODELS_CONFIG_PATH",
    ),
    _vendor("xai", "xAI", url="https://api.x.ai/v1", family="grok-"),
    _vendor("dial", "DIAL", url_variables=("DIAL_API_HOST",), url="https://core.dialx.ai", key_header="api-key"),
    _vendor(
        "custom",
        "Local or custom server",
        url_variables=("CUSTOM_API_URL",),
        model_variable="CUSTOM_MODEL_NAME",
        custom=True,
    ),
    _vendor(
        "openrouter",
        "OpenRouter",
        url="https://openrouter.ai/api/v1",
        header_variables={"HTTP-Referer": "OPENROUTER_REFERER", "X-Title": "OPENROUTER_TITLE"},
    ),
)


def configured_vendors(settings: Settings) -> list[Vendor]:
    """The vendors that are switched on and the user's named endpoints, in order of priority."""
    named = [_named(match[1]) for match in map(_NAMED_URL.fullmatch, sorted(settings.variables)) if match]
    taken = {vendor.name for vendor in named}
    built_in = [vendor for vendor in VENDORS if vendor.enabled(settings) and vendor.name not in taken]
    return sorted([*built_in, *named], key=lambda vendor: vendor.name == "openrouter")


def _named(name: str) -> Vendor:
    prefix = f"CONFER_ENDPOINT_{name}"
    return Vendor(
        name=name.lower(),
        title=name.lower(),
        key_variable=f"{prefix}_KEY",
        url_variables=(f"{prefix}_URL",),
        catalogue_variable=f"{prefix}_MODELS_CONFIG_PATH",
        allowed_variable=f"{prefix}_ALLOWED_MODELS",
        model_variable=f"{prefix}_MODEL_NAME",
        custom=True,
    )
