"""Runs that know of the earlier ones only from the comments: repeats, fixes and dismissals."""

import pytest

from tests.publish.forges import everywhere, id_in, on, on_fakes, summary_of
from tests.publish.shop import FAR, FIXED, HEAD, NO_ROW, UNCHECKED, ZERO
from tests.review.reviewed_project import answer, report
from tests.support.clients import ROOT
from tests.support.endpoint import Say

GATE = ["--fail-on", "high"]
REWORDED = ZERO | {"title": "Crashes on an empty list", "detail": "Raises ZeroDivisionError without numbers."}
EDITED_NEARBY = HEAD.replace("def average(numbers):", 'def average(numbers):\n    """The mean."""')
HALF = "def half(number):\n    return number // 2\n"


@everywhere
async def test_a_second_run_asks_nobody_and_repeats_nothing_but_still_fails(job, forge, model):
    await job(ZERO, UNCHECKED, NO_ROW, FAR, options=GATE)
    before = forge.threads(), forge.comments()

    again = await job(ZERO, options=GATE)

    assert (again.code, len(model.reviews)) == (1, 1)
    assert (forge.threads(), forge.comments()) == before
    assert ZERO["title"] in again.out


@everywhere
async def test_a_push_is_read_alone_and_a_fix_closes_its_thread(job, forge, model, push):
    await job(ZERO, UNCHECKED)
    forge.repo.write("half.py", HALF)
    push(FIXED)

    done = await job(report("Floors", file="half.py", line=2, quote="return number // 2"), UNCHECKED)
    await job()

    unchecked, zero, floors = forge.threads()
    assert ["**Fixed**" in each.body for each in (unchecked, zero, floors)] == [False, True, False]
    assert forge.name == "Gitea" or [bool(each.resolved_by) for each in forge.threads()] == [False, True, False]
    assert "2 open findings: 1 critical, 1 high" in summary_of(forge)
    assert "1 fixed" in summary_of(forge)
    assert "dismissed" not in summary_of(forge)
    assert "Posted 1 new comment, and closed 1 thread" in done.err
    assert len(model.reviews) == 2


async def test_only_the_new_sections_are_sent_even_after_a_rebase(job, forge, model, push):
    await job()
    forge.repo.git("checkout", "-q", "main")
    forge.repo.write("theirs.py", "their_work = 1\n")
    forge.repo.commit()
    forge.base = forge.repo.git("rev-parse", "HEAD").strip()
    forge.repo.git("rebase", "-q", "main", "change")
    push(FIXED)

    await job()

    first, second = (review.question for review in model.reviews)
    assert "check_access" in first
    assert "len(numbers) or 1" in second
    assert "check_access" not in second
    assert "their_work" not in second
    assert "all runs: `$0.0008`" in summary_of(forge)


async def test_what_a_failed_part_missed_is_all_that_is_read_next(job, forge, model, push):
    for name in ("first", "second"):
        push("".join(f"{name}_{number} = compute({number})\n" for number in range(70)), f"{name}.py")
    model.endpoint.default = lambda request: Say(status=500) if "+second_1 =" in request.question else answer()
    failed = await job(options=GATE, CONFER_PART_TOKENS=1200)
    assert failed.code == 4
    assert "1 file reviewed, 2 not.**\n\n- second.py: " in summary_of(forge)  # shop.py was in its part
    assert "the last run read 1 file" in summary_of(forge)
    model.endpoint.default = answer()
    model.endpoint.requests.clear()

    done = await job(options=GATE, CONFER_PART_TOKENS=1200)

    sent = "".join(review.question for review in model.reviews)
    assert (done.code, "+second_1 =" in sent, "+first_1 =" in sent) == (0, True, False)
    assert "3 files reviewed" in summary_of(forge)


async def test_comments_of_an_earlier_release_are_understood(job, forge):
    thread, summary = (ROOT / "tests/compatibility/pull_request_markers.txt").read_text(encoding="utf-8").splitlines()
    forge.start_thread(forge.account, "shop.py", ZERO["line"], thread)
    forge.comment(forge.account, summary)

    done = await job(ZERO, options=["--json"])

    assert [finding["title"] for finding in done.json["findings"]] == [ZERO["title"], NO_ROW["title"]]
    assert (len(forge.threads()), len(forge.comments())) == (1, 1)


async def test_other_options_read_everything_again(job, model):
    await job(options=["--severity", "critical"])
    await job()

    assert len(model.reviews) == 2


@on_fakes
async def test_a_reworded_finding_on_a_moved_line_keeps_its_thread(job, forge, push):
    await job(ZERO)
    push(f"import math\n\n\n{EDITED_NEARBY}")

    await job(REWORDED | {"line": ZERO["line"] + 4, "severity": "critical"})

    (thread,) = forge.threads()
    assert "**Critical: Crashes on an empty list**" in thread.body
    assert not thread.resolved_by
    assert f"`shop.py:{ZERO['line'] + 4}`" in summary_of(forge)


async def test_silence_about_unchanged_code_is_no_fix(job, forge, push):
    await job(ZERO, options=GATE)
    push(HEAD.replace("return row[0]", "return row and row[0]"))

    assert (await job(options=GATE)).code == 1
    assert "**Fixed**" not in forge.threads()[0].body


async def test_a_removed_line_is_fixed_only_by_a_change_where_it_was(job, forge, push):
    await job(UNCHECKED, options=GATE)
    push(f"import math\n\n\n{FIXED}")
    assert (await job(options=GATE)).code == 1

    push(FIXED.replace("def total(", "@checks_access\ndef total("))

    assert (await job(options=GATE)).code == 0
    assert "**Fixed**" in forge.threads()[0].body


async def test_a_thread_is_marked_where_it_may_not_be_resolved_and_a_fault_that_returns_gets_another(job, forge, push):
    forge.may_resolve = False
    await job(ZERO)
    push(FIXED)
    fixed = await job()
    push(HEAD)

    await job(ZERO)
    await job()

    assert "warning" not in fixed.err
    assert [("**Fixed**" in each.body, each.resolved_by) for each in forge.threads()] == [(True, None), (False, None)]


async def test_a_fault_that_returns_beyond_the_cap_is_not_hidden_by_its_closed_thread(job, push):
    await job(ZERO, options=GATE)
    push(FIXED)
    await job(options=GATE)
    push(HEAD)
    await job(ZERO, options=[*GATE, "--max-comments", "0"])

    assert (await job(options=GATE)).code == 1


async def test_a_removed_file_takes_its_findings_along(job, forge, push):
    push(HALF, "half.py")
    await job(report("Floors", file="half.py", line=2, quote="return number // 2"), options=GATE)
    forge.repo.git("reset", "-q", "--hard", "HEAD~")
    forge.push()

    assert (await job(options=GATE)).code == 0
    assert forge.threads()[0].resolved_by


def turn_down(forge, user, way):
    (thread,) = [each for each in forge.threads() if ZERO["title"] in each.body]
    if way == "resolve":
        forge.resolve(user, thread)
    elif way == "downvote":
        forge.downvote(user, thread)
    elif way == "reply":
        forge.reply(user, thread, "False positive: callers check first.")
    else:
        forge.comment(user, f"Thanks.\r\n/confer dismiss {id_in(thread.body)} callers check first\r\n")


@everywhere
@pytest.mark.parametrize("way", ["resolve", "downvote", "reply", "command"])
async def test_only_someone_with_write_access_dismisses(job, forge, model, push, way):
    await job(NO_ROW | {"severity": "low"}, UNCHECKED | {"severity": "low"}, ZERO, options=GATE)
    if (forge.name, way) != ("Gitea", "resolve"):  # where a reader cannot
        turn_down(forge, "reader", way)
        assert (await job(options=GATE)).code == 1
    turn_down(forge, "writer", way)
    push(EDITED_NEARBY)

    done = await job(REWORDED | {"line": ZERO["line"] + 1}, options=[*GATE, "--show-dismissed"])

    assert (done.code, len(forge.threads())) == (0, 3)
    assert "Dismissed by writer" in done.out
    assert "1 dismissed" in summary_of(forge)
    assert "dismissed findings in" in model.reviews[-1].question


@on("Gitea")
async def test_a_reply_counts_that_is_part_of_its_authors_own_review(job, forge):
    forge.start_thread("writer", "shop.py", ZERO["line"], "Intentional, since it came before the finding.")
    await job(ZERO, options=GATE)
    forge.start_thread("writer", "shop.py", NO_ROW["line"], "Intentional, and on another line.")
    forge.start_thread("reader", "shop.py", ZERO["line"], "False positive.")
    assert (await job(options=GATE)).code == 1

    forge.start_thread("writer", "shop.py", ZERO["line"], "False positive.")

    assert (await job(options=GATE)).code == 0


@pytest.mark.parametrize("said", ["False positive? I doubt it.", "Not a bug in here but in the caller", "Good catch"])
async def test_a_reply_that_turns_nothing_down_dismisses_nothing(job, forge, said):
    await job(ZERO, options=GATE)
    forge.reply("writer", forge.threads()[0], said)

    assert (await job(options=GATE)).code == 1


@pytest.mark.parametrize("way", ["resolve", "command"])
async def test_a_dismissal_does_not_cover_a_worse_finding(job, forge, push, way):
    await job(ZERO, options=GATE)
    turn_down(forge, "writer", way)
    push(EDITED_NEARBY)

    worse = await job(ZERO | {"severity": "critical", "line": ZERO["line"] + 1}, options=GATE)

    assert (worse.code, (await job(options=GATE)).code, len(forge.threads())) == (1, 1, 2)


async def test_a_finding_in_the_summary_can_be_dismissed(job, forge):
    await job(FAR, options=["--fail-on", "low"])
    forge.comment("writer", f"/confer dismiss {id_in(summary_of(forge))} It is meant.")

    assert [(await job(options=["--fail-on", "low"])).code for _ in range(2)] == [0, 0]
    assert FAR["title"] not in summary_of(forge)


@everywhere
async def test_someone_elses_copy_of_a_comment_is_not_confers(job, forge, model, push):
    await job(ZERO)
    push(FIXED)
    await job()
    forge.start_thread("writer", "shop.py", ZERO["line"], forge.threads()[0].body)
    push(HEAD)
    await job(ZERO)
    forge.start_thread("writer", "shop.py", ZERO["line"], forge.threads()[0].body)

    assert "1 open finding" in summary_of(forge)
    assert len((await job(options=["--json"])).json["findings"]) == 1


@on_fakes
async def test_a_summary_by_someone_else_spares_no_code(job, forge, model):
    await job()
    forge.notes[0].author = "owner"

    await job(ZERO)

    assert (len(model.reviews), len(forge.threads()), len(forge.comments())) == (2, 1, 1)


async def test_a_damaged_summary_is_replaced_and_nothing_is_repeated(job, forge):
    await job(ZERO)
    forge.top_level[0].body = "<!-- confer:summary AAAA -->\n\nEdited."

    await job(ZERO)

    assert len(forge.threads()) == 1
    assert "1 open finding" in summary_of(forge)
