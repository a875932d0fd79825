"""`run_checks`: a check's report as evidence for a model."""

from collections.abc import Mapping
from typing import Any

from checks.check_runner import CheckRunner, open_check_runner
from checks.report import as_text, report
from consultation.project import Project
from consultation.question import Evidence
from foundation.errors import InputError
from tools.call import Call
from workspace.excerpt import Excerpt


def report_excerpt(name: str, whole: Mapping[str, Any], runner: CheckRunner) -> Excerpt:
    narrowed = "\nOnly selected tests were run, so coverage is partial." if runner.target.select else ""
    return Excerpt(name, as_text(whole) + narrowed, start=0, origin="report")


async def check_evidence(call: Call, project: Project, evidence: Evidence, select: list[str], *, dry_run: bool) -> None:
    """Check the working tree, and add the report to `evidence`. The reply's metadata gets the verdict."""
    if project.folder is None:
        raise InputError("run_checks needs a project to check. Give its folder as `path`.")
    async with open_check_runner(call, project, written=False, select=select) as runner:
        if dry_run:
            call.warn("A dry run runs no checks, so their report is not in the estimate.")
            return
        whole = report(await runner.check(), await runner.changed(evidence.changed))
    evidence.excerpts.append(report_excerpt("lint, tests and coverage of the working tree", whole, runner))
    call.metadata["checks"] = {key: whole[key] for key in ("verdict", "isolation")}
