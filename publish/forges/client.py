"""Requests to one forge's API: pages, rate limits, and no second try of a write that may have arrived."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any

import httpx2

from conf.version import __version__
from foundation.errors import ConferError, ConfigError
from foundation.redaction import redact
from publish.forges.address import Address

_REQUEST_SECONDS = 60
_MOST_WAIT_SECONDS = 600  # for rate limits, in one run
_UNSTATED_WAIT_SECONDS = 60
_ATTEMPTS = 3
_MOST_PAGES = 1000
_CODES = {401: "CONFIGURATION", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RATE_LIMITED"}
_FORBIDDEN = (401, 403, 404)
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout)


class ForgeError(ConferError):
    """A forge refused a request, or did not answer it."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message, code=_CODES.get(status))
        self.status = status  # 0 if there was no usable answer

    @property
    def is_forbidden(self) -> bool:
        """Whether the token lacks the right. A forge may answer 404, so as not to show what exists."""
        return self.status in _FORBIDDEN

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429

    @property
    def is_rejected(self) -> bool:
        """Whether the forge found fault with what was sent."""
        return self.status in (400, 422)


class ForgeClient:
    """An HTTP client whose token reaches one origin only."""

    def __init__(self, address: Address, headers: Mapping[str, str], warn: Callable[[str], None]) -> None:
        self._address = address
        self._warn = warn
        self._waited = 0.0
        is_loopback = httpx2.URL(address.api).host in ("localhost", "127.0.0.1", "::1")
        try:
            self._http = httpx2.Client(
                headers={"user-agent": f"confer/{__version__}", **headers},
                timeout=_REQUEST_SECONDS,
                transport=httpx2.HTTPTransport() if is_loopback else None,  # which keeps it from any proxy
            )
        except (ImportError, ValueError, OSError, httpx2.InvalidURL) as error:
            raise ConfigError(f"Cannot prepare a connection: {error} Check the proxy and SSL variables.") from error

    def close(self) -> None:
        self._http.close()

    def get(self, url: str) -> Any:
        return self._json(self.request("GET", url))

    def send(self, method: str, url: str, body: Mapping[str, Any] | None = None) -> None:
        self.request(method, url, body)

    def query(self, url: str, body: Mapping[str, Any]) -> Any:
        """The answer to a POST that does no harm if it arrives twice."""
        return self._json(self.request("POST", url, body, is_repeatable=True))

    def pages(self, url: str, size_parameter: str = "per_page") -> Iterator[Any]:
        """Yield every item of a list. Pages are asked for by number, since a link could lead to another host."""
        seen = 0
        for page in range(1, _MOST_PAGES + 1):
            response = self.request("GET", f"{url}?{size_parameter}=100&page={page}")
            items = self._json(response) or []
            yield from items
            seen += len(items)
            has_more = "next" in response.links or response.headers.get("x-next-page")
            if not (has_more or (items and seen < int(response.headers.get("x-total-count", 0)))):
                return
        raise ForgeError(f"{self._address.forge} gave over {_MOST_PAGES:,} pages of one list.")

    def request(
        self, method: str, url: str, body: Mapping[str, Any] | None = None, *, is_repeatable: bool = False
    ) -> httpx2.Response:
        """Make a request, wait out a rate limit, and try again only where that cannot post twice. Raises ForgeError."""
        is_repeatable = is_repeatable or method != "POST"
        attempts = count(1)
        while True:
            try:
                response = self._http.request(method, url, json=body)
            except httpx2.RequestError as error:
                if not ((is_repeatable or isinstance(error, _NEVER_SENT)) and _pause(next(attempts))):
                    raise self._unanswered(error) from error
                continue
            if response.is_success:
                return response
            moved = response.next_request  # as after a repository is renamed
            if _is_rate_limit(response):
                self._wait_for(response)
            elif moved and moved.method == method and _same_origin(moved.url, url) and next(attempts) < _ATTEMPTS:
                url = str(moved.url)
            elif not (response.is_server_error and is_repeatable and _pause(next(attempts))):
                raise self._refusal(response)

    def _wait_for(self, response: httpx2.Response) -> None:
        seconds = max(_seconds_to_wait(response.headers), 1)
        forge = self._address.forge
        self._waited += seconds
        if self._waited > _MOST_WAIT_SECONDS:
            raise ForgeError(f"{forge}'s rate limit lasts another {seconds:,.0f} s. Run this again after that.", 429)
        self._warn(f"Waiting {seconds:.0f} s for {forge}'s rate limit.")
        time.sleep(seconds)

    def _json(self, response: httpx2.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise ForgeError(f"{response.url} did not answer with JSON. Is {self._address.forge} there?") from None

    def _unanswered(self, error: httpx2.RequestError) -> ForgeError:
        cause = self._quoted(str(error)) or type(error).__name__
        return ForgeError(f"{self._address.api} did not answer ({cause}). Check the network, and run this again.")

    def _refusal(self, response: httpx2.Response) -> ForgeError:
        request = response.request
        said = self._quoted(response.text) if "json" in response.headers.get("content-type", "") else ""
        remedy = self._address.token_help if response.status_code in _FORBIDDEN else ""
        if response.status_code == httpx2.codes.NOT_FOUND:
            remedy = f"Check the address. If the repository is private: {remedy}"
        answer = f"{self._address.forge} answered {response.status_code} to {request.method} {request.url.path}."
        return ForgeError(" ".join(filter(None, [answer, said, remedy])), response.status_code)

    def _quoted(self, text: str) -> str:
        return " ".join(redact(text, filter(None, [self._address.token]))[0].split())[:300]


def _pause(attempt: int) -> bool:
    """Wait before another attempt; False if there is to be none."""
    if attempt < _ATTEMPTS:
        time.sleep(attempt / 2)
    return attempt < _ATTEMPTS


def _same_origin(one: httpx2.URL, other: str) -> bool:
    return (one.scheme, one.netloc) == (httpx2.URL(other).scheme, httpx2.URL(other).netloc)


def _is_rate_limit(response: httpx2.Response) -> bool:
    """GitHub says so with 403 too, and for its secondary limits sometimes only in words."""
    if response.status_code != httpx2.codes.FORBIDDEN:
        return response.status_code == httpx2.codes.TOO_MANY_REQUESTS
    headers = response.headers
    return "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0" or "rate limit" in response.text


def _seconds_to_wait(headers: httpx2.Headers) -> float:
    stated = headers.get("retry-after", "")
    if stated.isdecimal():
        return int(stated)
    with suppress(ValueError):
        return parsedate_to_datetime(stated).timestamp() - time.time()
    for prefix in ("x-ratelimit", "ratelimit"):
        reset = headers.get(f"{prefix}-reset", "")
        if reset.isdecimal() and headers.get(f"{prefix}-remaining", "0") == "0":
            return int(reset) - time.time() + 1
    return _UNSTATED_WAIT_SECONDS
