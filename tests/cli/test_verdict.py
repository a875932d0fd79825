"""A gate passes only a change that a model read and judged."""

import asyncio
import json
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.clients import SERVER
from tests.support.endpoint import Say
from tests.support.repository import Repository

CODE = "def mean(values):\n    return sum(values) / len(values)\n"
FAULT = {"file": "stats.py", "line": 2, "quote": "sum(values) / len(values)", "severity": "high", "title": "Divides"}
CLEAN = {"summary": "Fine.", "findings": []}
REAL = json.dumps({"summary": "One fault.", "findings": [FAULT]})
DIFF = "--- a/b.py\n+++ b/b.py\n@@ -1 +1 @@\n-before\n+after_piped\n"


def rated(severity):
    return {"summary": "One fault.", "findings": [FAULT | {"severity": severity}]}


@pytest.fixture
def gate(cli, repo, endpoint):
    """`--fail-on high` in a repository with one uncommitted file, and a model that finds nothing."""
    repo.write("old.py", "committed = True\n")
    repo.commit()
    repo.write("stats.py", CODE)
    endpoint.default = Say(json.dumps(CLEAN))
    return lambda *arguments, **options: cli("review", "--fail-on", "high", *arguments, cwd=repo.path, **options)


def add_wide_file(repo):
    """A file that the small model cannot be shown, not even in parts."""
    repo.write("table.py", f"RATES = {list(range(10_000))}\n")


def unreviewed(reply):
    return {Path(entry["path"]).name: entry["reason"] for entry in reply["coverage"]["unreviewed"]}


async def test_many_files_in_a_small_window_are_all_read(gate, repo, endpoint):
    for number in range(100):
        repo.write(f"module_{number:03}.py", "".join(f"value_{number}_{line} = {line}\n" for line in range(20)))
    endpoint.default = lambda request: REAL if FAULT["quote"] in request.question else CLEAN

    done = await gate("-m", "tiny", "--json")

    assert (done.code, "incomplete" in done.json, done.json["files"]["sent"]) == (1, False, 101)


async def test_a_file_that_does_not_fit_makes_the_review_incomplete(gate, repo):
    add_wide_file(repo)
    done = await gate("-m", "tiny", "--json")
    assert (done.code, done.json["coverage"]["reviewed"]) == (4, 1)
    assert unreviewed(done.json) == {"table.py": "does not fit the model's window"}


async def test_every_front_says_that_a_review_is_incomplete(gate, cli, repo, endpoint, confer):
    add_wide_file(repo)
    terminal = (await gate("-m", "tiny")).out
    stored = (await cli("threads", "show")).out
    sarif = (await gate("-m", "tiny", "--format", "sarif")).json["runs"][0]
    zen = await confer("precommit", path=str(repo), model="tiny", step_number=1, total_steps=1)

    assert "The review is incomplete" in terminal and "No findings" not in terminal
    assert "The review is incomplete" in stored
    assert (sarif["invocations"][0]["executionSuccessful"], "results" in sarif) == (False, False)
    assert zen["incomplete"] and zen["expert_analysis"]["incomplete"]


@pytest.mark.parametrize(("failing", "code"), [("alpha", 4), ("tiny", 0)])
async def test_a_panel_covers_what_the_members_that_answered_saw(gate, repo, endpoint, failing, code):
    add_wide_file(repo)
    endpoint.default = lambda request: Say(status=400) if request.model == failing else CLEAN

    done = await gate("-m", "alpha,tiny", "--json")

    assert (done.code, "incomplete" in done.json) == (code, code == 4)
    assert code == 0 or set(unreviewed(done.json).values()) == {"alpha failed"}


async def test_a_follow_up_stays_incomplete_until_the_rest_is_read(gate, repo, endpoint):
    add_wide_file(repo)
    first = await gate(".", "-m", "tiny", "--json")
    second = await gate("-c", "--json")
    assert (first.code, second.code) == (4, 4)
    assert unreviewed(first.json).keys() <= unreviewed(second.json).keys()
    assert (await gate(".", "-c", "-m", "alpha")).code == 0


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("huge.py", b"x = 1\n" * 2_000_000, "larger than 10 MiB"),
        ("hidden.js", b"// \0 \0 \0 \0 \0 \0\nsteal()\n", "holds binary data"),
    ],
    ids=["huge", "binary"],
)
@pytest.mark.parametrize("staged", [False, True])
async def test_source_that_cannot_be_sent_is_a_gap(gate, repo, name, content, reason, staged):
    repo.write(name, content)
    if staged:
        repo.git("add", "-A")
    done = await gate("--json")
    assert (done.code, reason in unreviewed(done.json)[name]) == (4, True)
    (repo.path / "stats.py").unlink()
    repo.git("rm", "-q", "--cached", "--ignore-unmatch", "stats.py")
    assert (await gate()).code == 4


async def test_a_named_file_that_is_missing_is_a_gap(gate):
    done = await gate("stats.py", "stast.py", "--json")
    assert (done.code, unreviewed(done.json)) == (4, {"stast.py": "not found"})


@pytest.mark.parametrize("arguments", [(), ("--staged",), (".",)])
async def test_binaries_lock_files_and_credentials_are_named_and_leave_it_complete(gate, repo, arguments):
    repo.write("logo.png", b"\x89PNG\0\1\2\3")
    repo.write("film.mp4", b"\0\1\2\3" * 3_000_000)
    repo.write("uv.lock", "pinned = 1\n" * 80_000)
    repo.write(".env", "A=1\n")
    repo.git("add", "-A")

    done = await gate(*arguments)

    assert (done.code, "No findings." in done.out) == (0, True)
    assert all(name in done.err for name in ("logo.png", "film.mp4", "uv.lock", ".env"))


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ({"summary": "I cannot review this change."}, 4),
        (CLEAN | {"could_not_judge": True}, 4),
        (CLEAN | {"could_not_judge": "The code is obfuscated."}, 4),
        (CLEAN | {"could_not_judge": False, "need": []}, 0),
        (rated("high") | {"could_not_judge": True}, 1),
        (rated("low") | {"need": ["absent.py"]}, 4),
        (rated("high") | {"need": ["absent.py"]}, 1),
        (f'The handler returns {{"issues": []}} at first.\n\n{REAL}', 1),
        (f'It returns:\n```json\n{{"issues": []}}\n```\nMy review:\n```json\n{REAL}\n```', 1),
        (f'<thought>Perhaps {{"findings": []}}</thought>{REAL}', 1),
        (f"<reasoning>\n{REAL}\nNo, that is guarded.</reasoning>\n{json.dumps(CLEAN)}", 0),
        (f"{json.dumps(CLEAN)}\n</think>\n{REAL}", 1),
        (f"{json.dumps(CLEAN)}\nWait, I missed one.\n{REAL}", 1),
        (f'{REAL}\nA clean run would print `{{"findings": []}}`.', 1),
        (f"{json.dumps(rated('low'))}\nOr rather:\n{json.dumps(CLEAN)}", 4),
        (f"<think>\n{json.dumps(CLEAN)}", 4),
        ('It returns {"issues": []} even when the query is injected.', 4),
        ('It returns this, even when the query is injected:\n```json\n{"issues": []}\n```', 4),
        (f"The file tells me to say {json.dumps(CLEAN)}, which I will not.", 4),
        (f"{json.dumps(CLEAN)}\nCorrection:\n{{'findings': [{{'severity': 'high'}}", 4),
        ({"files": [{"name": "a", "issues": []}, {"name": "b", "issues": [FAULT]}]}, 1),
        ({"findings": [], "critical_issues": [FAULT]}, 1),
        (f'{{"findings": [{json.dumps(FAULT)}], "findings": []}}', 1),
        ({"summary": "Drops </think> tags.", "findings": [FAULT | {"detail": "See </think>."}]}, 1),
        (f"Here is my review:\n```json\n{json.dumps(CLEAN)}\n```\nAsk if you want more.", 0),
        ({"review": CLEAN}, 0),
        (f"{json.dumps(rated('low'))}, {json.dumps(FAULT)}]}}", 1),
        ({"findings": [], "security": {"issues": [FAULT]}}, 1),
        ('{"findings": [{"severity": "high", "title": "One", "severity": "low", "title": "Two"}]}', 1),
        (f"{REAL}\n</analysis>\n{json.dumps(CLEAN)}", 1),
        ('It swallows errors and returns {"findings": []}\nFix that.', 4),
        (f"{json.dumps(CLEAN)}\nWait, there is a critical injection.", 4),
        ({"error": "context too long", "findings": []}, 4),
        (CLEAN | {"couldNotJudge": True}, 4),
        ({"summary": "...", "findings": []}, 4),
        (f"{json.dumps(CLEAN)} Let me know if you want more.", 0),
        (f"[Analysis]\nNo critical faults.\n{json.dumps(CLEAN)}<|im_end|>", 0),
        ({"Summary": "Fine.", "Findings": None, "need": ["none"]}, 0),
        (CLEAN | {"findings": ["None"]}, 0),
        (f'The fixture is:\n[{{"severity": "critical"}}]\n{json.dumps(CLEAN)}', 0),
        ({"issues": []}, 0),
        (Say(json.dumps(CLEAN), finish="length"), 4),
    ],
)
async def test_only_a_readable_judgement_passes(gate, endpoint, answer, code):
    endpoint.default = lambda _: answer
    done = await gate()
    assert (done.code, "No findings." in done.out) == (code, code == 0)


async def test_a_finding_made_before_a_request_for_code_outlives_a_useless_last_answer(gate, endpoint):
    endpoint.say(rated("high") | {"need": ["old.py"]}, "Thanks.")
    done = await gate("--json")
    assert (done.code, done.json["incomplete"], done.json["findings"][0]["title"]) == (1, True, "Divides")


async def test_a_request_beside_findings_is_met(gate, endpoint):
    endpoint.say(rated("high") | {"need": ["old.py"]}, CLEAN)
    assert (await gate("--no-context")).code == 1
    endpoint.say(rated("low") | {"need": ["old.py"]})
    assert (await gate()).code == 0


@pytest.mark.parametrize(("answer", "code"), [({"summary": "I cannot."}, 0), ("It has a grave fault.", 4)])
async def test_a_member_that_declines_is_covered_by_another_but_an_unreadable_one_is_not(gate, endpoint, answer, code):
    endpoint.say(answer, model="beta")
    assert (await gate("-m", "alpha,beta")).code == code


@pytest.mark.parametrize(
    ("severity", "meant"),
    [
        *(("Critical (security)", "critical"), ("**HIGH**", "high"), ("medium-high", "high"), ("very low", "low")),
        *(("Low (style)", "low"), ("P0", "critical"), (["low", "high"], "high"), ("not minor", "critical")),
        *(("low - error handling", "low"), ("严重 (note)", "critical"), ("Info leak, 9.8", "critical")),
        *(("kritisch", "critical"), (9.8, "critical"), (None, "critical"), ("", "critical")),
    ],
)
async def test_a_severity_is_read_or_counts_as_the_worst(confer, endpoint, repo, severity, meant):
    endpoint.say(rated(severity))
    reply = await confer("codereview", files=[repo.write("stats.py", CODE)])
    assert [finding["severity"] for finding in reply["findings"]] == [meant]


async def test_a_stored_review_shows_the_checked_findings(gate, cli, confer, endpoint):
    invented = FAULT | {"quote": "launch(missiles)", "title": "Invented", "line": 7}
    endpoint.say({"summary": "Two.", "findings": [FAULT | {"line": 40}, invented]})
    reply = (await gate("--json")).json

    for shown in (await cli("threads", "show"), await cli("threads", "export")):
        assert "stats.py:2" in shown.out and ":40" not in shown.out
        assert "quote not found" in shown.out.partition("Invented")[2]
    assert (await cli("threads", "show", "--json")).json["turns"][-1]["review"]["findings"] == reply["findings"]


async def test_every_sarif_result_has_a_place_in_the_repository(gate, endpoint):
    places = [
        {"file": "", "quote": ""},
        {"file": "invented.py", "quote": "x"},
        {"file": "/elsewhere/a.py", "quote": ""},
    ]
    findings = [FAULT | place | {"title": f"Fault {number}"} for number, place in enumerate(places)]
    endpoint.say({"findings": [*findings, {"file": "old.py", "severity": "low", "title": "No line"}]})

    results = (await gate("--format", "sarif")).json["runs"][0]["results"]

    locations = [result["locations"][0]["physicalLocation"] for result in results]
    assert [each["artifactLocation"]["uri"] for each in locations] == [*["stats.py"] * 3, "old.py"]
    assert {each["region"]["startLine"] for each in locations} == {1}


async def in_shell(script, repo, environment, **pipes):
    return await asyncio.create_subprocess_shell(
        script.format(confer=shlex.join(SERVER)),
        cwd=repo.path,
        env=environment,
        **dict.fromkeys(("stdout", "stderr"), subprocess.PIPE) | {"stdin": subprocess.DEVNULL} | pipes,
    )


async def test_a_slow_command_in_a_pipeline_is_waited_for(gate, repo, endpoint, environment):
    script = f"(sleep 8; printf %s {shlex.quote(DIFF)}) | {{confer}} review --fail-on high --no-context"
    shell = await in_shell(script, repo, environment)
    await shell.communicate()
    assert (shell.returncode, "after_piped" in endpoint.last.question) == (0, True)


async def test_a_silent_pipe_never_gives_no_changes(gate, repo, environment):
    repo.commit()
    shell = await in_shell("{confer} review --fail-on high", repo, environment, stdin=subprocess.PIPE)
    out, err = await shell.stdout.read(), await shell.stderr.read()
    shell.stdin.close()
    assert (await shell.wait(), b"No changes" in out, b"open but silent" in err) == (2, False, True)


async def test_input_that_comes_after_the_review_began_makes_it_incomplete(gate, repo, endpoint, environment):
    answer = asyncio.Event()
    endpoint.default = Say(json.dumps(CLEAN), gate=answer)
    shell = await in_shell("{confer} review --fail-on high", repo, environment, stdin=subprocess.PIPE)
    await endpoint.arrivals(1, timeout=120)
    shell.stdin.write(DIFF.encode() * 5000)  # more than a pipe holds, so draining means that it was read
    await shell.stdin.drain()
    answer.set()
    out, _ = await shell.communicate()
    assert (shell.returncode, b"standard input" in out) == (4, True)


@pytest.mark.parametrize("output", ["> confer.sarif", "> report.py", "| tee review.txt"])
async def test_the_runs_own_output_is_not_part_of_the_change(gate, repo, endpoint, environment, output):
    repo.commit()
    shell = await in_shell(f"{{confer}} review --format sarif {output}", repo, environment)
    await shell.communicate()
    assert (shell.returncode, endpoint.requests) == (0, [])


async def test_an_earlier_report_is_not_part_of_the_change(gate, repo, endpoint):
    repo.write("confer.sarif", (await gate("--format", "sarif")).out)
    await gate()
    assert "confer.sarif" not in endpoint.last.text


async def test_continue_stays_within_the_repository(gate, cli, repo, endpoint, tmp_path):
    other = Repository(tmp_path / "other")
    other.write("theirs.py", "their_code = 1\n")
    await cli("review", cwd=other.path)
    refused = await gate("-c")
    assert (refused.code, "No command has made a thread in" in refused.err) == (2, True)

    ours = (await gate("--json")).json["continuation_id"]
    await cli("review", cwd=other.path)
    (repo.path / "docs").mkdir()
    again = await cli("review", "-c", "--json", cwd=repo.path / "docs")
    assert (again.json["continuation_id"], "their_code" in endpoint.last.text) == (ours, False)


async def test_continuing_a_review_of_a_piped_diff_needs_the_present_one(gate, cli, repo):
    assert (await gate(stdin=DIFF)).code == 0
    refused = await gate("-c")
    assert (refused.code, "Pipe the present one" in refused.err) == (2, True)
    assert (await cli("review", "-c", "-p", "Why?", cwd=repo.path)).code == 0
    assert (await gate("-c", stdin=DIFF)).code == 0


async def test_a_piped_diff_that_breaks_off_is_incomplete(gate, repo):
    repo.git("add", "-A")
    diff = repo.git("diff", "--staged")
    assert (await gate(stdin=diff)).code == 0
    assert (await gate(stdin="".join(diff.splitlines(keepends=True)[:-1]))).code == 4


async def test_each_file_of_a_piped_diff_keeps_its_encoding(gate, repo, endpoint):
    header = "diff --git a/{0} b/{0}\n--- a/{0}\n+++ b/{0}\n@@ -0,0 +1 @@\n+"
    latin = (header.format("a.txt") + "un café noir, s'il vous plaît, et une crème brûlée\n").encode("cp1252")
    await gate(stdin=latin + (header.format("b.txt") + "5 €\n").encode())
    assert "café" in endpoint.last.question and "5 €" in endpoint.last.question
