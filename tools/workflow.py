"""The workflow engine: steps that the caller records on a thread, folded into one question for the experts."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field

from conf.errors import InputError
from conf.redaction import redact
from conversation.turns import Turn
from tools.arguments import Mark, ModelRequest
from tools.base import Reply, Tool
from tools.call import Call
from tools.consultation.inquiry import Evidence, Inquiry
from tools.consultation.panel import Consultation, consult
from tools.consultation.project import Project, find_project

# These describe one call, so they are not carried from step to step.
_PER_CALL = frozenset(
    {"continuation_id", "next_step_required", "step_number", "total_steps", "dry_run", "background"}
    | {"prompt", "findings", "hypothesis", "confidence", "use_assistant_model"}
)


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


S = TypeVar("S", bound=StepRequest)


@dataclass(frozen=True)
class Work(Generic[S]):
    """One run of a workflow: its stored steps and the present call."""

    request: S  # lists are joined across the steps; for anything else the latest value counts
    steps: Sequence[S]  # each call as it came, the present one last
    turn_ids: Sequence[int]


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
    skip: Callable[[S], str | None] = field(default=lambda _: None)  # why no expert is needed
    evidence: Callable[[S, Call, Project], Awaitable[Evidence]] | None = None
    report: Report = Report()
    finds_code: bool = True
    needs_code: bool = True

    async def run(self, request: S, call: Call) -> Reply:
        call.services.threads.require_room(call.thread)
        work = fold(self.request, request, call)
        skipped = self.skip(work.request) if request.use_assistant_model else "use_assistant_model is false"
        if request.next_step_required or skipped:
            return await self._record(work, call, None if request.next_step_required else skipped)
        folded = work.request
        project = await find_project(call, folded)
        evidence = await self.evidence(folded, call, project) if self.evidence else Evidence()
        inquiry = Inquiry(
            prompts=(self.name, "_ground_rules", *self.report.prompts),
            text=self._question(work, call),
            claims=_claims(work.steps, folded),
            blind=getattr(folded, "blind", False),
            schema=self.report.schema,
            evidence=evidence,
            finds_code=self.finds_code,
            needs_code=self.needs_code,
            data={"folds": work.turn_ids, "options": _kept_options(folded)},
        )
        return await self.report.finish(await consult(call, folded, inquiry, project))

    async def _record(self, work: Work[S], call: Call, skipped: str | None) -> Reply:
        request, count = work.steps[-1], len(work.steps)
        if not request.dry_run:
            await call.services.threads.append(call.thread, [_step_turn(call, request, closes=skipped is not None)])
        if skipped:
            return {"content": f"Recorded. No model was asked, because {skipped}.", "skipped": skipped}
        phase = self.phases[min(count, len(self.phases)) - 1]
        advice = f"{phase} Then call {self.name} with this continuation_id; leave out next_step_required to consult."
        return {"status": "paused", "step_number": count, "next_steps": advice}

    def _question(self, work: Work[S], call: Call) -> str:
        question = work.request.prompt.strip() or self.task
        if not question and not (work.request.findings or work.request.hypothesis or call.thread.turns):
            raise InputError(f"{self.name} needs a `prompt`: say what you want to know.")
        options = {"Symbols involved": work.request.relevant_context, **self.brief(work.request)}
        spelled = {label: ", ".join(v) if isinstance(v, list) else v for label, v in options.items() if v}
        lines = "\n".join(f"{label}: {value}" for label, value in spelled.items())
        return f"{question or 'Assess the work so far.'}\n\n{lines}".strip()


def fold(kind: type[S], request: S, call: Call) -> Work[S]:
    """Join the present call to this tool's open steps. Other tools' steps, and finished runs, stay out."""
    turns: list[Turn] = []
    for turn in call.thread.turns:
        if turn.tool == call.tool:
            is_open = "step" in turn.data and not turn.data.get("closes")
            restarts = is_open and turn.data["step"].get("step_number") == 1
            turns = [turn] if restarts else [*turns, turn] if is_open else []
    if request.step_number == 1:
        turns = []
    steps = [*(kind.model_validate(turn.data["step"]) for turn in turns), request]
    merged: dict[str, Any] = dict(call.thread.latest("options", tool=call.tool) or {})
    for step in steps:
        for name, value in step.model_dump(exclude_unset=True).items():
            if isinstance(value, list) and name != "models":
                merged[name] = [*merged.get(name, []), *(item for item in value if item not in merged.get(name, []))]
            elif step is request or name not in _PER_CALL:
                merged[name] = value
    if "model" in request.model_fields_set and "models" not in request.model_fields_set:
        merged.pop("models", None)
    merged["prompt"] = next((step.prompt for step in steps if step.prompt), "")
    return Work(kind.model_validate(merged), steps, [turn.id for turn in turns])


def _kept_options(request: StepRequest) -> dict[str, Any]:
    kept = {name for name, declared in type(request).model_fields.items() if Mark.KEPT in declared.metadata}
    return request.model_dump(include=kept, exclude_unset=True)


def _claims(steps: Sequence[StepRequest], folded: StepRequest) -> str:
    lines = []
    for number, step in enumerate(steps, 1):
        prefix = f"Step {number}: " if len(steps) > 1 else ""
        said = [step.prompt if step.prompt != folded.prompt else "", step.findings]
        said.append(step.hypothesis and f"Hypothesis: {step.hypothesis}")
        if any(said):
            lines.append(prefix + "\n".join(filter(None, said)))
    for issue in folded.issues_found:
        spelled = issue if isinstance(issue, str) else "; ".join(f"{key}: {value}" for key, value in issue.items())
        lines.append(f"Suspected issue: {spelled}")
    if folded.files_checked:
        lines.append(f"Files that the agent has read: {', '.join(folded.files_checked)}")
    return "\n\n".join(lines)


def _step_turn(call: Call, request: StepRequest, *, closes: bool) -> Turn:
    text, claims = (redact(said, call.services.secrets)[0] for said in (request.prompt, _claims([request], request)))
    step = request.model_dump(exclude_unset=True, exclude={"continuation_id", "background"})
    return call.turn(text, {"step": step, "closes": closes}, claims=claims)
