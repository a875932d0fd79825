"""Git alone decides what is ignored, on every route to a model."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.repository import Repository

KEPT = "def refund_order():\n    return 'KEPT'\n"
HIDDEN = "def refund_order():\n    return 'HIDDEN'\n"
RULES = "private*\n"


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    return file


def worktree(repo, folder):
    repo.write("first.txt", "first")
    repo.commit()
    repo.git("worktree", "add", "-q", "--detach", str(folder))
    return folder


@pytest.fixture(params=["default file", "user config", "repository config", "variables", "worktree", "XDG"])
def project(request, repo, environment, tmp_path):
    """A project where `private*` is ignored by something other than a .gitignore."""
    home = Path(environment["HOME"])
    rules = write(tmp_path / "rules", RULES)
    folder = repo.path
    if request.param == "default file":
        write(home / ".config/git/ignore", RULES)
    elif request.param == "XDG":
        environment["XDG_CONFIG_HOME"] = str(write(tmp_path / "xdg/git/ignore", RULES).parents[1])
    elif request.param == "user config":
        write(home / ".gitconfig", f"[core]\nexcludesFile = {rules}\n")
    elif request.param == "repository config":
        repo.git("config", "core.excludesFile", str(rules))
    elif request.param == "variables":
        environment["GIT_CONFIG_COUNT"] = "1"
        environment |= {"GIT_CONFIG_KEY_0": "core.excludesFile", "GIT_CONFIG_VALUE_0": str(rules)}
    else:
        folder = worktree(repo, tmp_path / "linked")
        repo.write(".git/info/exclude", RULES)
    write(folder / "src/orders.py", KEPT)
    for name in ("src/private.py", "private_notes/unlisted_name.py", "docs/design/private.md"):
        write(folder / name, f"# Refund order\n\n{HIDDEN}")
    return folder


async def would_send(confer, folder, files="."):
    reply = await confer("chat", prompt="?", path=str(folder), files=files, dry_run=True, auto_context=False)
    return sorted(Path(file).relative_to(folder).as_posix() for file in reply["would_send"])


async def test_no_route_sends_what_git_ignores(project, connect, endpoint):
    async with connect() as confer:
        for files in (["."], ["src"], ["src/*.py"], ["**/*.py"], []):
            await confer("debug", prompt="refund_order fails to refund an order", path=str(project), files=files)
            assert "KEPT" in endpoint.last.text
        endpoint.say({"need": ["src/private.py", "private_notes", "private_notes/*.py", "search: refund_order"]})
        await confer("chat", prompt="?", path=str(project))

    assert "ignored by git" in endpoint.last.text
    assert not [request for request in endpoint.requests if "HIDDEN" in request.text or "unlisted_name" in request.text]


async def test_a_document_is_held_back_as_soon_as_it_is_ignored(confer, endpoint, repo, environment):
    repo.write("ARCHITECTURE.md", "# Refunds\n\nRefunds are HIDDEN.\n")
    for _ in range(2):
        await confer("chat", prompt="How do refunds work?", path=str(repo))
    assert "HIDDEN" in endpoint.last.text

    write(Path(environment["HOME"]) / ".config/git/ignore", "ARCHITECTURE.md\n")
    await confer("chat", prompt="How do refunds work?", path=str(repo))
    assert "HIDDEN" not in endpoint.last.text


async def test_a_tracked_file_is_never_ignored(confer, endpoint, repo):
    repo.write(".gitignore", "*.gen.py\nbuild/\n")
    for name in ("a.gen.py", "build/kept.py", "deleted.py"):
        repo.write(name, KEPT)
        repo.git("add", "-f", name)
    (repo.path / "deleted.py").unlink()
    for name in ("[a].gen.py", ":b.gen.py", "build/other.py"):
        repo.write(name, HIDDEN)

    assert await would_send(confer, repo.path) == [".gitignore", "a.gen.py", "build/kept.py"]
    assert await would_send(confer, repo.path, "*.py") == ["a.gen.py"]
    endpoint.say({"need": ["build/kept.py", "[a].gen.py", ":b.gen.py", "build/other.py"]})
    await confer("chat", prompt="?", path=str(repo))
    assert ("KEPT" in endpoint.last.text, "HIDDEN" in endpoint.last.text) == (True, False)


async def test_nested_repositories_answer_for_themselves_and_worktrees_are_left_out(confer, endpoint, repo):
    write(worktree(repo, repo.path / ".claude/worktrees/x") / "theirs.py", HIDDEN)
    repo.write(".git/info/exclude", "*.txt\nvendor/\n")
    for name in ("module", "nested", "vendor/clone"):
        inner = Repository(repo.path / name)
        inner.write(".git/info/exclude", RULES)
        inner.write("code.py", HIDDEN if "vendor" in name else KEPT)
        inner.commit()
        inner.write("new.txt", "new")
        inner.write("private.py", HIDDEN)
    repo.git("submodule", "add", "./module", "module")
    repo.git("submodule", "absorbgitdirs")

    inner_files = [f"{name}/{file}" for name in ("module", "nested") for file in ("code.py", "new.txt")]
    assert await would_send(confer, repo.path) == [".gitmodules", "first.txt", *inner_files]
    private = ["module/private.py", "nested/private.py", "vendor/clone/code.py", ".claude/worktrees/x/theirs.py"]
    endpoint.say({"need": ["module/code.py", *private, "search: refund_order"]})
    await confer("chat", prompt="?", path=str(repo))
    assert ("KEPT" in endpoint.last.text, "HIDDEN" in endpoint.last.text) == (True, False)
    assert await would_send(confer, repo.path / ".claude/worktrees/x") == ["first.txt", "theirs.py"]


async def test_a_plain_folder_obeys_its_ignore_files_and_is_not_written_to(confer, tmp_path):
    folder = tmp_path / "plain"
    write(folder / ".gitignore", RULES)
    for name in ("src/a.py", "src/private.py", "private/b.py"):
        write(folder / name, "text")
    before = sorted(folder.rglob("*"))

    assert await would_send(confer, folder) == [".gitignore", "src/a.py"]
    assert await would_send(confer, folder, "src") == ["src/a.py"]
    assert await would_send(confer, folder, "private") == ["private/b.py"]
    assert sorted(folder.rglob("*")) == before


async def test_a_tracked_folder_that_became_a_link_is_not_entered(confer, repo, tmp_path):
    repo.write("kept.py", KEPT)
    repo.write("data/notes.py", KEPT)
    repo.commit()
    shutil.rmtree(repo.path / "data")
    (repo.path / "data").symlink_to(write(tmp_path / "elsewhere/notes.py", HIDDEN).parent)

    assert await would_send(confer, repo.path) == ["kept.py"]


@pytest.mark.parametrize(("fault", "cause"), [("no git", "not installed"), ("bad index", "index")])
async def test_when_git_cannot_answer_nothing_is_sent_and_the_cause_is_named(connect, endpoint, repo, fault, cause):
    named = repo.write("named.py", KEPT)
    repo.write("src/orders.py", HIDDEN)
    repo.write("ARCHITECTURE.md", f"# Refund order\n\n{HIDDEN}")
    repo.write(".git/index", "damaged")
    endpoint.say({"need": ["src"]})

    async with connect(**({"PATH": str(repo.path / "src")} if fault == "no git" else {})) as confer:
        reply, _ = await confer.attempt("debug", prompt="refund_order", files=[named, f"{repo}/src"])

    assert cause in json.dumps(reply) and "git could not say what is ignored" in json.dumps(reply)
    assert not [request for request in endpoint.requests if "src/orders.py" in request.text]


async def test_listing_runs_no_program_that_a_repository_or_a_variable_names(connect, repo, tmp_path):
    program = write(tmp_path / "monitor", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    for each in (Repository(repo.path / "nested"), repo):
        each.write("a.py", KEPT)
        each.git("add", "a.py")
        each.git("config", "core.fsmonitor", str(program))
    variables = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.fsmonitor", "GIT_CONFIG_VALUE_0": str(program)}

    async with connect(**variables) as confer:
        assert await would_send(confer, repo.path) == ["a.py", "nested/a.py"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(os.name == "nt" or os.geteuid() != 0, reason="only root can give a folder away")
async def test_another_users_repository_is_listed_once_a_variable_declares_it_safe(connect, repo):
    repo.write("a.py", KEPT)
    os.chown(repo.path, 12345, 12345)
    async with connect(GIT_CONFIG_NOSYSTEM="1") as confer:
        assert "safe.directory" in json.dumps(await confer.error("chat", prompt="?", files=[str(repo)]))

    variables = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": str(repo)}
    async with connect(GIT_CONFIG_NOSYSTEM="1", **variables) as confer:
        assert await would_send(confer, repo.path) == ["a.py"]
        change = await confer("precommit", path=str(repo), dry_run=True)
    assert "a.py" in change["would_send"][0]
