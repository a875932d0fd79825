"""GitLab as its documentation describes it, with the rules for positions that give 400."""

import re

from tests.publish.fake_forge import Answer, FakeForge

_PROJECT = "/api/v4/projects/group%2Fteam%2Fshop"
_REQUEST = f"{_PROJECT}/merge_requests/7"
_USERS = ["bot", "owner", "writer", "reader"]


class FakeGitLab(FakeForge):
    name = "GitLab"

    @property
    def url(self):
        return f"{self.origin}/group/team/shop/-/merge_requests/7"

    @property
    def login(self):
        return {"GITLAB_HOST": self.origin, "GITLAB_TOKEN": self.token}

    @property
    def job(self):
        return {
            "GITLAB_CI": "true",
            "CI_SERVER_URL": self.origin,
            "CI_API_V4_URL": f"{self.origin}/api/v4",
            "CI_MERGE_REQUEST_PROJECT_PATH": "group/team/shop",
            "CI_MERGE_REQUEST_IID": "7",
            "GITLAB_TOKEN": self.token,
        }

    def is_authorised(self, headers):
        return headers.get("private-token") == self.token

    def next_page(self, _, page):
        return {"x-next-page": str(page)}

    def routes(self):
        return {
            "GET /api/v4/user": lambda _: _user(self.account),
            f"GET {_REQUEST}": self._merge_request,
            f"GET {_REQUEST}/versions": self._versions,
            f"GET {_REQUEST}/diffs": self._diffs,
            f"GET {_REQUEST}/discussions": self._discussions,
            f"POST {_REQUEST}/discussions": self._start_discussion,
            rf"PUT {_REQUEST}/discussions/d(\d+)": self._resolve,
            rf"PUT {_REQUEST}/(?:discussions/d\d+/)?notes/(\d+)": self.edit,
            f"POST {_REQUEST}/notes": lambda body: Answer(201, self._json(self.comment(self.account, body["body"]))),
            rf"GET {_REQUEST}/notes/(\d+)/award_emoji": self._awards,
            rf"GET {_PROJECT}/members/all/(\d+)": self._member,
        }

    def _merge_request(self, _):
        projects = {"source_project_id": 2 if self.is_fork else 1, "target_project_id": 1}
        return {"title": self.title, "description": self.description or None} | projects

    @property
    def _commits(self):
        merge_base = self.repo.git("merge-base", self.base, self.head).strip()
        return {"base": merge_base, "start": self.base, "head": self.head}

    def _versions(self, _):
        return [{f"{name}_commit_sha": commit for name, commit in self._commits.items()}]

    def _diffs(self, _):
        return [{"old_path": old, "new_path": new, "diff": patch} for old, new, patch in self.patches()]

    def _json(self, note):
        keys = {"id": note.id, "author": _user(note.author), "body": note.body, "system": False}
        keys |= {"resolved": bool(note.resolved_by), "resolved_by": note.resolved_by and _user(note.resolved_by)}
        return keys | ({"position": {"new_path": note.path}} if note.path else {})

    def _discussions(self, _):
        return [
            {
                "id": f"d{first.id}",
                "notes": [self._json(note) for note in self.notes if first.id in (note.id, note.parent)],
            }
            for first in self.notes
            if not first.parent
        ]

    def _start_discussion(self, body):
        position = body["position"]
        path = position["new_path"]
        old, new = position.get("old_line"), position.get("new_line")
        is_sound = (
            all(position[f"{name}_sha"] == commit for name, commit in self._commits.items())
            and (position["old_path"], path) in [patch[:2] for patch in self.patches()]
            # An added line has only its new number, a removed one only its old, and any other both.
            and (old, new) in [line[1:] for line in self.diff_lines(path)]
        )
        if not is_sound:
            return Answer(400, {"message": '400 Bad request - Note {:line_code=>["must be a valid line code"]}'})
        below = re.search(r"`suggestion:-0\+(\d+)\n", body["body"])
        last = (new or old) + int(below[1] if below else 0)
        self.comment(self.account, body["body"], path=path, line=new or -old, last_line=last)
        return Answer(201, {})

    def _resolve(self, body, number):
        self.resolve(self.account if body["resolved"] else None, self.note(number))
        return {}

    def _awards(self, _, number):
        return [{"name": "thumbsdown", "user": _user(user)} for user in self.note(number).downvotes]

    def _member(self, _, number):
        return {"access_level": 30 if _USERS[int(number) - 1] in self.writers else 20}


def _user(name):
    return {"username": name, "id": _USERS.index(name) + 1}
