"""A workflow's reply, with the keys of Zen's step-by-step form."""

import json
from typing import Any

from conversation.panels import join_answers
from protocol.zen.statuses import ZEN_STATUSES, ZenStatuses
from tools.base import Reply

Work = dict[str, Any]  # the folded request, with its `steps`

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


def dress_step(tool: str, reply: Reply) -> Reply:
    reply = dict(reply)
    words, work = ZEN_STATUSES[tool], reply.pop("work")
    number, paused = work["step_number"], reply["status"] == "paused"
    reply |= {
        "step_number": number,
        "total_steps": max(work["total_steps"] or 0, number + paused),
        "next_step_required": paused or reply["status"] == "needs_files",
        # Zen always has these keys; null says truthfully that nobody was asked.
        "metadata": {"tool_name": tool, "model_used": None, "provider_used": None} | reply.get("metadata", {}),
    }
    reply |= {f"{noun}_status": _counts(work) for noun in words.nouns} | _file_context(work, reply)
    if paused:
        status = (reply.get("unfinished") and words.unfinished) or words.paused
        required = words.required or f"{tool}_required"
        reply |= {
            "status": status,
            required: True,
            "required_actions": [reply["next_steps"].partition(" Then call")[0]],
        }
    elif reply["status"] == "needs_files":
        status = "files_required_to_continue"
        wish = {"status": status, "mandatory_instructions": reply["next_steps"], "files_needed": reply["files_needed"]}
        reply |= {"status": status, "content": json.dumps(wish, ensure_ascii=False)}
    elif not (work["dry_run"] or "error" in reply):
        reply = {"next_steps": "Tell the user the outcome, and go on with the work."} | reply
        reply |= _completion(tool, words, work) | _outcome(tool, words, work, reply)
    return reply | _self_guided(tool, work, reply) if tool in ("planner", "tracer") else reply


def _counts(work: Work) -> Reply:
    return {
        "files_checked": len(work["files_checked"]),
        "relevant_files": len(work["files"]),
        "relevant_context": len(work["relevant_context"]),
        "issues_found": len(work["issues_found"]),
        "images_collected": work["images"],
        "current_confidence": work["confidence"] or "low",
    }


def _file_context(work: Work, reply: Reply) -> Reply:
    if sent := reply.get("files", {}).get("sent"):
        context = {"type": "fully_embedded", "files_embedded": sent, "context_optimization": "Each file is sent once."}
    elif work["files"]:
        note = "No file was sent in this step."
        context = {"type": "reference_only", "note": note, "context_optimization": "Files go only to a model."}
    else:
        return {}
    return {"file_context": context}


def _completion(tool: str, words: ZenStatuses, work: Work) -> Reply:
    summary = {
        "initial_request": work["prompt"],
        "steps_taken": len(work["steps"]),
        "files_examined": work["files_checked"],
        "relevant_files": work["files"],
        "relevant_context": work["relevant_context"],
        "issues_found": work["issues_found"],
        "work_summary": "\n".join(step["findings"] for step in work["steps"] if step.get("findings")),
    }
    if tool == "debug":
        summary |= {"final_analysis": work["hypothesis"], "confidence_level": work["confidence"] or "low"}
    return {key: value for n in words.nouns for key, value in ((f"{n}_complete", True), (f"complete_{n}", summary))}


def _outcome(tool: str, words: ZenStatuses, work: Work, reply: Reply) -> Reply:
    own_status = {"status": words.without_expert}
    if reply["metadata"]["model_used"]:
        verdict = {key: reply[key] for key in ("incomplete", "coverage") if "incomplete" in reply}
        analysis = {"status": "analysis_complete", **verdict, **_analysis(tool, reply)}
        status = own_status if tool in _SELF_GUIDED else {"status": "calling_expert_analysis"}
        return status | {"expert_analysis": analysis, "important_considerations": _CHECK}
    if tool in _SELF_GUIDED:
        return own_status
    if "skipped" not in reply or not work["use_assistant_model"]:
        return {"status": "local_work_complete"}
    skipped = {"status": f"skipped_due_to_{words.skipped_due_to}", "reason": reply["content"]}
    return own_status | {"skip_expert_analysis": True, "expert_analysis": skipped}


def _analysis(tool: str, reply: Reply) -> Reply:
    if "findings" in reply or (tool in _REVIEWING and "unparsed" not in reply):
        return {"summary": _text(reply), "findings": reply.get("findings", [])}
    return {"raw_analysis": _text(reply), "format": "text"}


def _text(reply: Reply) -> str:
    return reply.get("content") or join_answers(
        (answer["model"], answer["content"]) for answer in reply.get("answers", ()) if "content" in answer
    )


def _self_guided(tool: str, work: Work, reply: Reply) -> Reply:
    present = work["steps"][-1]
    if tool == "planner":
        branches = list(dict.fromkeys(step["branch_id"] for step in work["steps"] if step.get("branch_id")))
        metadata = {name: present.get(name, default) for name, default in _PLANNER_ARGUMENTS.items()}
        metadata |= {"branches": branches, "step_history_length": len(work["steps"])}
    else:
        metadata = {name: work[name] for name in ("trace_mode", "target_description")}
    keys = {"step_content": present.get("prompt", ""), "metadata": reply["metadata"] | metadata}
    if reply["status"] != ZEN_STATUSES[tool].without_expert:
        return keys
    summary, output = ("plan_summary", {}) if tool == "planner" else ("trace_summary", _RENDERING)
    output = {
        "instructions": f"Present {summary} to the user.",
        "format": "markdown",
        "presentation_guidelines": "Keep its order and numbering, and say what is still open.",
    } | output
    return keys | {reply["status"]: True, summary: _text(reply), "output": output}
