"""A folder that holds a pull request's head, since related code and line numbers are read from the disk."""

import asyncio
import base64
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from foundation.errors import ConferError
from foundation.processes import run_program
from foundation.redaction import redact
from publish.forges.address import Address
from publish.forges.base import PullRequest
from workspace.file_access import FileAccess
from workspace.git.command import Git, find_git, safe_environment

_FETCH_SECONDS = 1800
_COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_PARTIAL = r"^remote\..*\.promisor$|^core\.sparsecheckout$"
_NETWORK = re.compile(r"(?:HTTPS?|ALL|NO)_PROXY|SSL_CERT_(?:FILE|DIR)|GIT_SSL_CA(?:INFO|PATH)", re.IGNORECASE)


@contextmanager
def checked_out(
    request: PullRequest, address: Address, environment: Mapping[str, str], *, runs_tests: bool
) -> Iterator[Path]:
    """Yield the working folder's repository if it is exactly the head, and else a temporary copy. It is never changed.

    The copy has no links and no untracked files, which a model could quote in a comment. So a fork always gets it.
    Tests may need what was built or installed, and for them untracked files are let be.
    """
    if not (_COMMIT_ID.fullmatch(request.base) and _COMMIT_ID.fullmatch(request.head)):
        raise ConferError(f"{address.forge} names no commits for this request. Has its branch been deleted?")
    clone = asyncio.run(_whole_clone(Path.cwd(), environment))
    if clone and not request.is_fork and asyncio.run(_is_at_head(clone, request, allows_untracked=runs_tests)):
        yield clone.top
        return
    with tempfile.TemporaryDirectory(prefix="confer-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve()
        asyncio.run(_copy(request, address, clone, folder, environment))
        yield folder


async def _whole_clone(here: Path, environment: Mapping[str, str]) -> Git | None:
    """Git in the repository around a folder, unless that lacks some history or some content."""
    with suppress(ConferError):
        git = await Git.open(here, FileAccess(here), environment)
        is_shallow = await git.lookup("rev-parse", "--is-shallow-repository") == "true"
        is_partial = await git.lookup("config", "--get-regexp", _PARTIAL, "true")
        return None if is_shallow or is_partial else replace(git, folder=git.top)
    return None


async def _is_at_head(git: Git, request: PullRequest, *, allows_untracked: bool) -> bool:
    if await git.commit("HEAD") != request.head or not await git.commit(request.base):
        return False
    untracked = "no" if allows_untracked else "normal"
    return not await git.run("status", "--porcelain", f"--untracked-files={untracked}", "--ignore-submodules=all")


async def _copy(
    request: PullRequest, address: Address, clone: Git | None, folder: Path, environment: Mapping[str, str]
) -> None:
    """Make a repository in an empty folder. It borrows the clone's objects, and fetches only what that lacks."""
    variables = safe_environment(environment)
    object_format = "sha1" if len(request.head) == 40 else "sha256"
    await _git(["init", "--quiet", "--template=", f"--object-format={object_format}"], folder, variables, address)
    if clone:
        objects = await clone.run("rev-parse", "--path-format=absolute", "--git-path", "objects")
        (folder / ".git/objects/info/alternates").write_bytes(objects)
    git = await Git.open(folder, FileAccess(folder), environment)
    missing = [commit for commit in (request.base, request.head) if not await git.commit(commit)]
    if missing:
        await _fetch(git, missing, address, environment)
    await _git(["config", "core.symlinks", "false"], folder, git.environment, address)
    await _git(["checkout", "--quiet", "--detach", request.head], folder, git.environment, address)


async def _fetch(git: Git, commits: list[str], address: Address, environment: Mapping[str, str]) -> None:
    url = f"{address.server}/{address.repository}.git"  # never one that the forge names, which could be anywhere
    config = {"http.followRedirects": "false", "credential.helper": "", "gc.auto": "0", "maintenance.auto": "false"}
    if address.token:
        login = base64.b64encode(f"x-access-token:{address.token}".encode()).decode()
        config[f"http.{url}.extraHeader"] = f"Authorization: Basic {login}"
    network = {name: value for name, value in environment.items() if _NETWORK.fullmatch(name)}
    variables = {**git.with_config(config).environment, **network, "GIT_ALLOW_PROTOCOL": "http:https:ssh"}
    await _git(["fetch", "--quiet", "--no-tags", url, *commits], git.folder, variables, address)


async def _git(arguments: list[str], folder: Path, variables: Mapping[str, str], address: Address) -> None:
    """Run a git command that writes, which `Git.run` is not for."""
    command = [find_git(variables.get("PATH")), *arguments]
    ran = await run_program(command, environment=variables, folder=folder, seconds=_FETCH_SECONDS)
    if ran.code or ran.timed_out:
        said = " ".join(redact(ran.stderr.decode("utf-8", "replace"), filter(None, [address.token]))[0].split())
        raise ConferError(
            f"The request's commits could not be checked out: git {arguments[0]} failed. {said[:500]} Let the token"
            " read the repository, or run this in a clone that has the request's head and its whole history."
        )
