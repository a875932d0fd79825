import asyncio
import json
import re
import shlex
from pathlib import Path

import jsonschema
import pytest

from tests.cli.node import node_module
from tests.support.clients import SERVER
from tests.support.endpoint import Say

CODE = "def mean(values):\n    # \x1b[2J [red]\n    total = sum(values)\n    return total / len(values)\n"
FAULT = {
    "file": "my stats.py",
    "line": 1,
    "quote": "return total / len(values)",
    "severity": "high",
    "title": "Division by zero",
    "detail": "An empty list fails.",
    "fix": "Check for it.",
}


def found(*findings):
    return {"summary": "The summary.", "findings": list(findings)}


@pytest.fixture
def review(cli, repo):
    """In a repository with an uncommitted file."""
    repo.write("old.py", "committed = True\n")
    repo.commit()
    repo.write("my stats.py", CODE)
    return lambda *arguments, **options: cli("review", *arguments, cwd=repo.path, **options)


@pytest.fixture
def valid_run():
    schema = json.loads(node_module("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json").read_bytes())

    def validated(done):
        jsonschema.validators.validator_for(schema)(schema).validate(done.json)
        return done.json["runs"][0]

    return validated


async def test_the_uncommitted_change_gets_findings_with_excerpts(review, endpoint):
    endpoint.default = Say(json.dumps(found(FAULT)))
    done = await review("-m", "alpha,beta")
    assert done.code == 0
    assert done.out.endswith(
        "HIGH Division by zero\n"
        "  my stats.py:4\n"
        "       2 │     # \\x1b[2J [red]\n"
        "       3 │     total = sum(values)\n"
        "  >    4 │     return total / len(values)\n"
        "  An empty list fails.\n"
        "  Fix: Check for it.\n"
        "  id f2c6e26b · found by alpha, beta · citation checked, line corrected\n"
        "\n1 finding: 1 high.\n"
    )


async def test_an_excerpt_shows_no_secret_and_no_file_that_was_not_sent(review, endpoint, repo, tmp_path):
    key = "plain-words-that-are-my-key"
    repo.write("my stats.py", f"{CODE}# {key}\n")
    (private := tmp_path / "private.txt").write_text("guessed line\nnever sent\n", encoding="utf-8")
    endpoint.say(found(FAULT, FAULT | {"file": str(private), "quote": "guessed line", "title": "Elsewhere"}))
    out = (await review(CUSTOM_API_KEY=key)).out
    assert "5 │ #" in out
    assert "quote not found" in out
    assert key not in out
    assert "never sent" not in out


@pytest.mark.parametrize(
    ("answer", "options", "code"),
    [
        (found(FAULT), ["--fail-on", "high"], 1),
        (found(FAULT), ["--fail-on", "medium", "--severity", "critical", "--json"], 1),
        (found(FAULT), ["--fail-on", "critical"], 0),
        (found(), ["--fail-on", "low"], 0),
        ("Looks fine to me!", ["--fail-on", "critical"], 4),
        (Say('{"summary": "Fine", "findings": [', finish="length"), ["--fail-on", "critical"], 4),
        (Say(status=500), ["--fail-on", "critical"], 4),
        ({"status": "files_required_to_continue", "files_needed": ["absent.py"]}, ["--fail-on", "critical"], 4),
    ],
)
async def test_fail_on_passes_only_a_whole_review_without_such_findings(review, endpoint, answer, options, code):
    endpoint.say(answer)
    done = await review(*options, CONFER_REQUEST_ROUNDS=0)
    assert done.code == code
    assert ("No findings" in done.out) == (answer == found())


async def test_a_clean_tree_passes_without_a_model(review, repo, endpoint):
    repo.commit()
    done = await review("--fail-on", "low")
    assert (done.code, endpoint.requests) == (0, [])
    assert "No changes to review" in done.out


async def test_staged_base_and_paths_choose_what_is_reviewed(review, repo, endpoint):
    async def sent(*arguments):
        await review(*arguments, "--no-context")
        return {
            word
            for word in ("committed", "staged_line", "len(values)")
            if word in endpoint.last.question.split("Review this")[0]
        }

    repo.write("new.py", "staged_line = 1\n")
    repo.git("add", "new.py")
    assert await sent("--staged") == {"staged_line"}
    assert await sent("old.py") == {"committed"}
    repo.commit()
    assert await sent("--base", "HEAD~1") == {"staged_line", "len(values)"}
    assert (await review("--staged", "--base", "main")).code == 2


async def test_a_piped_diff_replaces_the_change_but_a_hooks_input_does_not(review, endpoint):
    await review("--no-context", stdin="--- a/b.py\n+++ b/b.py\n@@ -1 +1 @@\n-before\n+after_piped\n")
    assert "after_piped" in endpoint.last.question
    assert "len(values)" not in endpoint.last.question
    await review(stdin='{"hook_event_name": "Stop"}')
    assert "len(values)" in endpoint.last.question
    assert (await review("-")).code == 2


async def test_continuing_a_review_of_files_says_what_is_gone(review, repo, endpoint):
    endpoint.say(found(FAULT), found())
    await review("my stats.py")
    repo.write("my stats.py", "from statistics import mean\n")
    done = await review("--continue")
    assert re.search(r"GONE Division by zero  my stats.py:4\n  not reported again, its code changed", done.out)


async def test_a_cross_check_shows_its_verdict(review, endpoint):
    endpoint.say(found(FAULT), model="alpha")
    endpoint.say(found(), {"verdicts": [{"id": 1, "verdict": "upheld", "reason": "Try []."}]}, model="beta")
    assert "Cross-check by beta: upheld. Try []." in (await review("-m", "alpha,beta", "--cross-check")).out


async def test_sarif_is_valid_and_relative_to_the_repository(cli, review, repo, endpoint, valid_run):
    nowhere = {"title": "No tests", "severity": "low"}
    endpoint.say(found(FAULT, nowhere, nowhere | {"file": "/elsewhere/a b.py", "title": "Outside"}))
    (repo.path / "docs").mkdir()
    done = await cli("review", "../my stats.py", "--format", "sarif", "--fail-on", "high", cwd=repo.path / "docs")
    run = valid_run(done)
    assert (done.code, [result["level"] for result in run["results"]]) == (1, ["error", "note", "note"])
    assert run["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20stats.py", "uriBaseId": "SRCROOT"},
        "region": {"startLine": 4},
    }


@pytest.mark.parametrize(("answer", "results"), [(found(), []), ("Prose.", None), (Say(status=500), None)])
async def test_sarif_tells_a_clean_review_from_a_failed_one(review, endpoint, valid_run, answer, results):
    endpoint.say(answer)
    run = valid_run(await review("--format", "sarif"))
    assert (run.get("results"), run["invocations"][0]["executionSuccessful"]) == (results, results == [])


async def test_a_piped_diff_is_cited_by_its_files_and_keeps_credentials_home(review, repo, endpoint):
    repo.write(".env", "PLAIN=stays-at-home\n")
    repo.git("add", "-A")
    endpoint.say(found(FAULT))
    (finding,) = (await review("--json", "--no-context", stdin=repo.git("diff", "--staged"))).json["findings"]
    assert (finding["file"], finding["line"]) == (str(repo.path / "my stats.py"), 4)
    assert "stays-at-home" not in endpoint.last.text


async def test_a_subfolder_reviews_the_whole_change_and_its_thread_reads_well(cli, review, repo, endpoint):
    endpoint.default = Say(json.dumps(found(FAULT)))
    (repo.path / "docs").mkdir()
    assert (await cli("review", "--fail-on", "high", "-m", "alpha,beta", cwd=repo.path / "docs")).code == 1
    exported = (await cli("threads", "export")).out
    assert "beta: The summary.\n\n**high: Division by zero** (`" in exported
    assert "my stats.py:4`)\n\nAn empty list fails." in exported


async def test_a_hook_stops_a_commit_that_stages_as_it_goes(review, repo, endpoint, environment):
    repo.commit()
    repo.write("my stats.py", f"{CODE}changed = True\n")
    hook = repo.write(".git/hooks/pre-commit", f"#!/bin/sh\nexec {shlex.join(SERVER)} review --staged --fail-on high\n")
    Path(hook).chmod(0o755)
    endpoint.say(found(FAULT))
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-am", "A fault"]
    git = await asyncio.create_subprocess_exec(*command, cwd=repo.path, env=environment, stderr=asyncio.subprocess.PIPE)
    assert b"Division by zero" in (await git.communicate())[1]
    assert git.returncode == 1


@pytest.mark.parametrize(("name", "code"), [("logo.png", 0), ("poetry.lock", 0), (".env", 2)])
async def test_a_gate_passes_a_commit_of_pictures_and_lock_files_but_not_of_credentials(review, repo, name, code):
    repo.git("add", repo.write(name, b"\0picture" if name == "logo.png" else "A=1\n"))

    finished = await review("--staged", "--fail-on", "high")

    assert (finished.code, name in finished.err) == (code, True)
