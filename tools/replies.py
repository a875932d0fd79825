"""Reply keys out: the pipeline's results as the keys that tools share."""

from consultation.code_requests import is_search, names_file
from consultation.consultant import Consultant, DryRun
from consultation.plan import Plan
from consultation.result import PanelResult
from tools.base import Reply


def dry_run_reply(plan: Plan, consultant: Consultant) -> Reply:
    """What a plan would send and cost."""
    return dry_run_keys(consultant.dry_run(plan))


def dry_run_keys(dry_run: DryRun) -> Reply:
    """The keys of every dry run's reply."""
    return {
        "dry_run": True,
        "content": "No model was called. Tokens are estimated from the text, with an allowance for the answer.",
        "estimate": dry_run.estimate.to_json(),
        "would_send": list(dry_run.would_send),
    }


def answers_reply(result: PanelResult, consultant: Consultant) -> Reply:
    """One model's answer as `content`, or a panel's side by side as `answers`."""
    needs = needs_files_reply(result, consultant)
    if not result.prepared.question.panel:
        return {"content": result.answers[0].text} | needs
    members = {label: {"model": label, "error": str(error)} for label, error in result.failures.items()}
    members |= {answer.panelist.label: {"model": answer.label, "content": answer.text} for answer in result.answers}
    return {"answers": [members[panelist.label] for panelist in result.prepared.panel]} | needs


def needs_files_reply(result: PanelResult, consultant: Consultant) -> Reply:
    """The keys that say that no member could answer without more files. If only some could not, that is a warning."""
    needed = result.files_needed
    if not needed:
        for answer in result.answers:
            if answer.missing_files:
                consultant.log.warn(f"{answer.label} did not answer; it asked for {', '.join(answer.missing_files)}.")
        return {}
    project = result.prepared.question.project
    if project.working_folder != project.folder:  # the model's relative paths start higher up than the caller's
        needed = [result.prepared.path_names.expand(name) if names_file(name) else name for name in needed]
    advice = f"Call {consultant.asker.tool} again with this continuation_id, and what the model asked for in `files`."
    if any(map(is_search, needed)):
        advice += " For a `search:`, name the files that hold it."
    if not all(is_search(name) or names_file(name) for name in needed):
        advice += " For history or `uses:`, put what git prints in `prompt`."
    return {"status": "needs_files", "files_needed": needed, "next_steps": advice}
