"""The workflow engine, and the tools that are declarations on it."""

from datetime import date

import pytest

from conf import limits
from systemprompts.bundled import bundled

TOKEN = "ghp_" + "a1" * 18


@pytest.fixture
def file(repo):
    return repo.write("add.py", "def add(a, b):\n    return a - b\n")


async def record(confer, tool, **arguments):
    return (await confer(tool, next_step_required=True, **arguments))["continuation_id"]


@pytest.mark.parametrize(
    "tool", ["thinkdeep", "analyze", "refactor", "testgen", "secaudit", "docgen", "tracer", "planner", "precommit"]
)
async def test_one_call_sends_the_question_and_the_code_under_the_tools_own_prompt(confer, endpoint, file, tool):
    reply = await confer(tool, prompt="What about add?", files=[file], model="beta")
    assert (reply["status"], reply["content"]) == ("complete", "A scripted answer.")
    assert endpoint.last.system.startswith(bundled(tool).text)
    assert "What about add?" in endpoint.last.question and "2|     return a - b" in endpoint.last.question


@pytest.mark.parametrize("tool", ["thinkdeep", "debug", "planner", "tracer", "analyze", "testgen"])
async def test_a_call_about_nothing_is_refused(confer, endpoint, tool):
    assert (await confer.error(tool))["code"] == "INVALID_INPUT" and not endpoint.requests


async def test_thinkdeep_thinks_as_hard_as_the_user_set(connect, endpoint):
    async with connect(DEFAULT_THINKING_MODE_THINKDEEP="low") as confer:
        await confer("thinkdeep", prompt="Why?")
        await confer("thinkdeep", prompt="Why?", thinking_mode="high")
    assert [request.body["reasoning_effort"] for request in endpoint.requests] == ["low", "high"]


async def test_findings_do_not_leak_between_threads(confer, endpoint):
    one = await record(confer, "debug", prompt="Bug one", findings="Secret of one")
    two = await record(confer, "debug", prompt="Bug two", findings="Secret of two")
    await confer("debug", continuation_id=two)
    lone = await confer("debug", step="Bug three", step_number=2)
    await confer("debug", continuation_id=one)
    seen = [[word in request.text for word in ("Secret of one", "Secret of two")] for request in endpoint.requests]
    assert seen == [[False, True], [False, False], [True, False]]
    assert "No continuation_id" in lone["warnings"][0]


async def test_a_finished_run_and_another_tools_steps_stay_out_of_the_next_question(confer, endpoint):
    thread = await record(confer, "debug", prompt="First bug", findings="Old note")
    await confer("debug", continuation_id=thread)
    await record(confer, "analyze", model="beta", continuation_id=thread)
    await confer("debug", prompt="Second bug", continuation_id=thread, auto_context=False)
    assert endpoint.last.question == "Second bug" and endpoint.last.text.count("Old note") == 1
    assert endpoint.last.model == "alpha"


async def test_another_tool_reads_a_finished_plan_as_it_stands(confer, endpoint):
    thread = await record(confer, "planner", prompt="Rewrite it all")
    await confer("planner", prompt="Patch it", revises_step_number=1, continuation_id=thread)
    await confer("chat", prompt="Is this wise?", continuation_id=thread)
    assert endpoint.last.question == "1. Patch it (revised in step 2)\n\nIs this wise?"


async def test_agents_in_one_session_keep_their_own_steps(connect, endpoint, file):
    async with connect("one") as one, connect("two") as two:
        session = (await one("create_session", purpose="Shared"))["session_id"]
        await record(one, "debug", prompt="Bug of one", files=[file], model="beta", continuation_id=session)
        await two("debug", prompt="Bug of two", continuation_id=session, auto_context=False)
        assert endpoint.last.model == "alpha" and "a - b" not in endpoint.last.text
        await one("debug", continuation_id=session, auto_context=False)
    assert endpoint.last.model == "beta" and endpoint.last.question.endswith("Bug of one")


async def test_a_blind_review_withholds_notes_but_not_the_last_question(confer, endpoint, file):
    thread = await record(confer, "codereview", prompt="Check add", files=[file], findings="Looks fine")
    await confer("codereview", prompt="And overflow?", blind=True, continuation_id=thread)
    assert "Check add\n\nAnd overflow?" in endpoint.last.question and "Looks fine" not in endpoint.last.text


async def test_a_follow_up_inherits_options_until_it_replaces_them(confer, endpoint, file):
    first = await confer("refactor", files=[file], refactor_type="modernize", focus_areas=["typing"])
    await confer("refactor", focus_areas=["naming"], continuation_id=first["continuation_id"])
    assert endpoint.last.question.endswith("Kind: modernize\nFocus: naming")


async def test_the_latest_choice_of_model_and_copy_of_a_file_count(confer, endpoint):
    copies = [[{"path": "a.py", "content": f"version = {number}"}] for number in (1, 2)]
    thread = await record(confer, "debug", prompt="Why?", models=["alpha", "gamma"], inline_files=copies[0])
    await record(confer, "debug", model="beta", inline_files=copies[1], continuation_id=thread)
    await confer("debug", continuation_id=thread)
    (request,) = endpoint.requests
    assert request.model == "beta" and "version = 2" in request.text and "version = 1" not in request.text


async def test_a_recorded_step_holds_no_secret(connect, endpoint, tmp_path):
    inline = [{"path": ".env", "content": "PLAIN=hunter-two"}, {"path": "a.py", "content": f"key = '{TOKEN}'"}]
    async with connect(CONFER_STORE=f"sqlite:///{tmp_path / 'steps.db'}") as confer:
        paused = await confer("debug", prompt="Why?", findings=TOKEN, inline_files=inline, next_step_required=True)
        reply = await confer("debug", continuation_id=paused["continuation_id"])
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("steps.db*"))
    assert b"Why?" in stored and TOKEN.encode() not in stored and b"hunter-two" not in stored
    assert "redacted" in paused["warnings"][0] and reply["files"]["omitted"][0]["path"] == ".env"


async def test_steps_that_are_too_much_together_get_a_clear_error(confer):
    thread = await record(confer, "debug", prompt="Why?", images=[f"/{n}.png" for n in range(limits.IMAGES)])
    reply = await confer.error("debug", images=["/one-more.png"], continuation_id=thread)
    assert reply["code"] == "INVALID_INPUT" and "images" in reply["content"]


async def test_a_plan_keeps_its_revisions_and_branches_across_restarts_and_completions(connect, endpoint):
    async with connect() as confer:
        thread = await record(confer, "planner", prompt="Add a column")
        await record(confer, "planner", prompt="Backfill at once", continuation_id=thread)
        await record(
            confer, "planner", prompt="Use a view", branch_from_step=1, branch_id="view", continuation_id=thread
        )
    async with connect() as confer:
        await confer("planner", prompt="Backfill in batches", revises_step_number=2, continuation_id=thread)
        plan = await confer("planner", prompt="Drop the old column", continuation_id=thread)
        assert not endpoint.requests
        assert plan["content"] == (
            "1. Add a column\n2. Backfill in batches (revised in step 4)\n5. Drop the old column\n\n"
            "Branch view, after step 1:\n3. Use a view"
        )
        await confer("planner", model="beta", continuation_id=thread)
        assert endpoint.last.question == plan["content"] and "Backfill at once" not in endpoint.last.text

        later = await confer("planner", prompt="Tell the team", continuation_id=thread)
        assert "Tell the team" in later["content"] and len(endpoint.requests) == 1
        missing = await confer.error("planner", prompt="Other", revises_step_number=40, continuation_id=thread)
        assert "no step 40" in missing["content"]


@pytest.mark.parametrize("tool", ["tracer", "docgen"])
async def test_without_a_model_the_caller_is_told_how_to_do_the_work(confer, endpoint, file, tool):
    reply = await confer(tool, prompt="add", files=[file])
    assert "name a `model`" in reply["content"] and not endpoint.requests


async def test_challenge_and_apilookup_ask_no_model_and_ignore_extras(confer, endpoint):
    challenged = await confer("challenge", prompt="Tabs are faster", model="alpha")
    lookup = await confer("apilookup", prompt="httpx timeouts", model="alpha")
    assert (challenged["status"], challenged["original_statement"]) == ("challenge_accepted", "Tabs are faster")
    assert (lookup["status"], lookup["user_prompt"]) == ("web_lookup_needed", "httpx timeouts")
    assert str(date.today().year) in lookup["instructions"] and not endpoint.requests
