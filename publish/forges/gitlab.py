"""GitLab, whose pull requests are merge requests and whose comments are notes."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from publish.forges.base import Comment, Forge, NewThread, PullRequest, Thread, User
from publish.forges.client import ForgeError
from publish.forges.hunks import ChangedFile, Position
from publish.wording import fenced

_DEVELOPER = 30  # the least role that may push


class GitLab(Forge):
    """A merge request on gitlab.com or a server of one's own."""

    batch_size = 1

    @property
    def _project(self) -> str:
        return f"{self.address.api}/projects/{quote(self.address.repository, safe='')}"

    @property
    def _request(self) -> str:
        return f"{self._project}/merge_requests/{self.address.number}"

    def _credentials(self, token: str) -> Mapping[str, str]:
        return {"private-token": token}

    def pull_request(self) -> PullRequest:
        request = self.client.get(self._request)
        versions = self.client.get(f"{self._request}/versions")
        if not versions:
            raise ForgeError("GitLab has not yet worked out this merge request's diff. Run this again in a moment.")
        return PullRequest(
            title=request["title"],
            description=request.get("description") or "",
            base=versions[0]["start_commit_sha"],
            head=versions[0]["head_commit_sha"],
            merge_base=versions[0]["base_commit_sha"],
            is_fork=request["source_project_id"] != request["target_project_id"],
        )

    def changed_files(self) -> list[ChangedFile]:
        files = self.client.pages(f"{self._request}/diffs")
        return [ChangedFile.of_patch(file["new_path"], file["old_path"], file.get("diff") or "") for file in files]

    def account(self) -> User:
        return _to_user(self.client.get(f"{self.address.api}/user"))

    def may_write(self, user: User) -> bool | None:
        try:
            return bool(self.client.get(f"{self._project}/members/all/{user.id}")["access_level"] >= _DEVELOPER)
        except ForgeError as error:
            if error.is_forbidden:
                return False if error.status == 404 else None
            raise

    def discussion(self) -> tuple[list[Comment], list[Thread]]:
        comments = []
        threads = []
        for discussion in self.client.pages(f"{self._request}/discussions"):
            notes = [note for note in discussion["notes"] if not note.get("system")]
            said = [self._to_comment(note) for note in notes]
            if notes and notes[0].get("position"):
                resolver = _to_user(notes[0].get("resolved_by")) if notes[0].get("resolved") else None
                threads.append(Thread(discussion["id"], said[0], said[1:], resolver))
            else:
                comments += said
        return comments, threads

    def downvoters(self, comment: Comment) -> list[User]:
        awards = self.client.pages(f"{self._request}/notes/{comment.id}/award_emoji")
        return [_to_user(award["user"]) for award in awards if award["name"].startswith("thumbsdown")]

    def suggestion(self, code: str, position: Position) -> str:
        return fenced(code, f"suggestion:-0+{position.last.new - position.first.new}")

    def start_threads(self, request: PullRequest, threads: Sequence[NewThread]) -> None:
        [(position, body)] = threads
        line = position.first
        commits = {"base_sha": request.merge_base, "start_sha": request.base, "head_sha": request.head}
        anchor: dict[str, object] = {"position_type": "text", "old_path": position.old_path, "new_path": position.path}
        if line.kind != "added":
            anchor["old_line"] = line.old
        if line.kind != "removed":
            anchor["new_line"] = line.new
        self.client.send("POST", f"{self._request}/discussions", {"body": body, "position": anchor | commits})

    def edit_thread(self, thread: Thread, body: str) -> None:
        self.client.send("PUT", f"{self._request}/discussions/{thread.id}/notes/{thread.first.id}", {"body": body})

    def resolve(self, thread: Thread) -> None:
        self.client.send("PUT", f"{self._request}/discussions/{thread.id}", {"resolved": True})

    def add_comment(self, body: str) -> None:
        self.client.send("POST", f"{self._request}/notes", {"body": body})

    def edit_comment(self, comment: Comment, body: str) -> None:
        self.client.send("PUT", f"{self._request}/notes/{comment.id}", {"body": body})

    def _to_comment(self, note: Mapping[str, Any]) -> Comment:
        url = f"{self.address.url}#note_{note['id']}"
        return Comment(note["id"], _to_user(note["author"]), note["body"] or "", url)


def _to_user(value: Mapping[str, Any] | None) -> User:
    return User(value["username"], value["id"]) if value else User("")
