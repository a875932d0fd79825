"""Where a configured vendor is, and the only headers that it may be sent."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from conf.settings import Settings
from foundation.errors import ConfigError
from providers.vendors import Deployments, Vendor

_LOCAL_SUFFIXES = (".local", ".internal", ".lan", ".localhost")


@dataclass(frozen=True)
class Endpoint:
    """A vendor's address and credentials, as the user configured them."""

    vendor: Vendor
    url: str
    other_url: str | None  # tried after a 404, since people write a base URL with and without /v1
    variable: str  # the one that sets `url`
    key: str | None = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    query: Mapping[str, str]
    by_deployment: bool  # Azure's classic scheme, with the model in the path
    local: bool

    @property
    def address(self) -> str:
        """The URL as it may be shown: without a user, password or query."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def locate(vendor: Vendor, settings: Settings) -> Endpoint:
    """Work out a vendor's endpoint from the settings. Raises ConfigError."""
    variable = next(filter(settings.variable, vendor.url_variables), vendor.url_variables[0])
    given = settings.variable(variable) or vendor.url or ""
    try:
        parts = urlsplit(given if "://" in given else f"//{given}")
        usable = parts.hostname and parts.port != 0 and parts.scheme in ("", "http", "https") and " " not in given
    except ValueError:
        usable = False
    if not usable:
        raise ConfigError(f"{variable} is not an HTTP address. Write it like http://localhost:11434/v1.")
    _, local = nearness(parts.hostname or "")
    origin = f"{parts.scheme or ('http' if local else 'https')}://{parts.netloc}"
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    query = dict(parse_qsl(parts.query))
    version = None
    other = None
    if vendor.deployments:
        version = _deployment_version(vendor.deployments, settings, path)
        path = path.partition("/openai")[0] + ("/openai" if version else "/openai/v1")
        query = {"api-version": version} if version else {}
    elif vendor.sdk_adds_version:
        path = path.removesuffix("/v1").removesuffix("/v1beta")
    elif not path:
        path = "/v1"
        other = origin
    elif not path.endswith("/v1"):
        other = f"{origin}{path}/v1"
    key = settings.variable(vendor.key_variable)
    headers = _headers(vendor, settings, key)
    return Endpoint(vendor, origin + path, other, variable, key, headers, query, bool(version), local)


def _deployment_version(deployments: Deployments, settings: Settings, path: str) -> str | None:
    """The API version for the classic scheme, or None if the v1 API is to be used."""
    version = settings.variable(deployments.version_variable)
    if deployments.default_version:
        return version or deployments.default_version
    return None if path.endswith("/v1") or version in ("v1", "preview") else version


def nearness(host: str) -> tuple[bool, bool]:
    """Whether the host is this machine, and whether it is on the user's own network."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost", "." not in host or host.endswith(_LOCAL_SUFFIXES)
    return address.is_loopback or address.is_unspecified, not address.is_global


def _headers(vendor: Vendor, settings: Settings, key: str | None) -> dict[str, str]:
    wanted = [(header, name, settings.variable(name)) for header, name in vendor.header_variables.items()]
    if key:
        value = f"Bearer {key}" if vendor.key_header == "Authorization" else key
        wanted.append((vendor.key_header, vendor.key_variable, value))
    for line in (settings.variable(vendor.headers_variable) or "").splitlines():
        header, _, value = line.partition(":")
        wanted.append((header.strip(), vendor.headers_variable, value.strip()))
    for header, name, text in wanted:
        if text and not ((header + text).isascii() and (header + text).isprintable()):
            raise ConfigError(f"{name} holds a character that an HTTP header cannot carry. Paste it again.")
    return {header: text for header, _, text in wanted if text}
