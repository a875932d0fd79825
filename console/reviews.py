"""A run's review: each finding on its code, and dismissing one."""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from starlette.responses import Response

from console.cited_code import CitedCode, cited_code
from console.request import Action, ConsoleRequest, read_form, redirect
from conversation.turns import Turn
from foundation.errors import InputError, NotFoundError, RefusedError
from review.finding import Finding
from review.last_review import ReviewProgress
from review.memory.dismissing import Dismissals, Listed
from review.memory.sources import group_by_root
from review.review import Review, stored_review
from workspace.project import Project, open_project

StoredRun = Mapping[str, Any]


class ShownFinding(NamedTuple):
    """A finding with its code, and with how it stands now."""

    finding: Finding
    code: CitedCode | None
    dismissal: Listed | None
    can_change: bool  # whether this caller can dismiss it, or undo that


class ShownReview(NamedTuple):
    """A review as its run's page shows it."""

    review: Review
    findings: Sequence[ShownFinding]
    set_aside: Sequence[ShownFinding]
    dismissed: Sequence[ShownFinding]
    files_read: int | None  # None if that was not stored


class _Standing(NamedTuple):
    """One repository's dismissals as they are now, by the finding's id."""

    listed: Mapping[str, Listed]
    outdated: Set[str]

    def dismissal_of(self, finding: Finding) -> Listed | None:
        """A finding that came back because its code changed keeps its id, but is not dismissed."""
        return self.listed.get(finding.id) if finding.dismissed or finding.id not in self.outdated else None


async def history_of(request: ConsoleRequest, run: StoredRun) -> list[Turn] | None:
    """The public turns of a run's thread, up to its own last one. None if there is no such thread."""
    try:
        turns = (await request.services.threads.load(run["thread"] or "", request.caller)).turns
    except NotFoundError:
        return None
    own = [turn.id for turn in turns if turn.data.run == run["id"]]
    until = max([*own, *(call["until"] for call in run["calls"])])
    return [turn for turn in turns if turn.id <= until and turn.visibility == "public"]


def review_of(run: StoredRun, history: Sequence[Turn]) -> Review | None:
    """A run's review. The thread's copy comes first, since a reply leaves out dismissed and lesser findings."""
    answer = _answer_of(run, history)
    if answer and answer.data.review is not None:
        return stored_review(answer)
    review = Review.from_json(run["reply"])
    return review if review.findings or review.incomplete or review.since_last or review.dismissed else None


async def show_review(request: ConsoleRequest, run: StoredRun, history: Sequence[Turn]) -> ShownReview | None:
    """Look up each finding's code and present dismissal. None if the run is no review."""
    review = review_of(run, history)
    if review is None:
        return None
    findings = [*review.findings, *review.set_aside, *review.dismissed_findings]
    seen = [*history, *map(Turn.from_json, run["questions"])]
    code = await request.services.off_loop(lambda: [cited_code(finding, seen) for finding in findings])
    roots = await _roots(request, run, findings)
    standing = {root: await _standing(request, root) for root in set(roots.values())}
    shown = []
    for finding, cited in zip(findings, code, strict=True):
        root = roots.get(finding.file)
        dismissal = standing[root].dismissal_of(finding) if root else None
        can_change = bool(root and finding.id) and not _objection(request, dismissal)
        shown.append(ShownFinding(finding, cited, dismissal, can_change))
    answer = _answer_of(run, history)
    progress = answer.data.progress if answer else None
    first_refuted = len(review.findings)
    first_muted = first_refuted + len(review.set_aside)
    files_read = len(ReviewProgress.from_json(progress).files) if progress else None
    return ShownReview(review, shown[:first_refuted], shown[first_refuted:first_muted], shown[first_muted:], files_read)


def _answer_of(run: StoredRun, history: Sequence[Turn]) -> Turn | None:
    return next((turn for turn in reversed(history) if turn.data.run == run["id"]), None)


async def _roots(request: ConsoleRequest, run: StoredRun, findings: Sequence[Finding]) -> dict[str, Path]:
    """By file, the repository that holds its findings' dismissals. Pasted code has none."""
    access = request.services.file_access(request.caller)

    def search() -> dict[str, Path]:
        with suppress(InputError, RefusedError):  # the project is gone, or is not this caller's to read
            project = open_project(run["project"], access) if run["project"] else Project(access)
            groups = group_by_root((finding.file for finding in findings), project)
            return {file: root for root, files in groups.items() if root and root.is_dir() for file in files}
        return {}

    return await request.services.off_loop(search)


async def _open(request: ConsoleRequest, root: Path) -> Dismissals:
    return await Dismissals.open(str(root), request.caller, request.services, lambda _: None)


async def _standing(request: ConsoleRequest, root: Path) -> _Standing:
    dismissals = await _open(request, root)
    listed = await dismissals.listing()
    outdated = await dismissals.reported_otherwise([each.dismissal for each in listed]) if listed else set()
    return _Standing({each.dismissal.finding.id: each for each in listed}, outdated)


def _objection(request: ConsoleRequest, dismissal: Listed | None) -> str:
    """Why this caller may not dismiss a finding or undo its dismissal, if it may not."""
    caller = request.caller
    if not caller.may("write"):
        return "This needs the write permission. Ask for a token that has it."
    if caller.remote and "dismiss" not in request.replica.dispatcher.tools:
        return "The operator has switched dismissing off."
    if caller.remote and dismissal and dismissal.is_shared:
        return "That dismissal is a file in the repository. Undo it in your own clone, with `confer dismiss --undo`."
    return ""


async def _dismiss(request: ConsoleRequest) -> Response:
    """Dismiss the finding that the form names, or undo that."""
    form = await read_form(request.http)
    run = await request.services.ledger.detail(request.path_id, request.caller)
    review = review_of(run, await history_of(request, run) or ()) or Review()
    findings = (*review.findings, *review.set_aside, *review.dismissed_findings)
    finding = next((each for each in findings if each.id == form.get("finding")), None)
    root = finding and (await _roots(request, run, [finding])).get(finding.file)
    if not (finding and root):
        raise NotFoundError("This run has no such finding in a folder that still exists.")
    undone = (await _standing(request, root)).listed.get(finding.id) if "undo" in form else None
    if objection := _objection(request, undone):
        raise RefusedError(objection)
    dismissals = await _open(request, root)
    await (dismissals.undo(finding.id) if "undo" in form else dismissals.add(finding.id, form.get("reason", "")))
    return redirect(f"/ui/runs/{run['id']}#finding-{finding.id}")


ACTIONS = [Action("POST", "/ui/runs/{id}/dismiss", _dismiss, "write")]
