"""The change that is reviewed is the one that was made: all of it, and nobody else's."""

import hashlib
import os
from pathlib import Path

import pytest

from tests.support.repository import Repository

LINES = "".join(f"line {number}\n" for number in range(1, 41))


@pytest.fixture
def review(confer, endpoint):
    async def run(place, **arguments):
        endpoint.requests.clear()
        endpoint.default = lambda _: {"summary": "Fine.", "findings": []}
        reply, _ = await confer.attempt("precommit", path=str(place), auto_context=False, **arguments)
        return reply, endpoint.last.question if endpoint.requests else ""

    return run


@pytest.mark.parametrize("attribute", ["-diff", "binary"])
@pytest.mark.parametrize("arguments", [{}, {"include_unstaged": False}, {"compare_to": "HEAD~1..HEAD"}])
async def test_text_that_git_is_told_to_treat_as_binary_is_reviewed(review, repo, attribute, arguments):
    repo.write(".gitattributes", f"*.py {attribute}\n")
    repo.write("edited.py", LINES)
    repo.write("gone.py", "check_permission()\n")
    repo.commit()
    repo.write("edited.py", LINES.replace("line 20", "backdoor()"))
    repo.write("new.py", "added = 1\n")
    repo.git("rm", "-q", "gone.py")
    repo.commit() if "compare_to" in arguments else repo.git("add", "-A")

    reply, sent = await review(repo, **arguments)

    assert all(line in sent for line in ("20|-line 20\n20|+backdoor()", "+added = 1", "-check_permission()"))
    assert ("incomplete" in reply, "line 2\n" in sent) == (False, False)


async def test_staged_lines_that_the_disk_no_longer_has_are_reviewed_too(review, repo):
    repo.write("a.py", LINES)
    repo.commit()
    repo.git("add", repo.write("a.py", LINES + "would_be_committed()\n"))
    repo.write("a.py", LINES + "mended_on_disk()\n")
    _, sent = await review(repo)
    assert "+would_be_committed()" in sent and "+mended_on_disk()" in sent


@pytest.fixture
def origin(repo):
    """A branch, and a main that has moved on since the fork."""
    repo.write("a.py", "a = 1\n")
    repo.commit()
    repo.git("switch", "-q", "-c", "topic")
    repo.write("topic.py", "on_branch = 1\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("guard.py", "def check_permission(): ...\n")
    repo.commit()
    return repo


def clone(origin, folder, *options):
    origin.git("clone", "-q", *options, origin.path.as_uri(), str(folder))
    return Repository(folder)


@pytest.mark.parametrize("base", ["origin/main", "origin/main...HEAD", "HEAD~1"])
async def test_a_shallow_clone_without_the_fork_is_refused(review, origin, tmp_path, base):
    shallow = clone(origin, tmp_path / "ci", "--depth=1", "--no-single-branch", "--branch=topic")
    reply, sent = await review(shallow, compare_to=base)
    assert (reply["status"], sent) == ("error", "")
    assert "fetch-depth: 0" in reply["content"] and "--unshallow" in reply["content"]

    shallow.git("fetch", "-q", "--unshallow")
    _, sent = await review(shallow, compare_to=base)
    assert "on_branch" in sent and "check_permission" not in sent


async def test_a_blobless_clone_is_told_how_to_fetch_what_it_lacks(review, origin, tmp_path):
    origin.git("config", "uploadpack.allowFilter", "true")
    partial = clone(origin, tmp_path / "ci", "--filter=blob:none")
    reply, sent = await review(partial, compare_to="origin/main...origin/topic")
    assert sent == "" and "partial clone" in reply["content"] and "`git diff`" in reply["content"]

    partial.git("diff", "origin/main...origin/topic")
    _, sent = await review(partial, compare_to="origin/main...origin/topic")
    assert "on_branch" in sent


async def test_a_shallow_merge_commit_is_compared_with_its_own_parent(review, origin, tmp_path):
    origin.git("switch", "-q", "-c", "merged")
    origin.git("merge", "-q", "--no-edit", "topic")
    shallow = clone(origin, tmp_path / "ci", "--depth=1", "--no-single-branch", "--branch=merged")
    _, sent = await review(shallow, compare_to="origin/main")
    assert "on_branch" in sent and "check_permission" not in sent


async def test_unrelated_histories_are_refused(review, origin):
    origin.git("switch", "-q", "--orphan", "apart")
    origin.write("b.py", "b = 1\n")
    origin.commit()
    assert "main..HEAD" in (await review(origin, compare_to="main"))[0]["content"]


async def test_a_base_that_is_behind_its_upstream_gets_a_warning(review, origin, tmp_path):
    local = clone(origin, tmp_path / "local")
    local.git("switch", "-q", "topic")
    assert "warnings" not in (await review(local, compare_to="main"))[0]
    local.git("branch", "-f", "main", "main~1")
    assert "main is 1 commit behind origin/main" in (await review(local, compare_to="main"))[0]["warnings"][0]


@pytest.mark.parametrize("place", [".claude/worktrees/agent", "beside"])
async def test_another_agents_worktree_is_not_part_of_the_change(review, origin, place):
    origin.git("worktree", "add", "-q", place, "topic")
    origin.write(f"{place}/theirs.py", "their_work = 1\n")
    assert (await review(origin))[0]["no_changes"]
    assert "their_work" in (await review(origin.path / place))[1]


def filtered(repo, command, name="notes.txt", driver="tidy"):
    repo.git("config", f"filter.{driver}.clean", command)
    repo.write(".gitattributes", f"{name} filter={driver}\n")
    file = repo.write(name, "kept = 1\nlocal = stays at home\n")
    os.utime(file, (1000, 1000))
    repo.commit()
    return file


@pytest.mark.parametrize("command", ["sed /^local/d", "sed s/home/x/", "tr a-z A-Z"])
async def test_a_filtered_file_that_was_only_touched_is_not_sent_but_an_edited_one_is(review, repo, command):
    file = filtered(repo, command)
    os.utime(file, (2000, 2000))
    repo.write("real.py", "real = 1\n")
    reply, sent = await review(repo)
    assert ("stays at home" in sent, "incomplete" in reply) == (False, False)

    repo.write("notes.txt", "kept = 1234\nlocal = stays at home\n")
    assert "+kept = 1234" in (await review(repo))[1]


async def test_filtered_source_that_may_have_been_edited_is_a_gap(review, repo):
    filtered(repo, "sed /^local/d", "settings.py")
    repo.write("settings.py", "kept = 2\nlocal = stays at home\n")
    reply, _ = await review(repo)
    assert [Path(each["path"]).name for each in reply["coverage"]["unreviewed"]] == ["settings.py"]


async def test_a_touched_file_under_lfs_is_compared_by_its_hash(review, repo):
    content = b"weights " * 100
    pointer = (
        f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(content).hexdigest()}\nsize 800\n"
    )
    repo.write(".gitattributes", "*.txt filter=lfs\n")
    repo.write("model.txt", pointer)
    repo.commit()
    repo.write("model.txt", content)
    assert (await review(repo))[0]["no_changes"]


async def test_a_file_that_git_encrypts_is_a_credential_file(review, repo):
    filtered(repo, "gzip", driver="git-crypt")
    repo.write("notes.txt", "the plain text, edited\n")
    repo.write("real.py", "real = 1\n")
    reply, sent = await review(repo)
    assert ("plain text" in sent, reply["files"]["omitted"][0]["reason"]) == (False, "credential file")


async def test_a_range_takes_in_the_submodule_that_it_moves(review, repo):
    inner = Repository(repo.path / "inner")
    for version in ("before", "after"):
        inner.write("lib.py", f"{version} = 1\n")
        inner.commit()
        repo.commit()
    inner.write("lib.py", "uncommitted = 1\n")
    _, sent = await review(repo, compare_to="HEAD~1..HEAD")
    assert ("+after = 1" in sent, "uncommitted" in sent) == (True, False)
