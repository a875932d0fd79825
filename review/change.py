"""A git change as the subject of a review."""

from dataclasses import replace

from consultation.consultant import Consultant
from consultation.question import Question
from foundation.errors import InputError
from foundation.text import first_of
from review.coverage import Coverage
from review.review import Review
from workspace.context import Context, list_omissions
from workspace.diffs.excerpts import is_diff_name, require_source
from workspace.excerpt import Cause
from workspace.git.change import Change, read_change
from workspace.git.sides import ChangeScope


async def change_to_review(question: Question, scope: ChangeScope, consultant: Consultant) -> Change | None:
    """Read the change in a question's project. None if there is none, and the caller brought no diff of its own.

    Raises InputError if there is a change, but nothing of it can be sent.
    """
    project = question.project
    log = consultant.log
    brought_diff = bool(question.inline_files) or any(map(is_diff_name, question.files))
    if brought_diff and not (project.repository or scope.compare_to):
        return Change(Context())
    if project.folder is None:
        raise InputError(f"{question.asker.tool} needs a git repository. Give its absolute path as `path`.")
    log.begin_stage("reading the change")
    change = await read_change(
        project.folder, scope, project.access, consultant.resources.settings.environment, question.scope
    )
    context = change.context
    secret = [omission.path for omission in context.omitted if omission.cause is Cause.CREDENTIAL]
    if secret:
        log.warn(
            f"The change touches credential files, which were not sent: {first_of(secret)}. Do they belong in git?"
        )
    for warning in change.warnings:
        log.warn(warning)
    if context.excerpts or brought_diff:
        return replace(change, context=context.as_subject(is_change=True) + change.background)
    if not context.omitted:
        return None
    require_source(context.omitted)
    error = InputError(f"Nothing in the change can be sent: {list_omissions(context.omitted)}. No model was asked.")
    gaps = [omission for omission in context.omitted if omission.is_gap]
    error.details |= Review(incomplete=bool(gaps), coverage=Coverage(0, gaps)).to_json()
    raise error
