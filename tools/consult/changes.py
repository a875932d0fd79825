"""A git change as the evidence of a review."""

from consultation.gather import list_omissions, require_source
from consultation.project import Project
from consultation.question import Evidence
from foundation.errors import InputError
from foundation.text import first_of
from review.coverage import Coverage
from tools.arguments import ModelRequest
from tools.base import EarlyReply
from tools.call import Call
from workspace.diffs.excerpts import DIFF_ENDINGS
from workspace.excerpt import Cause
from workspace.git.change import read_change
from workspace.git.sides import ChangeScope


async def change_evidence(request: ModelRequest, call: Call, project: Project, scope: ChangeScope) -> Evidence:
    """Ends the call if there is nothing to review, unless the caller brought a diff of its own."""
    brought = bool(request.inline_files) or any(name.endswith(DIFF_ENDINGS) for name in request.files)
    if brought and not (project.repository or scope.compare_to):
        return Evidence()
    if project.folder is None:
        raise InputError(f"{call.tool} needs a git repository. Give its absolute path as `path`.")
    call.progress.stage = "reading the change"
    change = await read_change(project.folder, scope, project.access, call.settings.environment)
    if secret := [omission.path for omission in change.omitted if omission.cause is Cause.CREDENTIAL]:
        call.warn(
            f"The change touches credential files, which were not sent: {first_of(secret)}. Do they belong in git?"
        )
    for warning in change.warnings:
        call.warn(warning)
    if not (change.excerpts or brought):
        if change.omitted:
            require_source(change.omitted)
            gaps = [omission for omission in change.omitted if omission.is_gap]
            verdict = {"incomplete": True, "coverage": Coverage(0, gaps).to_json()} if gaps else {}
            error = InputError(
                f"Nothing in the change can be sent: {list_omissions(change.omitted)}. No model was asked."
            )
            error.details |= verdict
            raise error
        remedy = "" if scope.compare_to else " To review commits, give compare_to."
        content = f"No changes to review in {project.folder}, so no model was asked.{remedy}"
        raise EarlyReply({"content": content, "no_changes": True})
    return Evidence(change.excerpts, change.omitted, change.redactions, change.changed)
