"""Planning a review: one question on the thread, or parts that are asked apart from it."""

import asyncio
import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from consultation.consultant import Consultant
from consultation.drafts import PreparedQuestion
from consultation.estimate import Estimate, RequestEstimate
from consultation.plan import Plan
from consultation.question import Question
from conversation import history
from conversation.history import Seen
from foundation.errors import RefusedError
from foundation.text import estimate_tokens
from review.briefing import Briefing, reports_of
from review.coverage import LAST_PASS
from review.finding import Finding
from review.last_review import LastReview, ReviewProgress, last_review
from review.outside import OutsideFindings, outside_findings
from review.remainder import Remainder, code_of_findings, remainder, still_holds
from review.review import Review, stored_review
from review.splitting import Part, split, tokens_of
from review.withdrawn import Withdrawn, find_withdrawn
from workspace.context import Context, Subject
from workspace.excerpt import SUBJECT_ORIGINS, Cause, Omission
from workspace.reading import is_lock_file
from workspace.screening.scope import ReviewScope

_SMALLEST_PART = 1000  # tokens; a member with less room than this does not set the size of the parts
_SUBJECT_SHARE = 0.75  # of a part's room; the rest is for the map, related code and rules
_WORTH_SAVING = 1000  # tokens; for less, a follow-up keeps the whole conversation, which the provider has cached
_REQUEST_CHARS = 4000
# Dollars for a million tokens, taken for a paid model of unknown price so that its review has a limit too.
_ASSUMED_INPUT_PRICE = 5
_ASSUMED_OUTPUT_PRICE = 25


@dataclass(frozen=True, kw_only=True)
class ReviewPlan:
    """Every request that a review begins with, and what it takes over from the last."""

    whole: PreparedQuestion  # the question as the thread will hold it
    subject: Subject  # all that the review answers for
    terms: ReviewProgress  # with nothing read yet
    last: LastReview | None
    plans: Sequence[Plan] = ()  # one for each part
    briefing: Briefing | None = None  # None if there is one plan, whose prompts hold the thread
    has_last_pass: bool = False
    read_files: Collection[str] = ()  # read by the last review, unchanged, and not shown again
    outside: OutsideFindings = field(default_factory=OutsideFindings)
    withdrawn: Withdrawn = field(default_factory=Withdrawn)

    @property
    def carried(self) -> list[Finding]:
        """The last review's findings in `read_files`, which stand. Whether one is dismissed is decided anew."""
        changed = {excerpt.file for excerpt in self.subject.excerpts}.difference(self.read_files)
        changed.update(self.withdrawn.files)
        carried = []
        for finding in (*self.last.findings, *self.last.review.dismissed_findings) if self.last else ():
            if finding.file in self.read_files:
                check = finding.cross_check
                is_outdated = check and check.file in changed  # the code that refuted it may be gone
                carried.append(replace(finding, cross_check=None if is_outdated else check, dismissed=None))
        return carried

    @property
    def estimate(self) -> Estimate:
        """The likely cost of the parts and of the last pass, which is taken to be as large as the first."""
        requests = [request for plan in self.plans for request in plan.estimate.requests]
        if self.has_last_pass and self.plans:
            first = self.plans[0]
            pairs = zip(first.drafts, first.estimate.requests, strict=True)
            requests += [replace(request, label=f"{label}, last pass") for label, request in pairs]
        return Estimate(requests)


async def plan_review(question: Question, consultant: Consultant, focus: str = "") -> ReviewPlan:
    """Read the subject, leave out what the last review has read, and split the rest if it is too much for one.

    `focus` is the options that say what to look for. When they change, everything is read again.
    """
    resources = consultant.resources
    whole = await consultant.prepare_subject(question)
    last = last_review(question)
    plan = ReviewPlan(whole=whole, subject=_subject_of(whole), terms=_terms(whole, last, focus), last=last)
    left = Remainder(list(plan.subject.excerpts), set())
    progress = last.progress if last else None
    if last and progress and await still_holds(progress, plan.terms, question.project, resources.settings.environment):
        code = plan.subject.excerpts
        withdrawn = await resources.off_loop(find_withdrawn, code, last, progress, question.scope or ReviewScope())
        left = await resources.off_loop(remainder, code, last, progress, withdrawn.names)
        plan = replace(plan, has_last_pass=progress.lacks_last_pass, withdrawn=withdrawn)
    if last:
        plan = replace(plan, outside=await resources.off_loop(outside_findings, last, plan.subject, question))

    room = _room(whole)
    largest = min(room, resources.settings.part_tokens)
    size = tokens_of(plan.subject.excerpts)
    is_too_large = size > largest >= _SMALLEST_PART
    saves_enough = bool(left.unread) and size - tokens_of(left.unread) >= _WORTH_SAVING
    if is_too_large or saves_enough or plan.has_last_pass:
        return await _in_parts(plan, left, min(largest, int(room * _SUBJECT_SHARE)), consultant)
    return await _on_thread(plan, left, consultant)


def unaffordable(plan: ReviewPlan, most_usd: float) -> RefusedError | None:
    """The refusal of a review, if it is likely to cost more than this."""
    paid = {panelist.model.provider for panelist in plan.whole.panel if not panelist.model.local}
    requests = plan.estimate.requests
    unpriced = [request for request in requests if request.cost_usd is None and request.provider in paid]
    usd = sum(request.cost_usd or 0 for request in requests) + sum(map(assumed_usd, unpriced))
    if usd <= most_usd:
        return None
    assumed = ", at a typical price for a model whose own is unknown" if unpriced else ""
    parts = f" of {len(plan.plans)} parts" if len(plan.plans) > 1 else ""
    return RefusedError(
        f"This review{parts} is estimated at ${usd:.2f}{assumed}, and max_cost_usd is"
        f" {most_usd:g}. No model was asked. Narrow it to some paths (`only`, or after the options of `confer review`),"
        " list what needs no review under [review] exclude in .confer.toml, use fewer or cheaper models, or raise"
        " max_cost_usd (--max-cost).",
        code="BUDGET_EXCEEDED",
        estimate=plan.estimate.to_json(),
    )


def assumed_usd(request: RequestEstimate) -> float:
    """What a request to a paid model of unknown price is taken to cost."""
    return (request.input_tokens * _ASSUMED_INPUT_PRICE + request.output_tokens * _ASSUMED_OUTPUT_PRICE) / 1e6


async def _on_thread(plan: ReviewPlan, left: Remainder, consultant: Consultant) -> ReviewPlan:
    whole = replace(plan.whole, context=plan.whole.context + plan.outside.code)
    only = await consultant.plan(await consultant.add_context(whole))
    prompts = [Seen.of(draft.fitted.turns) for draft in only.drafts.values()]
    unshown = {excerpt.file for excerpt in plan.subject.excerpts if not any(excerpt in seen for seen in prompts)}
    return replace(plan, whole=only.prepared, plans=[only], read_files=left.read_files & unshown)


async def _in_parts(plan: ReviewPlan, left: Remainder, part_tokens: int, consultant: Consultant) -> ReviewPlan:
    off_loop = consultant.resources.off_loop
    plan = _without_lock_files(plan)
    subject = plan.subject.excerpts
    files = {excerpt.file for excerpt in subject}
    unread = [excerpt for excerpt in left.unread if excerpt.file in files]
    is_follow_up = unread != subject
    nothing_changed = not (unread or plan.has_last_pass)
    if plan.last and nothing_changed:
        said = "Changes were only taken back" if plan.withdrawn.files else "Nothing has changed"
        consultant.log.warn(f"{said}, so only the findings were judged again. A new thread reads it all.")
        unread = await off_loop(code_of_findings, subject, plan.last.findings)
    parts: list[Part] = await off_loop(split, unread, part_tokens)
    briefing = Briefing(
        whole=plan.whole,
        all_parts=await off_loop(split, subject, part_tokens) if is_follow_up else parts,
        part_tokens=part_tokens,
        last=plan.last,
        outside=plan.outside,
        withdrawn=plan.withdrawn,
        is_follow_up=is_follow_up,
        nothing_changed=nothing_changed,
    )
    if nothing_changed and not parts:  # the caller may still have a question
        parts = [[]]
    # Parts that are only asked again were in the last pass already.
    has_new_code = not (plan.last and is_follow_up) or any(excerpt not in plan.last.code for excerpt in subject)

    async def plan_part(position: int) -> Plan:
        prepared = await off_loop(briefing.for_part, parts, position)
        return await consultant.plan(await consultant.add_context(prepared))

    return replace(
        plan,
        plans=await asyncio.gather(*map(plan_part, range(len(parts)))),
        briefing=briefing,
        has_last_pass=plan.has_last_pass or (len(parts) > 1 and has_new_code),
        read_files=left.read_files - {excerpt.file for excerpt in unread},
    )


def _without_lock_files(plan: ReviewPlan) -> ReviewPlan:
    """Leave out the lock files that lie in a named folder: they are not worth parts of their own."""
    locks = {excerpt.file for excerpt in plan.subject.excerpts if is_lock_file(Path(excerpt.file))}
    kept = [excerpt for excerpt in plan.subject.excerpts if excerpt.file not in locks]
    if not kept:
        return plan
    skipped = Context.without(*(Omission(file, "lock file", Cause.NOT_SOURCE) for file in sorted(locks))).as_subject()
    whole = replace(plan.whole, context=plan.whole.context + skipped)
    return replace(plan, whole=whole, subject=replace(plan.subject, excerpts=kept))


def _terms(whole: PreparedQuestion, last: LastReview | None, focus: str) -> ReviewProgress:
    """What a review's reading depends on, other than the code."""
    before = last.progress.request if last and last.progress else ""
    request = before if whole.turn.text in before else f"{before}\n\n{whole.turn.text}".strip()
    if len(request) > _REQUEST_CHARS:
        request = f"{request[: _REQUEST_CHARS // 2]}\n…\n{request[-_REQUEST_CHARS // 2 :]}"
    return ReviewProgress(
        models=[panelist.model.id for panelist in whole.panel],
        focus=hashlib.sha256(focus.encode()).hexdigest()[:12] if focus else "",
        base=whole.question.revision.base,
        head=whole.question.revision.head,
        request=request,
    )


def _room(whole: PreparedQuestion) -> int:
    """The tokens that the smallest usable member has for code, beside the words that every prompt holds."""
    words = estimate_tokens(whole.system) + history.tokens_of(replace(whole.turn, excerpts=reports_of(whole)))
    rooms = [panelist.model.input_tokens - words for panelist in whole.panel]
    return min((room for room in rooms if room >= _SMALLEST_PART), default=max(rooms))


def _subject_of(whole: PreparedQuestion) -> Subject:
    """The code that a review answers for. A follow-up that names none inherits the thread's, and what that lacks."""
    own = whole.context.subject
    if own.excerpts:
        return own
    turns = whole.question.asker.thread.turns
    code = Seen([*Seen.of(turns).excerpts, *whole.context.excerpts]).current()
    excerpts = list(dict.fromkeys(excerpt for excerpt in code if excerpt.origin in SUBJECT_ORIGINS))
    at_hand = {excerpt.file for excerpt in code if excerpt.whole} | {excerpt.file for excerpt in excerpts} | {LAST_PASS}
    last = next(filter(None, map(stored_review, reversed(turns))), Review())
    lacking = [omission for omission in last.coverage.unreviewed if omission.path not in at_hand]
    return Subject(excerpts, [*own.omitted, *lacking])
