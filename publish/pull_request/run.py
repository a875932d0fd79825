"""One run on a pull request, from the forge's first answer to the last comment. The best place to start reading."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from conf.settings import Settings
from foundation.errors import ConfigError
from publish.forges.address import Address, ForgeName
from publish.forges.base import Forge, PullRequest, User
from publish.forges.client import ForgeError
from publish.forges.gitea import Gitea
from publish.forges.github import GitHub
from publish.forges.gitlab import GitLab
from publish.forges.hunks import ChangedFile
from publish.pull_request.checkout import checked_out
from publish.pull_request.conclusion import Run, conclude
from publish.pull_request.history import History, read_history
from publish.pull_request.masking import for_posting
from publish.pull_request.posting import Poster
from publish.pull_request.reading import READING, Earlier, PullRequestReview, short_digest
from publish.pull_request.tracking import Tracker
from publish.pull_request.update import plan_update
from review.review import Review
from tools.base import Reply, Tool
from workspace.file_access import FileAccess

# Calls `precommit` with these arguments, through the tool that the function makes of it.
CallTool = Callable[[dict[str, Any], Callable[[Tool[Any]], Tool[Any]]], Reply]

_FORGES: dict[ForgeName, type[Forge]] = {"GitHub": GitHub, "GitLab": GitLab, "Gitea": Gitea}
# What was read under other values of these is read again.
_TERMS = ("prompt", "model", "models", "only", "severity_filter", "thinking_mode", "auto_context", "prove")


@dataclass(frozen=True, kw_only=True)
class Options:
    """What is to be done with a pull request."""

    arguments: Mapping[str, Any]  # for `precommit`
    posts: bool
    is_dry_run: bool  # with `posts`, the comments are only shown; without, no model is asked
    most_threads: int


@dataclass(frozen=True)
class Outcome:
    """A run's reply, whose findings are all that are open, and whose files are named from `root`."""

    reply: Reply
    root: Path
    failure: ForgeError | None = None  # why the review, or some of it, was not posted


@contextmanager
def reviewed(
    address: Address, options: Options, settings: Settings, call_tool: CallTool, warn: Callable[[str], None]
) -> Iterator[Outcome]:
    """Review a pull request, and post that if asked to. Its files stay on the disk until the block ends.

    This raises ConferError only before a model has been asked, or if it is interrupted.
    """
    if options.posts and not (address.token or options.is_dry_run):
        raise ConfigError(f"There is no token for {address.server}. {address.token_help}")
    forge = _FORGES[address.forge](address, warn)
    with closing(forge.client):
        with _known_answers(address):
            request = forge.pull_request()
            files = {file.path: file for file in forge.changed_files()}
            account = forge.account() if address.token else None
            history = read_history(forge, account) if account else History()
        runs_tests = bool(options.arguments.get("prove"))
        with checked_out(request, address, settings.environment, runs_tests=runs_tests) as root:
            run = _PullRequestRun(forge, account, request, files, root, options, settings)
            yield run.finish(run.review(history, call_tool), history)


@dataclass(frozen=True)
class _PullRequestRun:
    forge: Forge
    account: User | None
    request: PullRequest
    files: Mapping[str, ChangedFile]
    root: Path
    options: Options
    settings: Settings

    def review(self, history: History, call_tool: CallTool) -> Reply:
        """Have the models read what is new."""
        request = self.request
        options = self.options
        if options.arguments.get("prove") and request.is_fork:
            self.forge.warn("No finding is proved, since this request comes from a fork, whose code is never run.")
        arguments = self._arguments | {
            "path": str(self.root),
            "compare_to": f"{request.base}...{request.head}",
            "show_dismissed": True,
            "cross_check": options.posts or options.arguments.get("cross_check"),
            "dry_run": options.is_dry_run and not options.posts,
        }
        earlier = Earlier(
            read=history.state.read_under(self._terms),
            open_findings=self._tracker.open_findings(history),
            dismissals=history.dismissals,
        )
        reply = call_tool(arguments, partial(PullRequestReview.like, pull_request=request, earlier=earlier))
        return for_posting(reply, self.root, self.settings.secrets)

    def finish(self, reply: Reply, history: History) -> Outcome:
        """Join the reply with the earlier runs' findings, and post what has changed."""
        run = Run.of_reply(reply)
        about: dict[str, Any] = {"url": self.forge.address.url, "head": self.request.head, "posted": False}
        reply = {key: value for key, value in reply.items() if key != READING} | {"pull_request": about}
        if reply.get("dry_run"):
            return Outcome(reply, self.root)
        writer = self.account if self.options.posts and not self.options.is_dry_run else None
        failure = None
        try:
            history = self._present_history(writer) if writer else history
        except ForgeError as error:
            failure = error
        conclusion = conclude(run, history, self._tracker, head=self.request.head, terms=self._terms)
        update = plan_update(conclusion, self.files, self.forge, self.options.most_threads)
        if writer and not failure:
            try:
                with _known_answers(self.forge.address):
                    update = Poster(self.forge, writer, self.request, history).post(update)
                about["posted"] = True
            except ForgeError as error:
                failure = error
        if self.options.posts:
            about |= {"error": str(failure)} if failure else update.to_json()
        return Outcome(self._with_review(reply, run.review, conclusion.summary.review), self.root, failure)

    def _present_history(self, account: User) -> History:
        """The comments as they are now. A review takes minutes, in which people and other runs may have written."""
        with _known_answers(self.forge.address):
            if self.forge.pull_request().head != self.request.head:
                raise ForgeError("The pull request got new commits during the review. Run this again for those.")
            return read_history(self.forge, account)

    def _with_review(self, reply: Reply, own: Review, whole: Review) -> Reply:
        """The reply with the whole request's review in place of this run's own."""
        shown = whole if self.options.arguments.get("show_dismissed") else replace(whole, dismissed_findings=())
        replaced = own.to_json().keys() | ({"no_changes"} if whole.findings else set())
        return {key: value for key, value in reply.items() if key not in replaced} | shown.to_json()

    @property
    def _arguments(self) -> dict[str, Any]:
        return {**self.options.arguments, **({"prove": False} if self.request.is_fork else {})}

    @property
    def _terms(self) -> str:
        return short_digest(json.dumps([self._arguments.get(name) for name in _TERMS]))

    @property
    def _tracker(self) -> Tracker:
        return Tracker(self.root, self.files, FileAccess(self.root, secrets=self.settings.secrets))


@contextmanager
def _known_answers(address: Address) -> Iterator[None]:
    """Raise ForgeError for JSON that is not shaped as the forge documents it."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise ForgeError(
            f"{address.api} answered in a form that Confer does not know ({type(error).__name__}: {error})."
            f" Check that it is {address.forge}, and a recent version."
        ) from error
