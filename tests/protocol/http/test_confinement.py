"""What a remote caller can reach: only CONFER_ROOTS on the disk, and only its own things in the store."""

import asyncio
import json

import pytest
from PIL import Image

from tests.support.endpoint import Say
from tests.support.repository import Repository

HIDDEN = "kept_outside_the_roots"


@pytest.fixture
def disk(tmp_path):
    """A repository of which only `shared` is a root, with links that lead out of it."""
    repo = Repository(tmp_path / "company")
    repo.write("shared/app.py", "def visible():\n    return payroll_total()\n")
    repo.write("private/salaries.py", f"def payroll_total():\n    return '{HIDDEN}'\n")
    repo.write("ARCHITECTURE.md", f"# Payroll\n\npayroll_total is {HIDDEN}.\n")
    Image.new("RGB", (4, 4)).save(repo.path / "private/chart.png")
    (repo.path / "shared/link.py").symlink_to(repo.path / "private/salaries.py")
    (repo.path / "shared/door").symlink_to(repo.path / "private")
    repo.commit()
    repo.write("private/salaries.py", f"def payroll_total():\n    return '{HIDDEN}' * 2\n")
    repo.write("shared/app.py", "def visible():\n    return payroll_total() + 1\n")
    return repo.path


async def test_without_roots_no_file_is_read(team, endpoint, disk):
    async with team.connect() as confer:
        reply = await confer.error("chat", prompt="Read", files=[f"{disk}/shared/app.py"])
    assert ("inline_files" in reply["content"], endpoint.requests) == (True, [])


async def test_no_route_to_the_disk_leaves_the_roots(serve, endpoint, disk):
    root, secret = disk / "shared", f"{disk}/private/salaries.py"
    spellings = [secret, f"{secret}:1-2", f"file://{secret}", "../private/salaries.py", "link.py", "door", "door/*.py"]
    spellings += [str(disk), f"{disk}/*/*.py", f"{root}/**/*", f"{root}/../private/*", str(root)]
    routes = [{"files": ["app.py", spelling]} for spelling in spellings]
    routes += [{"images": [f"{folder}/chart.png"], "files": ["app.py"]} for folder in (disk / "private", root / "door")]
    routes += [{"path": str(folder), "auto_context": True} for folder in (disk, root, root / "door")]
    routes += [{"prompt": f'payroll_total fails\n  File "{secret}", line 2', "auto_context": True}]
    replies = []
    async with serve(CONFER_ROOTS=str(root)) as team, team.connect() as confer:
        for route in routes:
            replies.append(await confer.attempt("debug", **{"prompt": "Why is payroll_total wrong?"} | route))
        for tool in ("precommit", "codereview", "context"):
            for folder in (root, disk):
                replies.append(await confer.attempt(tool, prompt="payroll_total", path=str(folder)))
        endpoint.say({"need": [secret, "../private/salaries.py", "link.py", "search: payroll_total"]})
        replies.append(await confer("debug", prompt="Why?", files=["app.py"]))

    sent = json.dumps([request.body for request in endpoint.requests])
    assert "def visible" in sent
    assert "Not supplied" in endpoint.last.question
    assert HIDDEN not in sent + json.dumps(replies)
    assert "image_url" not in sent


async def test_history_does_not_leave_the_roots(serve, endpoint, disk):
    repo = Repository(disk)
    repo.git("mv", "ARCHITECTURE.md", "shared/moved.md")
    repo.write("shared/moved.md", "# Payroll\n\npayroll_total is public.\n" * 2)
    repo.commit()
    outside = [
        "HEAD:../private/salaries.py",
        "HEAD:private/salaries.py",
        "blame: ../private/salaries.py",
        "HEAD:link.py",
    ]
    endpoint.say({"need": [*outside, "commit: HEAD", "commit: HEAD~1", "git diff HEAD~1 ..", "uses: payroll_total"]})

    async with serve(CONFER_ROOTS=str(disk / "shared")) as team, team.connect() as confer:
        await confer("debug", prompt="Why?", files=["app.py"], compare_to="HEAD~1")

    assert "+    return payroll_total() + 1" in endpoint.last.text and "outside the project" in endpoint.last.question
    assert HIDDEN not in endpoint.last.text


async def test_a_refusal_does_not_tell_what_exists_outside(serve, disk):
    async with serve(CONFER_ROOTS=str(disk / "shared")) as team, team.connect() as confer:

        async def refusal(name):
            return (await confer.error("chat", prompt="Read", files=[f"{disk}/{name}"]))["content"].replace(name, "")

        assert await refusal("private/salaries.py") == await refusal("private/absent.py")
        assert await refusal("private/*.py") == await refusal("absent/*.py")
        assert await refusal("shared/door/sal*") == await refusal("shared/door/abs*")


async def test_denied_files_are_audited(serve, disk):
    secret = f"{disk}/private/salaries.py"
    async with serve(CONFER_ROOTS=str(disk / "shared")) as team, team.connect() as confer:
        await confer("chat", prompt="A private question", files=["app.py", secret])
        await confer.error("chat", prompt="A private question", files=[secret])
        entries = await team.services.audit.read(2)
    calls = [entry["metadata"] for entry in entries if entry["event_type"] == "call"]
    assert [(call["files_sent"], call["outside_roots"]) for call in calls] == [(1, [secret]), (0, [secret])]
    assert "private question" not in json.dumps(entries)


async def test_threads_and_jobs_belong_to_their_creator_whatever_a_client_calls_itself(team, endpoint):
    endpoint.say(Say(gate=asyncio.Event()))
    async with (
        team.connect(await team.token("ada")) as ada,
        team.connect(await team.token("bob"), client_name="ada") as bob,
        team.connect(await team.token("root", ["admin"])) as root,
    ):
        job = await ada("chat", prompt="Mine", background=True)
        thread, job_id = job["continuation_id"], job["job_id"]

        assert (await bob.error("chat", prompt="Yours?", continuation_id=thread))["code"] == "SESSION_NOT_FOUND"
        assert (await bob.error("job", job_id=job_id, cancel=True))["code"] == "NOT_FOUND"
        assert (await bob("job"))["jobs"] == []
        assert (await ada("job", job_id=job_id, wait_seconds=0))["status"] == "running"
        assert (await root("job", job_id=job_id, cancel=True))["status"] == "cancelled"
