"""confer doctor --live."""

import asyncio
import re
import signal

import pytest

from tests.support.endpoint import Say

KEY = "sk-secret-0123456789abcdef"
FAULT = {"severity": "high", "title": "Off by one", "file": "average.py", "line": 3, "quote": "(len(numbers) - 1)"}
FOUND = {"summary": "A model's own words.", "findings": [FAULT]}


def statuses(done):
    return {c["name"]: c["status"] for c in done.json["checks"] if c["name"].endswith(("question", "review", "live"))}


async def test_each_provider_is_asked_twice_and_nothing_private_is_sent_or_shown(cli, endpoint, repo, home):
    repo.write("AGENTS.md", "A private rule.\n")
    repo.commit()
    refusal = Say(status=401, body={"error": {"message": f"Incorrect API key: {KEY}"}})
    endpoint.pages["/v1/models"] = {"data": [{"id": "alpha"}, {"id": "grok-4.7"}]}
    endpoint.say("42", FOUND, model="alpha")
    endpoint.default = refusal
    xai = {"XAI_API_KEY": KEY, "XAI_BASE_URL": endpoint.url, "DEFAULT_MODEL": "custom/alpha"}
    done = await cli("doctor", "--live", cwd=repo.path, CLAUDE_PROJECT_DIR=repo.path, **xai)

    assert done.code == 1
    assert re.findall(r"(\S) (\w+)/\S+ (question|review)", done.out) == [
        ("✗", "xai", "question"),
        ("✗", "xai", "review"),
        ("✓", "custom", "question"),
        ("✓", "custom", "review"),
    ], done.out
    assert re.search(r"custom/alpha review +\$0\.0\d+\n.*may cost about \$0\.", done.err)
    assert "100 tokens in and 20 out, cost $0.0004" in done.out and "Incorrect API key" in done.out
    assert not any(private in done.out + done.err for private in (KEY, str(home), "own words", "len(numbers)"))
    assert len(endpoint.requests) == 4 and "response_format" in endpoint.last.body
    assert not any("private rule" in str(request.body) for request in endpoint.requests)


@pytest.mark.parametrize(
    ("question", "review", "expected"),
    [
        ("41", {"summary": "Fine.", "findings": []}, ["warning", "warning"]),
        ("42", "Looks fine to me.", ["ok", "fault"]),
        (Say(status=500, body={}), Say('{"summary": "Cut', finish="length"), ["fault", "fault"]),
    ],
)
async def test_neither_a_fallback_nor_the_cache_hides_a_bad_answer(cli, endpoint, question, review, expected):
    helpers = {"CONFER_FALLBACK_MODELS": "beta", "CONFER_CACHE_SECONDS": "600"}
    endpoint.say("42", FOUND)
    assert (await cli("doctor", "--live", **helpers)).code == 0
    endpoint.say(question)
    endpoint.default = lambda _: review
    assert list(statuses(await cli("doctor", "--live", "--json", **helpers)).values()) == expected
    assert {request.model for request in endpoint.requests} == {"alpha"}


@pytest.mark.parametrize(
    "variables",
    [
        {"CUSTOM_API_URL": None},
        {"CONFER_DAILY_BUDGET_USD": "none"},
        {"CONFER_DAILY_BUDGET_USD": "0.0000001"},
        {"CONFER_TOOLSETS": "consul"},
    ],
)
async def test_nothing_is_spent_past_a_budget_or_a_broken_set_up(cli, endpoint, variables):
    done = await cli("doctor", "--live", "--json", **variables)
    assert (done.code, set(statuses(done).values()), endpoint.requests) == (1, {"fault"}, [])


async def test_a_terminal_is_asked_first(terminal, endpoint):
    async with terminal("doctor", "--live") as user:
        await user.answer(r"may cost about \$[\s\S]*Go on", "n")
        assert (await user.exit_code(), endpoint.requests) == (130, [])


async def test_an_interruption_keeps_the_report_so_far(terminal, endpoint):
    endpoint.say("42", Say(gate=asyncio.Event()))
    async with terminal("doctor", "--live") as user:
        await user.answer("Go on", "")
        await endpoint.arrivals(2)
        user.process.send_signal(signal.SIGINT)
        assert await user.exit_code() == 130
    assert re.search(r"✓ custom/alpha question[\s\S]*✗ custom/alpha review +Interrupted", user.text)
