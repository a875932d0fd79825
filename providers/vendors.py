"""The vendors that Confer knows. A new OpenAI-compatible one is a row here and a catalogue in conf/."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Final, Literal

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


_GOOGLE = Vendor(
    name="google",
    title="Google Gemini",
    key_variable="GEMINI_API_KEY",
    url_variables=("GEMINI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"),
    url="https://generativelanguage.googleapis.com",
    wire="gemini",
    key_header="x-goog-api-key",
    catalogue="gemini",
    catalogue_variable="GEMINI_MODELS_CONFIG_PATH",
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
    Vendor(
        name="openai",
        title="OpenAI",
        key_variable="OPENAI_API_KEY",
        url_variables=("OPENAI_BASE_URL",),
        url="https://api.openai.com/v1",
        wire="responses",
        header_variables={"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"},
        catalogue="openai",
        catalogue_variable="OPENAI_MODELS_CONFIG_PATH",
        allowed_variable="OPENAI_ALLOWED_MODELS",
        family=r"(?:chat)?gpt-(?!oss)|o\d",
    ),
    Vendor(
        name="anthropic",
        title="Anthropic",
        key_variable="ANTHROPIC_API_KEY",
        url_variables=("ANTHROPIC_BASE_URL",),
        url="https://api.anthropic.com",
        wire="anthropic",
        catalogue="anthropic",
        catalogue_variable="ANTHROPIC_MODELS_CONFIG_PATH",
        allowed_variable="ANTHROPIC_ALLOWED_MODELS",
        family="claude-",
    ),
    Vendor(
        name="azure",
        title="Azure OpenAI",
        key_variable="AZURE_OPENAI_API_KEY",
        url_variables=("AZURE_OPENAI_ENDPOINT",),
        key_header="api-key",
        catalogue_variable="AZURE_MODELS_CONFIG_PATH",
        allowed_variable="AZURE_OPENAI_ALLOWED_MODELS",
    ),
    Vendor(
        name="xai",
        title="xAI",
        key_variable="XAI_API_KEY",
        url_variables=("XAI_BASE_URL",),
        url="https://api.x.ai/v1",
        catalogue="xai",
        catalogue_variable="XAI_MODELS_CONFIG_PATH",
        allowed_variable="XAI_ALLOWED_MODELS",
        family="grok-",
    ),
    Vendor(
        name="dial",
        title="DIAL",
        key_variable="DIAL_API_KEY",
        url_variables=("DIAL_API_HOST",),
        url="https://core.dialx.ai",
        key_header="api-key",
        catalogue="dial",
        catalogue_variable="DIAL_MODELS_CONFIG_PATH",
        allowed_variable="DIAL_ALLOWED_MODELS",
    ),
    Vendor(
        name="custom",
        title="Local or custom server",
        key_variable="CUSTOM_API_KEY",
        url_variables=("CUSTOM_API_URL",),
        catalogue="custom",
        catalogue_variable="CUSTOM_MODELS_CONFIG_PATH",
        allowed_variable="CUSTOM_ALLOWED_MODELS",
        model_variable="CUSTOM_MODEL_NAME",
        custom=True,
    ),
    Vendor(
        name="openrouter",
        title="OpenRouter",
        key_variable="OPENROUTER_API_KEY",
        url_variables=("OPENROUTER_BASE_URL",),
        url="https://openrouter.ai/api/v1",
        header_variables={"HTTP-Referer": "OPENROUTER_REFERER", "X-Title": "OPENROUTER_TITLE"},
        catalogue="openrouter",
        catalogue_variable="OPENROUTER_MODELS_CONFIG_PATH",
        allowed_variable="OPENROUTER_ALLOWED_MODELS",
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
