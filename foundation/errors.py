"""The failures that Confer expects. Each message names the cause and the remedy."""

from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from foundation.redaction import redact


class ConferError(Exception):
    """A failure whose message is fit to show. `details` become extra keys of the error reply."""

    code = "ERROR"

    def __init__(self, message: str, *, code: str | None = None, **details: object) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.details = details

    def reply(self, secrets: Iterable[str] = ()) -> dict[str, Any]:
        """The error as a reply, with the same keys over MCP, HTTP and the command line."""
        return {"status": "error", "content": redact(str(self), secrets)[0], "code": self.code, **self.details}


class InputError(ConferError):
    """The caller's arguments cannot be used."""

    code = "INVALID_INPUT"


class NotFoundError(InputError):
    """An id names nothing that this caller may know about."""

    code = "NOT_FOUND"


class ConfigError(ConferError):
    """A variable or a configuration file is wrong or missing."""

    code = "CONFIGURATION"


class RefusedError(ConferError):
    """A permission, budget or rate limit forbids the call. The dispatcher audits these."""

    code = "PERMISSION_DENIED"


def describe_invalid(error: ValidationError) -> str:
    """Pydantic's complaints on one line, without the values, which may be secret or huge."""
    faults = []
    for fault in error.errors(include_input=False, include_url=False)[:5]:
        place = ".".join(str(part) for part in fault["loc"])
        message = "is required" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
        message += ", so send less" if fault["type"] in ("too_long", "string_too_long") else ""
        faults.append(f"{place}: {message}" if place else message)
    return "; ".join(faults)


def unexpected(subject: str, error: BaseException) -> ConferError:
    """The error to show for a bug. The exception's own text is left out, since it may quote a file or a key."""
    return ConferError(
        f"{subject} met an unexpected {type(error).__name__}, which is a bug. Please report it with the last lines of"
        " confer.log; the version tool shows where that is.",
        code="INTERNAL",
    )
