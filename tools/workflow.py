"""The workflow engine: steps that the caller records on a thread, folded into one question for the experts."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, ValidationError

from conf.errors import InputError, describe_invalid
from conf.redaction import redact
from conf.settings import Settings
from conversation.turns import Turn
from tools.arguments import Mark, ModelRequest
from tools.base import EarlyReply, Reply, Tool
from tools.call import Call
from tools.consultation.inquiry import Evidence, Inquiry
from tools.consultation.panel import Consultation, consult
from tools.consultation.project import Project, find_project
from workspace.reach import is_credential_path

# These describe one call, so they are not carried from step to step.
_PER_CALL = frozenset(
    {"continuation_id", "next_step_required", "step_number", "total_steps", "dry_run", "background"}
    | {"prompt", "findings", "hypothesis", "confidence", "use_assistant_model", "backtrack_from_step"}
)
# Names must still resolve when a stored step is read back, so they are not redacted.
_NAMES = frozenset({"files", "images", "path", "compare_to", "model", "style_guide_examples", "test_examples"})
_FILES_LISTED = 100


class StepRequest(ModelRequest):
    findings: str = Field("", description="Your notes so far")
    next_step_required: bool = Field(False, description="Only record this step")
    hypothesis: Annotated[str, Mark.UNLISTED] = ""
    confidence: Annotated[str, Mark.UNLISTED] = ""  # never sent: a reviewer who is told that code is fine finds less
    files_checked: Annotated[list[str], Mark.UNLISTED] = []
    relevant_context: Annotated[list[str], Mark.UNLISTED] = []
    issues_found: Annotated[list[dict[str, Any] | str], Mark.UNLISTED] = []
    use_assistant_model: Annotated[bool, Mark.UNLISTED] = True
    step_number: Annotated[int | None, Mark.UNLISTED] = Field(None, ge=1)
    total_steps: Annotated[int | None, Mark.UNLISTED] = Field(None, ge=1)
    backtrack_from_step: Annotated[int | None, Mark.UNLISTED] = Field(None, ge=1)  # forget that step and later ones


RunChecks = Annotated[bool, Mark.QUALITY, Mark.KEPT]
S = TypeVar("S", bound=StepRequest)


@dataclass(frozen=True)
class Work(Generic[S]):
    """One run of a workflow: its stored steps and the present call."""

    request: S  # lists are joined across the steps; for anything else the latest value counts
    steps: Sequence[S]  # each call as it came, the present one last
    turn_ids: Sequence[int]  # the recorded steps that a question about this run replaces

    @property
    def numbered(self) -> list[tuple[int, S]]:
        return [(step.step_number or position, step) for position, step in enumerate(self.steps, 1)]


async def plain_report(consultation: Consultation) -> Reply:
    await consultation.keep()
    return consultation.plain_reply()


@dataclass(frozen=True)
class Report:
    """The form of the experts' answer, and how it becomes a reply."""

    prompts: Sequence[str] = ("_requests",)
    schema: Mapping[str, Any] | None = None
    finish: Callable[[Consultation], Awaitable[Reply]] = plain_report


@dataclass(frozen=True, kw_only=True)
class WorkflowTool(Tool[S]):
    """A declaration. The system prompt is the file with the tool's name."""

    task: str  # the question, if the caller gives none; empty if it must
    phases: Sequence[str]  # what the caller should do after each recorded step; the last repeats
    brief: Callable[[S], Mapping[str, object]] = field(default=lambda _: {})  # labelled options for the expert
    adjust: Callable[[S, Settings], Mapping[str, object]] = field(default=lambda *_: {})  # arguments to replace
    skip: Callable[[S], str | None] = field(default=lambda _: None)  # why no expert is needed
    unfinished: Callable[[Work[S]], str | None] = field(default=lambda _: None)  # what must happen before it can end
    alone: Callable[[Work[S]], str] | None = None  # the answer of a tool that consults only if a model is named
    # For a tool whose steps are its subject: they make up the question, and a finished run can be taken up again.
    outline: Callable[[Work[S]], str] | None = None
    evidence: Callable[[S, Call, Project], Awaitable[Evidence]] | None = None
    checked: Callable[[S, Call, Project, Inquiry], Awaitable[Reply]] | None = None  # its own way with `run_checks`
    report: Report = Report()
    finds_code: bool = True
    needs_code: bool = True

    async def run(self, request: S, call: Call) -> Reply:
        call.services.threads.require_room(call.thread)
        work = fold(self.request, request, call, resumes=self.outline is not None)
        if (request.step_number or 1) > 1 and not request.continuation_id:
            call.warn("No continuation_id was given, so this step starts a new thread without the earlier ones.")
        try:
            reply = await self._advance(work, call)
        except EarlyReply as early:
            reply = early.reply
        # Only callers who number their own steps get the run back; protocol/zen turns it into their keys.
        return reply | {"work": _summary(work, call)} if request.step_number else reply

    async def _advance(self, work: Work[S], call: Call) -> Reply:
        present, folded = work.steps[-1], work.request
        obstacle = self.unfinished(work)
        if present.next_step_required or obstacle:
            await self._record(work, call, closes=False)
            return self._paused(work, obstacle)
        if self.alone and not (present.use_assistant_model and (folded.model or folded.models)):
            self._require_subject(work, call)
            await self._record(work, call, closes=True)
            reply = {"content": _paragraphs(self.alone(work), self._options(folded))}
            if self.outline and len(work.steps) == 1 and not present.step_number:  # it would only echo the prompt
                reply["next_steps"] = (
                    f"No model was asked. Call {self.name} with this continuation_id and the next step, or with"
                    ' model="auto" to have the steps drafted.'
                )
            return reply
        if skipped := self.skip(folded) if present.use_assistant_model else "use_assistant_model is false":
            await self._record(work, call, closes=True)
            return {"content": f"Recorded. No model was asked, because {skipped}.", "skipped": skipped}
        return await self._consult(work, call)

    def _paused(self, work: Work[S], obstacle: str | None) -> Reply:
        phase = obstacle or self.phases[min(len(work.steps), len(self.phases)) - 1]
        advice = f"{phase} Then call {self.name} with this continuation_id; leave out next_step_required to finish."
        if self.alone:  # the caller does the work, so the options are addressed to it
            advice = _paragraphs(advice, self._options(work.request))
        reply = {"status": "paused", "step_number": work.numbered[-1][0], "next_steps": advice}
        return reply | {"unfinished": True} if obstacle else reply

    async def _record(self, work: Work[S], call: Call, *, closes: bool) -> None:
        if work.request.dry_run:
            return
        step = _stored(work.steps[-1], call)
        present = self.request.model_validate(step)
        text, claims = present.prompt, _claims(Work(present, [present], ()), [present.prompt])
        data = {"step": step, "closes": closes, "options": _kept_options(work.request, call)}
        if closes and self.outline:  # other tools then read the outline, not the drafts that led to it
            text, claims = _redacted([self.outline(work), _claims(work, [each.prompt for each in work.steps])], call)
            data["folds"] = work.turn_ids
        await call.services.threads.append(call.thread, [call.turn(text, data, claims=claims)])

    async def _consult(self, work: Work[S], call: Call) -> Reply:
        self._require_subject(work, call)
        present, folded = work.steps[-1], work.request
        request = folded.model_copy(update=self.adjust(folded, call.settings))
        project = await find_project(call, request)
        evidence = await self.evidence(request, call, project) if self.evidence else Evidence()
        data = {"folds": work.turn_ids, "options": _kept_options(folded, call)}
        if self.outline:
            asked, subject = [step.prompt for step in work.steps], self.outline(work)
            data["step"] = _stored(present, call)
        else:
            # After the first, a numbered step tells what the caller did. That is a claim, not a question.
            asked = list(dict.fromkeys([folded.prompt, "" if present.step_number else present.prompt]))
            subject = _paragraphs(*asked)
        claims = _claims(work, asked)
        # A search for the words of the standing task would bring random files, and a paid review of them.
        leads = (subject, claims, request.files, request.inline_files, request.relevant_context, project.file)
        aimless = self.task and not (any(leads) or evidence.excerpts or call.thread.turns)
        inquiry = Inquiry(
            prompts=(self.name, "_ground_rules", *self.report.prompts),
            text=_paragraphs(subject or self.task or "Assess the work so far.", self._options(request, evidence)),
            claims=claims,
            blind=getattr(request, "blind", False),
            schema=self.report.schema,
            evidence=evidence,
            finds_code=self.finds_code and not aimless,
            needs_code=self.needs_code,
            data=data,
        )
        if getattr(request, "run_checks", False):
            if self.checked:
                return await self.checked(request, call, project, inquiry)
            from tools.quality.evidence import check_evidence  # not at start-up, for a toolset that is off

            await check_evidence(call, project, evidence, dry_run=request.dry_run)
        return await self.report.finish(await consult(call, request, inquiry, project))

    def _require_subject(self, work: Work[S], call: Call) -> None:
        said = any(step.prompt.strip() or step.findings or step.hypothesis for step in work.steps)
        if not (said or self.task or call.thread.turns or any(self.brief(work.request).values())):
            raise InputError(f"{self.name} needs a `prompt`: say what it is about.")

    def _options(self, request: S, evidence: Evidence | None = None) -> str:
        options = {"Symbols involved": request.relevant_context, **self.brief(request)}
        if evidence:  # the thread may also hold the evidence of an earlier call
            options["Under review"] = _some([excerpt.label for excerpt in evidence.excerpts])
            options["Also affected, and not shown"] = _some([omission.path for omission in evidence.omitted])
        spelled = {label: ", ".join(v) if isinstance(v, list) else v for label, v in options.items() if v}
        return "\n".join(f"{label}: {value}" for label, value in spelled.items())


def fold(kind: type[S], request: S, call: Call, *, resumes: bool = False) -> Work[S]:
    """Join the present call to this tool's open steps. Other tools', other agents' and finished runs stay out."""
    own = [
        turn
        for turn in call.thread.turns
        if turn.tool == call.tool
        and turn.role == "user"
        and (turn.sender == call.caller.name or not call.thread.is_session)
    ]
    turns: list[Turn] = []
    for turn in own:
        if "step" not in turn.data or (turn.data.get("closes") and not resumes):
            turns = []
        else:
            turns = [turn] if turn.data["step"].get("step_number") == 1 else [*turns, turn]
    if request.step_number == 1:
        turns = []
    steps: list[S] = []
    for step in (*(_restored(kind, turn) for turn in turns), request):
        if step.backtrack_from_step:
            steps = [kept for n, kept in enumerate(steps, 1) if (kept.step_number or n) < step.backtrack_from_step]
        steps.append(step)
    inherited: dict[str, Any] = next((turn.data["options"] for turn in reversed(own) if "options" in turn.data), {})
    try:
        joined = kind.model_validate(({} if request.step_number == 1 else inherited) | _merged(steps))
    except ValidationError as error:
        raise InputError(f"The steps are too much together. {describe_invalid(error)}. Start a new thread.") from None
    return Work(joined, steps, [turn.id for turn in turns if not _was_asked(turn)])


def _was_asked(turn: Turn) -> bool:
    return "closes" not in turn.data


def _restored(kind: type[S], turn: Turn) -> S:
    """A model that was asked once is not asked again by every later step of a resumed run."""
    spent = ("model", "models") if _was_asked(turn) else ()
    return kind.model_validate({name: value for name, value in turn.data["step"].items() if name not in spent})


def _merged(steps: Sequence[StepRequest]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for step in steps:
        if step.model:
            merged.pop("models", None)
        elif step.models:
            merged.pop("model", None)
        for name, value in step.model_dump(exclude_unset=True).items():
            if name == "inline_files":  # a later copy of a file replaces the earlier
                merged[name] = list({file["path"]: file for file in (*merged.get(name, []), *value)}.values())
            elif isinstance(value, list) and name != "models":
                merged[name] = list({repr(item): item for item in (*merged.get(name, []), *value)}.values())
            elif step is steps[-1] or name not in _PER_CALL:
                merged[name] = value
    return merged | {"prompt": next((step.prompt for step in steps if step.prompt.strip()), "")}


def _claims(work: Work[S], asked: Sequence[str]) -> str:
    lines = []
    for number, step in work.numbered:
        prefix = f"Step {number}: " if len(work.steps) > 1 else ""
        said = ["" if step.prompt in asked else step.prompt, step.findings]
        said.append(step.hypothesis and f"Hypothesis: {step.hypothesis}")
        if any(said):
            lines.append(prefix + "\n".join(filter(None, said)))
    for issue in work.request.issues_found:
        parts = [issue] if isinstance(issue, str) else [f"{k}: {v}" for k, v in issue.items() if k != "confidence"]
        lines.append(f"Suspected issue: {'; '.join(parts)}")
    if work.request.files_checked:
        lines.append(f"Files that the agent has read: {', '.join(work.request.files_checked)}")
    return "\n\n".join(lines)


def _kept_options(request: StepRequest, call: Call) -> Any:
    kept = {name for name, declared in type(request).model_fields.items() if Mark.KEPT in declared.metadata}
    return _redacted(request.model_dump(include=kept, exclude_unset=True), call)


def _stored(request: StepRequest, call: Call) -> Any:
    """A step as the store may hold it: without secrets."""
    step = request.model_dump(exclude_unset=True, exclude={"continuation_id", "background"})
    for file in step.get("inline_files", ()):
        if is_credential_path(file["path"]):
            file["content"] = "-"  # its name alone gets it reported as an omission
    redacted = _redacted(step, call)
    if redacted != step:
        call.warn("Secrets were redacted before this step was recorded.")
    return redacted


def _summary(work: Work[S], call: Call) -> Any:
    bulky = {"inline_files", "images"}
    steps = [step.model_dump(exclude_unset=True, exclude=bulky) for step in work.steps]
    whole = work.request.model_dump(exclude=bulky) | {"images": len(work.request.images), "steps": steps}
    return _redacted(whole, call)


def _redacted(value: Any, call: Call) -> Any:
    if isinstance(value, dict):
        return {key: item if key in _NAMES else _redacted(item, call) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, call) for item in value]
    return redact(value, call.services.secrets)[0] if isinstance(value, str) else value


def _some(names: list[str]) -> list[str]:
    return [*names[:_FILES_LISTED], "and more"] if len(names) > _FILES_LISTED else names


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text.strip() for text in texts if text.strip())
