"""One endpoint's HTTP client. Every request passes through it, whichever SDK built it."""

from collections.abc import AsyncGenerator
from typing import Any

import httpx2

from conf.settings import Settings
from conf.version import __version__
from providers.http.endpoint import Endpoint
from providers.http.network import transport_for

LONGEST_LINE_BYTES = 32 * 1024 * 1024  # of a reply; the last event of a stream may repeat the whole answer

_FRAMING = ("content-length", "content-type", "transfer-encoding")


class Connection(httpx2.AsyncClient):
    """An HTTP client that sends only its own endpoint's credentials."""

    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self.endpoint = endpoint
        self.silence_seconds = settings.read_seconds or (1800 if endpoint.local else 600)
        either = (endpoint.url, endpoint.other_url) if endpoint.other_url else ()
        self._bases = [httpx2.URL(f"{url}/").path for url in either]
        self._proven_base: str | None = None
        # The openai SDK adds OPENAI_* headers from the process's environment to a request for any address.
        self._allowed_headers = _FRAMING + endpoint.vendor.sdk_headers
        timeout = httpx2.Timeout(
            connect=settings.connect_seconds,
            read=self.silence_seconds,
            write=settings.write_seconds,
            pool=settings.pool_seconds,
        )
        super().__init__(timeout=timeout, transport=transport_for(endpoint.url, settings))

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """Send only this endpoint's headers, and never follow a redirect with them."""
        headers = httpx2.Headers({"host": request.url.netloc.decode(), "user-agent": f"confer/{__version__}"})
        headers.update({name: request.headers[name] for name in self._allowed_headers if name in request.headers})
        headers.update(self.endpoint.headers)
        request.headers = headers
        request.extensions["timeout"] = self.timeout.as_dict()
        if self.endpoint.query:
            request.url = request.url.copy_merge_params(self.endpoint.query)
        options["follow_redirects"] = False
        if not (self._bases and request.url.path.startswith(self._bases[0])):
            return await super().send(request, **options)
        return await self._send_to_either(request, request.url.path.removeprefix(self._bases[0]), options)

    async def _send_to_either(self, request: httpx2.Request, route: str, options: dict[str, Any]) -> httpx2.Response:
        """Try the base URL with and without /v1, until one has answered a prompt."""
        misses = []
        is_prompt = route.endswith(("completions", "responses"))
        for base in [self._proven_base] if self._proven_base else self._bases:
            request.url = request.url.copy_with(path=base + route)
            response = await super().send(request, **options)
            if response.status_code not in (404, 405) or (b"model" in await response.aread() and is_prompt):
                if is_prompt and response.is_success:
                    self._proven_base = base
                return response
            misses.append(response)
        return misses[0]


async def lines(response: httpx2.Response) -> AsyncGenerator[bytes, None]:
    """Yield a response's lines, split only at line feeds.

    httpx's own reader also breaks at characters such as U+0085, which JSON may hold unescaped.
    """
    pending = bytearray()
    async for chunk in response.aiter_bytes():
        pending += chunk
        if b"\n" in chunk:
            *complete, pending = pending.split(b"\n")
            for line in complete:
                yield bytes(line.strip())
        if len(pending) > LONGEST_LINE_BYTES:
            raise ValueError("a line without end")
    yield bytes(pending.strip())
