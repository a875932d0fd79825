"""A run's text is stored once, and reads back whole."""

import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accounting.repeats import turns_needed, with_repeats, without_repeats
from conversation.caller import Caller
from conversation.turns import Turn
from tests.sessions.seeding import other_process
from workspace.excerpt import Excerpt

LOCAL = Caller("cli")
TEXTS = st.sampled_from(
    ["", "short", "a" * 300, "ab" * 900, "b" + "ab" * 700, f"h\n@@ 1\n{'ab' * 200}\n@@ 2\nb", "語" * 250]
)
VALUES = st.recursive(
    TEXTS | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["text", "0", "run"]), inner),
)


@given(VALUES, TEXTS, TEXTS)
def test_any_run_reads_back_as_it_was(reply, text, code):
    turn = Turn("user", text, "chat", "ada", "agent", excerpts=[Excerpt("a.py", code)], id=3)
    run = {"questions": [turn.to_json()], "reply": reply}

    stored = json.loads(json.dumps(without_repeats(run, [turn])))

    assert turns_needed(stored) == {3}
    assert with_repeats(stored, {3: json.loads(json.dumps(turn.to_json()))}) == run


@pytest.fixture
def stored_text(environment, tmp_path):
    environment["CONFER_STORE"] = f"sqlite:///{tmp_path}/once.db"

    def read():
        with closing(sqlite3.connect(tmp_path / "once.db")) as db:
            return "".join(
                text for (text,) in db.execute("SELECT value FROM entries UNION ALL SELECT value FROM records")
            )

    return read


@pytest.mark.parametrize("as_change", [False, True], ids=["file", "diff"])
@pytest.mark.parametrize("models", [["alpha"], ["alpha", "beta"]])
async def test_a_review_stores_little_more_than_its_text(
    stored_text, connect, endpoint, environment, repo, models, as_change
):
    source = "".join(f"def price_{n}(cents):\n    return cents * {n} * 2  # rounded down\n\n" for n in range(3000))
    repo.write("prices.py", "\n" * 50)
    repo.commit()
    file = repo.write("prices.py", source)
    endpoint.say(*[{"summary": "Sound. " * 100, "findings": []}] * 20)
    async with connect() as confer:
        subject = {"compare_to": "HEAD"} if as_change else {"files": [file]}
        reply = await confer("codereview", path=str(repo.path), models=models, auto_context=False, **subject)

    async with other_process(environment) as services:
        run = await services.ledger.detail(reply["metadata"]["run_id"], LOCAL)
        rebuilt = [messages[-1].text for messages in await services.ledger.prompts(run, LOCAL)]
    code = [excerpt["text"] for question in run["questions"] for excerpt in question["excerpts"]]
    text = "".join([*code, run["calls"][0]["system"], *(call["answer"] for call in run["calls"])])
    assert len(source) < len(stored_text()) < 1.2 * len(text) < 1.5 * len(source)
    assert sorted(rebuilt) == sorted(request.question for request in endpoint.requests)
    assert all(call["system"] and call["system"] in endpoint.last.system for call in run["calls"])


async def test_an_answer_is_stored_once_and_an_earlier_run_outlives_later_ones(
    stored_text, connect, endpoint, environment
):
    answer = "The one answer. " + "More words. " * 300
    endpoint.say(answer, "Again.")
    async with connect() as confer:
        reply = await confer("chat", prompt="Why?")
        await confer("chat", prompt="And?", continuation_id=reply["continuation_id"])

    assert stored_text().count("The one answer.") == 1
    async with other_process(environment) as services:
        run = await services.ledger.detail(reply["metadata"]["run_id"], LOCAL)
    assert run["calls"][0]["answer"] == run["reply"]["content"] == answer
