"""Which edits count as a turn's."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.cli.hooks.agent import FAULTY, SOUND, Agent
from tests.support.repository import Repository


@pytest.fixture(autouse=True)
def no_related_code(environment):
    """So that all code in a prompt is the change."""
    environment["CONFER_CONTEXT_TOKENS"] = "0"


def reviewed(endpoint):
    """The marked lines of the one review."""
    (request,) = endpoint.requests
    return set(re.findall(r"\b[A-Z]+_LINE\b", request.question))


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_edits_new_files_deletions_and_commits_count_and_earlier_work_does_not(agent, repo, endpoint):
    repo.write("old.py", "DELETED_LINE = 1\n")
    repo.write(".gitignore", "out/\n")
    repo.commit()
    repo.write("shop.py", "UNSTAGED_LINE = 1\n" + "pass\n" * 40)
    repo.write("staged.py", "STAGED_LINE = 1\n")
    repo.git("add", "staged.py")
    repo.write("draft.py", "UNTRACKED_LINE = 1\n")
    await agent.start()

    repo.write("done.py", "COMMITTED_LINE = 1\n")
    repo.commit()  # which takes the user's work along
    repo.write("shop.py", "UNSTAGED_LINE = 1\n" + "pass\n" * 40 + "EDITED_LINE = 1\n")
    repo.write("a folder/né w.py", "NEW_LINE = 1\n")
    repo.write("out/built.py", "IGNORED_LINE = 1\n")
    (repo.path / "old.py").unlink()
    await agent.stop()

    assert reviewed(endpoint) == {"COMMITTED_LINE", "EDITED_LINE", "NEW_LINE", "DELETED_LINE"}


@pytest.mark.parametrize("split_index", ["false", "true"])
async def test_the_repository_is_not_written_to_and_its_programs_do_not_run(agent, repo, endpoint, split_index):
    repo.git("config", "core.splitIndex", split_index)
    repo.write(".gitattributes", "*.py filter=mine\n")
    repo.commit()
    for key in ("filter.mine.clean", "core.fsmonitor", "gpg.program"):
        repo.git("config", key, f"touch {repo.path}/ran")
    repo.git("config", "commit.gpgSign", "true")
    repo.write("draft.py", "draft = 1\n")
    before = files_of(repo.path)

    await agent.start()
    repo.write("shop.py", FAULTY)
    await agent.stop()

    assert len(endpoint.requests) == 1
    assert files_of(repo.path) == before | {repo.path / "shop.py": FAULTY.encode()}


@pytest.mark.parametrize("action", ["nothing", "touch", "commit", "uncommit", "edit and undo"])
async def test_no_edit_means_no_model_call(agent, repo, endpoint, action):
    repo.write("second.py", "second = 1\n")
    repo.commit()
    repo.write("draft.py", "draft = 1\n")
    await agent.start()

    if action == "touch":
        os.utime(repo.path / "shop.py", (1, 1))
    elif action == "commit":
        repo.commit()
    elif action == "uncommit":
        repo.git("reset", "-q", "HEAD~")
    elif action == "edit and undo":
        repo.write("shop.py", FAULTY)
        repo.commit()
        repo.write("shop.py", SOUND)

    assert (await agent.stop(), endpoint.requests) == ({}, [])


async def test_what_the_user_edits_between_turns_is_not_the_agents(agent, repo, endpoint):
    await agent.start()
    await agent.stop()
    repo.write("mine.py", "USERS_LINE = 1\n")
    await agent.start()
    repo.write("new.py", "NEW_LINE = 1\n")
    await agent.stop()

    assert reviewed(endpoint) == {"NEW_LINE"}


@pytest.fixture
def colleague(agent, repo):
    """A branch with somebody else's work."""
    repo.git("switch", "-qc", "theirs")
    repo.write("theirs.py", "THEIR_LINE = 1\n" + "pass\n" * 40)
    repo.git("rm", "-q", "shop.py")
    repo.commit()
    repo.git("switch", "-q", "main")


@pytest.mark.parametrize("move", ["switch", "merge", "rebase"])
async def test_what_git_brings_is_not_the_agents(agent, repo, endpoint, colleague, move):
    await agent.start()
    repo.git(move, "-q", "theirs")

    assert (await agent.stop(), endpoint.requests) == ({}, [])


@pytest.mark.parametrize("move", ["merge", "rebase"])
async def test_commits_before_and_after_such_a_move_still_count(agent, repo, endpoint, colleague, move):
    await agent.start()
    repo.write("first.py", "BEFORE_LINE = 1\n")
    repo.commit()
    repo.git(move, "-q", "theirs")
    repo.write("theirs.py", "THEIR_LINE = 1\n" + "pass\n" * 40 + "AFTER_LINE = 1\n")
    repo.commit()
    await agent.stop()

    assert reviewed(endpoint) == {"BEFORE_LINE", "AFTER_LINE"}
    assert "shop.py" not in endpoint.last.question


async def test_a_branch_that_the_agent_made_and_merged_counts(agent, repo, endpoint):
    await agent.start()
    repo.git("switch", "-qc", "feature")
    repo.write("new.py", "NEW_LINE = 1\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "feature")
    await agent.stop()

    assert reviewed(endpoint) == {"NEW_LINE"}


async def test_a_turn_may_begin_in_a_conflict(agent, repo, endpoint, colleague):
    repo.write("shop.py", FAULTY)
    repo.commit()
    with pytest.raises(subprocess.CalledProcessError):
        repo.git("merge", "theirs")
    await agent.start()
    repo.write("shop.py", FAULTY + "RESOLVED_LINE = 1\n")
    repo.commit()
    await agent.stop()

    assert reviewed(endpoint) == {"RESOLVED_LINE"}


async def test_a_turn_may_begin_before_the_first_commit_and_below_the_top(cli, repo, endpoint):
    repo.write("src/draft.py", "USERS_LINE = 1\n")
    agent = Agent(cli, repo.path / "src")
    await agent.start()
    repo.write("new.py", "NEW_LINE = 1\n")
    repo.commit()
    await agent.stop()

    assert reviewed(endpoint) == {"NEW_LINE"}


async def test_a_file_may_become_a_folder_and_a_folder_a_link(agent, repo, endpoint):
    repo.write("lib/old.py", "MOVED_LINE = 1\n")
    repo.commit()
    await agent.start()
    (repo.path / "shop.py").unlink()
    repo.write("shop.py/new.py", "NEW_LINE = 1\n")
    (repo.path / "lib").rename(repo.path / "library")
    (repo.path / "lib").symlink_to("library")
    await agent.stop()

    assert reviewed(endpoint) == {"NEW_LINE"}


async def test_edits_in_a_submodule_count_and_a_fresh_clone_does_not(agent, repo, endpoint, tmp_path):
    library = Repository(tmp_path / "library")
    library.write("library.py", "THEIR_LINE = 1\n")
    library.commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(library), "inner")
    repo.commit()
    repo.write("inner/draft.py", "USERS_LINE = 1\n")
    await agent.start()
    repo.write("inner/new.py", "NEW_LINE = 1\n")
    repo.git("clone", "-q", str(library), "cloned")
    await agent.stop()

    assert reviewed(endpoint) == {"NEW_LINE"}


async def test_a_linked_worktree_is_reviewed_unless_the_turn_began_elsewhere(agent, repo, endpoint, tmp_path):
    linked = tmp_path / "linked"
    repo.git("worktree", "add", "-q", str(linked))
    await agent.start()
    assert f"did not review {linked}" in (await agent.stop(cwd=str(linked)))["systemMessage"]

    await agent.start(cwd=str(linked))
    (linked / "new.py").write_text("NEW_LINE = 1\n", encoding="utf-8")
    await agent.stop(cwd=str(linked))

    assert reviewed(endpoint) == {"NEW_LINE"}


async def test_credentials_are_neither_kept_nor_sent(agent, repo, endpoint, environment):
    await agent.start()
    repo.write(".env", "SECRET_LINE=1\n")
    repo.write("new.py", f"NEW_LINE = 'ghp_{'a1B2' * 9}'\n")
    await agent.stop()

    assert reviewed(endpoint) == {"NEW_LINE"}
    assert "a1B2" not in endpoint.last.text
    kept = {file.parent.name + file.name for file in Path(environment["CONFER_HOME"]).glob("cache/turns/**/??/*")}
    assert [repo.git("hash-object", name).strip() in kept for name in ("new.py", ".env")] == [True, False]


async def test_sessions_are_kept_apart_and_abandoned_ones_are_deleted(agent, repo, endpoint, environment):
    await agent.start(session_id="../abandoned")
    (abandoned,) = Path(environment["CONFER_HOME"]).glob("cache/turns/*")
    os.utime(abandoned, (1, 1))
    await agent.start()
    repo.write("new.py", "NEW_LINE = 1\n")
    await agent.start(session_id="two")

    assert await agent.stop(session_id="two") == {}
    await agent.stop()

    assert reviewed(endpoint) == {"NEW_LINE"}
    assert not abandoned.exists()
