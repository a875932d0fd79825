"""Zen's status values and reply keys."""

import json

import pytest

from tests.support.endpoint import Say

pytestmark = pytest.mark.quick

CERTAIN, INTERNAL = {"confidence": "certain"}, "internal_analysis_type"
EXPERT_TOOLS = [
    ("debug", "investigation", "pause_for_investigation", "investigation_required"),
    ("thinkdeep", "thinking", "pause_for_thinkdeep", "thinkdeep_required"),
    ("codereview", "code_review", "pause_for_code_review", "codereview_required"),
    ("precommit", "validation", "pause_for_validation", "precommit_required"),
    ("analyze", "analysis", "pause_for_analysis", "analyze_required"),
    ("refactor", "refactoring", "pause_for_refactoring_analysis", "refactor_required"),
    ("testgen", "test_generation", "pause_for_test_analysis", "testgen_required"),
    ("secaudit", "security_audit", "pause_for_security_audit", "secaudit_required"),
]
PANEL = [{"model": "alpha", "stance": "for"}, {"model": "beta", "stance": "against"}, {"model": "gamma"}]


@pytest.mark.parametrize(("tool", "noun", "paused", "required"), EXPERT_TOOLS)
async def test_steps_pause_and_then_call_the_expert(confer, endpoint, step, tool, noun, paused, required):
    first = await confer(tool, **step(1, True, confidence="almost_certain", issues_found=[{"description": "Sign"}]))
    assert (first["status"], first[required], first["next_step_required"]) == (paused, True, True)
    assert first["required_actions"] and first["file_context"]["type"] == "reference_only" and not endpoint.requests

    last = await confer(tool, **step(2, continuation_id=first["continuation_id"], confidence="almost_certain"))

    assert (last["status"], last[f"{noun}_complete"]) == ("calling_expert_analysis", True)
    assert last["expert_analysis"]["raw_analysis"] == "A scripted answer."
    assert (last[f"{noun}_status"]["relevant_files"], last[f"{noun}_status"]["issues_found"]) == (1, 1)
    assert (last[f"complete_{noun}"]["initial_request"], last[f"complete_{noun}"]["steps_taken"]) == ("Step text 1", 2)
    assert (last["file_context"]["type"], last["metadata"]["model_used"]) == ("fully_embedded", "alpha")
    assert [endpoint.last.text.count(said) for said in ("Step text 1", "Step text 2", "Note 1", "Note 2")] == [1] * 4
    assert "almost_certain" not in endpoint.last.text and "work" not in last


@pytest.mark.parametrize(
    ("tool", "arguments", "status", "reason"),
    [
        ("debug", CERTAIN, "certain_confidence_proceed_with_fix", "certain_confidence"),
        ("thinkdeep", CERTAIN, "deep_thinking_complete_ready_for_implementation", "certain_thinking_confidence"),
        ("testgen", CERTAIN, "test_generation_complete_ready_for_implementation", "certain_test_confidence"),
        ("secaudit", CERTAIN, "security_analysis_complete", "certain_audit_confidence"),
        ("precommit", {"precommit_type": "internal"}, "validation_complete_ready_for_commit", INTERNAL),
        (
            "codereview",
            {"review_validation_type": "internal"},
            "code_review_complete_ready_for_implementation",
            INTERNAL,
        ),
        (
            "refactor",
            {"confidence": "complete"},
            "refactoring_analysis_complete_ready_for_implementation",
            "complete_refactoring_confidence",
        ),
    ],
)
async def test_the_expert_can_be_skipped(confer, endpoint, step, tool, arguments, status, reason):
    reply = await confer(tool, **step(**arguments))
    assert (reply["status"], reply["expert_analysis"]["status"]) == (status, f"skipped_due_to_{reason}")
    assert reply["skip_expert_analysis"] and reply["metadata"]["model_used"] is None and not endpoint.requests

    local = await confer(tool, **step(use_assistant_model=False))
    assert local["status"] == "local_work_complete" and "expert_analysis" not in local


@pytest.mark.parametrize("tool", ["codereview", "precommit", "analyze"])
async def test_certainty_does_not_skip_a_review(confer, step, tool):
    assert (await confer(tool, **step(**CERTAIN)))["status"] == "calling_expert_analysis"


async def test_findings_and_a_panels_answers_are_in_the_expert_analysis(confer, endpoint, step, code):
    finding = {"file": code, "line": 2, "quote": "return a - b", "severity": "high", "title": "Subtracts"}
    endpoint.say({"summary": "Wrong sign.", "findings": [finding]})
    analysis = (await confer("codereview", **step()))["expert_analysis"]
    assert (analysis["summary"], analysis["findings"][0]["citation"]) == ("Wrong sign.", "exact")
    panel = await confer("thinkdeep", **step(models=["alpha", "beta"]))
    assert panel["expert_analysis"]["raw_analysis"].count("A scripted answer.") == 2


async def test_a_request_for_files_is_not_a_completion(connect, endpoint, step):
    endpoint.say({"need": ["config.py"]})
    async with connect(CONFER_REQUEST_ROUNDS="0") as confer:
        reply = await confer("debug", **step())
    assert reply["status"] == "files_required_to_continue" and "investigation_complete" not in reply
    assert json.loads(reply["content"])["files_needed"] == ["config.py"]


async def test_no_change_and_a_dry_run_claim_no_expert(confer, step, repo):
    assert "code_review_complete" not in await confer("codereview", **step(dry_run=True))
    repo.commit()
    reply = await confer("precommit", **step())
    assert (reply["status"], reply["no_changes"]) == ("local_work_complete", True)


async def test_every_failure_is_an_error(connect, endpoint, step, repo):
    endpoint.default = Say(status=500)
    async with connect(MAX_MCP_OUTPUT_TOKENS="100") as confer:
        failed = await confer.error("debug", **step())
        bad = await confer.error("codereview", **step(review_type="thorough"))
        long = await confer.error("debug", **step(step="x" * 300))
        long_chat = await confer.error("chat", prompt="x" * 300, working_directory_absolute_path=str(repo))
        big = await confer.error(
            "tracer", **step(model="tiny", auto_context=False, relevant_files=[repo.write("big.txt", "word\n" * 9000)])
        )
    assert failed["status"] == "error" and "investigation_complete" not in failed
    assert (bad["status"], bad["step_number"]) == ("codereview_failed", 1) and "review_type" in bad["error"]
    assert (long["status"], long["metadata"]["prompt_size"], long["metadata"]["limit"]) == ("resend_prompt", 300, 240)
    assert (long_chat["status"], big["status"]) == ("resend_prompt", "code_too_large")


async def test_a_failed_last_step_can_be_repeated(confer, endpoint, step):
    thread = (await confer("debug", **step(1, True)))["continuation_id"]
    endpoint.say(Say(status=500))
    await confer.error("debug", **step(2, continuation_id=thread))
    await confer("debug", **step(2, continuation_id=thread))
    assert [endpoint.last.text.count(said) for said in ("Note 1", "Note 2")] == [1, 1]


async def test_planner_tracer_and_docgen_step_without_a_model(confer, endpoint, step):
    first = await confer("planner", **step(1, True))
    branch = {"is_branch_point": True, "branch_from_step": 1, "branch_id": "cheap"}
    plan = await confer("planner", **step(2, continuation_id=first["continuation_id"], **branch))
    assert (first["status"], plan["status"], plan["planning_complete"]) == (
        "pause_for_planning",
        "planning_complete",
        True,
    )
    assert plan["metadata"].items() >= (branch | {"branches": ["cheap"], "step_history_length": 2}).items()
    assert plan["step_content"] == "Step text 2" and "Step text 1" in plan["plan_summary"]

    asked = await confer("tracer", **step(trace_mode="ask", target_description="add"))
    trace = await confer("tracer", **step(2, trace_mode="dependencies", continuation_id=asked["continuation_id"]))
    assert (asked["status"], trace["status"]) == ("mode_selection_required", "tracing_complete")
    assert trace["metadata"]["target_description"] == "add" and "Note 1" in trace["trace_summary"]
    assert "rendering_instructions" in trace["output"]

    early = await confer("docgen", **step(num_files_documented=1, total_files_to_document=2))
    done = await confer("docgen", **step(2, num_files_documented=2, continuation_id=early["continuation_id"]))
    assert (early["status"], early["next_step_required"]) == ("documentation_analysis_required", True)
    assert done["status"] == "documentation_analysis_complete" and not endpoint.requests


@pytest.mark.parametrize("with_id", [True, False])
async def test_stepping_through_a_consensus_asks_each_model_once(confer, endpoint, step, with_id):
    endpoint.say("Yes.\nPOSITION: for", model="alpha")
    endpoint.say(Say(status=500), model="beta")
    endpoint.say("Also yes.\nPOSITION: for", model="gamma")
    first = await confer("consensus", **step(1, True, models=PANEL))
    assert len(endpoint.requests) == len(first["answers"]) == 3
    thread = {"continuation_id": first["continuation_offer"]["continuation_id"]} if with_id else {}

    second, third = [await confer("consensus", **step(number, number < 3, **thread)) for number in (2, 3)]

    assert [(r["status"], r["model_consulted"], r["next_step_required"]) for r in (first, second, third)] == [
        ("analysis_and_first_model_consulted", "alpha", True),
        ("model_consulted", "beta", True),
        ("consensus_workflow_complete", "gamma", False),
    ]
    assert [response["status"] for response in third["accumulated_responses"]] == ["success", "error", "success"]
    assert third["complete_consensus"] == {
        "initial_prompt": "Step text 1",
        "models_consulted": ["alpha:for", "beta:against", "gamma:neutral"],
        "total_responses": 2,
        "consensus_confidence": "medium",
    }
    assert len(endpoint.requests) == 3 and "usage" not in third


async def test_a_step_never_gets_an_unrelated_consensus(connect, endpoint, step):
    async with connect() as confer, connect() as other_window:
        await confer("consensus", **step(1, True, models=PANEL))
        assert (await other_window.error("consensus", **step(2, models=PANEL)))["status"] == "consensus_failed"

        await confer("consensus", **step(1, True, step="Another question", models=["beta", "alpha"]))
        assert (await confer("consensus", **step(2, models=PANEL)))["model_consulted"] == "beta"
        assert (await confer("consensus", **step(2)))["model_consulted"] == "alpha"

        endpoint.default = Say(status=500)
        await confer.error("consensus", **step(1, True, step="A third", models=PANEL))
        await confer.error("consensus", **step(2))
    assert len(endpoint.requests) == 8


async def test_chat_offers_a_continuation_until_the_turns_run_out(connect, repo):
    async with connect(MAX_CONVERSATION_TURNS="4") as confer:
        first = await confer("chat", prompt="One", working_directory_absolute_path=str(repo))
        last = await confer("chat", prompt="Two", continuation_id=first["continuation_offer"]["continuation_id"])
    assert (first["status"], first["content_type"]) == ("continuation_available", "text")
    assert first["continuation_offer"]["remaining_turns"] == 2 and first["metadata"]["conversation_ready"]
    assert (last["status"], last["continuation_offer"]) == ("success", None)
