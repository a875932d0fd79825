"""A real Gitea on loopback, set up to call nothing outside."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from itertools import count, takewhile
from pathlib import Path

import httpx2

from tests.publish.fake_forge import Note
from tests.support.programs import free_port, listening, require

PASSWORD = "a-password-for-tests"
USERS = ("owner", "bot", "writer", "reader")
_NOBODY = 65534
_CONFIG = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
DISABLE_WEBHOOKS = true
[api]
MAX_RESPONSE_ITEMS = 2
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[repository]
DISABLE_MIGRATIONS = true
[mirror]
ENABLED = false
[actions]
ENABLED = true
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Error
"""


class Gitea:
    def __init__(self, url):
        self.url = url
        self.tokens = {}
        self.numbers = count(1)
        self.http = httpx2.Client(base_url=url, trust_env=False, timeout=60)

    def api(self, user, method, path, **body):
        headers = {"authorization": f"token {self.tokens[user]}"}
        response = self.http.request(method, f"/api/v1{path}", headers=headers, json=body or None)
        assert response.is_success, response.text
        return response.json() if "json" in response.headers.get("content-type", "") else response.text

    def add_token(self, user, scopes):
        body = {"name": "+".join(scopes), "scopes": scopes}
        return self.http.post(f"/api/v1/users/{user}/tokens", auth=(user, PASSWORD), json=body).json()["sha1"]

    @contextmanager
    def browser(self, user):
        with httpx2.Client(base_url=self.url, trust_env=False, timeout=60) as browser:
            browser.post("/user/login", data={"user_name": user, "password": PASSWORD})
            browser.get("/user/settings")
            yield browser

    def submit_form(self, user, page, **fields):
        """Do in the web pages what the API cannot, such as resolving a conversation."""
        with self.browser(user) as browser:
            response = browser.post(page, data=fields | {"_csrf": browser.cookies.get("_csrf", "")})
            assert response.status_code == 200, response.text


class GiteaPullRequest:
    """The repository's present branch as a pull request, with the same methods for a test as the fakes have."""

    name = "Gitea"
    account = "bot"

    def __init__(self, gitea, repo, *, from_fork=False):
        self.gitea = gitea
        self.repo = repo
        self.token = gitea.tokens["bot"]
        project = f"shop{next(gitea.numbers)}"
        self.repository = f"owner/{project}"
        self.url = f"{gitea.url}/{self.repository}/pulls/1"
        self.login = {"GITEA_URL": gitea.url, "GITEA_TOKEN": self.token}
        self.job = {
            "GITEA_ACTIONS": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": gitea.url,
            "GITHUB_API_URL": f"{gitea.url}/api/v1",
            "GITHUB_REPOSITORY": self.repository,
            "GITHUB_REF": "refs/pull/1/head",
            "GITHUB_TOKEN": self.token,
        }
        gitea.api("owner", "POST", "/user/repos", name=project, private=True, default_branch="main")
        for user, right in (("bot", "write"), ("writer", "write"), ("reader", "read")):
            self._api("owner", "PUT", f"collaborators/{user}", permission=right)
        self._push("owner", self.repository, "main")
        _until(lambda: not gitea.api("owner", "GET", f"/repos/{self.repository}")["empty"])
        author = "reader" if from_fork else "owner"
        if from_fork:
            self._api(author, "POST", "forks", name=project)
        self._source = (author, f"{author}/{project}", "+HEAD:refs/heads/change")
        self._push(*self._source)
        head = "reader:change" if from_fork else "change"
        self._api(author, "POST", "pulls", title="Add averages", base="main", head=head)

    def push(self):
        self._push(*self._source)
        head = self.repo.git("rev-parse", "HEAD").strip()
        _until(lambda: self._api("owner", "GET", "git/refs/pull/1/head")[0]["object"]["sha"] == head)

    def job_token(self):
        """Take a waiting job as a runner would, and return the token that it is given."""
        service = "/api/actions/runner.v1.RunnerService"
        invitation = self._api("owner", "GET", "actions/runners/registration-token")
        about = {"name": "runner", "labels": ["ubuntu-latest"], **invitation}
        runner = self.gitea.http.post(f"{service}/Register", json=about).json()["runner"]
        login = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        task = _until(lambda: self.gitea.http.post(f"{service}/FetchTask", json={}, headers=login).json().get("task"))
        return task["context"]["token"]

    def open_without_branch(self, user):
        """Open another request by a push to refs/for, which takes no write access. Returns its address."""
        self._push(user, self.repository, "HEAD:refs/for/main/topic")
        return f"{self.gitea.url}/{self.repository}/pulls/2"

    def threads(self):
        reviews = [each for each in self._pages("pulls/1/reviews") if each["user"]["login"] == self.account]
        notes = [
            Note(each["id"], self.account, each["body"], each["path"], each["position"] or -each["original_position"])
            for review in reviews
            for each in self._api("owner", "GET", f"pulls/1/reviews/{review['id']}/comments")
            if each["user"]["login"] == self.account
        ]
        return sorted(notes, key=lambda note: note.id)

    def comments(self):
        comments = self._api("owner", "GET", "issues/1/comments")
        return [each["body"] for each in comments if each["user"]["login"] == self.account]

    def rendered(self):
        """The HTML of each comment on the request's page, after its description."""
        with self.gitea.browser("owner") as browser:
            page = browser.get(self.url).text
        return re.findall(r'(?s)<div class="render-content markup"[^>]*>(.*?)<div id="[\w-]+-raw"', page)[1:]

    def comment(self, user, body):
        self._api(user, "POST", "issues/1/comments", body=body)

    def start_thread(self, user, path, line, body):
        comments = [{"path": path, "new_position": line, "body": body}]
        self._api(user, "POST", "pulls/1/reviews", event="COMMENT", comments=comments)

    def reply(self, user, thread, body):
        (review,) = self._pages("pulls/1/reviews")
        place = {"path": thread.path, "line": thread.line, "side": "proposed", "origin": "timeline"}
        page = f"/{self.repository}/pulls/1/files/reviews/comments"
        self.gitea.submit_form(user, page, content=body, reply=review["id"], single_review="true", **place)

    def resolve(self, user, thread):
        page = f"/{self.repository}/issues/resolve_conversation"
        self.gitea.submit_form(user, page, action="Resolve", comment_id=thread.id, origin="timeline")

    def downvote(self, user, thread):
        self._api(user, "POST", f"issues/comments/{thread.id}/reactions", content="-1")

    def _api(self, user, method, path, **body):
        return self.gitea.api(user, method, f"/repos/{self.repository}/{path}", **body)

    def _pages(self, path):
        pages = (self._api("owner", "GET", f"{path}?page={page}") for page in count(1))
        return [item for page in takewhile(bool, pages) for item in page]

    def _push(self, user, repository, refspec):
        login = f"http.extraHeader=Authorization: token {self.gitea.tokens[user]}"
        self.repo.git("-c", login, "push", "-q", f"{self.gitea.url}/{repository}.git", refspec)


def _until(is_done):
    """Gitea works on a push in the background, and tells nobody when it is through."""
    deadline = time.monotonic() + 60
    while not (result := is_done()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@contextmanager
def gitea_server():
    """Yields a Gitea with the accounts in USERS. `bot` has only the scopes that the docs ask for."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:  # not under pytest's own, which no other user may enter
        config = Path(folder) / "app.ini"
        config.write_text(_CONFIG.format(folder=folder, port=port), encoding="utf-8")
        options = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "HOME": folder}}
        if os.geteuid() == 0:  # Gitea is not to be run as root
            options |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
            for path in (folder, config):
                os.chown(path, _NOBODY, _NOBODY)
        program = [os.path.realpath(require("gitea")), "--config", str(config)]
        account = ["--username", "admin", "--password", PASSWORD, "--email", "admin@example.invalid", "--admin"]
        for arguments in (["migrate"], ["admin", "user", "create", *account, "--must-change-password=false"]):
            subprocess.run([*program, *arguments], check=True, capture_output=True, **options)
        with listening([*program, "web"], port, **options):
            gitea = Gitea(f"http://127.0.0.1:{port}")
            gitea.tokens["admin"] = gitea.add_token("admin", ["all"])
            for user in USERS:
                details = {"email": f"{user}@example.invalid", "password": PASSWORD, "must_change_password": False}
                gitea.api("admin", "POST", "/admin/users", username=user, **details)
                scopes = ["read:user", "write:issue", "write:repository"] if user == "bot" else ["all"]
                gitea.tokens[user] = gitea.add_token(user, scopes)
            with closing(gitea.http):
                yield gitea
