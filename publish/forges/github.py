"""GitHub, through REST, and through GraphQL for resolved threads, which REST does not know of."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from foundation.text import counted
from publish.forges.base import Comment, Forge, NewThread, PullRequest, Thread, User
from publish.forges.client import ForgeError
from publish.forges.hunks import ChangedFile, Position
from publish.wording import fenced

_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { id isResolved resolvedBy { login } comments(first: 1) { nodes { fullDatabaseId } } }
      }
    }
  }
}"""
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"


class GitHub(Forge):
    """A pull request on github.com or GitHub Enterprise."""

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
        return {"authorization": f"Bearer {token}"}

    def pull_request(self) -> PullRequest:
        return to_pull_request(self.client.get(self._request))

    def changed_files(self) -> list[ChangedFile]:
        return [
            ChangedFile.of_patch(
                file["filename"], file.get("previous_filename") or file["filename"], file.get("patch") or ""
            )
            for file in self.client.pages(f"{self._request}/files")
        ]

    def account(self) -> User:
        try:
            return to_user(self.client.get(f"{self.address.api}/user"))
        except ForgeError as error:
            if error.status != 403:  # as for the token of a job or an app
                raise
            with suppress(ForgeError):
                viewer = self._graphql("query { viewer { login } }")["viewer"]
                return User(viewer["login"].removesuffix("[bot]") + "[bot]")
            if self.address.in_job:
                return User("github-actions[bot]")
            raise

    def may_write(self, user: User) -> bool | None:
        try:
            rights = self.client.get(f"{self._repository}/collaborators/{quote(user.name, safe='')}/permission")
        except ForgeError as error:
            if error.is_forbidden:
                return False if error.status == 404 else None
            raise
        return rights["permission"] in ("admin", "maintain", "write")

    def discussion(self) -> tuple[list[Comment], list[Thread]]:
        comments = [to_comment(each) for each in self.client.pages(self._comments)]
        grouped: dict[int, list[Comment]] = {}
        for each in self.client.pages(f"{self._request}/comments"):
            grouped.setdefault(each.get("in_reply_to_id") or each["id"], []).append(to_comment(each))
        states = self._thread_states() if grouped else {}
        threads = []
        for first, *replies in grouped.values():
            state = states.get(first.id, {})
            resolver = to_user(state["resolvedBy"]) if state.get("isResolved") else None
            threads.append(Thread(state.get("id", ""), first, replies, resolver))
        return comments, threads

    def downvoters(self, comment: Comment) -> list[User]:
        reactions = self.client.pages(f"{self._repository}/pulls/comments/{comment.id}/reactions")
        return [to_user(each["user"]) for each in reactions if each["content"] == "-1"]

    def suggestion(self, code: str, position: Position) -> str:
        return fenced(code, "suggestion")

    def start_threads(self, request: PullRequest, threads: Sequence[NewThread]) -> None:
        review = {
            "commit_id": request.head,
            "event": "COMMENT",
            "body": f"Confer has {counted(len(threads), 'new finding')}.",
            "comments": [_anchor(thread.position) | {"body": thread.body} for thread in threads],
        }
        self.client.send("POST", f"{self._request}/reviews", review)

    def edit_thread(self, thread: Thread, body: str) -> None:
        self.client.send("PATCH", f"{self._repository}/pulls/comments/{thread.first.id}", {"body": body})

    def resolve(self, thread: Thread) -> None:
        self._graphql(_RESOLVE, id=thread.id)

    def add_comment(self, body: str) -> None:
        self.client.send("POST", self._comments, {"body": body})

    def edit_comment(self, comment: Comment, body: str) -> None:
        self.client.send("PATCH", f"{self._repository}/issues/comments/{comment.id}", {"body": body})

    def _thread_states(self) -> dict[int, Mapping[str, Any]]:
        """What GraphQL says of each thread, by the id of its first comment."""
        try:
            nodes = list(self._thread_nodes())
        except ForgeError as error:
            self.warn(f"Resolved threads count as open in this run, since they could not be listed. {error}")
            return {}
        return {int(first["fullDatabaseId"]): node for node in nodes for first in node["comments"]["nodes"]}

    def _thread_nodes(self) -> Iterator[Mapping[str, Any]]:
        owner, name = self.address.repository.split("/")
        after = None
        while True:
            data = self._graphql(_THREADS, owner=owner, name=name, number=self.address.number, after=after)
            page = data["repository"]["pullRequest"]["reviewThreads"]
            yield from page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                return
            after = page["pageInfo"]["endCursor"]

    def _graphql(self, query: str, **variables: object) -> Any:
        url = f"{self.address.api.removesuffix('/v3')}/graphql"
        answer = self.client.query(url, {"query": query, "variables": variables})
        if answer.get("errors"):
            error = answer["errors"][0]
            raise ForgeError(f"GitHub said: {error.get('message')}", 403 if error.get("type") == "FORBIDDEN" else 0)
        return answer["data"]


def _anchor(position: Position) -> dict[str, object]:
    path, _, first, last = position
    if last.kind == "removed":
        return {"path": path, "line": last.old, "side": "LEFT"}
    start = {} if first == last else {"start_line": first.new, "start_side": "RIGHT"}
    return {"path": path, "line": last.new, "side": "RIGHT", **start}


# Gitea's API has the same three shapes.


def to_user(value: Mapping[str, Any] | None) -> User:
    return User(value["login"] if value else "")


def to_comment(value: Mapping[str, Any]) -> Comment:
    has_downvotes = bool(value["reactions"].get("-1")) if "reactions" in value else True
    return Comment(value["id"], to_user(value["user"]), value["body"] or "", value.get("html_url", ""), has_downvotes)


def to_pull_request(value: Mapping[str, Any]) -> PullRequest:
    source = value["head"].get("repo")  # none once a fork is deleted
    return PullRequest(
        title=value["title"],
        description=value.get("body") or "",
        base=value["base"]["sha"],
        head=value["head"]["sha"],
        is_fork=not source or source["full_name"] != value["base"]["repo"]["full_name"],
    )
