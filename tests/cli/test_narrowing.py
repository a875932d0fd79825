"""Paths narrow a change, and every front says so."""

import json

import pytest

from tests.support.endpoint import Say


@pytest.fixture
def branch(repo, endpoint):
    """A branch that edits, adds and deletes files in several folders."""
    endpoint.default = Say(json.dumps({"summary": "Fine.", "findings": []}))
    for name in ("src/auth/login.py", "src/authors.py", "src/quiet.py", "app/[id]/page.ts", "app/i/page.ts"):
        repo.write(name, "before = 1\n")
    repo.write("legacy/gone.py", "in_gone = 1\n")
    repo.commit()
    repo.git("switch", "-q", "-c", "topic")
    repo.write("src/auth/login.py", "in_login = 1\n")
    repo.write("src/authors.py", "in_authors = 1\n")
    repo.write("app/[id]/page.ts", "in_brackets = 1\n")
    repo.write("app/i/page.ts", "in_letter = 1\n")
    repo.git("rm", "-q", "legacy/gone.py")
    repo.git("add", "-A")
    return repo


def shown(endpoint):
    return {
        word for word in ("login", "authors", "brackets", "letter", "gone") if f"in_{word}" in endpoint.last.question
    }


@pytest.mark.parametrize("change", [("--staged",), ("--base", "main")])
@pytest.mark.parametrize(
    ("folder", "path", "narrowed_to", "expected"),
    [
        (".", "src/auth", "src/auth", {"login"}),
        ("src", "auth/", "src/auth", {"login"}),
        ("src", "../legacy", "legacy", {"gone"}),
        (".", "legacy/gone.py", "legacy/gone.py", {"gone"}),
        (".", "app/[id]", "app/[id]", {"brackets"}),
        ("app/[id]", "*.ts", "app/[id]/*.ts", {"brackets"}),
        (".", "src/*.py", "src/*.py", {"authors"}),
        (".", "**/*.ts", "**/*.ts", {"brackets", "letter"}),
    ],
)
async def test_paths_narrow_a_change(cli, branch, endpoint, change, folder, path, narrowed_to, expected):
    done = await cli("review", *change, path, "--no-context", "--json", cwd=branch.path / folder)
    assert (done.code, done.json["narrowed_to"], shown(endpoint)) == (0, [narrowed_to], expected)


@pytest.mark.parametrize("path", ["src/atuh", "*.rs", ":(exclude)src", "../elsewhere", "SRC/auth"])
async def test_a_path_that_matches_nothing_does_not_pass(cli, branch, endpoint, path):
    done = await cli("review", "--base", "main", "--fail-on", "low", "src/auth", path, cwd=branch.path)
    assert (done.code, endpoint.requests) == (2, [])
    assert "cannot be narrowed" in done.err


async def test_a_path_without_changes_passes_and_says_that_it_was_narrowed(cli, branch):
    done = await cli("review", "--base", "main", "--fail-on", "low", "src/quiet.py", cwd=branch.path)
    assert done.code == 0 and "No changes" in done.out and "narrowed to src/quiet.py" in done.err


async def test_sarif_says_that_it_was_narrowed(cli, branch):
    done = await cli("review", "--base", "main", "src/auth", "--format", "sarif", cwd=branch.path)
    [run] = done.json["runs"]
    assert run["properties"]["narrowed_to"] == ["src/auth"]
    assert "narrowed to src/auth" in json.dumps(run["invocations"])


@pytest.mark.parametrize("subject", ["precommit", "compared", "own change", "folder", "diff"])
async def test_only_narrows_every_subject_and_is_kept(confer, branch, endpoint, subject):
    tool, arguments = {
        "precommit": ("precommit", {}),
        "compared": ("codereview", {"compare_to": "main"}),
        "own change": ("codereview", {}),
        "folder": ("secaudit", {"files": ["."]}),
        "diff": ("codereview", {"inline_files": {"a.diff": branch.git("diff", "main")}}),
    }[subject]
    arguments |= {"path": str(branch.path / "src"), "auto_context": False}

    reply, _ = await confer.attempt(tool, only=["auth"], **arguments)
    assert (reply["narrowed_to"], shown(endpoint)) == (["auth"], {"login"})

    branch.write("src/authors.py", "in_authors = 2\n")
    again, _ = await confer.attempt(tool, prompt="Again", continuation_id=reply["continuation_id"], **arguments)
    assert (again["status"], again["narrowed_to"], "authors" in shown(endpoint)) == (reply["status"], ["auth"], False)

    misspelt, _ = await confer.attempt(tool, only=["atuh"], **arguments)
    assert misspelt["code"] == "INVALID_INPUT" and "'atuh'" in misspelt["content"]


async def test_files_are_still_added_to_a_narrowed_change(confer, branch, endpoint):
    await confer.attempt("precommit", path=str(branch), only=["src/auth"], files=["app/i"], auto_context=False)
    assert shown(endpoint) == {"login", "letter"}
