"""One finished consensus, told as Zen tells it: a model for each step."""

from typing import Any

from tools.base import Reply


def dress_consensus(arguments: dict[str, Any], reply: Reply) -> Reply:
    reply = dict(reply)
    work, answers = reply.pop("work"), reply["answers"]
    number, total = work["step_number"], len(answers)
    responses = [_response(answer) for answer in answers[:number]]
    latest, finished = responses[-1], number >= total
    if number > 1:
        del reply["answers"]  # step 1 gave them all
    reply |= {
        "step_number": number,
        "total_steps": total,
        "next_step_required": not finished,
        "model_consulted": latest["model"],
        "model_stance": latest["stance"],
        "model_response": latest,
        "current_model_index": len(responses),
        "accumulated_responses": responses,
        "consensus_workflow_status": "ready_for_synthesis" if finished else "in_progress",
    }
    if number == 1:
        reply["agent_analysis"] = {"initial_analysis": work["prompt"], "findings": arguments.get("findings", "")}
    if reply["status"] == "needs_files":
        return reply | {"status": "files_required_to_continue"}
    if not finished:
        return reply | {
            "status": "analysis_and_first_model_consulted" if number == 1 else "model_consulted",
            "next_steps": f"Step 1's `answers` has every model's. Step {number + 1} is optional, and asks nobody.",
        }
    summary = {
        "initial_prompt": work["prompt"],
        "models_consulted": [f"{answer['model']}:{answer['stance']}" for answer in answers],
        "total_responses": sum("content" in answer for answer in answers),
        "consensus_confidence": _agreement(reply["tally"], total),
    }
    return reply | {
        "status": "consensus_workflow_complete",
        "consensus_complete": True,
        "complete_consensus": summary,
        "next_steps": "Tell the user where the models agree, where they differ, and what you recommend.",
    }


def _response(answer: Reply) -> Reply:
    seat = {"model": answer["model"], "stance": answer["stance"]}
    if "error" in answer:
        return seat | {"status": "error", "error": answer["error"]}
    metadata = {"provider": answer["provider"], "model_name": answer["model"]}
    return seat | {"status": "success", "verdict": answer["content"], "metadata": metadata}


def _agreement(tally: dict[str, int], total: int) -> str:
    """Zen always says high. Here the word stands for a count: all, most, or fewer share one position."""
    most = max((count for position, count in tally.items() if position not in ("unstated", "undecided")), default=0)
    return "high" if most == total else "medium" if most * 2 > total else "low"
