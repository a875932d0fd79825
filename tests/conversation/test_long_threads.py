"""A thread that outgrows a model's window: files go before words, and words leave a summary."""

import json
import sqlite3
from pathlib import Path

import pytest

from tests.support.endpoint import Say

CONSTRAINT = "We must never depend on Redis."
NOTES = "Notes: the panel chose Postgres."


@pytest.fixture(autouse=True)
def small_models(environment, endpoint):
    """Priced models with small windows, which answer a request for a summary with NOTES."""
    windows = {"small": 8000, "twin": 8000, "large": 200_000}
    models = [
        {"model_name": name, "context_window": window, "input_price": 2, "output_price": 10}
        for name, window in windows.items()
    ]
    Path(environment["CUSTOM_MODELS_CONFIG_PATH"]).write_text(json.dumps({"models": models}), encoding="utf-8")
    environment["DEFAULT_MODEL"] = "small"
    endpoint.default = lambda request: NOTES if asks_for_summary(request) else "Agreed.\nPOSITION: for"


def asks_for_summary(request):
    return request.question.startswith("<discussion>")


def summaries(endpoint):
    return list(filter(asks_for_summary, endpoint.requests))


async def discuss(confer, endpoint, rounds=8, model="large"):
    """A thread with more words than a small window holds, whose constraint is neither its first nor its last."""
    thread = None
    for number in range(rounds):
        endpoint.say(f"Answer {number}. " + "Some more reasoning. " * 130)
        chatter = " ".join(f"Here is aside {number}.{each} on the matter." for each in range(10))
        prompt = f"Question {number}. {chatter} {CONSTRAINT if number == 3 else ''}"
        thread = (await confer("chat", prompt=prompt, model=model, continuation_id=thread))["continuation_id"]
    return thread


async def test_files_go_before_any_words_and_can_be_had_again(confer, endpoint, repo):
    thread = None
    for number in range(8):
        file = repo.write(f"m{number}.py", f"body_{number} = 'some text to take up room'\n" * 80)
        reply = await confer("chat", prompt=f"Question {number}.", files=[file], continuation_id=thread)
        thread = reply["continuation_id"]

    assert all(f"Question {number}." in endpoint.last.text for number in range(8))
    assert "body_0" not in endpoint.last.text and "to make room: m0.py" in endpoint.last.text
    assert "earlier files were left out" in reply["warnings"][0] and not summaries(endpoint)

    endpoint.say({"need": ["m0.py"]})
    await confer("chat", prompt="And the first?", continuation_id=thread)
    assert "body_0" in endpoint.last.question and "Question 0." in endpoint.last.text

    await confer("chat", prompt="And the second?", files=[f"{repo}/m1.py"], continuation_id=thread)
    assert "body_1" in endpoint.last.question


async def test_a_file_that_changed_unasked_pushes_out_no_words(confer, endpoint, repo):
    thread = await discuss(confer, endpoint, rounds=3)
    await confer("chat", prompt="Look.", files=[repo.write("a.py", "x = 1\n")], continuation_id=thread)
    repo.write("a.py", "grown = 'some text to take up room'\n" * 200)

    reply = await confer("chat", prompt="So?", model="small", continuation_id=thread)

    assert "Answer 0." in endpoint.last.text and not summaries(endpoint)
    assert [each["path"] for each in reply["files"]["omitted"]] == [f"{repo}/a.py"]


async def test_a_summary_takes_the_place_of_words_and_is_paid_for_once(connect, endpoint):
    async with connect() as confer:
        thread = await discuss(confer, endpoint)
        dry = await confer("chat", prompt="So?", model="small", continuation_id=thread, dry_run=True)
        assert not summaries(endpoint)
        reply = await confer("chat", prompt="So?", model="small", continuation_id=thread)
    written = summaries(endpoint)
    before = endpoint.last.messages

    assert [each["model"] for each in dry["estimate"]["models"]] == ["small", *["summary"] * len(written)]
    assert all(sum(f"Answer {number}." in each.text for each in written) == 1 for number in range(6))
    assert NOTES in endpoint.last.text and CONSTRAINT in endpoint.last.text
    assert "Answer 0." not in endpoint.last.text and "Answer 7." in endpoint.last.text
    assert "a summary takes their place" in reply["warnings"][0]
    assert reply["usage"]["cost_usd"] == pytest.approx(0.0004 * (1 + len(written)))

    async with connect() as confer:
        await confer("chat", prompt="Sure?", continuation_id=thread)
        assert endpoint.last.messages[: len(before)] == before
        await confer("chat", prompt="And you?", model="twin", continuation_id=thread)
        assert NOTES in endpoint.last.text
        await confer("chat", prompt="And you?", model="large", continuation_id=thread)
        assert "Answer 0." in endpoint.last.text and NOTES not in endpoint.last.text
    assert summaries(endpoint) == written


async def test_the_next_summary_builds_on_the_last_and_keeps_the_constraint(confer, endpoint):
    thread = await discuss(confer, endpoint)
    await confer("chat", prompt="So?", model="small", continuation_id=thread)
    first = len(summaries(endpoint))
    for number in range(6):
        await confer("chat", prompt=f"Later {number}. " + "word " * 500, continuation_id=thread)

    later = summaries(endpoint)[first:]
    assert later and all(NOTES in each.text and "Answer 0." not in each.text for each in later)
    assert CONSTRAINT in endpoint.last.text


async def test_a_panel_and_its_judge_share_one_summary(confer, endpoint):
    thread = await discuss(confer, endpoint)

    await confer("consensus", prompt="Go?", models=["small:for", "twin"], judge="twin", continuation_id=thread)

    assert sum("Answer 0." in each.text for each in summaries(endpoint)) == 1
    assert all(NOTES in each.text and CONSTRAINT in each.text for each in endpoint.requests[-3:])


async def test_the_judge_reads_the_discussion_without_its_files_or_names(confer, endpoint, repo):
    endpoint.say("Use a table.\nPOSITION: for", model="small")
    file = repo.write("a.py", "only_in_the_file = 1\n")
    first = await confer("consensus", prompt=f"Which queue? {CONSTRAINT}", files=[file], models=["small", "twin"])

    await confer("consensus", prompt="Go with that?", judge="large", continuation_id=first["continuation_id"])

    assert CONSTRAINT in endpoint.last.question and "Use a table." in endpoint.last.question
    assert not any(word in endpoint.last.question for word in ("only_in_the_file", "small", "twin"))


async def test_a_summary_outlives_a_failed_answer_but_not_its_thread(confer, endpoint, command, environment):
    thread = await discuss(confer, endpoint)
    usual = endpoint.default
    endpoint.default = lambda request: NOTES if asks_for_summary(request) else Say(status=400)
    failed = await confer.error("chat", prompt="So?", model="small", continuation_id=thread)
    written = summaries(endpoint)
    endpoint.default = usual

    await confer("chat", prompt="So?", model="small", continuation_id=thread)

    assert "partial" not in failed and failed["usage"]["cost_usd"] > 0
    assert summaries(endpoint) == written and endpoint.last.text.count(NOTES) == 1
    assert (await command("threads", "delete", thread)).code == 0
    [file] = Path(environment["CONFER_HOME"]).rglob("*.db")
    store = sqlite3.connect(file)
    assert NOTES not in "".join(store.iterdump())
    store.close()


async def test_without_a_summary_the_constraint_still_goes_and_the_next_call_tries_again(confer, endpoint):
    thread = await discuss(confer, endpoint)
    endpoint.say(Say(status=400))

    reply = await confer("chat", prompt="So?", model="small", continuation_id=thread)

    assert CONSTRAINT in endpoint.last.text
    assert "could not summarise" in reply["warnings"][0] and "only some of your own" in reply["warnings"][1]
    await confer("chat", prompt="Sure?", continuation_id=thread)
    assert NOTES in endpoint.last.text


async def test_a_summary_is_held_against_the_budget(connect, endpoint):
    async with connect() as confer:
        thread = await discuss(confer, endpoint)
    async with connect(CONFER_DAILY_BUDGET_USD="0.005") as confer:
        refused = await confer.error("chat", prompt="So?", model="small", continuation_id=thread)

    assert refused["code"] == "BUDGET_EXCEEDED" and not summaries(endpoint)


async def test_a_summary_that_runs_over_is_cut_to_its_room(confer, endpoint):
    thread = await discuss(confer, endpoint)
    endpoint.default = lambda request: "語" * 20_000 if asks_for_summary(request) else "Agreed."

    await confer("chat", prompt="So?", model="small", continuation_id=thread)

    assert all(len(each.text.encode()) < 8000 * 3 for each in endpoint.requests if each.model == "small")
    assert "語" in endpoint.last.text and CONSTRAINT in endpoint.last.text


async def test_a_blind_review_gets_no_summary_of_the_callers_findings(confer, endpoint, repo):
    file = repo.write("a.py", "x = 1\n")
    thread = (await confer("thinkdeep", prompt="Why?", findings="A HUNCH", model="large"))["continuation_id"]
    for number in range(8):
        await confer("chat", prompt=f"Question {number}. " + "word " * 600, continuation_id=thread)
    nothing_found = {"summary": "Fine", "findings": []}
    endpoint.default = lambda request: "A HUNCH" if "A HUNCH" in request.question else nothing_found
    await confer("chat", prompt="So?", model="small", continuation_id=thread)
    assert "A HUNCH" in endpoint.last.text

    await confer("codereview", files=[file], blind=True, continuation_id=thread)

    assert "<summary>" in endpoint.last.text and "A HUNCH" not in endpoint.last.text
