"""What went wrong at a provider, whether another attempt can help, and what the user can do."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx2

from providers.http.connection import Connection
from providers.http.wires.base import Rejection
from providers.types import (
    MissingModelError,
    NeedsResponsesError,
    NotInPlanError,
    ProviderError,
    TransientError,
    WindowError,
)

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
_OVER_RATE = re.compile(r"(output )?tokens per min[^:]{0,20}: Limit:? (\d+), Requested:? (\d+)", re.IGNORECASE)
_NOT_IN_PLAN = re.compile(r"free_tier\w*, limit: 0\b")
_NO_CREDIT = re.compile(
    r"insufficient[ _](?:quota|balance|credit|funds)|credit[ _]balance"
    r"|billing_(?:error|required|unavailable|not_active)|exceeded_current_quota|(?-i:PerDay)|per-day",
    re.IGNORECASE,
)
_SPEND_LIMIT = re.compile(r"spend(?:ing)?[ _](?:limit|cap)|usage[ _]limit|billing_hard_limit|budget_exceeded")
_POLICY = re.compile(r'"(?:code|type)": "(?:\w*(?:_policy|policy_violation|content_filter)|invalid_prompt)"')
_NEEDS_RESPONSES = re.compile(
    r"chatCompletion operation does not work|requested operation is unsupported"  # Azure
    r"|only (?:supported|available) (?:in|on|through) (?:the )?/?(?:v1/)?responses"
    r"|not (?:supported|allowed) (?:in|on) (?:the )?/?(?:v1/)?chat.completions",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|Incorrect API key|authentication_error|invalid_api_key")
_NO_MODEL = re.compile(r"model_not_found|not a valid model|model.{0,80}(?:not found|does not exist)", re.IGNORECASE)
_NO_IMAGES = re.compile(r"image.{0,60}not supported|not support.{0,30}image|that support image|mmproj", re.IGNORECASE)
_FINAL_IN_STREAM = re.compile(
    r"invalid_|permission_error|not_found_error|content_(?:filter|policy)|moderation|data_residency|image_|_image"
)
_RATE_LIMIT_IN_STREAM = re.compile(r"rate_limit|too_many_requests|slow_down")
_RETRY_DELAY = re.compile(r'"retryDelay": "(\d+(?:\.\d+)?)s"')
_DURATION = r"(\d+(?:\.\d+)?) ?(ms|milli|s|m|h)[a-z]* ?"
_WAIT_IN_WORDS = re.compile(rf"(?:try again|retry) (?:in|after) ((?:{_DURATION})+)", re.IGNORECASE)
_UNIT_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}


class RateExcess(NamedTuple):
    """A request that is larger than all that the account may use in a minute, so that waiting cannot help."""

    limit: int
    requested: int
    of_output: bool  # the limit counts only output tokens


def rate_excess(error: Rejection) -> RateExcess | None:
    """The figures of a refusal such as "on tokens per min (TPM): Limit 30000, Requested 45000"."""
    found = _OVER_RATE.search(error.text)
    if found and int(found[3]) > int(found[2]):
        return RateExcess(int(found[2]), int(found[3]), bool(found[1]))
    return None


def is_about_request(error: Rejection) -> bool:
    """Whether the form of the request may be at fault, and not the account, the prompt's content or the route."""
    other_causes = (_NO_CREDIT, _SPEND_LIMIT, _BAD_KEY, _POLICY, _NEEDS_RESPONSES)
    return error.status not in (401, 402, 429) and not any(cause.search(error.text) for cause in other_causes)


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
    if isinstance(error, httpx2.ConnectError) and "CERTIFICATE_VERIFY_FAILED" in cause:
        return ProviderError(
            f"The certificate of {endpoint.address} is not trusted ({cause}). "
            "If your network has its own certificate authority, set SSL_CERT_FILE to a PEM file that includes it."
        )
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
    if limit := _account_limit(error, subject, said):
        return limit
    if status == 401 or _BAD_KEY.search(text):
        return ProviderError(f"{subject} did not accept the key {said}. Check {endpoint.vendor.key_variable}.")
    if _POLICY.search(text):
        return ProviderError(f"{subject} refused the prompt by policy {said}. Reword it, or choose another model.")
    if _NEEDS_RESPONSES.search(text):
        return NeedsResponsesError(
            f"{subject} does not take Chat Completions {said}. Set use_openai_response_api for it in your catalogue."
        )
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
        is_rate_limit = status == 429 if status else bool(_RATE_LIMIT_IN_STREAM.search(text))
        trouble = "is rate-limited" if is_rate_limit else "failed"
        transient = TransientError(f"{subject} {trouble} {said}. Retry later, or choose another model.")
        transient.wait_seconds = _wait_seconds(error)
        transient.is_rate_limit = is_rate_limit
        return transient
    return ProviderError(f"{subject} rejected the request {said}. Change it, or choose another model.")


def _account_limit(error: Rejection, subject: str, said: str) -> ProviderError | None:
    """The error for a limit of the account that no wait of a minute or two will lift, if it is one."""
    if _NOT_IN_PLAN.search(error.text):
        return NotInPlanError(f"{subject} is not in this key's free tier. Enable billing for the key to use it.")
    if _NO_CREDIT.search(error.text) or (error.status == 402 and _wait_seconds(error) is None):
        return ProviderError(f"{subject} is out of credit or quota {said}. Add credit, or use another provider.")
    if _SPEND_LIMIT.search(error.text):
        return ProviderError(
            f"{subject} has reached the account's spend limit {said}. Raise it or add credit, or use another provider."
        )
    excess = rate_excess(error)
    if excess is None:
        return None
    message = (
        f"The request is larger than the {excess.limit:,} tokens a minute that this account may use of {subject} "
        f"{said}. Send less, or have the provider raise that limit."
    )
    if excess.of_output:
        return ProviderError(message)
    overflow = WindowError(message)
    overflow.window = excess.limit
    return overflow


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
    if delay := _RETRY_DELAY.search(error.text):
        return float(delay[1])
    if words := _WAIT_IN_WORDS.search(error.text):  # an error inside a stream has no headers
        return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(_DURATION, words[1].lower()))
    return None
