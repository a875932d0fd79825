"""The way to an address: through which proxy, and trusting which certificate authorities.

An HTTP library reads these from the process's environment alone, and so would miss what `confer setup` stored.
"""

import ipaddress
import ssl
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx2

from conf.settings import Settings, without_placeholders
from foundation.errors import ConfigError
from providers.http.endpoint import nearness


def transport_for(url: str, settings: Settings) -> httpx2.AsyncHTTPTransport:
    """The transport for requests to a base URL. Raises ConfigError."""
    address = proxy_for(url, settings)
    has_tls_proxy = bool(address and address.startswith("https://"))
    tls = _tls(settings) if url.startswith("https://") or has_tls_proxy else unused_tls()
    try:
        proxy = httpx2.Proxy(address, ssl_context=tls if has_tls_proxy else None) if address else None
    except (ValueError, httpx2.InvalidURL):
        raise ConfigError(
            "The proxy's address cannot be used. Write HTTPS_PROXY, HTTP_PROXY or ALL_PROXY like http://proxy:3128 or "
            "socks5://proxy:1080, with any special characters of a password percent-encoded."
        ) from None  # the cause may show that password
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
    return httpx2.AsyncHTTPTransport(verify=tls, proxy=proxy, limits=limits)


def proxy_for(url: str, settings: Settings) -> str | None:
    """The address of the proxy for a URL, from the settings or else the system's. Loopback never has one."""
    target = urlsplit(url)
    host = target.hostname or ""
    is_loopback, _ = nearness(host)
    if is_loopback:
        return None
    proxies = without_placeholders(getproxies())
    for kind in (target.scheme, "all", "no"):
        if value := settings.variable(f"{kind}_proxy") or settings.variable(f"{kind}_proxy".upper()):
            proxies[kind] = value
    proxy = proxies.get(target.scheme) or proxies.get("all")
    if not proxy or any(_exempts(rule, host, target.port) for rule in proxies.get("no", "").split(",")):
        return None
    return proxy.replace("socks://", "socks5://") if "://" in proxy else f"http://{proxy}"  # GNOME writes socks://


def certificate_authorities(settings: Settings) -> Path | None:
    """The file or folder of certificates to trust in place of the system's, if one is set."""
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        if given := settings.variable(name):
            # A stored path must not start from the working directory, which a cloned repository controls.
            start = Path() if name in settings.environment else settings.folders.config
            return start / Path(given).expanduser()
    return None


def unused_tls() -> ssl.SSLContext:
    """A TLS context for a client that will open no TLS connection. It skips the slow loading of certificates."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _tls(settings: Settings) -> ssl.SSLContext:
    path = certificate_authorities(settings)
    try:
        if path is None:
            return httpx2.create_ssl_context()
        return ssl.create_default_context(capath=path) if path.is_dir() else ssl.create_default_context(cafile=path)
    except OSError as error:
        raise ConfigError(
            f"Cannot read certificates from {path or 'the system'} ({error}). "
            "Set SSL_CERT_FILE to the full path of a PEM file, or unset it."
        ) from error


def _exempts(rule: str, host: str, port: int | None) -> bool:
    """Whether an item of NO_PROXY covers a host. It may be `*`, a domain, an address or a range of addresses."""
    rule = rule.strip().lower().rpartition("://")[2].removeprefix("*.").lstrip(".")
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(rule.strip("[]"), strict=False)
    except ValueError:
        return rule == "*" or (
            bool(rule) and any(name.endswith(f".{rule}") for name in (f".{host}", f".{host}:{port}"))
        )
