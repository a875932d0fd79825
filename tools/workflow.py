"""Tools that work in steps: each call records one, or puts all the steps so far to the models as one question."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from consultation.consultant import Consultant
from consultation.log import CallLog
from consultation.naming import path_names_for
from consultation.question import Question
from conversation.turn_data import TurnData
from conversation.turns import Turn
from foundation.errors import InputError
from tools.base import Reply, Tool, ToolResult, consultant_for
from tools.call import Call
from tools.questions import question_from
from tools.replies import answers_reply, dry_run_reply
from tools.steps import S, StepRequest, WorkflowRun, kept_options, merge_steps, storable


@dataclass(frozen=True)
class WorkflowResult(ToolResult):
    """A step's reply, with the run that it belongs to."""

    run: WorkflowRun[Any]
    instruction: str = ""  # what the caller is to do before its next step, if the workflow is paused


@dataclass(frozen=True, kw_only=True)
class WorkflowTool(Tool[S]):
    """A workflow whose models answer in prose. Its system prompt is the file with the tool's name."""

    task: str  # the question, if the caller gives none; empty if it must
    phases: Sequence[str]  # what the caller should do after each recorded step; the last repeats
    finds_code: bool = True
    needs_code: bool = True
    resumes: ClassVar[bool] = False  # a finished run can be taken up again

    async def run(self, request: S, call: Call, log: CallLog) -> WorkflowResult:
        consultant = consultant_for(call, log)
        call.services.threads.require_room(consultant.asker.thread)
        run = merge_steps(self.request, request, consultant.asker, resumes=self.resumes)
        if (request.step_number or 1) > 1 and not request.continuation_id:
            log.warn("No continuation_id was given, so this step starts a new thread without the earlier ones.")
        obstacle = self.obstacle(run)
        if not (request.next_step_required or obstacle):
            return WorkflowResult(await self.finish(run, call, consultant), run)
        await self.record_step(run, consultant, closes=False)
        instruction = obstacle or self.phases[min(len(run.steps), len(self.phases)) - 1]
        reply = {"status": "paused", "step_number": run.numbered[-1][0], "next_steps": self.advice(instruction, run)}
        return WorkflowResult(reply | {"unfinished": True} if obstacle else reply, run, instruction)

    def obstacle(self, run: WorkflowRun[S]) -> str | None:
        """What must happen before this run can end, if anything."""
        return None

    def advice(self, instruction: str, run: WorkflowRun[S]) -> str:
        """The `next_steps` of a paused run."""
        return f"{instruction} Then call {self.name} with this continuation_id; leave out next_step_required to finish."

    async def finish(self, run: WorkflowRun[S], call: Call, consultant: Consultant) -> Reply:
        """End the run: ask the models, unless the arguments say not to."""
        skipped = run.request.skip_reason() if run.present.use_assistant_model else "use_assistant_model is false"
        if skipped:
            await self.record_step(run, consultant, closes=True)
            return {"content": f"Recorded. No model was asked, because {skipped}.", "skipped": skipped}
        self.require_subject(run, consultant)
        request = run.request.with_implied(call.settings)
        return await self.consult(await self.question(run, request, consultant), request, call, consultant)

    async def question(self, run: WorkflowRun[S], request: S, consultant: Consultant) -> Question:
        """Sum up the run's steps as one question."""
        # After the first, a numbered step tells what the caller did. That is a claim, not a question.
        asked = list(dict.fromkeys([run.request.prompt, "" if run.present.step_number else run.present.prompt]))
        question = await self.question_about(paragraphs(*asked), run.claims(asked), run, request, consultant)
        return replace(question, claims=run.claims(asked, path_names_for(question)))

    async def question_about(
        self, subject: str, claims: str, run: WorkflowRun[S], request: S, consultant: Consultant
    ) -> Question:
        """The question with this subject, or the standing task if that is empty, followed by the options."""
        question = await question_from(request, consultant, (self.name, "_ground_rules", "_requests"))
        leads = (subject, claims, question.files, question.inline_files, request.relevant_context)
        # A search for the words of the standing task would bring random files, and a paid review of them.
        is_aimless = self.task and not (any(leads) or consultant.asker.thread.turns)
        return replace(
            question,
            text=paragraphs(subject or self.task or "Assess the work so far.", describe_options(request)),
            claims=claims,
            data=TurnData(folds=run.turn_ids, options=kept_options(run.request, consultant.resources.secrets)),
            finds_code=question.finds_code or (self.finds_code and not is_aimless),
            needs_code=self.needs_code and "\n" not in request.prompt.strip(),  # several lines may be pasted code
        )

    async def consult(self, question: Question, request: S, call: Call, consultant: Consultant) -> Reply:
        """Put the question to the models, and give the reply's keys."""
        plan = await consultant.plan(await consultant.prepare(question))
        if question.dry_run:
            return dry_run_reply(plan, consultant)
        result = await consultant.ask(plan)
        await consultant.record(result)
        return answers_reply(result, consultant)

    async def record_step(self, run: WorkflowRun[S], consultant: Consultant, *, closes: bool) -> None:
        """Append the present step to the thread, without asking a model."""
        if not run.request.dry_run:
            turn = self.step_turn(run, consultant, closes=closes)
            await consultant.resources.threads.append(consultant.asker.thread, [turn])

    def step_turn(self, run: WorkflowRun[S], consultant: Consultant, *, closes: bool) -> Turn:
        """The turn that stores the present step."""
        stored = stored_step(run.present, consultant)
        step = self.request.model_validate(stored)
        data = TurnData(step=stored, closes=closes, options=kept_options(run.request, consultant.resources.secrets))
        return consultant.asker.turn(step.prompt, data, claims=WorkflowRun(step, [step], ()).claims([step.prompt]))

    def require_subject(self, run: WorkflowRun[S], consultant: Consultant) -> None:
        """Raise if nothing says what the run is about."""
        said = any(step.prompt.strip() or step.findings or step.hypothesis for step in run.steps)
        if not (said or self.task or consultant.asker.thread.turns or any(run.request.prompt_options().values())):
            raise InputError(f"{self.name} needs a `prompt`: say what it is about.")


@dataclass(frozen=True, kw_only=True)
class GuidedTool(WorkflowTool[S]):
    """A workflow that guides the caller through the work, and consults a model only if one is named."""

    @abstractmethod
    def answer_without_model(self, run: WorkflowRun[S]) -> str:
        """The `content` of a run that ends without a model."""

    def advice(self, instruction: str, run: WorkflowRun[S]) -> str:
        # The caller does the work, so the options are addressed to it.
        return paragraphs(super().advice(instruction, run), describe_options(run.request))

    def asks_model(self, run: WorkflowRun[S]) -> bool:
        return run.present.use_assistant_model and bool(run.request.model or run.request.models)

    async def finish(self, run: WorkflowRun[S], call: Call, consultant: Consultant) -> Reply:
        if self.asks_model(run):
            return await super().finish(run, call, consultant)
        self.require_subject(run, consultant)
        await self.record_step(run, consultant, closes=True)
        return {"content": paragraphs(self.answer_without_model(run), describe_options(run.request))}


def stored_step(step: StepRequest, consultant: Consultant) -> Mapping[str, Any]:
    """A step as the store may hold it. The caller is warned if secrets were masked."""
    stored, had_secrets = storable(step, consultant.resources.secrets)
    if had_secrets:
        consultant.log.warn("Secrets were redacted before this step was recorded.")
    return stored


def describe_options(request: StepRequest) -> str:
    """A labelled line for each option that the request sets."""
    options = {"Symbols involved": request.relevant_context, **request.prompt_options()}
    given = {label: ", ".join(value) if isinstance(value, list) else value for label, value in options.items() if value}
    return "\n".join(f"{label}: {value}" for label, value in given.items())


def paragraphs(*texts: str) -> str:
    """Join the texts that are not empty."""
    return "\n\n".join(text.strip() for text in texts if text.strip())
