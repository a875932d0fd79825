"""A replayed review sees nothing later than its change, and leaves nothing behind."""

import asyncio
import json
import subprocess

from tests.evaluation.history import finding, reviewer, source
from tests.support.clients import SERVER
from tests.support.endpoint import Say

CLEAN = {"summary": "Read.", "findings": []}


def snapshot(folder):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.rglob("*") if file.is_file()}


async def start_held(environment, repo, endpoint):
    """Start an evaluation as a process, and return it once its first request is under way."""
    endpoint.say(Say(json.dumps(CLEAN), gate=asyncio.Event()))
    process = await asyncio.create_subprocess_exec(
        *SERVER, "eval", "--yes", env=environment, cwd=repo.path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    await endpoint.arrivals(1, timeout=120)
    return process


async def test_the_checkout_holds_no_later_object_or_ref_and_a_stop_removes_it(
    history, repo, environment, endpoint, scratch
):
    [change] = history.bugs(1)
    repo.git("tag", "v2")
    repo.git("gc", "-q")
    process = await start_held(environment, repo, endpoint)
    try:
        [checkout] = scratch.glob("*/*/project")
        held = repo.git("-C", checkout, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
        refs = repo.git("-C", checkout, "for-each-ref", "--format=%(objectname)")
        files = snapshot(checkout)
    finally:
        process.terminate()
        _, err = await process.communicate()
    assert set(held.split()) == set(repo.git("rev-list", "--objects", "--no-object-names", change).split())
    assert refs.split() == [change]
    assert not any(bytes(repo.path) in content for content, _ in files.values())
    assert process.returncode == 130
    assert b"run it again" in err
    assert list(scratch.glob("confer-replay-*")) == []


async def test_the_checkouts_of_a_killed_run_are_removed_by_the_next(
    history, repo, environment, endpoint, scratch, command
):
    history.bugs(1)
    process = await start_held(environment, repo, endpoint)
    process.kill()
    await process.communicate()
    assert list(scratch.glob("confer-replay-*"))
    await command("eval", "--dry-run", cwd=repo.path)
    assert list(scratch.glob("confer-replay-*")) == []


async def test_a_model_that_asks_for_later_code_gets_none(history, repo, evaluate, endpoint):
    history.commit("Add a helper", {"notes.txt": "EARLIER\n"})
    history.bugs(1)
    history.commit("Explain the bug", {"later.py": "HINDSIGHT = 1\n", "AGENTS.md": "HINDSIGHT: check each mean.\n"})
    wanted = ["notes.txt", "later.py", str(repo.path / "later.py"), str(repo.path / "mean0.py")]
    endpoint.say({"status": "files_required_to_continue", "files_needed": wanted}, CLEAN)
    await evaluate("--yes", CLAUDE_PROJECT_DIR=repo.path)
    assert "EARLIER" in endpoint.last.text
    assert "HINDSIGHT" not in endpoint.last.text
    assert "total / (len(values))" not in endpoint.last.text


async def test_history_requests_reach_only_the_past(history, repo, evaluate, endpoint):
    history.commit("Make an EARLIER change", {"notes.txt": "A note.\n"})
    history.bugs(1)
    fix = repo.git("rev-parse", "HEAD").strip()
    later = history.commit("Add HINDSIGHT", {"later.py": "HINDSIGHT = mean0\n"})
    repo.git("tag", "v2")
    asked = [f"commit: {fix}", f"diff: HEAD..{later}", "v2:mean0.py", "main:mean0.py", "git log", "uses: mean0"]
    endpoint.say({"need": asked}, CLEAN)
    await evaluate("--yes")
    assert "Make an EARLIER change" in endpoint.last.text
    for hindsight in ("HINDSIGHT", "Fix the divisor", "total / (len(values))"):
        assert hindsight not in endpoint.last.text


async def test_files_that_git_ignores_today_stay_home(history, evaluate, endpoint):
    history.commit("Add data", {"old [1].txt": "PRIVATE\n", "local.py": "mean0 = 'PRIVATE'\n", "notes.txt": "PUBLIC"})
    history.commit("Add mean0", {"mean0.py": source("mean0"), "local.py": "mean0 = 'PRIVATE too'\n"})
    history.commit("Fix the divisor", {"mean0.py": source("mean0", "len(values)"), "old [1].txt": None})
    history.commit("Add mean1", {"mean1.py": source("mean1")})
    history.commit("Fix that", {"mean1.py": source("mean1", "len(values)")})
    history.commit("Add more", {"secret.py": source("PRIVATE"), "other.py": "other = 1\n"})
    history.commit("Fix the secret", {"secret.py": source("PRIVATE", "len(values)")})
    history.commit("Ignore them", {".gitignore": "local.py\nold*\nsecret.py\n", "local.py": None, "secret.py": None})
    asked = ["local.py", "HEAD~2:local.py", "HEAD~3:old [1].txt", "commit: HEAD~1", "commit: HEAD~2", "notes.txt"]
    working = reviewer(alpha=[0, 1])
    endpoint.default = lambda request: working(request) if len(request.messages) > 2 else {"need": asked}
    done = await evaluate("--yes", "--json")
    assert (done.json["cases"], done.json["models"][0]["caught"]) == (2, 2)
    assert "PUBLIC" in endpoint.last.text
    assert "Add mean" in endpoint.last.text
    assert not any("PRIVATE" in request.text for request in endpoint.requests)


async def test_later_rules_and_dismissals_stay_out_and_the_replay_leaves_no_thread(
    history, repo, cli, evaluate, endpoint
):
    history.commit("Add mean0", {"mean0.py": source("mean0")})
    endpoint.default = reviewer(alpha=[0])
    rule = {
        "scope": "global:default",
        "context": "review checklist",
        "content": "HINDSIGHT: mean0 divides the total of values.",
    }
    stored = await cli("call", "write_knowledge", json.dumps(rule))
    assert stored.code == 0, stored.err
    live = await cli("review", "--base", "HEAD~1", "--json", cwd=repo.path)
    assert "HINDSIGHT" in endpoint.last.text
    assert (await cli("dismiss", live.json["findings"][0]["id"], "--reason", "HINDSIGHT", cwd=repo.path)).code == 0
    history.commit("Fix the divisor", {"mean0.py": source("mean0", "len(values)")})
    threads = (await cli("threads", "--json")).json

    done = await evaluate("--yes", "--json")
    assert done.json["models"][0]["caught"] == 1
    assert "HINDSIGHT" not in endpoint.last.text
    assert (await cli("threads", "--json")).json == threads


async def test_the_work_tree_and_its_git_data_are_untouched(history, repo, evaluate, endpoint):
    history.bugs(1)
    repo.write("staged.py", "staged = 1\n")
    repo.git("add", "-A")
    repo.write("sub/unsaved.py", "unsaved = 1\n")
    before = snapshot(repo.path)
    endpoint.default = reviewer(alpha=[0])
    done = await evaluate("--yes", cwd=repo.path / "sub", GIT_INDEX_FILE=repo.path / ".git" / "index")
    assert "1 of 1" in done.out
    assert snapshot(repo.path) == before


async def test_a_secret_that_was_removed_since_is_masked(history, evaluate, endpoint):
    history.commit("Add mean0", {"mean0.py": source("mean0") + 'password = "h7Gq2mZx91Lp"\n', ".env": "A=k3j4h5g6\n"})
    history.commit("Drop the secrets", {"mean0.py": source("mean0"), ".env": None})
    history.commit("Fix the divisor", {"mean0.py": source("mean0", "len(values)")})
    endpoint.say({"summary": "Read.", "findings": [finding(0)]})
    await evaluate("--yes")
    assert "[REDACTED]" in endpoint.last.text
    assert "h7Gq2mZx91Lp" not in endpoint.last.text
    assert "k3j4h5g6" not in endpoint.last.text
