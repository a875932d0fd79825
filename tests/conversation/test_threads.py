"""Threads and history, as the model receives them."""

import asyncio
from itertools import pairwise

import pytest

from tests.support.endpoint import Say

pytestmark = pytest.mark.quick


async def test_a_thread_survives_a_restart_and_a_change_of_tool(spawn, endpoint, repo):
    file = repo.write("add.py", "def add(a, b):\n    return a - b\n")
    endpoint.say("It subtracts.")
    async with spawn() as confer:
        first = await confer("chat", prompt="What does add do?", files=[file])
    async with spawn() as confer:
        second = await confer("debug", prompt="Why is add(1, 1) zero?", continuation_id=first["continuation_id"])

    assert second["continuation_id"] == first["continuation_id"]
    assert [role for role, _ in endpoint.last.messages] == ["system", "user", "assistant", "user"]
    assert endpoint.last.text.count("2|     return a - b") == 1
    assert endpoint.last.messages[2] == ("assistant", "It subtracts.")


async def test_steps_are_folded_into_one_question(confer, endpoint, repo):
    file = repo.write("add.py", "def add(a, b):\n    return a - b\n")
    step = await confer("codereview", prompt="Check add", files=[file], findings="The sign?", next_step_required=True)
    assert (step["status"], endpoint.requests) == ("paused", [])

    await confer("codereview", findings="No tests", continuation_id=step["continuation_id"])

    assert [endpoint.last.text.count(said) for said in ("Check add", "The sign?", "No tests", "a - b")] == [1] * 4


def serialised(request):
    return "".join(f"{role}:{text}\n" for role, text in request.messages)


async def test_each_question_and_unchanged_file_appears_once_and_the_prefix_holds(confer, endpoint, repo):
    file, thread = repo.write("a.py", "marker = 1\n"), None
    for number in range(8):
        reply = await confer("chat", prompt=f"Question {number}.", files=[file], continuation_id=thread)
        thread = reply["continuation_id"]

    assert [endpoint.last.text.count(f"Question {number}.") for number in range(8)] == [1] * 8
    assert endpoint.last.text.count("marker = 1") == 1
    assert reply["files"] == {"sent": 1, "unchanged": 1}
    assert all(serialised(b).startswith(serialised(a)) for a, b in pairwise(endpoint.requests))


async def test_a_file_is_sent_again_whenever_it_changed_even_back_and_even_unnamed(confer, endpoint, repo):
    thread = (await confer("chat", prompt="Look", files=[repo.write("a.py", "x = 1\n")]))["continuation_id"]
    for version in ("x = 2\n", "x = 1\n"):
        repo.write("a.py", version)
        await confer("chat", prompt="And now?", continuation_id=thread)
        assert f"1| {version}" in endpoint.last.question


async def test_over_budget_superseded_files_go_before_any_turn(confer, endpoint, repo):
    thread = None
    for version in range(4):
        file = repo.write("a.py", f"version_{version} = 'some text to take up room'\n" * 100)
        reply = await confer("chat", prompt=f"Question {version}", files=[file], model="tiny", continuation_id=thread)
        thread = reply["continuation_id"]

    assert "Question 0" in endpoint.last.text
    assert "version_0" not in endpoint.last.text
    assert "version_3" in endpoint.last.text
    assert "History was trimmed" in reply["warnings"][0]


async def test_old_turns_go_in_large_steps_and_a_named_file_comes_back(confer, endpoint, repo):
    file, thread = repo.write("a.py", "marker = 1\n"), None
    for number in range(40):
        prompt = f"Question {number}. " + "padding " * 100
        reply = await confer("chat", prompt=prompt, files=[file], model="tiny", continuation_id=thread)
        thread = reply["continuation_id"]
        assert endpoint.last.text.count("marker = 1") == 1

    questions = [request for request in endpoint.requests if request.system == endpoint.last.system]
    cuts = sum(not serialised(b).startswith(serialised(a)) for a, b in pairwise(questions))
    assert 1 <= cuts <= 5
    assert "Question 0. padding" not in endpoint.last.text


async def test_a_thread_keeps_its_model_until_another_is_named(confer, endpoint):
    thread = (await confer("chat", prompt="1", model="beta"))["continuation_id"]
    for model in (None, "gamma", None):
        await confer("chat", prompt="Again", model=model, continuation_id=thread)

    assert [request.model for request in endpoint.requests] == ["beta", "beta", "gamma", "gamma"]


async def test_a_full_or_unknown_thread_is_refused_before_any_spend(connect, endpoint):
    async with connect(MAX_CONVERSATION_TURNS="2") as confer:
        first = await confer("chat", prompt="1")
        full = await confer.error("chat", prompt="2", continuation_id=first["continuation_id"])
        unknown = await confer.error("chat", prompt="2", continuation_id="no-such-thread")

    assert "MAX_CONVERSATION_TURNS" in full["content"]
    assert "no-such-thread" in unknown["content"]
    assert len(endpoint.requests) == 1


async def test_a_failed_call_leaves_its_question_and_a_refused_one_nothing(confer, endpoint):
    endpoint.say("Fine.", Say(""), "Fine again.")
    thread = (await confer("chat", prompt="1"))["continuation_id"]
    await confer.error("chat", prompt="unanswered", continuation_id=thread)
    await confer.error("chat", prompt="refused", files=["/absent.py"], continuation_id=thread)

    await confer("chat", prompt="3", continuation_id=thread)

    last = "unanswered\n\n(The request above got no answer.)\n\n3"
    assert [text for _, text in endpoint.last.messages[1:]] == ["1", "Fine.", last]


async def test_calls_from_several_processes_all_land_on_one_thread(spawn, endpoint):
    async with spawn() as one, spawn() as other:
        thread = (await one("chat", prompt="Start"))["continuation_id"]
        await asyncio.gather(*((one, other)[n % 2]("chat", prompt=f"<{n}>", continuation_id=thread) for n in range(20)))
        await one("chat", prompt="End", continuation_id=thread)

    assert [endpoint.last.text.count(f"<{n}>") for n in range(20)] == [1] * 20
    assert len(endpoint.last.messages) == 1 + 2 * 21 + 1


async def test_the_answer_comes_back_when_the_store_is_down(connect, endpoint, tmp_path):
    broken = tmp_path / "broken.db"
    broken.write_text("not a database, " * 100, encoding="utf-8")
    async with connect(CONFER_STORE=f"sqlite:///{broken}") as confer:
        reply = await confer("chat", prompt="Hello")

    assert (reply["content"], "continuation_id" in reply) == ("A scripted answer.", False)
    assert any("not saved" in warning for warning in reply["warnings"])


async def test_files_of_a_step_that_asked_no_model_reach_a_later_chat_once(confer, endpoint, repo):
    repo.write("a.py", "only_in_the_step = 1\n")
    step = await confer("debug", prompt="Why?", path=str(repo.path), files=["a.py"], next_step_required=True)

    first = await confer("chat", prompt="And you?", continuation_id=step["continuation_id"])
    await confer("chat", prompt="Sure?", continuation_id=step["continuation_id"])

    assert (first["files"]["sent"], endpoint.last.text.count("only_in_the_step")) == (1, 1)


async def test_a_stance_prompt_is_redacted_like_the_question(confer, endpoint):
    token = "ghp_" + "a1B2" * 9

    reply = await confer("chat", prompt="?", models=[{"model": "alpha", "stance_prompt": f"Our key is {token}"}])

    assert token not in endpoint.last.text and "stance_prompt" in reply["warnings"][0]


async def test_a_short_id_is_answered_with_the_whole_one(confer):
    thread = (await confer("chat", prompt="One"))["continuation_id"]

    assert thread in (await confer.error("chat", prompt="Two", continuation_id=thread[:8]))["content"]


async def test_a_named_range_follows_its_code_when_that_moves_and_grows(confer, endpoint, repo):
    function = "def join(base, path):\n    base = base.strip()\n    return base + path\n"
    file = repo.write("a.py", f"one = 1\n{function}two = 2\n")
    thread = (await confer("chat", prompt="?", files=[f"{file}:2-4"]))["continuation_id"]
    grown = function.replace("    return", "    assert base\n    return")
    repo.write("a.py", "import os\n" * 5 + f"one = 1\n{grown}two = 2\n")

    await confer("chat", prompt="Now?", continuation_id=thread)

    assert 'lines="7-10">\n7| def join' in endpoint.last.question
    await confer("chat", prompt="Sure?", continuation_id=thread)
    assert endpoint.last.question == "Sure?"


async def test_overlapping_ranges_that_did_not_change_are_not_sent_again(confer, endpoint, repo):
    file = repo.write("a.py", "".join(f"x{number} = 1\n" for number in range(30)))
    thread = (await confer("chat", prompt="?", files=[f"{file}:1-10"]))["continuation_id"]
    await confer("chat", prompt="?", files=[f"{file}:5-20"], continuation_id=thread)

    await confer("chat", prompt="Sure?", continuation_id=thread)

    assert endpoint.last.question == "Sure?"


async def test_a_rewritten_range_is_not_mistaken_for_a_lookalike(confer, endpoint, repo):
    def functions(last):
        return f"def first():\n    result = 1\n    return result\n\n\n{last}    return result\n"

    file = repo.write("a.py", functions("def second():\n    result = 2\n"))
    thread = (await confer("chat", prompt="?", files=[f"{file}:6-8"]))["continuation_id"]
    repo.write("a.py", functions("def renamed():\n    result = 3\n"))

    await confer("chat", prompt="Now?", continuation_id=thread)

    assert 'lines="6-8">\n6| def renamed' in endpoint.last.question
