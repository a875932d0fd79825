"""GitHub as its documentation describes it to a job's token, with the rules for anchors that give 422."""

import json

from tests.publish.fake_forge import PAGE_SIZE, Answer, FakeForge

_REPOSITORY = "/api/v3/repos/owner/shop"
_MOST_CHARS = 65_536


class FakeGitHub(FakeForge):
    name = "GitHub"
    account = "github-actions[bot]"
    may_resolve = True  # as with `contents: write`

    @property
    def url(self):
        return f"{self.origin}/owner/shop/pull/7"

    @property
    def login(self):
        return {"GH_HOST": self.origin, "GITHUB_TOKEN": self.token}

    @property
    def job(self):
        event = self.repo.path.parent / "event.json"
        event.write_text(json.dumps({"pull_request": {"number": 7}}), encoding="utf-8")
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": self.origin,
            "GITHUB_API_URL": f"{self.origin}/api/v3",
            "GITHUB_REPOSITORY": "owner/shop",
            "GITHUB_EVENT_PATH": str(event),
            "GITHUB_TOKEN": self.token,
        }

    def is_authorised(self, headers):
        return headers.get("authorization") == f"Bearer {self.token}"

    def next_page(self, path, page):
        return {"link": f'<{self.origin}{path}?page={page}>; rel="next"'}

    def routes(self):
        return {
            "GET /api/v3/user": lambda _: Answer(403, {"message": "Resource not accessible by integration"}),
            "POST /api/graphql": self._graphql,
            f"GET {_REPOSITORY}/pulls/7": self._pull_request,
            f"GET {_REPOSITORY}/pulls/7/files": self._files,
            f"GET {_REPOSITORY}/pulls/7/comments": lambda _: [self._json(n) for n in self.notes if n.path or n.parent],
            f"POST {_REPOSITORY}/pulls/7/reviews": self._review,
            f"GET {_REPOSITORY}/issues/7/comments": lambda _: [self._json(note) for note in self.top_level],
            f"POST {_REPOSITORY}/issues/7/comments": self._add_comment,
            rf"PATCH {_REPOSITORY}/(pulls|issues)/comments/(\d+)": self._edit,
            rf"GET {_REPOSITORY}/pulls/comments/(\d+)/reactions": self._reactions,
            rf"GET {_REPOSITORY}/collaborators/(\w+)/permission": self._permission,
        }

    def _pull_request(self, _):
        return {
            "title": self.title,
            "body": self.description or None,
            "base": {"sha": self.base, "repo": {"full_name": "owner/shop"}},
            "head": {"sha": self.head, "repo": {"full_name": "reader/shop" if self.is_fork else "owner/shop"}},
        }

    def _files(self, _):
        return [
            {"filename": new}
            | ({"patch": patch.removesuffix("\n")} if patch else {})
            | ({"previous_filename": old} if old != new else {})
            for old, new, patch in self.patches()
        ]

    def _json(self, note):
        keys = {"id": note.id, "user": {"login": note.author}, "body": note.body}
        keys |= {"html_url": f"{self.url}#discussion_r{note.id}", "reactions": {"-1": len(note.downvotes)}}
        return keys | ({"in_reply_to_id": note.parent} if note.parent else {})

    def _review(self, review):
        is_sound = review["commit_id"] == self.head and review["event"] == "COMMENT" and review["body"]
        if not (is_sound and all(map(self._is_anchored, review["comments"]))):
            return Answer(422, {"message": "Unprocessable Entity", "errors": ["Line could not be resolved"]})
        for each in review["comments"]:
            first = each.get("start_line", each["line"]) * (-1 if each["side"] == "LEFT" else 1)
            self.comment(self.account, each["body"], path=each["path"], line=first, last_line=each["line"])
        return {}

    def _is_anchored(self, comment):
        def hunk_of(number, side):
            lines = self.diff_lines(comment["path"])
            return next((line.hunk for line in lines if number == (line.old if side == "LEFT" else line.new)), None)

        hunk = hunk_of(comment["line"], comment["side"])
        if hunk is None or len(comment["body"]) > _MOST_CHARS:
            return False
        start = comment.get("start_line")
        return start is None or (start < comment["line"] and hunk_of(start, comment["start_side"]) == hunk)

    def _add_comment(self, body):
        if len(body["body"]) > _MOST_CHARS:
            return Answer(422, {"message": "Body is too long"})
        return Answer(201, self._json(self.comment(self.account, body["body"])))

    def _edit(self, body, kind, number):
        if (kind == "issues") != (self.note(number) in self.top_level):
            return Answer(404, {"message": "Not Found"})
        return Answer(422, {"message": "too long"}) if len(body["body"]) > _MOST_CHARS else self.edit(body, number)

    def _reactions(self, _, number):
        return [{"content": "-1", "user": {"login": user}} for user in self.note(number).downvotes]

    def _permission(self, _, user):
        return {"permission": "write" if user in self.writers else "read"}

    def _graphql(self, body):
        variables = body["variables"]
        if "viewer" in body["query"]:
            return {"data": {"viewer": {"login": self.account}}}
        if "resolveReviewThread" in body["query"]:
            if not self.may_resolve:
                return {"errors": [{"type": "FORBIDDEN", "message": "Resource not accessible by integration"}]}
            self.resolve(self.account, self.note(variables["id"].removeprefix("PRRT_")))
            return {"data": {}}
        nodes = [
            {
                "id": f"PRRT_{note.id}",
                "isResolved": bool(note.resolved_by),
                "resolvedBy": note.resolved_by and {"login": note.resolved_by},
                "comments": {"nodes": [{"fullDatabaseId": str(note.id)}]},
            }
            for note in self.notes
            if note.path
        ]
        start = int(variables["after"] or 0)
        end = start + PAGE_SIZE
        page = {"nodes": nodes[start:end], "pageInfo": {"hasNextPage": end < len(nodes), "endCursor": str(end)}}
        return {"data": {"repository": {"pullRequest": {"reviewThreads": page}}}}
