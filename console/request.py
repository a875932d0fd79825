"""One request to the console or its API, from someone who is known."""

import hashlib
import json
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from accounting.jobs import Job
from conf import limits
from console.rendering import Templates
from conversation.caller import Caller, Permission
from foundation.errors import ConferError, InputError, RefusedError, describe_invalid
from protocol.http.bodies import read_body
from protocol.http.server import Replica
from tools.base import Reply
from tools.services import Services

M = TypeVar("M", bound=BaseModel)


async def read_form(request: Request, limit: int = limits.REQUEST_BYTES) -> dict[str, str]:
    """The fields that were filled in. They are kept with the request, whose body can be read only once."""
    if "form" not in request.state:
        fields = parse_qsl((await read_body(request, limit)).decode(errors="replace"))
        request.state.form = {name: value.replace("\r\n", "\n") for name, value in fields}
    return dict(request.state.form)


def redirect(path: str) -> Response:
    return RedirectResponse(path, 303)


@dataclass(frozen=True)
class ConsoleRequest:
    """An HTTP request with its caller, and what a handler needs to answer it."""

    http: Request
    caller: Caller
    replica: Replica
    templates: Templates

    @property
    def services(self) -> Services:
        return self.replica.dispatcher.services

    @property
    def path_id(self) -> str:
        """The id in the path."""
        return str(self.http.path_params["id"])

    def query(self, name: str) -> str:
        return self.http.query_params.get(name, "").strip()

    def query_number(self, name: str, default: int, most: int) -> int:
        """A query parameter that must be a whole number from 1 to `most`."""
        given = self.query(name) or str(default)
        if not (given.isascii() and given.isdigit() and len(given) < 10 and 1 <= int(given) <= most):
            raise InputError(f"`{name}` must be a whole number from 1 to {most:,}.")
        return int(given)

    async def project(self, name: str) -> Path:
        """The folder that a project's id names: an absolute path, a root's own name, or a path from the first root."""
        access = self.services.file_access(self.caller)
        root = next((root for root in access.roots or () if root.name == name), None)
        folder = root or await self.services.off_loop(access.resolve, name)
        if reason := access.denial_reason(folder):
            # By the name given, since where a link leads is not the caller's to know.
            raise RefusedError(f"The folder {name[:300]} cannot be read: {reason}.")
        return folder

    async def body(self, shape: type[M]) -> M:
        """The JSON body, validated."""
        try:
            return shape.model_validate(json.loads(await read_body(self.http) or b"{}"))
        except ValidationError as error:
            raise InputError(f"The body cannot be used: {describe_invalid(error)}.") from None
        except (ValueError, RecursionError):
            raise InputError("The body is not JSON. Send one JSON object.") from None

    async def start(self, tool: str, arguments: dict[str, Any], wait: float = math.inf) -> Reply:
        """Run a tool as a job, which can be watched, cancelled and drained.

        Returns its whole reply if that comes within `wait` seconds, and else one that names the job.
        """
        reply = await self.replica.runner.call(tool, arguments | {"background": True}, self.caller)
        if job_id := reply.get("job_id"):
            async for job in self.services.jobs.watch(Job(job_id, tool, self.caller.name), self.caller, wait):
                reply = job.reply or reply
        return reply

    async def call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        """A tool's whole reply; its failure is raised."""
        reply = await self.start(tool, arguments)
        if reply["status"] == "error":
            details = {key: value for key, value in reply.items() if key not in ("status", "content", "code")}
            raise ConferError(reply["content"], code=reply.get("code"), **details)
        return reply

    async def page(self, name: str, *, live: object = None, status: int = 200, **context: object) -> Response:
        """Render a template.

        A page with `live` keeps asking for itself, and is sent again only when that value has changed.
        """
        if live is not None:
            if self.has_seen(live):
                return Response(status_code=204)
            context["version"] = _version(live)
        context |= {"caller": self.caller, "query": self.http.query_params}
        return HTMLResponse(await self.services.off_loop(self.templates.render, name, context), status)

    def has_seen(self, live: object) -> bool:
        """Whether the browser already shows the page for this value of `live`."""
        return self.http.headers.get("x-confer-seen") == _version(live)


def _version(live: object) -> str:
    return hashlib.sha256(ascii(live).encode()).hexdigest()[:16]


class Action(NamedTuple):
    """One route of the console, and the permission that it needs."""

    method: str
    path: str
    handler: Callable[[ConsoleRequest], Awaitable[Response]]
    permission: Permission = "read"
