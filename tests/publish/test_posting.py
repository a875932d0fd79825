"""A first run on a pull request: where each finding goes."""

import pytest

from tests.publish.forges import everywhere, on, on_fakes, summary_of
from tests.publish.shop import FAR, HEAD, NO_ROW, UNCHECKED, ZERO, at
from tests.review.reviewed_project import report
from tests.support.endpoint import Say

SUGGESTED = at(
    "count = len(numbers)\n    return sum(numbers) / count",
    "Division by zero",
    suggestion="    count = len(numbers)\n    return sum(numbers) / count if count else 0",
)
INVENTED = report("Leaks a handle", quote="handle = open(path)", line=3, file="absent.py")


@everywhere
async def test_findings_go_on_their_lines_and_the_rest_into_the_summary(job, forge, model):
    model.endpoint.say({"need": ["shop.py"]})

    done = await job(SUGGESTED, UNCHECKED, NO_ROW, FAR, INVENTED, options=["--context"])

    assert done.code == 0, done.err
    threads = {thread.line: thread for thread in forge.threads()}
    line = SUGGESTED["line"]
    assert {at: thread.path for at, thread in threads.items()} == dict.fromkeys([-2, line, NO_ROW["line"]], "shop.py")
    assert UNCHECKED["title"] in threads[-2].body
    assert "```suggestion" in threads[line].body
    assert f"\n{SUGGESTED['suggestion']}\n```" in threads[line].body
    assert forge.name == "Gitea" or threads[line].last_line == ZERO["line"]
    assert "Cross-check by alpha: upheld" in threads[line].body
    summary = summary_of(forge)
    assert "5 open findings" in summary
    assert f"### Low: {FAR['title']}\n\n`shop.py:{FAR['line']}`" in summary
    assert summary.count("citation checked") == 1
    assert f"### High: {INVENTED['title']}" in summary
    assert f"[High: Division by zero]({forge.url}" in summary
    assert "1 file reviewed · the last run read 1 file with alpha: `$0.0012`" in summary
    assert str(forge.repo.path) not in summary
    assert "Posted 3 new comments" in done.err
    assert all(each["title"] in done.out for each in (ZERO, FAR))


@on_fakes
async def test_a_renamed_file_with_a_space_and_crlf_is_anchored(job, forge, push):
    forge.repo.git("mv", "shop.py", "the café.py")
    forge.repo.write("new.py", "def half(a):\r\n    return a // 2")
    push(HEAD, "the café.py")

    await job(NO_ROW | {"file": "the café.py"}, report("Floors", file="new.py", line=2, quote="return a // 2"))

    assert {(thread.path, thread.line) for thread in forge.threads()} == {("the café.py", 3), ("new.py", 2)}


@on_fakes
async def test_a_suggestion_that_leaves_the_hunk_is_shown_but_not_offered(job, forge, model):
    model.endpoint.say({"need": ["shop.py"]})
    quote = "def step_0(value):\n    return value + 0"
    wide = at("return row[0]\n\n\n" + quote, "Two faults", suggestion=f"    return row and row[0]\n\n\n{quote}")

    await job(wide, options=["--context"])

    (thread,) = forge.threads()
    assert (thread.line, thread.last_line) == (3, 3)
    assert "Replace lines 3-7 with:" in thread.body
    assert "```suggestion" not in thread.body


async def test_lesser_findings_beyond_the_cap_stay_in_the_summary(job, forge):
    for _ in range(2):
        await job(NO_ROW, ZERO, UNCHECKED, options=["--max-comments", "2"])

    assert [thread.line for thread in forge.threads()] == [-2, ZERO["line"]]
    assert f"### Medium: {NO_ROW['title']}\n\n`shop.py:3`\n\nIt fails for a new account." in summary_of(forge)


async def test_a_refuted_finding_is_not_posted(job, forge, model):
    model.verdict = {"verdict": "refuted", "reason": "Guarded.", "file": "shop.py", "line": 43}
    model.verdict["quote"] = "count = len(numbers)"

    done = await job(ZERO, options=["--fail-on", "high"])

    assert (done.code, forge.threads()) == (0, [])
    assert "1 set aside by the cross-check" in summary_of(forge)


async def test_huge_findings_are_cut_to_what_the_forge_takes(job, forge, push):
    lines = [f"limit_{number} = compute_{number}(base)" for number in range(60)]
    push("\n".join(lines), "limits.py")
    reports = [
        report(f"Wrong {line}", f"{number}th " * 400, file="limits.py", line=number, quote=line, severity="low")
        for number, line in enumerate(lines, 1)
    ]

    done = await job(ZERO | {"detail": "Very wrong. " * 7000}, *reports, options=["--max-comments", "1"])
    again = await job(options=["--json"])

    assert (done.code, len(forge.threads())) == (0, 1)
    assert "61 open findings" in summary_of(forge)
    assert len(again.json["findings"]) == 61


@on_fakes
async def test_nothing_is_written_without_post_or_in_a_dry_run(cli, job, forge, model):
    shown = await job(SUGGESTED, FAR, options=["--dry-run"])
    asked = len(model.endpoint.requests)
    estimate = await cli("review", "--pr", forge.url, "--dry-run", "--json", cwd=forge.repo.path, **forge.login)
    assert (len(model.endpoint.requests), "estimate" in estimate.json) == (asked, True)
    read = await cli("review", "--pr", forge.url, "--json", cwd=forge.repo.path, **forge.login)

    assert (shown.code, read.code, forge.writes) == (0, 0, [])
    assert f"Would comment on shop.py:{SUGGESTED['line']}\n**High: Division by zero**" in shown.out
    assert f"### Low: {FAR['title']}" in shown.out.partition("The summary would read")[2]
    assert [finding["file"] for finding in read.json["findings"]] == ["shop.py", "shop.py"]
    assert read.json["pull_request"] == {"url": forge.url, "head": forge.head, "posted": False}


@on("Gitea")
@pytest.mark.parametrize("place", ["no clone", "shallow", "edited"])
async def test_the_head_is_reviewed_whatever_the_folder_holds(cli, forge, model, tmp_path, place):
    folder = {"no clone": tmp_path / "home", "shallow": tmp_path / "shallow", "edited": forge.repo.path}[place]
    forge.repo.git("clone", "-q", "--depth=1", forge.repo.path.as_uri(), tmp_path / "shallow")
    forge.repo.write("shop.py", "unfinished = True\n")
    model.reports = [ZERO]

    done = await cli("review", "--pr", f"{forge.url}/files#top", "--post", cwd=folder, **forge.login)

    assert [thread.line for thread in forge.threads()] == [ZERO["line"]], done.err
    assert f"  shop.py:{ZERO['line']}\n" in done.out
    assert "count = len(numbers)" in done.out
    assert "unfinished" not in model.reviews[0].text
    assert forge.repo.git("status", "--porcelain") == " M shop.py\n"


async def test_a_failed_review_says_so_and_is_made_again(job, forge, model):
    model.endpoint.say(Say(status=500))
    failed = await job()
    assert failed.code == 4
    assert "failed" in summary_of(forge)
    assert "No open findings" not in summary_of(forge)

    await job(ZERO)

    assert "1 open finding" in summary_of(forge)
    assert "failed" not in summary_of(forge)


async def test_an_answer_that_is_no_judgement_leaves_the_code_unread(job, forge, model):
    model.endpoint.say(Say("I would rather not", finish="length"))
    failed = await job(options=["--fail-on", "high"])
    assert failed.code == 4
    assert "The review is incomplete" in summary_of(forge)

    assert (await job(ZERO, options=["--fail-on", "high"])).code == 1


async def test_a_change_without_source_passes_and_names_what_was_passed_over(job, forge, model, push):
    forge.repo.git("reset", "-q", "--hard", "main")
    push(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "logo.png")

    done = await job(options=["--fail-on", "low"])

    assert (done.code, model.reviews) == (0, [])
    assert "0 files reviewed · passed over: `logo.png`" in summary_of(forge)


@pytest.mark.parametrize(
    ("arguments", "variables", "code", "said"),
    [
        (["--post"], {}, 2, "--pr URL"),
        (["--post"], {"GITHUB_ACTIONS": "true", "GITHUB_REPOSITORY": "a/b"}, 2, "on: pull_request"),
        (["--post"], {"GITLAB_CI": "true"}, 2, "merge_request_event"),
        (["--pr", "7"], {}, 2, "OWNER/REPO/pull/N"),
        (["--pr", ""], {}, 2, "OWNER/REPO/pull/N"),
        (["--pr", "http://127.0.0.1:x/a/b/pull/1"], {}, 2, "malformed"),
        (["--post", "--staged"], {}, 2, "Leave out"),
        (["--max-comments", "3"], {}, 2, "--post"),
    ],
)
async def test_a_mistake_names_its_remedy(cli, endpoint, arguments, variables, code, said):
    done = await cli("review", *arguments, **variables)

    assert (done.code, endpoint.requests) == (code, [])
    assert said in done.err
