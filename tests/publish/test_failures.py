"""A forge that refuses, limits or goes silent: nothing is posted twice, and the review is never lost."""

import pytest

from tests.publish.forges import on, on_fakes, summary_of
from tests.publish.shop import FIXED, NO_ROW, UNCHECKED, ZERO
from tests.review.reviewed_project import answer

THREADS = "(reviews|discussions)"
SUMMARY = "(7/comments|notes)"


@on_fakes
@pytest.mark.parametrize("status", [0, 504], ids=["silence", "gateway"])
async def test_a_write_that_arrived_without_an_answer_is_not_repeated(job, forge, status):
    forge.fail("POST", THREADS, status, is_applied=True)
    forge.fail("POST", SUMMARY, status, is_applied=True)

    done = await job(ZERO, NO_ROW)

    assert (done.code, len(forge.threads()), len(forge.comments()), forge.faults) == (0, 2, 1, [])
    assert "###" not in summary_of(forge)


async def test_a_write_that_may_yet_arrive_is_not_sent_again(job, forge):
    forge.fail("POST", THREADS, 0)

    done = await job(ZERO)

    assert [path.rpartition("/")[2] for _, path in forge.writes] == ["reviews", "comments"]
    assert f"### High: {ZERO['title']}" in summary_of(forge)
    assert "1 finding that got no thread" in done.err


async def test_after_a_lost_summary_the_next_run_repeats_no_thread(job, forge):
    forge.fail("POST", SUMMARY, 502)

    first = await job(ZERO)
    await job(ZERO)

    assert (first.code, len(forge.threads()), len(forge.comments())) == (4, 1, 1)
    assert ZERO["title"] in first.out


async def test_one_rejected_anchor_costs_only_its_own_thread(job, forge, model):
    def with_other_hunks(_):
        lines = [line for line in forge.diff_lines("shop.py") if line.new != NO_ROW["line"]]
        forge.diff_lines = lambda _: lines
        return answer(ZERO, NO_ROW, UNCHECKED)

    model.endpoint.say(with_other_hunks)
    done = await job()

    assert (done.code, [thread.line for thread in forge.threads()]) == (0, [-2, ZERO["line"]])
    assert f"### Medium: {NO_ROW['title']}" in summary_of(forge)


@pytest.mark.parametrize(
    ("status", "headers"),
    [(429, {"retry-after": "1"}), (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1"})],
)
async def test_a_rate_limit_is_waited_out(job, forge, status, headers):
    forge.fail("POST", THREADS, status, headers=headers)

    done = await job(ZERO)

    assert (done.code, len(forge.threads())) == (0, 1)
    assert "Waiting 1 s" in done.err


async def test_a_long_rate_limit_ends_the_run_with_the_review_printed(job, forge):
    forge.fail("POST", THREADS, 429, headers={"retry-after": "3600"})

    done = await job(ZERO)

    assert (done.code, len(forge.writes)) == (5, 1)
    assert ZERO["title"] in done.out


async def test_a_job_that_may_not_post_gets_annotations(job, forge):
    forge.fail("POST", THREADS, 403, {"message": "Resource not accessible by integration"}, times=3)

    passed = await job(ZERO)
    gated = await job(ZERO, options=["--fail-on", "high", "--json"])
    once = await job(ZERO, options=["--format", "github"])

    annotation = f"::error file=shop.py,line={ZERO['line']},title=high%3A Division by zero::"
    assert (passed.code, gated.code, forge.notes) == (0, 1, [])
    assert (passed.out.count(annotation), gated.err.count(annotation), once.out.count(annotation)) == (1, 1, 1)
    assert "::warning title=Confer::The review could not be posted." in passed.out
    assert "403" in gated.json["pull_request"]["error"]


@on("GitLab")
async def test_where_no_annotation_shows_a_refusal_fails_the_job(job, forge):
    forge.fail("POST", THREADS, 403)

    done = await job(ZERO)

    assert done.code == 5
    assert ZERO["title"] in done.out
    assert "api scope" in done.err


async def test_a_review_of_an_overtaken_commit_is_printed_and_not_posted(job, forge, model, push):
    def while_someone_pushes(_):
        push(FIXED)
        return answer(ZERO)

    model.endpoint.say(while_someone_pushes)
    done = await job()

    assert (done.code, forge.notes) == (4, [])
    assert "new commits" in done.err
    assert ZERO["title"] in done.out


async def test_what_another_run_posted_meanwhile_is_not_repeated(job, forge, model):
    await job(ZERO)
    theirs, forge.notes = forge.notes, []

    def while_another_posts(_):
        forge.notes = theirs
        return answer(ZERO)

    model.endpoint.say(while_another_posts)
    await job(ZERO)

    assert (len(forge.threads()), len(forge.comments())) == (1, 1)


@pytest.mark.parametrize(
    ("status", "body", "code", "said"),
    [(401, None, 3, "GITHUB_TOKEN"), (404, None, 2, "Check the address"), (200, [1], 4, "does not know")],
)
async def test_a_request_that_cannot_be_read_costs_nothing(job, forge, model, status, body, code, said):
    forge.fail("GET", "pulls/7", status, body)

    done = await job(ZERO)

    assert (done.code, model.reviews) == (code, [])
    assert said in done.err


async def test_a_read_is_tried_again(job, forge):
    forge.fail("GET", "files", 502)

    assert (await job(ZERO)).code == 0
    assert len(forge.threads()) == 1
