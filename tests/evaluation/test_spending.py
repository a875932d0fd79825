"""Asking before spending, budgets, and going on without paying twice."""

import json

import pytest

from tests.evaluation.history import bug_in, reviewer
from tests.support.endpoint import Say

REVIEW_USD = 0.0004  # the scripted usage at the scripted prices


@pytest.fixture(autouse=True)
def two_bugs(history, endpoint):
    history.bugs(2)
    endpoint.default = reviewer(alpha=[0, 1], beta=[0], tiny=[])


async def test_nothing_is_spent_without_consent(evaluate, endpoint):
    listed = await evaluate("--dry-run")
    assert "mean1.py:4, fixed by" in listed.out
    unasked = await evaluate("--json", "-m", "alpha,beta")
    assert (unasked.code, unasked.json["estimate"]["reviews"]) == (2, 4)
    assert unasked.json["estimate"]["cost_usd"] > 0
    assert "--yes" in unasked.json["content"]
    assert (await evaluate("--yes", "--max-cost", "0.0001")).code == 5
    assert "price is unknown" in (await evaluate("--yes", "--json", "--max-cost", "9", "-m", "tiny")).json["content"]
    assert (await evaluate("--yes", "-m", "alpha,absent/model", CUSTOM_ALLOWED_MODELS="alpha")).code != 0
    assert endpoint.requests == []


@pytest.mark.parametrize(("answer", "code", "requests"), [("n", 5, 0), ("y", 0, 2)])
async def test_a_person_sees_the_estimate_and_is_asked(terminal, repo, endpoint, answer, code, requests):
    async with terminal("eval", cwd=repo.path) as screen:
        await screen.answer(r"(?s)Estimate: \$.*Go ahead\?", answer)
        assert await screen.exit_code() == code
    assert len(endpoint.requests) == requests
    assert ("Reviewing" in screen.text) == bool(requests)


async def test_only_what_is_missing_is_asked_for(evaluate, cli, endpoint):
    first = await evaluate("--yes", "--json", "--cases", "1")
    assert "Reviewing: 1 of 1" in first.err
    wider = await evaluate("--yes", "--json", "-m", "alpha,beta")
    assert len(endpoint.requests) == 4
    assert wider.json["spent_usd"] == pytest.approx(3 * REVIEW_USD)

    again = await evaluate("--json", "-m", "alpha,beta")
    assert again.json == wider.json | {"spent_usd": 0}
    assert len(endpoint.requests) == 4
    [spend] = (await cli("usage", "--by", "caller", "--json")).json["by_caller"]
    assert spend["cost_usd"] == pytest.approx(4 * REVIEW_USD)

    await evaluate("--yes", "--fresh")
    assert len(endpoint.requests) == 6
    await evaluate("--yes", "--thinking", "low")
    assert len(endpoint.requests) == 8


async def test_a_failed_review_is_no_miss_and_is_asked_again(evaluate, endpoint):
    working = endpoint.default
    endpoint.default = lambda request: Say(status=500) if bug_in(request) == 1 else working(request)
    failed = await evaluate("--yes", "--json", CONFER_FALLBACK_MODELS="beta")
    [alpha] = failed.json["models"]
    assert (failed.code, failed.json["status"]) == (4, "partial")
    assert (alpha["reviews"], alpha["caught"], alpha["failed"]) == (1, 1, 1)
    endpoint.default = working
    assert (await evaluate("--yes", "--json")).json["models"][0]["caught"] == 2
    assert [request.model for request in endpoint.requests] == ["alpha"] * 3


async def test_a_review_that_broke_off_keeps_the_answers_that_it_paid_for(evaluate, endpoint):
    endpoint.say({"status": "files_required_to_continue", "files_needed": ["README.md"]}, Say(status=500))
    assert (await evaluate("--yes", "--cases", "1")).code == 4
    done = await evaluate("--yes", "--json", "--cases", "1")
    assert len(endpoint.requests) == 3
    assert done.json["spent_usd"] == pytest.approx(REVIEW_USD)
    assert done.json["models"][0]["cost_usd"] == pytest.approx(2 * REVIEW_USD)


async def test_an_unreadable_answer_is_a_miss_that_is_not_bought_again(evaluate, endpoint):
    endpoint.default = Say("Looks fine to me!")
    await evaluate("--yes", "--cases", "1")
    asked = len(endpoint.requests)
    [alpha] = (await evaluate("--yes", "--json", "--cases", "1")).json["models"]
    assert (alpha["reviews"], alpha["caught"], alpha["incomplete"]) == (1, 0, 1)
    assert len(endpoint.requests) == asked


async def test_the_daily_budget_counts_other_calls_and_stops_it(evaluate, cli, endpoint):
    endpoint.say(Say(usage=(500_000, 0)))
    await cli("ask", "Hello")
    stopped = await evaluate("--yes", "--json", CONFER_DAILY_BUDGET_USD="1")
    assert (stopped.code, stopped.json["models"][0]["not_asked"], len(endpoint.requests)) == (5, 2, 1)
    assert (await evaluate("--yes", CONFER_DAILY_BUDGET_USD="9")).code == 0


async def test_a_review_that_the_budget_cuts_short_is_no_miss(evaluate, endpoint):
    request = {"status": "files_required_to_continue", "files_needed": ["README.md"]}
    endpoint.say(Say(json.dumps(request), usage=(500_000, 0)))
    stopped = await evaluate("--yes", "--json", "--cases", "1", CONFER_DAILY_BUDGET_USD="1")
    assert (stopped.code, stopped.json["models"][0]["reviews"]) == (5, 0)
    assert (await evaluate("--yes", "--json", "--cases", "1")).json["models"][0]["caught"] == 1
    assert len(endpoint.requests) == 2


async def test_max_cost_stops_a_run_that_costs_more_than_its_estimate(history, evaluate, endpoint):
    history.bugs(4)
    endpoint.default = Say(json.dumps({"summary": "Read.", "findings": []}), usage=(300_000, 0))
    done = await evaluate("--yes", "--json", "--max-cost", "1")
    assert done.code == 5
    assert done.json["spent_usd"] == pytest.approx(0.6)
    assert "--max-cost" in done.json["warnings"][0]
