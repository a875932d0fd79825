"""What calls cost, and what stops them."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.support.clients import server_process
from tests.support.endpoint import Say

# `alpha` costs $2 and $10 a million tokens, so a call is held at a little over $0.04 for its answer.


async def test_a_reply_says_what_it_cost_and_an_unknown_price_stays_unknown(confer):
    assert (await confer("chat", prompt="?"))["usage"]["cost_usd"] == pytest.approx(0.0004)
    assert (await confer("chat", prompt="?", models=["alpha", "tiny"]))["usage"] == {
        "input_tokens": 200,
        "output_tokens": 40,
    }


async def test_a_dry_run_shows_files_tokens_and_cost_and_calls_nobody(confer, endpoint, repo):
    file = repo.write("a.py", "x = 1\n" * 3000)

    reply = await confer("codereview", files=[file], models=["alpha", "beta"], dry_run=True)

    assert (reply["would_send"], endpoint.requests, "continuation_id" in reply) == ([file], [], False)
    alpha, beta = reply["estimate"]["models"]
    assert alpha["input_tokens"] > 9000
    assert reply["estimate"]["cost_usd"] == pytest.approx(alpha["cost_usd"] + beta["cost_usd"])


async def test_the_budget_counts_what_was_spent_before_it_was_set(connect, confer, endpoint):
    endpoint.say(Say(usage=(0, 99_000)))
    await confer("chat", prompt="Expensive")

    async with connect(CONFER_DAILY_BUDGET_USD="1") as limited:
        reply = await limited.error("chat", prompt="One more")

    assert (reply["code"], len(endpoint.requests)) == ("BUDGET_EXCEEDED", 1)
    assert 0 < reply["retry_after_seconds"] <= 86_401


async def test_concurrent_calls_in_two_processes_cannot_overdraw(spawn, endpoint):
    gate = asyncio.Event()
    endpoint.default = Say(gate=gate)
    async with spawn(CONFER_DAILY_BUDGET_USD="0.13") as one, spawn(CONFER_DAILY_BUDGET_USD="0.13") as other:
        calls = [asyncio.create_task((one, other)[n % 2].attempt("chat", prompt="?")) for n in range(10)]
        finished = asyncio.as_completed(calls, timeout=30)
        refused = [(await next(finished))[0]["code"] for _ in range(7)]
        gate.set()
        await asyncio.gather(*finished)
        assert (refused, len(endpoint.requests)) == (["BUDGET_EXCEEDED"] * 7, 3)

        await one("chat", prompt="The holds were released")


async def test_a_panel_is_refused_whole(connect, endpoint):
    async with connect(CONFER_DAILY_BUDGET_USD="0.1") as confer:
        await confer.error("chat", prompt="?", models=["alpha", "beta", "gamma"])

    assert endpoint.requests == []


async def test_the_cache_is_off_by_default_and_says_when_it_answers(connect, confer, endpoint, repo):
    file = repo.write("a.py", "x = 1\n")
    for _ in range(2):
        await confer("chat", prompt="?", files=[file])
    async with connect(CONFER_CACHE_SECONDS="60") as caching:
        await caching("chat", prompt="?", files=[file])
        again = await caching("chat", prompt="?", files=[file])
        assert len(endpoint.requests) == 3
        repo.write("a.py", "x = 2\n")
        await caching("chat", prompt="?", files=[file])

    assert (again["content"], again["metadata"]["cached"], again["usage"]["cost_usd"]) == (
        "A scripted answer.",
        True,
        0,
    )
    assert "cached answer" in again["warnings"][0]
    assert len(endpoint.requests) == 4


async def _usage_once_it_has(calls, command):
    async with asyncio.timeout(60):
        while (total := (await command("usage", "--json")).json["total"])["calls"] < calls:
            pass
    return total


async def test_a_killed_servers_spend_stays_in_the_usage_and_the_budget(spawn, connect, command, endpoint):
    endpoint.say(Say("word " * 120_000, gate=asyncio.Event()))  # its first half is 100,000 tokens, or $1
    async with spawn() as doomed:
        await doomed("chat", prompt="?", background=True)
        async with asyncio.timeout(60):
            while (await _usage_once_it_has(1, command))["output_tokens"] < 100_000:
                pass
        server_process().kill()

    assert (await command("usage", "--json")).json["total"]["cost_usd"] == pytest.approx(1, abs=0.01)
    async with connect(CONFER_DAILY_BUDGET_USD="1") as limited:
        assert (await limited.error("chat", prompt="One more"))["code"] == "BUDGET_EXCEEDED"


async def test_a_slow_call_counts_once_and_at_its_true_cost_when_it_ends(connect, command, endpoint):
    gate = asyncio.Event()
    endpoint.say(Say("word " * 120_000, gate=gate))
    async with connect() as unlimited, connect(CONFER_DAILY_BUDGET_USD="1") as confer:
        slow = asyncio.create_task(unlimited("chat", prompt="?"))
        await _usage_once_it_has(1, command)
        gate.set()
        await slow
        await confer("chat", prompt="The estimate of $1 is gone")

    total = (await command("usage", "--json")).json["total"]
    assert (total["calls"], total["cost_usd"]) == (2, pytest.approx(0.0008))


async def test_a_run_whose_note_outlived_it_counts_once(connect, command, endpoint, tmp_path):
    gate, file = asyncio.Event(), tmp_path / "home" / "confer" / "data" / "confer.db"
    endpoint.say(Say("word " * 120_000, gate=gate))
    async with connect() as unlimited, connect(CONFER_DAILY_BUDGET_USD="1") as confer:
        slow = asyncio.create_task(unlimited("chat", prompt="?"))
        while (await _usage_once_it_has(1, command))["output_tokens"] < 100_000:
            pass
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            db.execute("CREATE TRIGGER keep BEFORE DELETE ON records BEGIN SELECT RAISE(IGNORE); END")
        gate.set()
        await slow

        await confer("chat", prompt="The estimate of $1 no longer counts")

    assert (await command("usage", "--json")).json["total"]["calls"] == 2


async def test_a_killed_servers_hold_lapses_to_what_it_had_spent(spawn, connect, command, endpoint):
    endpoint.say(Say(gate=asyncio.Event()))
    async with spawn(CONFER_DAILY_BUDGET_USD="0.06") as doomed, connect(CONFER_DAILY_BUDGET_USD="0.06") as other:
        await doomed("chat", prompt="?", background=True)
        await endpoint.arrivals(1)
        await _usage_once_it_has(1, command)
        assert (await other.error("chat", prompt="Held"))["code"] == "BUDGET_EXCEEDED"
        server_process().kill()

        async with asyncio.timeout(60):
            while (await other.attempt("chat", prompt="Free again"))[1]:
                await asyncio.sleep(0.2)

    assert endpoint.last.question == "Free again"


async def test_a_review_that_could_not_be_read_is_not_cached(connect, endpoint, repo):
    endpoint.say("Hmm.", {"summary": "Fine.", "findings": []})
    file = repo.write("a.py", "x = 1\n")
    async with connect(CONFER_CACHE_SECONDS="60") as confer:
        replies = [(await confer("codereview", files=[file]))["content"] for _ in range(3)]

    assert (replies, len(endpoint.requests)) == (["Hmm.", "Fine.", "Fine."], 2)
