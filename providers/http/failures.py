"""What went wrong at a provider, whether another attempt can help, and what the user can do."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx2

from providers.http.connection import Connection
from providers.http.wires.base import Rejection
from providers.types import MissingModelError, ProviderError, TransientError, WindowError

# Besides the provider's own errors and the network's: what reading a reply of the wrong shape raises.
WIRE_ERRORS = (Rejection, httpx2.HTTPError, OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError)

_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window|limit)|prompt is too long|input token count|maximum prompt length"
    r"|too many input tokens|max_model_len|input is too long|request_too_large|request too large",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r'(?:"n_ctx": |(?:context|prompt) (?:length|size|window) (?:is|of(?: only)?) |tokens > |tokens allowed \()(\d{3,})'
)
_COUNTED = re.compile(r'(?:"n_prompt_tokens": |resulted in |you requested (?:about )?|too long: |count \()(\d{3,})')
_NO_CREDIT = re.compile(r"insufficient_quota|credit[ _]balance|billing_(?:error|hard_limit)|PerDay|spending limit")
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|Incorrect API key|authentication_error|invalid_api_key")
_NO_MODEL = re.compile(r"model_not_found|not a valid model|model.{0,80}(?:not found|does not exist)", re.IGNORECASE)
_NO_IMAGES = re.compile(r"image.{0,60}not supported|not support.{0,30}image|that support image|mmproj", re.IGNORECASE)
_FINAL_IN_STREAM = re.compile(r"invalid_|permission_error|not_found_error|content_(?:filter|policy)|moderation")
_RETRY_DELAY = re.compile(r'"retryDelay": "(\d+(?:\.\d+)?)s"')


def diagnose(error: Exception, subject: str, connection: Connection) -> ProviderError:
    """Turn one of WIRE_ERRORS into a ProviderError with a remedy. `subject` names the model or the provider."""
    endpoint = connection.endpoint
    if isinstance(error, Rejection):
        return _rejected(error, subject, connection)
    if isinstance(error, httpx2.ReadTimeout):
        return TransientError(
            f"{subject} stalled: it sent nothing for {connection.silence_seconds:g} s. "
            "Retry, or raise CUSTOM_READ_TIMEOUT for a slow model."
        )
    cause = str(error) or type(error).__name__
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        check = "that the server is running" if endpoint.local else "the network and any proxy"
        return TransientError(
            f"Cannot connect to {endpoint.address} for {subject} ({cause}). Check {check}, and {endpoint.variable}."
        )
    if isinstance(error, httpx2.HTTPError | OSError):
        return TransientError(f"The connection to {subject} broke before the answer ended ({cause}). Retry.")
    return TransientError(f"{subject} sent a reply that cannot be read ({cause}). Retry, or check {endpoint.variable}.")


def _rejected(error: Rejection, subject: str, connection: Connection) -> ProviderError:
    """Classify an error that the provider sent, by its status and by the provider's own words."""
    endpoint = connection.endpoint
    status = error.status
    text = error.text
    said = f"(HTTP {status}: {error})" if status else f"({error})"
    wait = _wait_seconds(error)
    if _NO_CREDIT.search(text) or (status == 402 and wait is None):
        return ProviderError(f"{subject} is out of credit or quota {said}. Add credit, or use another provider.")
    if status == 401 or _BAD_KEY.search(text):
        return ProviderError(f"{subject} did not accept the key {said}. Check {endpoint.vendor.key_variable}.")
    if status == 413 or _OVERFLOW.search(text):
        overflow = WindowError(f"The prompt is too long for {subject} {said}. Send less, or choose a larger model.")
        overflow.window = _number(_WINDOW, text)
        overflow.counted = _number(_COUNTED, text)
        return overflow
    if _NO_IMAGES.search(text):
        return ProviderError(f"{subject} does not take images {said}. Leave them out, or choose another model.")
    if status == 404 or _NO_MODEL.search(text):
        missing = MissingModelError(f"{subject} was not found at {endpoint.address} {said}.")
        missing.of_route = "model" not in text.lower() and endpoint.url != endpoint.vendor.url
        return missing
    if status == 403:
        return ProviderError(f"{subject} forbade the request {said}. Check the key's permissions, or reword it.")
    if status and 300 <= status < 400:
        return ProviderError(f"{endpoint.address} redirects elsewhere. Set {endpoint.variable} to the final address.")
    if _is_transient(error):
        trouble = "is rate-limited" if status == 429 else "failed"
        transient = TransientError(f"{subject} {trouble} {said}. Retry later, or choose another model.")
        transient.wait_seconds = wait
        transient.is_rate_limit = status == 429
        return transient
    return ProviderError(f"{subject} rejected the request {said}. Change it, or choose another model.")


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(found[1]) if found else None


def _is_transient(error: Rejection) -> bool:
    """Whether another attempt may help: judged by the status, or by the provider's code inside a stream."""
    if error.status:
        return error.status in (402, 408, 409, 429) or error.status >= 500
    return not _FINAL_IN_STREAM.search(error.text)


def _wait_seconds(error: Rejection) -> float | None:
    """How long the provider asks to be left alone, if it says."""
    with suppress(KeyError, ValueError):
        return float(error.headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(error.headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(error.headers["retry-after"]).timestamp() - time.time()
    delay = _RETRY_DELAY.search(error.text)
    return float(delay[1]) if delay else None
