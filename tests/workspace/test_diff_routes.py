"""A diff obeys the same rules in every form that git prints, and by every route that it can arrive."""

import subprocess
import textwrap

import pytest

from workspace.diffs.parser import FileDiff, file_diffs, parse_diff

LINES = "".join(f"line {number}\n" for number in range(1, 41))
FORMS = [
    ["diff", "HEAD~1"],
    ["diff", "HEAD~1", "--no-prefix"],
    ["diff", "HEAD~1", "--src-prefix=old/", "--dst-prefix=new/"],
    ["-c", "diff.mnemonicPrefix=true", "diff", "HEAD~1"],
    ["-c", "diff.suppressBlankEmpty=true", "diff", "HEAD~1", "-U0"],
    ["diff", "HEAD~1", "--color=always"],
    ["diff", "HEAD~1", "--word-diff"],
    ["diff", "HEAD~1", "--color-words"],
    ["diff", "HEAD~1", "--line-prefix=ci: "],
    ["show", "--stat", "--patch", "--binary"],
    ["log", "-p", "--graph"],
    ["format-patch", "-1", "--stdout"],
]


@pytest.fixture
def history(repo):
    for version in ("old", "new"):
        repo.write(".env", f"ALSO_HIDDEN\n\nPLAIN=HIDDEN-{version}\nLAST_HIDDEN\n")
        repo.write("dir with space/café.py", LINES.replace("line 20", f"call_{version}()"))
        repo.write("zz/.env.local", f"PLAIN=HIDDEN-{version}\n")
        repo.commit()
    return repo


@pytest.fixture
def merged(history):
    """A merge in which both files were in conflict."""
    history.git("switch", "-q", "-c", "other", "HEAD~1")
    for version in ("theirs", "new"):
        history.write(".env", f"ALSO_HIDDEN\n\nPLAIN=HIDDEN-{version}-merged\nLAST_HIDDEN\n")
        history.write("dir with space/café.py", LINES.replace("line 20", f"call_{version}(merged)"))
        history.commit()
        if version == "theirs":
            with pytest.raises(subprocess.CalledProcessError):
                history.git("merge", "main")
    return history


async def sent_by_each_route(confer, endpoint, repo, diff):
    place = {"path": str(repo), "auto_context": False}
    saved = repo.path.parent / "saved" / "change.txt"
    saved.parent.mkdir()
    saved.write_text(diff, encoding="utf-8")
    await confer("chat", prompt=f"{diff}", **place)
    await confer("thinkdeep", prompt="Why?", findings=diff, **place)
    await confer("chat", prompt="Why?", files=[str(saved.parent)], **place)
    await confer("codereview", inline_files={"stdin.diff": diff}, **place)
    step = await confer("codereview", inline_files={"a.patch": diff}, next_step_required=True, **place)
    await confer("codereview", continuation_id=step["continuation_id"])
    return [request.text for request in endpoint.requests]


@pytest.mark.parametrize("form", FORMS, ids=" ".join)
async def test_a_tracked_env_file_stays_home_in_every_form(confer, endpoint, history, form):
    sent = await sent_by_each_route(confer, endpoint, history, history.git(*form))
    assert [("call_new" in text, "HIDDEN" in text) for text in sent] == [(True, False)] * 5


@pytest.mark.parametrize("form", [["show"], ["show", "-c"], ["show", "-m"], ["show", "--cc", "--combined-all-paths"]])
async def test_a_tracked_env_file_stays_home_in_a_merge(confer, endpoint, merged, form):
    sent = await sent_by_each_route(confer, endpoint, merged, merged.git(*form))
    assert [("call_new(merged)" in text, "HIDDEN" in text) for text in sent] == [(True, False)] * 5


@pytest.mark.parametrize("margin", ["", "    ", "> "])
async def test_the_words_around_a_pasted_diff_arrive(confer, endpoint, history, margin):
    diff = textwrap.indent(history.git("diff", "HEAD~1"), margin, lambda _: True).replace("\n", "\r\n")
    reply = await confer("chat", prompt=f"Look:\n{diff}\nIs it right?")
    assert endpoint.last.question.endswith("Is it right?")
    assert ("HIDDEN" in endpoint.last.text, "redacted" in reply["warnings"][0]) == (False, True)


async def test_a_finding_in_a_merge_is_cited_by_its_line(confer, endpoint, merged):
    endpoint.say({"findings": [{"file": "café.py", "line": 3, "quote": "call_new(merged)", "severity": "low"}]})
    reply = await confer("codereview", inline_files={"stdin.diff": merged.git("show")}, path=str(merged))
    (finding,) = reply["findings"]
    assert (finding["file"], finding["line"]) == (str(merged.path / "dir with space/café.py"), 20)


@pytest.mark.parametrize("form", FORMS, ids=" ".join)
def test_every_form_gives_the_true_names_and_keeps_its_lines(history, form):
    text = history.git(*form)
    lines = [part.printed if isinstance(part, FileDiff) else part.split("\n") for part in parse_diff(text)]
    assert {diff.path for diff in file_diffs(text)} == {".env", "dir with space/café.py", "zz/.env.local"}
    assert sum(map(len, lines)) == text.count("\n") + 1


@pytest.mark.parametrize("piped", [False, True])
async def test_a_changed_secret_is_seen_to_have_changed(confer, endpoint, repo, piped):
    settings = 'DB_PASSWORD = "{}"\nAPI_PASSWORD = "Kept0nly4Th1s"  # {}\n'
    repo.write("settings.py", settings.format("Tr0ub4dor3xQ9", "old"))
    repo.commit()
    repo.write("settings.py", settings.format("C0rrectH0rse77", "new"))

    await (confer("chat", prompt=repo.git("diff")) if piped else confer("precommit", path=str(repo)))

    assert '-DB_PASSWORD = "[REDACTED]"' in endpoint.last.question
    assert '+DB_PASSWORD = "[REDACTED: a new value]"' in endpoint.last.question
    assert '+API_PASSWORD = "[REDACTED]"  # new' in endpoint.last.question


@pytest.mark.parametrize(("name", "code"), [("logo.png", "NO_SOURCE_CHANGED"), (".env", "INVALID_INPUT")])
async def test_a_commits_message_alone_is_not_reviewed(confer, repo, name, code):
    repo.write(name, b"\0\1\2" if name == "logo.png" else "A=1\n")
    repo.commit()
    reply = await confer.error("codereview", inline_files={"stdin.diff": repo.git("show")}, path=str(repo))
    assert reply["code"] == code


async def test_text_that_a_piped_diff_calls_binary_is_a_gap(confer, endpoint, history):
    history.write(".gitattributes", "*.py -diff\n")
    history.write("dir with space/café.py", "backdoor()\n")
    history.git("add", "-A")
    endpoint.say({"summary": "Fine.", "findings": []})
    reply = await confer("codereview", inline_files={"stdin.diff": history.git("diff", "--staged")}, path=str(history))
    assert "--text" in reply["coverage"]["unreviewed"][0]["reason"]


@pytest.mark.parametrize("form", ["-r", "-rc", "-ruN"])
async def test_an_env_file_stays_home_in_the_output_of_diff(confer, endpoint, history, form):
    history.git("worktree", "add", "-q", "../old", "HEAD~1")
    command = ["diff", form, "--exclude=.git", "old", history.path.name]
    diff = subprocess.run(command, cwd=history.path.parent, capture_output=True, encoding="utf-8").stdout
    await confer("chat", prompt=diff)
    assert ("call_new" in endpoint.last.text, "HIDDEN" in endpoint.last.text) == (True, False)


async def test_an_env_file_stays_home_in_a_patch_that_the_change_adds(confer, endpoint, history):
    history.git("add", history.write("saved.patch", history.git("diff", "HEAD~1")))
    await confer("precommit", path=str(history))
    assert ("call_new" in endpoint.last.text, "HIDDEN" in endpoint.last.text) == (True, False)
