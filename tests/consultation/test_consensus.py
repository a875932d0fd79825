"""consensus: all at once, counted, and judged."""

import asyncio

import pytest

from tests.support.endpoint import Say

pytestmark = pytest.mark.quick

QUESTION = "Should we shard the database?"


async def test_every_model_is_asked_at_once_with_its_own_stance(confer, endpoint):
    gate = asyncio.Event()
    for model, position in (("alpha", "for"), ("beta", "against"), ("gamma", "against")):
        endpoint.say(Say(f"Reasons of {model}.\n\nPOSITION: {position}", gate=gate), model=model)
    models = [
        {"model": "alpha", "stance": "for"},
        {"model": "beta", "stance_prompt": "Think of cost."},
        "gamma:against",
    ]
    asking = asyncio.create_task(confer("consensus", prompt=QUESTION, models=models))
    requests = {request.model: request for request in await endpoint.arrivals(3)}
    gate.set()
    reply = await asking

    assert reply["tally"] == {"against": 2, "for": 1}
    assert [(a["model"], a["stance"], a["position"]) for a in reply["answers"]] == [
        ("alpha", "for", "for"),
        ("beta", "neutral", "against"),
        ("gamma", "against", "against"),
    ]
    assert "case for" in requests["alpha"].system and "case against" in requests["gamma"].system
    assert [model for model, request in requests.items() if "Think of cost." in request.text] == ["beta"]
    assert reply["usage"]["input_tokens"] == 300


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ("**Position:** Against.", "against"),
        ("POSITION: for\nOn reflection, no.\n## POSITION: `against`", "against"),
        ("Do it. POSITION: for (with a backup)", "for"),
        ("POSITION: PostgreSQL 16", "postgresql 16"),
        ("position: yes", "for"),
        ("I am all for it.", "unstated"),
    ],
)
async def test_a_position_is_read_and_never_guessed(confer, endpoint, text, position):
    endpoint.say(text)
    assert (await confer("consensus", prompt=QUESTION, models=["alpha:for"]))["tally"] == {position: 1}


@pytest.mark.parametrize("arguments", [{}, {"models": []}])
async def test_the_default_panel_is_three_different_models(confer, arguments):
    reply = await confer("consensus", prompt=QUESTION, **arguments)
    assert len({answer["model"] for answer in reply["answers"]}) == 3


async def test_one_failure_is_named_and_all_failing_is_an_error(confer, endpoint):
    endpoint.say(Say(status=500), model="beta")
    reply = await confer("consensus", prompt=QUESTION, models=["alpha", "beta"])
    assert "error" in reply["answers"][1] and "beta failed" in reply["warnings"][0]
    assert reply["content"].startswith("1 of 2")

    endpoint.default = Say(status=500)
    failed = await confer.error("consensus", prompt=QUESTION, models=["alpha", "beta"])
    assert "alpha" in failed["content"] and "beta" in failed["content"]


async def test_the_judge_reads_anonymous_answers(confer, endpoint):
    endpoint.say("As Alpha I say shard.\nPOSITION: for", model="alpha")
    endpoint.say("Index first.\nPOSITION: against", model="beta")
    endpoint.say("Follow the second.", model="gamma")
    reply = await confer("consensus", prompt=QUESTION, models=["alpha", "beta"], judge="gamma")

    read = endpoint.last.text
    assert all(said in read for said in ("I say shard", "Index first", QUESTION))
    assert "alpha" not in read.lower() and "beta" not in read.lower()
    assert f'name="Answer {reply["answers"][1]["letter"]}">\nIndex first' in read
    assert (reply["content"], reply["judge"], reply["usage"]["input_tokens"]) == ("Follow the second.", "gamma", 300)

    await confer("chat", prompt="And now?", continuation_id=reply["continuation_id"])
    assert "Index first" in endpoint.last.text and "Follow the second." in endpoint.last.text


async def test_a_failed_judge_loses_no_answer(confer, endpoint):
    endpoint.say(Say(status=500), model="gamma")
    reply = await confer("consensus", prompt=QUESTION, models=["alpha", "beta"], judge="gamma")
    assert [answer["content"] for answer in reply["answers"]] == ["A scripted answer."] * 2
    assert "judge" not in reply and "no synthesis" in reply["warnings"][0]


async def test_cancelling_the_judge_keeps_the_answers_in_the_thread(confer, endpoint):
    endpoint.say("Shard it.", model="alpha")
    endpoint.say(Say(gate=asyncio.Event()), model="gamma")
    job = await confer("consensus", prompt=QUESTION, models=["alpha"], judge="gamma", background=True)
    await endpoint.arrivals(2)
    await confer("job", job_id=job["job_id"], cancel=True)
    await confer("chat", prompt="So?", continuation_id=job["continuation_id"])
    assert "Shard it." in endpoint.last.text


async def test_a_dry_run_says_that_it_leaves_out_the_judge(confer, endpoint):
    reply = await confer("consensus", prompt=QUESTION, judge="gamma", dry_run=True)
    assert "judge" in reply["warnings"][0] and not endpoint.requests


async def test_a_follow_up_goes_to_the_same_panel(confer, endpoint):
    first = await confer("consensus", prompt=QUESTION, models=[{"model": "tiny", "stance_prompt": "Be thrifty."}])
    await confer("consensus", prompt="And next year?", continuation_id=first["continuation_id"])
    assert [request.model for request in endpoint.requests] == ["tiny"] * 2 and "Be thrifty." in endpoint.last.system


async def test_naming_one_model_does_not_send_the_question_to_others(confer, endpoint):
    assert "`models`" in (await confer.error("consensus", prompt=QUESTION, model="tiny"))["content"]
    assert not endpoint.requests


async def test_no_judge_is_paid_to_weigh_one_answer(confer, endpoint):
    endpoint.say(Say(status=400), model="beta")

    reply = await confer("consensus", prompt="Ship?", models=["alpha", "beta"], judge="gamma")

    assert ({request.model for request in endpoint.requests}, "judge" in reply) == ({"alpha", "beta"}, False)


@pytest.mark.parametrize(
    ("positions", "counts"),
    [
        (["A", "(A)", "Option A: merge them"], [3]),
        (["Option 2", "option 2 (return NotImplemented)", "Option 1"], [2, 1]),
        (["A", "A, B and C are all wrong", "(a) is unsafe, so (b)"], [1, 1, 1]),
        (["1 - 2 weeks", "1 - 6 months", "1"], [1, 1, 1]),
        (["a queue", "a table", "A"], [1, 1, 1]),
        (["3.11", "3.12", "Postgres (managed)"], [1, 1, 1]),
    ],
)
async def test_spellings_of_one_option_count_together(confer, endpoint, positions, counts):
    endpoint.say(*(f"POSITION: {position}" for position in positions))

    reply = await confer("consensus", prompt="Which?", models=["alpha", "beta", "gamma"])

    assert list(reply["tally"].values()) == counts
