"""Gitea. Its API looks like GitHub's, but it has no ranges, checks no anchor, and cannot resolve a thread."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import quote

from publish.forges.base import MARKER_START, Comment, Forge, NewThread, PullRequest, Thread, User
from publish.forges.client import ForgeError
from publish.forges.github import to_comment, to_pull_request, to_user
from publish.forges.hunks import ChangedFile, Position
from publish.wording import fenced
from workspace.diffs.parser import file_diffs

_WRITING = ("write", "admin", "owner")


class Gitea(Forge):
    """A pull request on a Gitea server."""

    @property
    def _repository(self) -> str:
        return f"{self.address.api}/repos/{self.address.repository}"

    @property
    def _request(self) -> str:
        return f"{self._repository}/pulls/{self.address.number}"

    @property
    def _comments(self) -> str:
        return f"{self._repository}/issues/{self.address.number}/comments"

    def _credentials(self, token: str) -> Mapping[str, str]:
        return {"authorization": f"token {token}"}

    def pull_request(self) -> PullRequest:
        value = self.client.get(self._request)
        request = to_pull_request(value)
        # Anyone who may read can open a request without a fork, by pushing to refs/for/BRANCH. It then has no branch.
        return replace(request, is_fork=True) if value["head"]["ref"].startswith("refs/pull/") else request

    def changed_files(self) -> list[ChangedFile]:
        diff = self.client.request("GET", f"{self._request}.diff").content.decode("utf-8", "replace")
        return [ChangedFile.of_diff(file) for file in file_diffs(diff)]

    def account(self) -> User:
        return self._account

    def may_write(self, user: User) -> bool | None:
        try:
            rights = self.client.get(f"{self._repository}/collaborators/{quote(user.name, safe='')}/permission")
        except ForgeError as error:
            if not error.is_forbidden:
                raise
            return False if error.status == 404 else self._may_write_by_assignees(user)
        return rights["permission"] in _WRITING

    def discussion(self) -> tuple[list[Comment], list[Thread]]:
        comments = [to_comment(each) for each in self.client.pages(self._comments, "limit")]
        reviews = [review for review in self._reviews() if review["state"] != "PENDING"]
        on_lines = [comment for review in reviews for comment in self._comments_of(review)]
        return comments, list(_threads(on_lines, self._account))

    def downvoters(self, comment: Comment) -> list[User]:
        reactions = self.client.get(f"{self._repository}/issues/comments/{comment.id}/reactions") or []
        return [to_user(each["user"]) for each in reactions if each["content"] == "-1"]

    def suggestion(self, code: str, position: Position) -> str:
        """Gitea has no button for it, so the lines are named."""
        first = position.first.new
        last = position.last.new
        lines = f"line {first}" if first == last else f"lines {first}-{last}"
        return f"Replace {lines} with:\n\n{fenced(code, 'suggestion')}"

    def start_threads(self, request: PullRequest, threads: Sequence[NewThread]) -> None:
        self._discard_own_draft()
        comments = []
        for (path, _, line, _), body in threads:
            side = {"old_position": line.old} if line.kind == "removed" else {"new_position": line.new}
            comments.append({"path": path, "body": body, **side})
        review = {"commit_id": request.head, "event": "COMMENT", "comments": comments}
        self.client.send("POST", f"{self._request}/reviews", review)

    def edit_thread(self, thread: Thread, body: str) -> None:
        self.edit_comment(thread.first, body)

    def resolve(self, thread: Thread) -> None:
        raise ForgeError("Gitea's API cannot resolve a thread.", 404)

    def add_comment(self, body: str) -> None:
        self.client.send("POST", self._comments, {"body": body})

    def edit_comment(self, comment: Comment, body: str) -> None:
        self.client.send("PATCH", f"{self._repository}/issues/comments/{comment.id}", {"body": body})

    @cached_property
    def _account(self) -> User:
        return to_user(self.client.get(f"{self.address.api}/user"))

    def _may_write_by_assignees(self, user: User) -> bool | None:
        """For a token that may not ask about others. Assignees are the writers, and the teams that only read."""
        try:
            if user not in map(to_user, self.client.get(f"{self._repository}/assignees")):
                return False
            teams = self.client.get(f"{self._repository}/teams")
        except ForgeError as error:
            if error.is_forbidden or error.status == 405:  # a person's repository has no teams
                return True if error.status == 405 else None
            raise
        rights = [(team.get("units_map") or {}).get("repo.code", team["permission"]) for team in teams]
        return True if all(right in _WRITING for right in rights) else None

    def _reviews(self) -> list[Any]:
        return [each for each in self.client.pages(f"{self._request}/reviews", "limit") if each["comments_count"]]

    def _comments_of(self, review: Mapping[str, Any]) -> list[Any]:
        return self.client.get(f"{self._request}/reviews/{review['id']}/comments") or []

    def _discard_own_draft(self) -> None:
        """Gitea publishes the account's draft with any new review. One is left over if a request was cut off."""
        for review in self._reviews():
            if review["state"] == "PENDING" and to_user(review["user"]) == self._account:
                if not all(comment["body"].startswith(MARKER_START) for comment in self._comments_of(review)):
                    raise ForgeError(f"{self._account.name} has a draft review here. Submit or delete it first.")
                self.client.send("DELETE", f"{self._request}/reviews/{review['id']}")


def _threads(on_lines: Sequence[Mapping[str, Any]], account: User) -> Iterator[Thread]:
    """The threads that this account started. Gitea has none of its own: it shows a line's comments together.

    A reply is added to the review that it answers, unless it is part of its author's own. That one goes to the
    account's latest comments on the line.
    """
    conversations: dict[tuple[object, ...], list[Mapping[str, Any]]] = {}  # by review and line
    latest: dict[tuple[object, ...], list[Mapping[str, Any]]] = {}  # by line
    for comment in sorted(on_lines, key=lambda comment: comment["id"]):
        line = comment["path"], comment["position"], comment["original_position"]
        key = comment["pull_request_review_id"], *line
        if _starts_thread(comment, account):
            latest[line] = conversations.setdefault(key, [])
        conversations.get(key, latest.get(line, [])).append(comment)
    for conversation in conversations.values():
        resolver = next((to_user(each["resolver"]) for each in conversation if each.get("resolver")), None)
        replies = [to_comment(each) for each in conversation if not _starts_thread(each, account)]
        for each in conversation:
            if _starts_thread(each, account):
                yield Thread("", to_comment(each), replies, resolver)


def _starts_thread(comment: Mapping[str, Any], account: User) -> bool:
    return to_user(comment["user"]) == account and str(comment["body"]).startswith(MARKER_START)
