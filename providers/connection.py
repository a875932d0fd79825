"""One endpoint's HTTP client. Every request passes through it, whichever SDK built it."""

from typing import Any

import httpx2

from conf.errors import ConfigError
from conf.settings import Settings
from conf.version import __version__
from providers.endpoint import Endpoint

_FRAMING = ("content-length", "content-type", "transfer-encoding")
# The openai SDK adds OPENAI_* headers from the process's environment to a request for any address.
_SDK_HEADERS = {"anthropic": ("anthropic-version",), "vertex": ("authorization", "x-goog-user-project")}


class Connection(httpx2.AsyncClient):
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self.endpoint = endpoint
        self.silence_seconds = settings.read_seconds or (1800 if endpoint.local else 600)
        self._other_url = endpoint.other_url
        self._prefer_other = False
        self._kept = _FRAMING + _SDK_HEADERS.get(endpoint.vendor.name, ())
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
        timeout = httpx2.Timeout(
            connect=settings.connect_seconds,
            read=self.silence_seconds,
            write=settings.write_seconds,
            pool=settings.pool_seconds,
        )
        try:
            # With a transport of its own, a client ignores the proxy variables.
            direct = httpx2.AsyncHTTPTransport(limits=limits) if endpoint.loopback else None
            super().__init__(timeout=timeout, limits=limits, transport=direct)
        except (ImportError, ValueError, OSError, httpx2.InvalidURL) as error:
            raise ConfigError(f"Cannot prepare a connection: {error} Check the proxy and SSL variables.") from error

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """Send only this endpoint's headers, and never follow a redirect with them."""
        headers = httpx2.Headers({"host": request.url.netloc.decode(), "user-agent": f"confer/{__version__}"})
        headers.update({name: request.headers[name] for name in self._kept if name in request.headers})
        headers.update(self.endpoint.headers)
        request.headers = headers
        request.extensions["timeout"] = self.timeout.as_dict()
        if self.endpoint.query:
            request.url = request.url.copy_merge_params(self.endpoint.query)
        options["follow_redirects"] = False
        response = None if self._prefer_other else await super().send(request, **options)
        if response and not (response.status_code == 404 and self._other_url):
            return response
        return await self._send_elsewhere(request, response, options)

    async def _send_elsewhere(
        self, request: httpx2.Request, missed: httpx2.Response | None, options: dict[str, Any]
    ) -> httpx2.Response:
        if missed:
            await missed.aread()
        base, other = (httpx2.URL(f"{url}/").path for url in (self.endpoint.url, self._other_url))
        if request.url.path.startswith(base):
            request.url = request.url.copy_with(path=other + request.url.path.removeprefix(base))
        elif missed:
            return missed
        response = await super().send(request, **options)
        if missed and response.status_code in (404, 405):
            await response.aclose()
            return missed
        self._prefer_other |= request.method == "POST" and request.url.path.endswith(("completions", "responses"))
        return response
