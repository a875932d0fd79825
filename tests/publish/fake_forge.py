"""What the fakes of GitHub and GitLab share: one pull request over a real repository, served on loopback."""

import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

TOKEN = "f0rge-t0ken-Zq81xKp4Lw7"
PAGE_SIZE = 2  # whatever is asked for, so that every list has pages


class Answer(NamedTuple):
    status: int  # 0 hangs up without an answer
    body: object = None
    headers: dict | None = None


class Fault(NamedTuple):
    method: str
    path: str  # a pattern for its end
    answer: Answer
    is_applied: bool  # the request takes effect all the same


class DiffLine(NamedTuple):
    hunk: int
    old: int | None
    new: int | None


@dataclass
class Note:
    """A comment. One with a path starts a thread."""

    id: int
    author: str
    body: str
    path: str = ""
    line: int = 0  # the first; negative for a removed line
    parent: int | None = None
    resolved_by: str | None = None
    downvotes: list = field(default_factory=list)
    last_line: int = 0


class FakeForge:
    """Subclasses add `routes`: patterns for "METHOD path", each with a method that takes the body and the groups."""

    account = "bot"
    token = TOKEN
    writers = ("owner", "writer")

    def __init__(self, repo):
        self.repo = repo
        self.title = "Add averages"
        self.description = ""
        self.is_fork = False
        self.notes = []
        self.requests = []  # (method, path, headers)
        self.faults = []
        self.origin = ""
        self.base = repo.git("rev-parse", "main").strip()
        self.push()

    def push(self):
        self.head = self.repo.git("rev-parse", "HEAD").strip()

    def fail(self, method, path, status, body=None, headers=None, *, is_applied=False, times=1):
        self.faults += [Fault(method, path, Answer(status, body or {"message": "no"}, headers), is_applied)] * times

    @property
    def writes(self):
        return [(method, path) for method, path, _ in self.requests if method != "GET" and "graphql" not in path]

    def threads(self):
        return [note for note in self.notes if note.path and note.author == self.account]

    def comments(self):
        return [note.body for note in self.top_level if note.author == self.account]

    @property
    def top_level(self):
        return [note for note in self.notes if not (note.path or note.parent)]

    def comment(self, user, body, **place):
        self.notes.append(Note(len(self.notes) + 1, user, body, **place))
        return self.notes[-1]

    def start_thread(self, user, path, line, body):
        self.comment(user, body, path=path, line=line)

    def reply(self, user, thread, body):
        self.comment(user, body, parent=thread.id)

    def resolve(self, user, thread):
        thread.resolved_by = user

    def downvote(self, user, thread):
        thread.downvotes.append(user)

    def note(self, number):
        return self.notes[int(number) - 1]

    def edit(self, body, number):
        if self.note(number).author != self.account:
            return Answer(403, {"message": "not the author"})
        self.note(number).body = body["body"]
        return {}

    def patches(self):
        """(old path, new path, hunks) for each file of the change."""
        span = f"{self.base}...{self.head}"
        for line in self.repo.git("-c", "core.quotePath=false", "diff", "-M", "--name-status", span).splitlines():
            _, *names = line.split("\t")
            _, start, rest = self.repo.git("diff", "-M", span, "--", *names).partition("\n@@")
            yield names[0], names[-1], (start + rest).lstrip("\n")

    def diff_lines(self, path):
        patch = next((patch for _, new, patch in self.patches() if new == path), "")
        lines = []
        for hunk, text in enumerate(re.split(r"(?m)^(?=@@ )", patch)[1:]):
            old, new = map(int, re.match(r"@@ -(\d+)\S* \+(\d+)", text).groups())
            for mark in re.findall(r"\n([ +-])", text):
                lines.append(DiffLine(hunk, None if mark == "+" else old, None if mark == "-" else new))
                old += mark != "+"
                new += mark != "-"
        return lines

    def answer(self, method, target, headers, body):
        parts = urlsplit(target)
        self.requests.append((method, parts.path, headers))
        fault = next((f for f in self.faults if f.method == method and re.search(f"{f.path}$", parts.path)), None)
        if fault:
            self.faults.remove(fault)
        if fault and not fault.is_applied:
            return fault.answer
        if not self.is_authorised(headers):
            return Answer(401, {"message": "Bad credentials"})
        result = Answer(404, {"message": "Not Found"})
        for pattern, handler in self.routes().items():
            if found := re.fullmatch(pattern, f"{method} {parts.path}"):
                result = handler(body, *found.groups())
        if fault:
            return fault.answer
        if isinstance(result, list):
            page = int(dict(parse_qsl(parts.query)).get("page", 1))
            more = self.next_page(parts.path, page + 1) if len(result) > page * PAGE_SIZE else {}
            return Answer(200, result[(page - 1) * PAGE_SIZE : page * PAGE_SIZE], more)
        return result if isinstance(result, Answer) else Answer(200, result)


@contextmanager
def serving(forge):
    class Handler(BaseHTTPRequestHandler):
        def exchange(self):
            raw = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, body, headers = forge.answer(self.command, self.path, self.headers, json.loads(raw or "{}"))
            if status:
                self.send_response(status)
                for name, value in ({"content-type": "application/json"} | (headers or {})).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        do_GET = do_POST = do_PUT = do_PATCH = exchange

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        forge.origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield forge
        finally:
            server.shutdown()
