"""The form of a prompt: numbered diffs, no line twice, and short paths."""

import json
import re

import pytest

from tests.support.repository import Repository

STEPS = [f"    step_{number:02} = work({number})" for number in range(2, 31)]
LONG = "\n".join(["def pipeline():", *STEPS, ""])  # line n holds step n
EDITED = LONG.replace("work(15)", "rework(15)")


def findings(*cited):
    listed = [
        {"file": file, "line": line, "quote": quote, "severity": "high", "title": f"Fault {number}"}
        for number, (file, line, quote) in enumerate(cited)
    ]
    return {"summary": "Looked.", "findings": listed}


def citations(reply):
    return [(finding["file"], finding["line"], finding["citation"]) for finding in reply["findings"]]


def tag_names(text):
    return re.findall(r'^<(?:file path|material kind="diff" name)="([^"]+)"', text, re.MULTILINE)


@pytest.fixture
def edited(repo):
    """A project in which one line of a long function has changed."""
    repo.write("src/flow.py", LONG)
    repo.commit()
    repo.write("src/flow.py", EDITED)
    return repo


@pytest.fixture
def merged(repo):
    """The combined diff of a merge whose conflict was resolved with a new line."""
    repo.write("rate.py", "base = 1\nrate = 10\nlast = 3\n")
    repo.commit()
    repo.git("checkout", "-qb", "other")
    repo.write("rate.py", "base = 1\nrate = theirs(20)\nlast = 3\n")
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.write("rate.py", "base = 1\nrate = ours(30)\nlast = 3\n")
    repo.commit()
    repo.git("merge", "-q", "--no-commit", "-s", "ours", "other")
    repo.write("rate.py", "base = 1\nrate = neither(40)\nlast = 3\n")
    repo.commit()
    return repo.git("show", "--cc", "--format=")


@pytest.mark.parametrize("is_piped", [False, True])
async def test_a_diffs_lines_carry_their_numbers_in_the_new_file(confer, endpoint, repo, is_piped):
    repo.write("flow.py", LONG + "end = 0")
    repo.commit()
    now = ["import os", "import re", *(line for line in LONG.splitlines() if "(15)" not in line), "end = 1"]
    repo.write("flow.py", "\n".join(now))
    piped = {"inline_files": [{"path": "x.diff", "content": repo.git("diff")}]}
    endpoint.say(findings())

    await confer("codereview" if is_piped else "precommit", path=str(repo), **piped if is_piped else {})

    diff = endpoint.last.question.partition("</material>")[0]
    numbered = re.findall(r"^(\d+)\|([-+ ])(.*)", diff, re.MULTILINE)
    assert len(numbered) == 17
    assert all(now[int(number) - 1] == text for number, mark, text in numbered if mark != "-")
    assert "17|-    step_15 = work(15)\n17|     step_16" in diff
    assert "32|-end = 0\n\\ No newline at end of file\n32|+end = 1\n" in diff


async def test_a_word_diff_gets_no_numbers_that_could_be_wrong(confer, endpoint, edited):
    endpoint.say(findings())

    await confer("codereview", inline_files=[{"path": "x.diff", "content": edited.git("diff", "--word-diff")}])

    assert "\n    step_15 = [-work(15)-]{+rework(15)+}\n" in endpoint.last.question
    assert not re.search(r"^\d+\|", endpoint.last.question, re.MULTILINE)


@pytest.mark.parametrize(
    "quote",
    [
        "2|+  - fresh: true",
        "2|-  - stale: true",
        "2|-  - stale: true\n2|+  - fresh: true",
        "1| - first:\n2|-  - stale: true\n2|+  - fresh: true\n3| - last",
        "1| - first:\n2|-  - stale: true",
    ],
)
async def test_a_quote_may_keep_its_numbers_and_marks(confer, endpoint, repo, quote):
    repo.write("list.yaml", "- first:\n  - stale: true\n- last\n")
    repo.commit()
    file = repo.write("list.yaml", "- first:\n  - fresh: true\n- last\n")
    endpoint.say(findings(("list.yaml", 2, quote)))

    reply = await confer("precommit", path=str(repo))

    assert f"\n{quote}\n" in endpoint.last.question
    assert citations(reply) == [(file, 2, "exact")]


@pytest.mark.parametrize(
    "quote",
    ["2|++rate = neither(40)", "2| -rate = theirs(20)", "1|  base = 1\n2|- rate = ours(30)\n2| -rate = theirs(20)"],
)
async def test_a_merges_lines_are_numbered_and_can_be_quoted(confer, endpoint, repo, merged, quote):
    endpoint.say(findings(("rate.py", 2, quote)))

    reply = await confer("codereview", path=str(repo), inline_files=[{"path": "x.diff", "content": merged}])

    assert f"\n{quote}\n" in endpoint.last.question
    assert citations(reply) == [(f"{repo}/rate.py", 2, "exact")]


@pytest.mark.parametrize("suggestion", ["15|+    step_15 = redo(15)", "15|-    step_15 = x\n15|+    step_15 = y"])
async def test_a_suggestion_in_the_form_of_a_diff_is_not_offered_as_code(confer, endpoint, edited, suggestion):
    answer = findings(("src/flow.py", 15, "    step_15 = rework(15)"))
    answer["findings"][0]["suggestion"] = suggestion
    endpoint.say(answer)

    reply = await confer("precommit", path=str(edited))

    assert (reply["findings"][0].get("suggestion"), reply["findings"][0]["fix"]) == (None, suggestion)


@pytest.mark.parametrize("route", ["found", "named", "range", "inline", "requested"])
async def test_the_whole_function_is_shown_and_no_line_of_it_twice(confer, endpoint, edited, route):
    arguments = {
        "named": {"files": ["src/flow.py"]},
        "range": {"files": ["src/flow.py:10-16"]},
        "inline": {"files": ["src/flow.py"], "inline_files": [{"path": "x.diff", "content": edited.git("diff")}]},
    }.get(route, {})
    if route == "requested":
        endpoint.say({"need": ["src/flow.py:12-17"]})
    endpoint.say(findings(("src/flow.py", 3, "step_03 = work(3)"), ("src/flow.py", 13, "step_13 = work(13)")))

    reply = await confer("codereview" if route == "inline" else "precommit", path=str(edited), **arguments)

    last = 16 if route == "range" else 30
    sent = endpoint.last.text
    assert [sent.count(line) for line in EDITED.splitlines()[1:last]] == [1] * (last - 1)
    assert [citation for _, _, citation in citations(reply)] == ["exact", "exact"]
    assert not reply.get("incomplete")


async def test_a_file_that_is_asked_for_comes_without_the_lines_of_its_diff(confer, endpoint, repo):
    notes = [f"note_{number:02} = {number}" for number in range(1, 100)]
    repo.write("notes.txt", "\n".join([*notes, ""]))
    repo.commit()
    repo.write("notes.txt", "\n".join(["first = 0", *notes, ""]))
    endpoint.say({"need": ["notes.txt"]}, findings())

    await confer("precommit", path=str(repo))

    assert endpoint.last.question.startswith('<file path="notes.txt">\n(1-4: see the diff)\n5| note_04 = 4\n')


async def test_code_that_the_change_shows_in_full_is_not_added(confer, endpoint, repo):
    repo.write("small.py", "def small():\n    return 1\n")
    repo.commit()
    repo.write("small.py", "def small():\n    return 2\n")
    untracked = repo.write("fresh.py", "def fresh():\n    return 3\n")
    endpoint.say({"need": ["fresh.py:1-2"]}, findings())

    reply = await confer("precommit", path=str(repo), files=[untracked])

    assert tag_names(endpoint.last.text) == ["small.py (diff)", "fresh.py"]
    assert "You already have fresh.py" in endpoint.last.question
    assert "added" not in reply["files"]


async def test_a_version_that_the_diff_does_not_show_is_sent_in_full(confer, endpoint, edited):
    edited.git("add", "-A")
    edited.write("src/flow.py", "import os\n" + EDITED)
    endpoint.say(findings())

    await confer("precommit", path=str(edited), include_unstaged=False, files=["src/flow.py"])

    assert "\n16|     step_15 = rework(15)\n" in endpoint.last.question
    assert "see the diff" not in endpoint.last.question


async def test_another_tool_gets_all_of_a_file_whose_diff_was_reviewed(confer, endpoint, edited):
    endpoint.say(findings(), "Fine.")
    first = await confer("precommit", path=str(edited), auto_context=False)

    await confer("chat", prompt="?", files=["src/flow.py"], continuation_id=first["continuation_id"])

    assert "\n15|     step_15 = rework(15)\n" in endpoint.last.question


@pytest.mark.parametrize("tool", ["precommit", "codereview", "secaudit", "debug", "analyze", "testgen"])
async def test_the_projects_own_path_is_never_sent(confer, endpoint, edited, tmp_path, tool):
    edited.write("AGENTS.md", "# Rules\n\nA pipeline step must be logged.\n")
    edited.write(".env", "A=1\n")
    edited.write("lib/other.py", "other = 1\n")
    files = [f"{edited}/src/flow.py", f"{edited}/absent.py", f"{edited}/.env"]
    endpoint.say({"need": ["lib/other.py", "src/flow.py", "lib/gone.py", "lib/other.py:7-9", "."]}, findings())

    await confer(tool, prompt="Check the pipeline step.", path=str(edited), files=files, files_checked=files)

    sent = endpoint.last.text
    assert str(tmp_path) not in sent
    assert {"src/flow.py", "lib/other.py", "AGENTS.md"} <= set(tag_names(sent))
    assert "Not shown (not found): absent.py" in sent
    assert "Not supplied: lib/gone.py" in sent


async def test_a_cross_check_names_files_as_the_review_did(confer, endpoint, edited, tmp_path):
    endpoint.say(findings(("src/flow.py", 15, "rework(15)")), {"verdicts": [{"id": 1, "verdict": "upheld"}]})

    await confer("precommit", path=str(edited), cross_check=True)

    assert '"file": "src/flow.py"' in endpoint.last.question
    assert str(tmp_path) not in endpoint.last.text


async def test_files_that_share_a_tail_are_told_apart(confer, endpoint, repo):
    short = repo.write("a/util.py", "value = shared_call()\n")
    long = repo.write("b/a/util.py", "value = shared_call()\n")
    unseen = repo.write("util.py", "other = 1\n")
    named = ["b/a/util.py", "a/util.py", "./a/util.py"]
    cited = [findings((name, 1, "value = shared_call()")) for name in named]
    endpoint.say(*cited, findings(("util.py", 1, "imagined(code, here)")))

    replies = [await confer("codereview", files=[long, short], auto_context=False) for _ in range(4)]

    assert [citations(reply)[0][0] for reply in replies] == [long, short, short, unseen]


async def test_names_start_at_the_top_of_the_repository_whatever_the_path(confer, endpoint, repo):
    repo.write("util.py", "top = 1\n")
    repo.write("web/util.py", "nested = 1\n")
    endpoint.say({"need": ["util.py"]}, "Read.", {"need": ["util.py:1-1", "search: top"]})

    await confer("chat", prompt="?", path=f"{repo}/web", files=["util.py"])
    supplied = endpoint.last
    refused = await confer("chat", prompt="?", path=f"{repo}/web", auto_context=False)

    assert tag_names(supplied.text) == ["web/util.py", "util.py"]
    assert "1| top = 1" in supplied.question
    assert refused["files_needed"] == [f"{repo}/util.py:1-1", "search: top"]


async def test_the_repositories_of_one_change_keep_their_folders(confer, endpoint, tmp_path):
    for name in ("api", "web"):
        repository = Repository(tmp_path / "both" / name)
        repository.write("main.py", "limit = 1\n")
        repository.commit()
        repository.write("main.py", "limit = 2\n")
    endpoint.say(findings(("web/main.py", 1, "limit = 2")))

    reply = await confer("precommit", path=str(tmp_path / "both"))

    assert "Under review: api/main.py (diff), web/main.py (diff)" in endpoint.last.question
    assert citations(reply) == [(f"{tmp_path}/both/web/main.py", 1, "exact")]


async def test_a_second_project_on_a_thread_is_spelled_out_without_the_home_folder(spawn, endpoint, tmp_path):
    home = tmp_path / "home"
    one = Repository(home / "one").write("main.py", "limit = shared_call()\n")
    two = Repository(home / "two").write("main.py", "limit = shared_call()\n")
    quote = "limit = shared_call()"
    endpoint.say(findings(), {"need": ["main.py:1-1"]}, findings(("~/two/main.py", 1, quote)))
    endpoint.say(findings(("main.py", 1, quote)))

    async with spawn() as confer:
        thread = (await confer("codereview", files=[one]))["continuation_id"]
        second = await confer("secaudit", files=[two], continuation_id=thread)
        about_two = endpoint.last
        third = await confer("codereview", files=[one], continuation_id=thread)

    assert tag_names(about_two.text) == ["main.py", "~/two/main.py"]
    assert "another project, ~/two. The relative paths of earlier messages start at ~/one." in about_two.text
    assert about_two.question.startswith("Not supplied: ~/one/main.py (outside the project).")
    assert (citations(second), citations(third)) == ([(two, 1, "exact")], [(one, 1, "exact")])
    assert endpoint.last.messages[1 : len(about_two.messages)] == about_two.messages[1:]
    assert str(home) not in json.dumps([request.messages for request in endpoint.requests])


async def test_a_file_outside_the_project_or_from_the_call_is_not_taken_for_one_in_it(confer, endpoint, repo):
    inside = repo.write("a.py", "x = 1\n")
    beside = Repository(repo.path.with_name("project-old")).write("a.py", "x = 2\n")

    await confer("chat", prompt="?", files=[inside, beside], inline_files=[{"path": "a.py", "content": "x = 3\n"}])

    tags = re.findall(r"<file (.*)>", endpoint.last.question)
    assert tags == ['path="a.py" kind="inline"', 'path="a.py"', f'path="{beside}"']


async def test_a_follow_up_leaves_the_earlier_messages_as_they_were(confer, endpoint, edited):
    endpoint.say({"need": ["src/flow.py"]}, findings(), findings())
    first = await confer("precommit", path=str(edited))
    before = endpoint.last.messages
    edited.write("src/flow.py", EDITED.replace("work(3)", "rework(3)"))

    await confer("precommit", continuation_id=first["continuation_id"])

    assert endpoint.last.messages[: len(before)] == before
    assert endpoint.last.question.count("rework(3)") == 1


async def test_a_reports_title_has_a_relative_path_too(confer, endpoint, edited, tmp_path):
    endpoint.say(findings(("src/flow.py", 15, "rework(15)")), findings())
    first = await confer("precommit", path=str(edited))
    await confer("dismiss", finding_id=first["findings"][0]["id"], reason="It is meant.", path=str(edited))

    await confer("precommit", path=str(edited))

    assert 'name="dismissed findings in src/flow.py"' in endpoint.last.question
    assert str(tmp_path) not in endpoint.last.text
