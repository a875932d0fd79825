"""precommit and compare_to, against real repositories."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from conf.settings import load_settings
from conversation.caller import Caller
from protocol.opening import open_dispatcher
from tests.support.programs import posix_only
from tests.support.repository import Repository
from workspace.file_access import FileAccess
from workspace.git.change import read_change
from workspace.git.sides import ChangeScope

pytestmark = pytest.mark.quick

LINES = "".join(f"line {number}\n" for number in range(1, 41))


@pytest.fixture
def dirty(repo):
    for name in ("staged.py", "unstaged.py"):
        repo.write(name, "old = 0\n")
    repo.write(".gitignore", "ignored.py\n")
    repo.commit()
    repo.write("staged.py", "in_index = 1\n")
    repo.git("add", "staged.py")
    repo.write("unstaged.py", "on_disk = 1\n")
    repo.write("untracked.py", "brand_new = 1\n")
    repo.write("ignored.py", "never_sent = 1\n")
    return repo


@pytest.fixture
def review(confer, endpoint):
    async def run(place, tool="precommit", **arguments):
        reply = await confer(tool, path=str(place), auto_context=False, **arguments)
        return reply, endpoint.last.question if endpoint.requests else ""

    return run


def omitted(reply):
    return {Path(entry["path"]).name: entry["reason"] for entry in reply["files"]["omitted"]}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, {"in_index", "on_disk", "brand_new"}),
        ({"include_unstaged": False}, {"in_index"}),
        ({"include_staged": False}, {"on_disk", "brand_new"}),
        ({"include_untracked": False}, {"in_index", "on_disk"}),
        ({"include_staged": False, "include_unstaged": False, "include_untracked": True}, {"brand_new"}),
    ],
)
async def test_the_kinds_of_change_can_be_chosen(review, dirty, arguments, expected):
    reply, sent = await review(dirty, **arguments)
    assert {word for word in ("in_index", "on_disk", "brand_new", "never_sent") if word in sent} == expected
    assert reply["files"]["sent"] == len(expected)


async def test_a_diff_is_named_after_its_file_and_a_new_file_is_numbered(review, dirty):
    _, sent = await review(dirty)
    assert 'name="staged.py (diff)"' in sent
    assert "@@ -1 +1 @@" in sent
    assert "1| brand_new = 1" in sent


async def test_no_change_asks_no_model(review, repo, endpoint):
    file = repo.write("a.py", "a = 1\n")
    repo.commit()
    os.utime(file, (1, 1))
    for tool, arguments in (("precommit", {"files": [file]}), ("codereview", {"compare_to": "main"})):
        reply, _ = await review(repo, tool, **arguments)
        assert reply["no_changes"] and "No changes" in reply["content"]
    assert endpoint.requests == []


async def test_a_repository_without_commits_is_reviewed(review, repo):
    repo.write("first.py", "first = 1\n")
    repo.git("add", "-A")
    repo.write("second.py", "second = 2\n")
    _, sent = await review(repo)
    assert "+first = 1" in sent and "1| second = 2" in sent


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("codereview", {"compare_to": "main"}, {"on_branch", "uncommitted"}),
        ("precommit", {"compare_to": "main"}, {"on_branch", "uncommitted"}),
        ("precommit", {"compare_to": "main", "include_staged": False, "include_unstaged": False}, {"on_branch"}),
        ("precommit", {"compare_to": "main...topic"}, {"on_branch"}),
        ("precommit", {"compare_to": "main..topic"}, {"on_branch", "later_on_main"}),
    ],
)
async def test_compare_to_starts_at_the_fork(review, repo, tool, arguments, expected):
    repo.write("main", "a file with the branch's name\n")
    repo.commit()
    repo.git("branch", "topic")
    repo.write("b.py", "later_on_main = 1\n")
    repo.commit()
    repo.git("switch", "-q", "topic")
    repo.write("c.py", "on_branch = 1\n")
    repo.commit()
    repo.write("d.py", "uncommitted = 1\n")
    _, sent = await review(repo, tool, **arguments)
    assert {word for word in ("later_on_main", "on_branch", "uncommitted") if word in sent} == expected


@pytest.mark.parametrize(
    "ref", ["--output={out}", "HEAD..--output={out}", "-p", "nope", "HEAD:staged.py", "a\0b", "^HEAD"]
)
async def test_a_ref_must_name_a_commit(confer, dirty, endpoint, tmp_path, ref):
    reply = await confer.error("precommit", path=str(dirty), compare_to=ref.format(out=tmp_path / "out"))
    assert "names no commit" in reply["content"]
    assert not list(tmp_path.glob("out*")) and not endpoint.requests


async def test_what_cannot_be_reviewed_is_a_clear_error(confer, connect, repo, tmp_path, endpoint):
    repo.write("logo.png", b"\x89PNG\0\0\1")
    (tmp_path / "plain").mkdir()
    assert "`path`" in (await confer.error("precommit"))["content"]
    assert "not a git repository" in (await confer.error("precommit", path=str(tmp_path / "plain")))["content"]
    assert "binary file" in (await confer.error("precommit", path=str(repo)))["content"]
    nothing = {"include_staged": False, "include_unstaged": False}
    assert "excluded" in (await confer.error("precommit", path=str(repo), **nothing))["content"]
    async with connect(PATH=str(tmp_path / "plain")) as without_git:
        assert "git is not installed" in (await without_git.error("precommit", path=str(repo)))["content"]
    assert endpoint.requests == []


async def test_a_saved_changeset_is_reviewed_without_a_repository(confer, endpoint, tmp_path):
    saved = tmp_path / "pal_precommit.changeset"
    saved.write_text("+saved = 1\n", encoding="utf-8")
    await confer("precommit", files=[str(saved)])
    assert "+saved = 1" in endpoint.last.question


async def test_credentials_binaries_and_lock_files_are_reported_and_not_sent(review, repo):
    body = "\n".join(f"{letter}{'Qx7' * 21}" for letter in "ABCDEFGHIJKL")
    key = f"-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\n"
    repo.write(".env", LINES + "hidden=1\n")
    repo.write("deploy", key)
    repo.write("fixture.py", f'KEY = """\n{key}"""\n')
    repo.write("logo.png", b"\x89PNG\0\1\2\3")
    repo.commit()
    repo.git("mv", ".env", "settings.txt")
    repo.write("settings.txt", LINES + "hidden=2\n")
    repo.write("deploy", key.replace("FQx7", "ZQx7"))
    repo.write("fixture.py", f'KEY = """\n{key.replace("FQx7", "ZQx7")}"""\n')
    repo.write("logo.png", b"\x89PNG\0\4\5\6")
    repo.write("uv.lock", "pinned\n")
    repo.write("app.py", f'token = "ghp_{"a1" * 18}"\n')
    repo.git("add", "-A")

    reply, sent = await review(repo)

    assert not [secret for secret in ("hidden=", "Qx7", "ghp_", "pinned") if secret in sent]
    reasons = omitted(reply)
    assert [reasons[name] for name in ("settings.txt", "deploy")] == ["credential file"] * 2
    assert reasons["logo.png"] == "binary file" and "lock file" in reasons["uv.lock"]
    assert "credential files" in str(reply["warnings"]) and "redacted" in str(reply["warnings"])


@posix_only
async def test_renames_odd_names_and_encodings_arrive(review, repo, tmp_path):
    names = ["with space.py", 'quo"te\tü.py', "-dash.py", "[glob].py"]
    for name in (*names, "before.py", "gone.py"):
        repo.write(name, f"# {name}\n" + (LINES if name == "before.py" else ""))
    repo.write("wide.txt", "old\n".encode("utf-16"))
    repo.write("latin.txt", "old\n")
    repo.commit()
    for name in names:
        repo.write(name, "edited = 1\n")
    repo.git("mv", "before.py", "after.py")
    repo.git("rm", "-q", "gone.py")
    repo.write("wide.txt", "wide text\n".encode("utf-16"))
    repo.write("latin.txt", "un café noir\n".encode("cp1252"))
    (tmp_path / "outside.txt").write_text("not in the change", encoding="utf-8")
    (repo.path / "link").symlink_to(tmp_path / "outside.txt")

    reply, sent = await review(repo)

    assert sent.count("+edited = 1") == len(names) and "quo&quot;te\tü.py (diff)" in sent
    assert "before.py -> after.py" in sent and "line 20" not in sent and "-# gone.py" in sent
    assert "1| wide text" in sent and "+un café noir" in sent
    assert omitted(reply) == {"link": "symbolic link", "after.py": "renamed without edits"}


async def test_an_edit_that_is_staged_but_undone_on_disk_is_still_reviewed(review, dirty):
    dirty.write("staged.py", "old = 0\n")
    reply, sent = await review(dirty)
    assert "+in_index = 1" in sent and "stage again" in reply["warnings"][0]


async def test_a_merge_conflict_is_shown_or_reported(review, dirty):
    dirty.commit()
    dirty.git("switch", "-q", "-c", "other", "HEAD~1")
    dirty.write("staged.py", "theirs = 1\n")
    dirty.commit()
    with pytest.raises(subprocess.CalledProcessError):
        dirty.git("merge", "main")
    assert "+<<<<<<<" in (await review(dirty))[1]
    assert omitted((await review(dirty, include_unstaged=False))[0]) == {"staged.py": "unresolved merge conflict"}


async def test_changed_lines_are_those_of_the_file_on_disk(repo):
    file = repo.write("a.txt", LINES)
    repo.commit()
    repo.write("a.txt", LINES.replace("line 5\n", "five\nand more\n").replace("line 30\n", ""))
    new = repo.write("b.txt", "one\ntwo\n")
    change = await read_change(repo.path, ChangeScope(), FileAccess(repo.path), os.environ)
    assert change.context.changed == {file: [(5, 6), (30, 30)], new: [(1, 2)]}

    repo.git("add", "-A")
    repo.write("a.txt", "rewritten since\n")
    change = await read_change(repo.path, ChangeScope(unstaged=False), FileAccess(repo.path), os.environ)
    assert list(change.context.changed) == [new]


def with_submodule(repo):
    inner = Repository(repo.path / "libraries" / "inner")
    inner.write("lib.py", "lib = 0\n")
    inner.commit()
    repo.commit()
    return inner


async def test_nested_repositories_and_submodules_are_reviewed(review, repo):
    inner = with_submodule(repo)
    inner.write("lib.py", "committed_inside = 1\n")
    inner.commit()
    inner.write("more.py", "dirty_inside = 1\n")
    Repository(repo.path / "loose").write("x.py", "in_loose_repository = 1\n")
    words = ("+committed_inside", "dirty_inside", "in_loose_repository")
    assert [word in (await review(repo))[1] for word in words] == [True] * 3
    assert [word in (await review(repo, max_depth=1))[1] for word in words] == [False, False, True]


async def test_a_folder_of_repositories_reports_the_one_that_fails(review, confer, tmp_path):
    one, two = Repository(tmp_path / "work" / "one"), Repository(tmp_path / "work" / "group" / "two")
    one.write("a.py", "a = 0\n")
    one.commit()
    one.write("a.py", "in_one = 1\n")
    two.write("b.py", "in_two = 1\n")
    _, sent = await review(tmp_path / "work")
    assert "in_one" in sent and "in_two" in sent
    assert "names no commit" in omitted((await review(tmp_path / "work", compare_to="main"))[0])["two"]
    assert (
        "names no commit" in (await confer.error("precommit", path=str(tmp_path / "work"), compare_to="x"))["content"]
    )


def marking_script(tmp_path):
    script = tmp_path / "mark.sh"
    script.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\nexit 1\n", encoding="utf-8")
    script.chmod(0o755)
    return script


@posix_only
@pytest.mark.parametrize("in_submodule", [False, True])
@pytest.mark.parametrize(
    "key",
    [
        "core.fsmonitor",
        "diff.external",
        "diff.a=b.command",
        "diff.a=b.textconv",
        "filter.a=b.clean",
        "filter.a=b.process",
    ],
)
async def test_the_config_cannot_make_git_run_a_program(review, repo, tmp_path, key, in_submodule):
    inner = with_submodule(repo)
    target = inner if in_submodule else repo
    target.write("lib.py", "lib = 0\n")
    target.write(".gitattributes", "*.py diff=a=b filter=a=b\n")
    target.commit()
    target.write("lib.py", "lib = 1\n")
    target.git("config", key, str(marking_script(tmp_path)))

    _, sent = await review(repo)

    assert "+lib = 1" in sent and not (tmp_path / "ran").exists()
    with contextlib.suppress(subprocess.CalledProcessError):
        target.git("diff")
    assert (tmp_path / "ran").exists(), "plain git does run it"


@posix_only
async def test_the_index_is_never_written_and_no_hook_runs(review, dirty, tmp_path):
    hooks = dirty.path / ".git" / "hooks"
    hooks.mkdir(exist_ok=True)
    shutil.copy(marking_script(tmp_path), hooks / "post-index-change")
    dirty.git("config", "core.pager", str(tmp_path / "mark.sh"))
    dirty.git("config", "core.worktree", str(tmp_path / "home"))
    os.utime(dirty.path / ".gitignore", (1, 1))
    before = (dirty.path / ".git" / "index").read_bytes()
    assert "+on_disk" in (await review(dirty))[1]
    assert (dirty.path / ".git" / "index").read_bytes() == before and not (tmp_path / "ran").exists()


@posix_only
async def test_a_missing_object_is_not_fetched(confer, dirty, tmp_path):
    blob = dirty.git("rev-parse", "HEAD:unstaged.py").strip()
    (dirty.path / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    remote = {"url": str(dirty), "promisor": "true", "uploadpack": str(marking_script(tmp_path))}
    for key, value in remote.items():
        dirty.git("config", f"remote.origin.{key}", value)
    assert (await confer.error("precommit", path=str(dirty)))["code"] == "GIT_ERROR"
    assert not (tmp_path / "ran").exists()


@posix_only
async def test_git_gets_no_keys(connect, dirty, tmp_path):
    wrapper = tmp_path / "bin" / "git"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nenv >> {tmp_path}/seen\nexec {shutil.which("git")} "$@"\n', encoding="utf-8")
    wrapper.chmod(0o755)
    async with connect(PATH=f"{wrapper.parent}:{os.environ['PATH']}", CUSTOM_API_KEY="a-secret-value") as confer:
        await confer("precommit", path=str(dirty), auto_context=False)
    seen = (tmp_path / "seen").read_text(encoding="utf-8")
    assert "HOME=" in seen and "a-secret-value" not in seen


async def remote_precommit(environment, root, path):
    async with open_dispatcher(load_settings(environment | {"CONFER_ROOTS": str(root)})) as dispatcher:
        return await dispatcher.call("precommit", {"path": str(path)}, Caller("guest", remote=True))


async def test_a_remote_caller_sees_only_the_change_inside_its_root(environment, endpoint, dirty):
    dirty.write("shared/open.py", "within_root = 1\n")
    reply = await remote_precommit(environment, dirty.path / "shared", dirty.path / "shared")
    assert "within_root" in endpoint.last.text
    assert not [word for word in ("in_index", "on_disk", "untracked") if word in endpoint.last.text + str(reply)]


@pytest.mark.parametrize("how", [("worktree", "add", "-q"), ("clone", "-q", "--shared", ".")])
async def test_a_remote_caller_cannot_read_history_kept_outside_its_root(environment, endpoint, dirty, tmp_path, how):
    dirty.git(*how, str(tmp_path / "root" / "copy"))
    reply = await remote_precommit(environment, tmp_path / "root", tmp_path / "root" / "copy")
    assert (reply["code"], endpoint.requests) == ("PERMISSION_DENIED", [])


@posix_only
async def test_a_git_too_old_to_take_the_overrides_is_refused(connect, dirty, tmp_path):
    wrapper = tmp_path / "bin" / "git"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nunset GIT_CONFIG_COUNT\nexec {shutil.which("git")} "$@"\n', encoding="utf-8")
    wrapper.chmod(0o755)
    async with connect(PATH=str(wrapper.parent)) as confer:
        assert "git 2.31" in (await confer.error("precommit", path=str(dirty)))["content"]


async def test_a_hooks_temporary_index_counts_only_in_its_own_repository(connect, endpoint, dirty, tmp_path):
    dirty.git("add", "-A")
    temporary = (dirty.path / ".git" / "index").rename(dirty.path / ".git" / "next-index.lock")
    dirty.git("reset", "-q")
    other = Repository(tmp_path / "other")
    async with connect(GIT_INDEX_FILE=str(temporary)) as confer:
        await confer("precommit", path=str(dirty), include_unstaged=False, auto_context=False)
        assert (await confer("precommit", path=str(other), include_unstaged=False))["no_changes"]
    assert "+on_disk = 1" in endpoint.last.question
