"""The vendors that Confer knows. A new OpenAI-compatible one is a row here and a catalogue in conf/."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal, NamedTuple

from conf.settings import Settings

WireName = Literal["chat", "responses", "gemini", "anthropic", "ollama"]
LimitField = Literal["max_tokens", "max_completion_tokens"]

NAMED_ENDPOINT_PRIORITY: Final = 90
PLUGIN_PRIORITY: Final = 100  # also of the command-line models, which come after the plugins

_NAMED_URL = re.compile(r"CONFER_ENDPOINT_([A-Z0-9_]+)_URL")


class Deployments(NamedTuple):
    """Azure's way of addressing models: under /openai, by deployment and API version unless the v1 API is used."""

    version_variable: str
    default_version: str | None = None  # set for a vendor that has no v1 API


@dataclass(frozen=True, kw_only=True)
class Vendor:
    """One row of the table: how a vendor is configured, and each way in which it differs from the others.

    Code elsewhere asks these fields, and never which vendor it is.
    """

    name: str  # the prefix in `provider/model`
    title: str
    priority: int  # a name that several providers have goes to the one with the lowest
    custom: bool = False  # the user's own server, which may need no key

    # Configuration
    key_variable: str
    url_variables: tuple[str, ...]  # the first that is set wins
    url: str | None = None  # without one, the user must give it
    catalogue: str | None = None  # the stem of its file in conf/
    borrowed_catalogue: str | None = None  # another vendor's, which describes its models but does not offer them
    price_list: str | None = None  # its id in genai-prices; a custom server is looked up by its address
    catalogue_variable: str
    allowed_variable: str
    model_variable: str | None = None  # names the model that `auto` picks
    switch_variables: tuple[str, ...] = ()  # any of them set to true switches it on without a key
    project_variable: str | None = None  # names the Google Cloud project, for a vendor that runs on Vertex AI

    # Names of models
    other_prefixes: tuple[str, ...] = ()
    family: str | None = None  # matches ids that are this vendor's although no list has them yet
    maker: str | None = None  # whose models it serves, if not its own
    router: bool = False  # it serves many makers' models, as `maker/model` or `maker/model:variant`
    variants: tuple[str, ...] = ()
    on_routers: bool = False  # routers use its name as a maker's, so they can serve `name/model` in its place
    lists_models: bool = True  # if not, asking for its models only tests the credentials

    # Address and headers
    wire: WireName = "chat"
    key_header: str = "Authorization"
    header_variables: Mapping[str, str] = field(default_factory=dict)
    sdk_headers: tuple[str, ...] = ()  # those of its SDK's own headers that are let through
    sdk_adds_version: bool = False  # to the path, so the base URL must not end in one
    deployments: Deployments | None = None
    key_route: str | None = None  # tests the key, where the list of models is public

    # Requests
    requires_output_limit: bool = False
    takes_thinking_budget: bool = False  # a number of tokens, for a model that has no levels of effort
    refuses_temperature: bool = False  # on every model
    tokens_per_request: int | None = None  # of output; a longer answer must be asked for, and goes on in a new request

    # Its dialect of Chat Completions
    limit_field: LimitField = "max_tokens"
    cache_key_field: str | None = None  # keeps a thread's requests on one prompt cache
    cache_key_header: str | None = None  # the same, as a header; `sdk_headers` must let it through
    nests_effort: bool = False  # it takes `reasoning: {effort}` instead of `reasoning_effort`
    cache_opt_in_prefixes: tuple[str, ...] = ()  # of the models that cache only if sent `cache_control`

    @property
    def headers_variable(self) -> str:
        """The variable for further headers, a `Name: value` to a line, as the OpenAI and Anthropic SDKs read them."""
        return self.key_variable.removesuffix("_KEY").removesuffix("_API") + "_CUSTOM_HEADERS"

    @property
    def required_variables(self) -> tuple[str, ...]:
        """The variables that a user is told to set in order to switch it on."""
        if self.project_variable:
            return self.switch_variables[0], self.project_variable
        if self.custom:
            return (self.url_variables[0],)
        return (self.key_variable,) if self.url else (self.key_variable, self.url_variables[0])

    @property
    def needs_only_key(self) -> bool:
        return self.required_variables == (self.key_variable,)

    @property
    def needs(self) -> str:
        """`required_variables` as words for a message."""
        return " and ".join(
            f"{name}=true" if name in self.switch_variables else name for name in self.required_variables
        )

    def resembles(self, model: str) -> bool:
        """Whether this looks like the id of one of its models."""
        return bool(self.family and re.match(self.family, model, re.IGNORECASE))

    def enabled(self, settings: Settings) -> bool:
        """Whether the user has switched it on."""
        if not self.url:
            return all(map(settings.variable, self.required_variables))
        switched_on = any((settings.variable(name) or "").lower() in ("true", "1") for name in self.switch_variables)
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
    priority=10,
    url_variables=("GEMINI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"),
    url="https://generativelanguage.googleapis.com",
    allowed_variable="GOOGLE_ALLOWED_MODELS",
    price_list="google",
    other_prefixes=("gemini",),
    family="gemini-",
    on_routers=True,
    wire="gemini",
    key_header="x-goog-api-key",
    sdk_adds_version=True,
    takes_thinking_budget=True,
    tokens_per_request=65_536,
)

VENDORS: Final = (
    _GOOGLE,
    replace(
        _GOOGLE,
        name="vertex",
        title="Gemini on Vertex AI",
        priority=20,
        key_variable="CONFER_VERTEX_API_KEY",
        url_variables=("GOOGLE_VERTEX_BASE_URL",),
        url="https://aiplatform.googleapis.com",
        switch_variables=("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"),
        project_variable="GOOGLE_CLOUD_PROJECT",
        other_prefixes=(),
        maker="google",
        on_routers=False,
        lists_models=False,
        sdk_headers=("authorization", "x-goog-user-project"),
    ),
    _vendor(
        "openai",
        "OpenAI",
        priority=30,
        url="https://api.openai.com/v1",
        price_list="openai",
        family=r"(?:chat)?gpt-(?!oss)|o\d",
        on_routers=True,
        wire="responses",
        header_variables={"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"},
        limit_field="max_completion_tokens",
        cache_key_field="prompt_cache_key",
    ),
    _vendor(
        "anthropic",
        "Anthropic",
        priority=40,
        url="https://api.anthropic.com",
        price_list="anthropic",
        family="claude-",
        on_routers=True,
        wire="anthropic",
        sdk_headers=("anthropic-version",),
        sdk_adds_version=True,
        requires_output_limit=True,
        takes_thinking_budget=True,
        refuses_temperature=True,
    ),
    _vendor(
        "azure",
        "Azure OpenAI",
        "AZURE_OPENAI",
        priority=50,
        url_variables=("AZURE_OPENAI_ENDPOINT",),
        catalogue=None,
        borrowed_catalogue="openai",
        price_list="azure",
        catalogue_variable="AZURE_MODELS_CONFIG_PATH",
        maker="openai",
        lists_models=False,  # it lists what could be deployed, not what is
        key_header="api-key",
        deployments=Deployments("AZURE_OPENAI_API_VERSION"),
        limit_field="max_completion_tokens",
    ),
    _vendor(
        "xai",
        "xAI",
        priority=60,
        url="https://api.x.ai/v1",
        price_list="x-ai",
        family="grok-",
        wire="responses",
        sdk_headers=("x-grok-conv-id",),
        cache_key_header="x-grok-conv-id",
    ),
    _vendor(
        "dial",
        "DIAL",
        priority=70,
        url_variables=("DIAL_API_HOST",),
        url="https://core.dialx.ai",
        key_header="api-key",
        deployments=Deployments("DIAL_API_VERSION", default_version="2024-12-01-preview"),
    ),
    _vendor(
        "custom",
        "Local or custom server",
        priority=80,
        custom=True,
        url_variables=("CUSTOM_API_URL",),
        model_variable="CUSTOM_MODEL_NAME",
    ),
    _vendor(
        "openrouter",
        "OpenRouter",
        priority=110,  # last, since it has nearly every name
        url="https://openrouter.ai/api/v1",
        key_route="/key",
        router=True,
        variants=("free", "nitro", "floor", "online", "thinking", "extended", "exacto", "beta"),
        header_variables={"HTTP-Referer": "OPENROUTER_REFERER", "X-Title": "OPENROUTER_TITLE"},
        cache_key_field="session_id",
        nests_effort=True,
        cache_opt_in_prefixes=("anthropic/",),
    ),
)


def configured_vendors(settings: Settings) -> list[Vendor]:
    """The vendors that are switched on and the user's named endpoints, in order of priority."""
    matches = map(_NAMED_URL.fullmatch, sorted(settings.variables))
    named = [_named_endpoint(match[1]) for match in matches if match]
    taken = {vendor.name for vendor in named}
    built_in = [vendor for vendor in VENDORS if vendor.enabled(settings) and vendor.name not in taken]
    return sorted([*built_in, *named], key=lambda vendor: vendor.priority)


def _named_endpoint(name: str) -> Vendor:
    """The row for `CONFER_ENDPOINT_<name>_URL`. One named after an OpenAI-style vendor has that vendor's quirks."""
    prefix = f"CONFER_ENDPOINT_{name}"
    own: dict[str, Any] = {
        "name": name.lower(),
        "title": name.lower(),
        "custom": True,
        "key_variable": f"{prefix}_KEY",
        "url_variables": (f"{prefix}_URL",),
        "url": None,
        "catalogue": None,
        "borrowed_catalogue": None,
        "price_list": None,
        "catalogue_variable": f"{prefix}_MODELS_CONFIG_PATH",
        "allowed_variable": f"{prefix}_ALLOWED_MODELS",
        "model_variable": f"{prefix}_MODEL_NAME",
        "family": None,
        "wire": "chat",
        "key_header": "Authorization",
        "header_variables": {},
    }
    for vendor in VENDORS:
        if vendor.name == name.lower() and vendor.wire in ("chat", "responses"):
            return replace(vendor, priority=max(vendor.priority, NAMED_ENDPOINT_PRIORITY), **own)
    return Vendor(priority=NAMED_ENDPOINT_PRIORITY, **own)
