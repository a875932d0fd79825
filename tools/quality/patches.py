"""What `implement`, and `testgen` with `run_checks`, share: running the patch loop, and the keys of its reply."""

from checks.check_runner import CheckRunner
from checks.edits import prose_of
from checks.flags import flags
from checks.patch import diff
from checks.report import ChangedLines, CheckReport
from consultation.consultant import Consultant
from consultation.plan import Plan
from patching.task import PatchLimits, PatchOutcome, patch_until_passing, plan_with_report
from tools.base import Reply
from tools.replies import dry_run_reply, needs_files_reply


def unchecked_dry_run_reply(plan: Plan, consultant: Consultant) -> Reply:
    """The dry run of a question that would really come with the report of the checks."""
    consultant.log.warn("A dry run runs no checks: the estimate is for one round, without their report.")
    return dry_run_reply(plan, consultant)


async def write_patch(plan: Plan, runner: CheckRunner, consultant: Consultant, limits: PatchLimits) -> PatchOutcome:
    """Check the project as it stands, then ask for edits until they pass. A cancelled call keeps its best patch."""

    async def salvage(outcome: PatchOutcome) -> None:
        consultant.log.add_salvage(await consultant.resources.off_loop(patch_reply, outcome, consultant))

    checked = await plan_with_report(plan, runner, consultant, limits.most_usd)
    return await patch_until_passing(checked, runner, consultant, limits, salvage)


def patch_reply(outcome: PatchOutcome, consultant: Consultant) -> Reply:
    """The best patch, with its verdict and reports. This blocks."""
    best = outcome.best
    touched: ChangedLines = {change.path: () for change in best.changes} if best else {}
    shared = {
        "rounds": outcome.rounds,
        "quality_before": CheckReport.of(outcome.before, touched, brief=bool(best)).to_json(),
    }
    if best is None:
        said = {"content": f"There is no patch. {outcome.refusal}".strip(), "llm_output": outcome.last.answers[0].text}
        return {"verdict": "failed"} | said | shared | needs_files_reply(outcome.last, consultant)
    target = outcome.runner.target
    patch, encoded = diff(best.changes, target.root, consultant.resources.secrets)
    if encoded:
        consultant.log.warn(
            f"The patch has {', '.join(encoded)} in git's binary form, as text would show a secret or is not"
            " UTF-8. git apply takes it; read those edits in llm_output."
        )
    flagged = flags(best.changes, best.before, best.results, target.commands, target.folder)
    summary = best.describe()
    if target.select:
        summary += " Only the selected tests were run."
    if flagged:
        summary += " Read its flags before you apply it."
    own = {
        "verdict": best.results.verdict if best.results else "incomplete",
        "adds_no_fault": best.results and best.results.adds_no_fault(best.before),
        "content": f"{summary}\n\n{prose_of(best.answer)}".strip(),
        "flags": flagged,
        "patch": patch,
        "quality_report": best.results and CheckReport.of(best.results, best.changed, best.before).to_json(),
    }
    return {key: value for key, value in own.items() if value} | shared | {"llm_output": best.answer}
