"""Which pull request is meant, and the token that belongs to its forge."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from foundation.errors import ConfigError, InputError

ForgeName = Literal["GitHub", "GitLab", "Gitea"]

_GITHUB = "https://github.com"
_NAME = r"(?!\.\.?(?:/|$))[\w.-]+"
_PATHS: dict[ForgeName, str] = {
    "GitLab": rf"(?P<prefix>)/(?P<repository>{_NAME}(?:/{_NAME})+)/-/merge_requests/(?P<number>\d+)(?:/.*)?",
    "GitHub": rf"(?P<prefix>)/(?P<repository>{_NAME}/{_NAME})/pull/(?P<number>\d+)(?:/.*)?",
    "Gitea": rf"(?P<prefix>(?:/{_NAME})*)/(?P<repository>{_NAME}/{_NAME})/pulls/(?P<number>\d+)(?:/.*)?",
}
_TOKEN_HELP: dict[ForgeName, str] = {
    "GitHub": "GITHUB_TOKEN to a token that may write to pull requests",
    "GitLab": "GITLAB_TOKEN to an access token with the api scope (a job's own CI_JOB_TOKEN cannot comment)",
    "Gitea": "GITEA_TOKEN to a token with the scopes read:user, write:issue and write:repository",
}
_SERVER_VARIABLES: dict[ForgeName, str] = {"GitHub": "GH_HOST", "GitLab": "GITLAB_HOST", "Gitea": "GITEA_URL"}


@dataclass(frozen=True, kw_only=True)
class Address:
    """A pull request on a forge, and how to reach it."""

    forge: ForgeName
    server: str  # the start of its web pages' addresses, without a final slash
    api: str
    repository: str  # owner/name, or on GitLab a longer path
    number: int
    token: str = field(default="", repr=False)  # empty unless the user has one for this very server
    in_job: bool = False  # this process is a CI job of that server

    @property
    def url(self) -> str:
        """The address of its page."""
        kind = {"GitHub": "pull", "GitLab": "-/merge_requests", "Gitea": "pulls"}[self.forge]
        return f"{self.server}/{self.repository}/{kind}/{self.number}"

    @property
    def token_help(self) -> str:
        """A sentence on giving Confer a token that can post here."""
        is_known = self.in_job or self.server in (_GITHUB, "https://gitlab.com")
        server = "" if is_known else f", and {_SERVER_VARIABLES[self.forge]} to {self.server} if you trust that server"
        return f"Set {_TOKEN_HELP[self.forge]}{server}."


class _Home(NamedTuple):
    """The one server that a forge's token may be sent to."""

    server: str
    token: str
    api: str = ""  # if a CI job names it


def find_address(url: str | None, variables: Mapping[str, str]) -> Address:
    """The pull request at a URL, or else the one that this CI job is for. Raises InputError or ConfigError."""
    if url is None:
        forge, repository, number = _of_job(variables)
        server = _home(forge, variables).server
    else:
        forge, server, repository, number = _of_url(url, variables)
    home = _home(forge, variables)
    is_home = server == home.server
    if is_home and not (home.token.isascii() and home.token.isprintable()):
        raise ConfigError(f"The token for {forge} holds a line break or another character that no token has.")
    return Address(
        forge=forge,
        server=server,
        api=(home.api.rstrip("/") if is_home else "") or _usual_api(forge, server),
        repository=repository,
        number=number,
        token=home.token if is_home else "",
        in_job=is_home and _forge_of_job(variables) == forge,
    )


def _forge_of_job(variables: Mapping[str, str]) -> ForgeName | None:
    if variables.get("GITLAB_CI") or variables.get("CI_MERGE_REQUEST_IID"):
        return "GitLab"
    # Gitea's runner sets GitHub's variables, with its own server and token in them.
    if variables.get("GITEA_ACTIONS") or variables.get("GITHUB_API_URL", "").rstrip("/").endswith("/api/v1"):
        return "Gitea"
    return "GitHub" if variables.get("GITHUB_ACTIONS") else None


def _home(forge: ForgeName, variables: Mapping[str, str]) -> _Home:
    def first(*names: str) -> str:
        return next(filter(None, map(variables.get, names)), "")

    job = _forge_of_job(variables)
    if forge == "GitLab":
        server = first("CI_SERVER_URL", "GITLAB_HOST") or "gitlab.com"
        return _Home(_server(server), first("GITLAB_TOKEN"), first("CI_API_V4_URL"))
    if forge == "Gitea" and job == "Gitea":
        server = first("GITHUB_SERVER_URL", "GITEA_URL")
        return _Home(_server(server), first("GITEA_TOKEN", "GITHUB_TOKEN"), first("GITHUB_API_URL"))
    if forge == "Gitea":
        return _Home(_server(first("GITEA_URL")), first("GITEA_TOKEN"))
    if job == "Gitea":
        return _Home(_GITHUB, "")
    server = first("GITHUB_SERVER_URL", "GH_HOST") or _GITHUB
    return _Home(_server(server), first("GITHUB_TOKEN", "GH_TOKEN"), first("GITHUB_API_URL"))


def _server(given: str) -> str:
    """A server's address or host name in the one form in which two can be compared."""
    if not given:
        return ""
    try:
        parts = urlsplit(given if "://" in given else f"https://{given}")
        port = "" if parts.port in (None, {"http": 80, "https": 443}.get(parts.scheme)) else f":{parts.port}"
    except ValueError:
        raise InputError("A forge's address has a malformed host or port. Copy it from the browser.") from None
    host = parts.hostname or ""
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}{parts.path.rstrip('/')}"


def _usual_api(forge: ForgeName, server: str) -> str:
    if server == _GITHUB:
        return "https://api.github.com"
    return server + {"GitHub": "/api/v3", "GitLab": "/api/v4", "Gitea": "/api/v1"}[forge]


def _of_url(url: str, variables: Mapping[str, str]) -> tuple[ForgeName, str, str, int]:
    address = _server(url.strip())
    parts = urlsplit(address)
    for forge, pattern in _PATHS.items() if parts.scheme in ("http", "https") and parts.netloc else ():
        # Only the user's settings can tell a GitLab below a path from a group of that name.
        home = _home(forge, variables).server
        server = home if home and address.startswith(f"{home}/") else f"{parts.scheme}://{parts.netloc}"
        found = re.fullmatch(pattern, address.removeprefix(server), re.ASCII)
        if found:
            return forge, server + found["prefix"], found["repository"], int(found["number"])
    raise InputError(
        "--pr takes the address of a pull request's page, which ends in OWNER/REPO/pull/N on GitHub,"
        " GROUP/PROJECT/-/merge_requests/N on GitLab, and OWNER/REPO/pulls/N on Gitea."
    )


def _of_job(variables: Mapping[str, str]) -> tuple[ForgeName, str, int]:
    forge = _forge_of_job(variables)
    if forge is None:
        raise InputError("--post needs a pull request, and this is no CI job. Give its address as --pr URL.")
    if forge == "GitLab":
        repository = variables.get("CI_MERGE_REQUEST_PROJECT_PATH") or variables.get("CI_PROJECT_PATH")
        number = variables.get("CI_MERGE_REQUEST_IID", "")
        remedy = 'Give the job the rule `if: $CI_PIPELINE_SOURCE == "merge_request_event"`'
    else:
        repository = variables.get("GITHUB_REPOSITORY")
        number = _number_in_event(variables)
        remedy = "Run the workflow `on: pull_request`"
    if not (repository and number.isdecimal()):
        raise InputError(f"This {forge} job is not for a pull request. {remedy}, or give --pr URL.")
    return forge, repository, int(number)


def _number_in_event(variables: Mapping[str, str]) -> str:
    with suppress(KeyError, OSError, ValueError):
        event = json.loads(Path(variables["GITHUB_EVENT_PATH"]).read_bytes())
        if event.get("pull_request"):
            return str(event["pull_request"]["number"])
        if event["issue"].get("pull_request"):  # a comment on one
            return str(event["issue"]["number"])
    found = re.match(r"refs/pull/(\d+)/", variables.get("GITHUB_REF", ""))
    return found[1] if found else ""
