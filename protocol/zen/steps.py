"""A workflow's reply, with the keys of Zen's step-by-step form."""

import json
from collections.abc import Sequence
from typing import Any

from conversation.panels import join_answers
from protocol.zen.statuses import ZEN_STATUSES, ZenStatuses
from tools.base import Reply
from tools.steps import WorkflowRun, without_secrets
from tools.workflow import WorkflowResult

_RunFacts = dict[str, Any]  # a run's merged arguments, with its `steps`: what Zen's replies quote back

_SELF_GUIDED = ("planner", "tracer", "docgen")
_REVIEWING = ("codereview", "precommit", "debug", "secaudit", "analyze", "refactor")
_PLANNER_ARGUMENTS = {
    "is_step_revision": False,
    "revises_step_number": None,
    "is_branch_point": False,
    "branch_from_step": None,
    "branch_id": None,
    "more_steps_needed": False,
}
_RENDERING = {"rendering_instructions": "Use an indented tree or lists, with path:line for each entry."}
_CHECK = "The analysis is a second opinion. Check each point against the code before you act on it or pass it on."


def to_zen_step(tool: str, result: WorkflowResult, reply: Reply, secrets: Sequence[str]) -> Reply:
    """Add Zen's keys and status to the reply of a numbered step."""
    reply = dict(reply)
    statuses = ZEN_STATUSES[tool]
    run = _facts_of(result.run, secrets)
    number = run["step_number"]
    paused = reply["status"] == "paused"
    reply |= {
        "step_number": number,
        "total_steps": max(run["total_steps"] or 0, number + paused),
        "next_step_required": paused or reply["status"] == "needs_files",
        # Zen always has these keys; null says truthfully that nobody was asked.
        "metadata": {"tool_name": tool, "model_used": None, "provider_used": None} | reply.get("metadata", {}),
    }
    reply |= {f"{noun}_status": _counts(run) for noun in statuses.nouns} | _file_context(run, reply)
    if paused:
        status = (reply.get("unfinished") and statuses.unfinished) or statuses.paused
        required = statuses.required or f"{tool}_required"
        reply |= {
            "status": status,
            required: True,
            "required_actions": [result.instruction],
        }
    elif reply["status"] == "needs_files":
        status = "files_required_to_continue"
        request = {
            "status": status,
            "mandatory_instructions": reply["next_steps"],
            "files_needed": reply["files_needed"],
        }
        reply |= {"status": status, "content": json.dumps(request, ensure_ascii=False)}
    elif not (run["dry_run"] or "error" in reply):
        reply = {"next_steps": "Tell the user the outcome, and go on with the work."} | reply
        reply |= _completion(tool, statuses, run) | _outcome(tool, statuses, run, reply)
    return reply | _self_guided(tool, run, reply) if tool in ("planner", "tracer") else reply


def _facts_of(run: WorkflowRun[Any], secrets: Sequence[str]) -> _RunFacts:
    bulky = {"inline_files", "images"}
    steps = [step.model_dump(exclude_unset=True, exclude=bulky) for step in run.steps]
    facts = run.request.model_dump(exclude=bulky) | {"images": len(run.request.images), "steps": steps}
    return dict(without_secrets(facts, secrets))


def _counts(run: _RunFacts) -> Reply:
    return {
        "files_checked": len(run["files_checked"]),
        "relevant_files": len(run["files"]),
        "relevant_context": len(run["relevant_context"]),
        "issues_found": len(run["issues_found"]),
        "images_collected": run["images"],
        "current_confidence": run["confidence"] or "low",
    }


def _file_context(run: _RunFacts, reply: Reply) -> Reply:
    if sent := reply.get("files", {}).get("sent"):
        context = {"type": "fully_embedded", "files_embedded": sent, "context_optimization": "Each file is sent once."}
    elif run["files"]:
        note = "No file was sent in this step."
        context = {"type": "reference_only", "note": note, "context_optimization": "Files go only to a model."}
    else:
        return {}
    return {"file_context": context}


def _completion(tool: str, statuses: ZenStatuses, run: _RunFacts) -> Reply:
    """The keys that say that a run is complete, and sum it up."""
    summary = {
        "initial_request": run["prompt"],
        "steps_taken": len(run["steps"]),
        "files_examined": run["files_checked"],
        "relevant_files": run["files"],
        "relevant_context": run["relevant_context"],
        "issues_found": run["issues_found"],
        "work_summary": "\n".join(step["findings"] for step in run["steps"] if step.get("findings")),
    }
    if tool == "debug":
        summary |= {"final_analysis": run["hypothesis"], "confidence_level": run["confidence"] or "low"}
    keys: Reply = {}
    for noun in statuses.nouns:
        keys |= {f"{noun}_complete": True, f"complete_{noun}": summary}
    return keys


def _outcome(tool: str, statuses: ZenStatuses, run: _RunFacts, reply: Reply) -> Reply:
    """The status and keys of a finished run, by whether a model was asked and why not."""
    own_status = {"status": statuses.without_expert}
    if reply["metadata"]["model_used"]:
        verdict = {key: reply[key] for key in ("incomplete", "coverage") if "incomplete" in reply}
        analysis = {"status": "analysis_complete", **verdict, **_analysis(tool, reply)}
        status = own_status if tool in _SELF_GUIDED else {"status": "calling_expert_analysis"}
        return status | {"expert_analysis": analysis, "important_considerations": _CHECK}
    if tool in _SELF_GUIDED:
        return own_status
    if "skipped" not in reply or not run["use_assistant_model"]:
        return {"status": "local_work_complete"}
    skipped = {"status": f"skipped_due_to_{statuses.skipped_due_to}", "reason": reply["content"]}
    return own_status | {"skip_expert_analysis": True, "expert_analysis": skipped}


def _analysis(tool: str, reply: Reply) -> Reply:
    if "findings" in reply or (tool in _REVIEWING and "unparsed" not in reply):
        return {"summary": _text(reply), "findings": reply.get("findings", [])}
    return {"raw_analysis": _text(reply), "format": "text"}


def _text(reply: Reply) -> str:
    answers = [(answer["model"], answer["content"]) for answer in reply.get("answers", ()) if "content" in answer]
    return reply.get("content") or join_answers(answers).text


def _self_guided(tool: str, run: _RunFacts, reply: Reply) -> Reply:
    """The keys that only `planner` and `tracer` have."""
    present = run["steps"][-1]
    if tool == "planner":
        branches = list(dict.fromkeys(step["branch_id"] for step in run["steps"] if step.get("branch_id")))
        metadata = {name: present.get(name, default) for name, default in _PLANNER_ARGUMENTS.items()}
        metadata |= {"branches": branches, "step_history_length": len(run["steps"])}
    else:
        metadata = {name: run[name] for name in ("trace_mode", "target_description")}
    keys = {"step_content": present.get("prompt", ""), "metadata": reply["metadata"] | metadata}
    if reply["status"] != ZEN_STATUSES[tool].without_expert:
        return keys
    summary = "plan_summary" if tool == "planner" else "trace_summary"
    output = {
        "instructions": f"Present {summary} to the user.",
        "format": "markdown",
        "presentation_guidelines": "Keep its order and numbering, and say what is still open.",
    } | (_RENDERING if tool == "tracer" else {})
    return keys | {reply["status"]: True, summary: _text(reply), "output": output}
