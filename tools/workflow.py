"""The workflow engine: records a step, or folds the steps so far into one question for the experts."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conf.settings import Settings
from consultation.consultant import Consultation
from consultation.project import Project, find_project
from consultation.question import Evidence, Inquiry
from foundation.errors import InputError
from tools.base import EarlyReply, Reply, Tool
from tools.call import Call
from tools.steps import S, WorkflowRun, claims_of, kept_options, merge_steps, storable, summary_of, without_secrets


async def plain_report(consultation: Consultation) -> Reply:
    await consultation.ask_all()
    await consultation.keep()
    return consultation.plain_reply()


@dataclass(frozen=True)
class Report:
    """The form of the experts' answer, and how it becomes a reply."""

    prompts: Sequence[str] = ("_requests",)
    schema: Mapping[str, Any] | None = None
    ask: Callable[[Consultation], Awaitable[Reply]] = plain_report
    read_requests: Callable[[str], list[str]] | None = None


@dataclass(frozen=True, kw_only=True)
class WorkflowTool(Tool[S]):
    """A declaration. The system prompt is the file with the tool's name."""

    task: str  # the question, if the caller gives none; empty if it must
    phases: Sequence[str]  # what the caller should do after each recorded step; the last repeats
    brief: Callable[[S], Mapping[str, object]] = field(default=lambda _: {})  # labelled options for the expert
    adjust: Callable[[S, Settings], Mapping[str, object]] = field(default=lambda *_: {})  # arguments to replace
    skip: Callable[[S], str | None] = field(default=lambda _: None)  # why no expert is needed
    unfinished: Callable[[WorkflowRun[S]], str | None] = field(
        default=lambda _: None
    )  # what must happen before it can end
    alone: Callable[[WorkflowRun[S]], str] | None = None  # the answer of a tool that consults only if a model is named
    # For a tool whose steps are its subject: they make up the question, and a finished run can be taken up again.
    outline: Callable[[WorkflowRun[S]], str] | None = None
    evidence: Callable[[S, Call, Project], Awaitable[Evidence]] | None = None
    checked: Callable[[S, Call, Project, Inquiry], Awaitable[Reply]] | None = None  # its own way with `run_checks`
    report: Report = Report()
    finds_code: bool = True
    needs_code: bool = True

    async def run(self, request: S, call: Call) -> Reply:
        call.services.threads.require_room(call.thread)
        work = merge_steps(self.request, request, call, resumes=self.outline is not None)
        if (request.step_number or 1) > 1 and not request.continuation_id:
            call.warn("No continuation_id was given, so this step starts a new thread without the earlier ones.")
        try:
            reply = await self._advance(work, call)
        except EarlyReply as early:
            reply = early.reply
        # Only callers who number their own steps get the run back; protocol/zen turns it into their keys.
        return reply | {"work": summary_of(work, call)} if request.step_number else reply

    async def _advance(self, work: WorkflowRun[S], call: Call) -> Reply:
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

    def _paused(self, work: WorkflowRun[S], obstacle: str | None) -> Reply:
        phase = obstacle or self.phases[min(len(work.steps), len(self.phases)) - 1]
        advice = f"{phase} Then call {self.name} with this continuation_id; leave out next_step_required to finish."
        if self.alone:  # the caller does the work, so the options are addressed to it
            advice = _paragraphs(advice, self._options(work.request))
        reply = {"status": "paused", "step_number": work.numbered[-1][0], "next_steps": advice}
        return reply | {"unfinished": True} if obstacle else reply

    async def _record(self, work: WorkflowRun[S], call: Call, *, closes: bool) -> None:
        if work.request.dry_run:
            return
        step = storable(work.steps[-1], call)
        present = self.request.model_validate(step)
        text, claims = present.prompt, claims_of(WorkflowRun(present, [present], ()), [present.prompt])
        data = {"step": step, "closes": closes, "options": kept_options(work.request, call)}
        if closes and self.outline:  # other tools then read the outline, not the drafts that led to it
            text, claims = without_secrets(
                [self.outline(work), claims_of(work, [each.prompt for each in work.steps])], call
            )
            data["folds"] = work.turn_ids
        await call.services.threads.append(call.thread, [call.turn(text, data, claims=claims)])

    async def _consult(self, work: WorkflowRun[S], call: Call) -> Reply:
        self._require_subject(work, call)
        present, folded = work.steps[-1], work.request
        request = folded.model_copy(update=self.adjust(folded, call.settings))
        project = await find_project(call, request)
        evidence = await self.evidence(request, call, project) if self.evidence else Evidence()
        data = {"folds": work.turn_ids, "options": kept_options(folded, call), **evidence.data}
        if self.outline:
            asked, subject = [step.prompt for step in work.steps], self.outline(work)
            data["step"] = storable(present, call)
        else:
            # After the first, a numbered step tells what the caller did. That is a claim, not a question.
            asked = list(dict.fromkeys([folded.prompt, "" if present.step_number else present.prompt]))
            subject = _paragraphs(*asked)
        claims = claims_of(work, asked)
        # A search for the words of the standing task would bring random files, and a paid review of them.
        leads = (subject, claims, request.files, request.inline_files, request.relevant_context, project.file)
        aimless = self.task and not (any(leads) or evidence.excerpts or call.thread.turns)
        inquiry = Inquiry(
            prompts=(self.name, "_ground_rules", *self.report.prompts),
            text=_paragraphs(subject or self.task or "Assess the work so far.", self._options(request)),
            claims=claims,
            blind=getattr(request, "blind", False),
            schema=self.report.schema,
            evidence=evidence,
            read_requests=self.report.read_requests,
            finds_code=self.finds_code and not aimless,
            needs_code=self.needs_code,
            data=data,
        )
        if getattr(request, "run_checks", False):
            if self.checked:
                return await self.checked(request, call, project, inquiry)
            from tools.quality.evidence import check_evidence  # not at start-up, for a toolset that is off

            await check_evidence(call, project, evidence, getattr(request, "select", []), dry_run=request.dry_run)
        return await self.report.ask(await Consultation.prepare(call, request, inquiry, project))

    def _require_subject(self, work: WorkflowRun[S], call: Call) -> None:
        said = any(step.prompt.strip() or step.findings or step.hypothesis for step in work.steps)
        if not (said or self.task or call.thread.turns or any(self.brief(work.request).values())):
            raise InputError(f"{self.name} needs a `prompt`: say what it is about.")

    def _options(self, request: S) -> str:
        return _labelled({"Symbols involved": request.relevant_context, **self.brief(request)})


def _labelled(values: Mapping[str, object]) -> str:
    spelled = {label: ", ".join(v) if isinstance(v, list) else v for label, v in values.items() if v}
    return "\n".join(f"{label}: {value}" for label, value in spelled.items())


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text.strip() for text in texts if text.strip())
