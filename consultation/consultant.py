"""The pipeline's stages in their order, for one call: prepare, plan, ask, record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from conf.settings import ThinkingMode
from consultation.ask import AskHooks, ask_panel
from consultation.context_report import context_report
from consultation.drafts import Draft, PreparedQuestion, draft_apart
from consultation.estimate import Estimate
from consultation.gather import gather_named, gather_related
from consultation.log import CallLog
from consultation.model_client import ModelClient
from consultation.naming import path_names_for
from consultation.panel import Panelist, resolve_model, resolve_panel
from consultation.plan import Plan, describe_failures, make_plan
from consultation.question import Asker, Question
from consultation.record import pending_question, record_result
from consultation.resources import Resources
from consultation.result import PanelResult
from conversation.turn_data import TurnData
from conversation.turns import Turn
from foundation.redaction import redact
from providers.types import Category, Completion, Model
from storage.base import StoreError
from workspace.context import Context
from workspace.diffs.masking import mask_text
from workspace.excerpt import Excerpt


class DryRun(NamedTuple):
    """What a plan would cost, and the labels of what it would send."""

    estimate: Estimate
    would_send: Sequence[str]


@dataclass(frozen=True)
class Consultant:
    """Consults models for one call. It keeps no state of its own, so a call may run several consultations at once."""

    asker: Asker
    resources: Resources
    log: CallLog

    async def prepare(self, question: Question) -> PreparedQuestion:
        """Resolve the panel, gather the context and mask the question's words."""
        prepared = await self.add_context(await self.prepare_subject(question))
        # Again, since the project's memory now holds this call's rules too.
        return replace(prepared, system=await self._system_prompt_for(question))

    async def prepare_subject(self, question: Question) -> PreparedQuestion:
        """The first half of `prepare`: everything but the related code and the rules."""
        resources = self.resources
        resources.threads.require_room(self.asker.thread)
        panel, in_stances = self._with_stances_masked(await resolve_panel(question, resources, self.log))
        text, in_text = mask_text(question.text, resources.secrets)
        claims, in_claims = mask_text(question.claims, resources.secrets)
        project = question.project
        self.log.add_question(text, project.folder)
        context = await gather_named(question, [panelist.model for panelist in panel], resources, self.log)
        masked = {"the prompt": in_text + in_claims, "stance_prompt": in_stances}
        context += Context(redactions={place: count for place, count in masked.items() if count})
        folder = str(project.working_folder) if project.working_folder else None
        data = replace(question.data, folder=folder, path_names=path_names_for(question))
        turn = replace(self.asker.turn(text, data, claims=claims), excerpts=context.excerpts, pictures=context.pictures)
        prepared = PreparedQuestion(question, panel, context, await self._system_prompt_for(question), turn)
        self._await_answer(prepared)
        return prepared

    async def add_context(self, prepared: PreparedQuestion) -> PreparedQuestion:
        """The second half of `prepare`: find the code and the rules that bear on what a question holds."""
        models = [panelist.model for panelist in prepared.panel]
        context = await gather_related(prepared.question, prepared.context, models, self.resources, self.log)
        return replace(prepared, context=context, turn=replace(prepared.turn, excerpts=context.excerpts))

    async def plan(self, prepared: PreparedQuestion) -> Plan:
        """Fit the question and the thread, as it is now, to each member's window."""
        plan = await make_plan(prepared, self.resources.off_loop)
        self._await_answer(prepared, list(plan.drafts.values()))
        return plan

    async def plan_with(self, plan: Plan, excerpt: Excerpt) -> Plan:
        """Plan the same question again, with one more excerpt."""
        turn = plan.prepared.turn
        return await self.plan(replace(plan.prepared, turn=replace(turn, excerpts=[*turn.excerpts, excerpt])))

    def dry_run(self, plan: Plan) -> DryRun:
        """Say what a plan would send and cost, and ask nobody."""
        plan.require_drafts()
        report = context_report(plan.prepared.context, {label: draft.fitted for label, draft in plan.drafts.items()})
        self.log.add_report(report)
        for failure in describe_failures(plan.unfit, "could not be asked"):
            self.log.warn(failure)
        return DryRun(plan.estimate, report.sent)

    async def try_asking(self, plan: Plan, hooks: AskHooks | None = None) -> PanelResult:
        """Ask the panel. The result may hold nothing but failures."""
        return await ask_panel(plan, self.resources, self.log, hooks or AskHooks())

    async def ask(self, plan: Plan, hooks: AskHooks | None = None) -> PanelResult:
        """Ask the panel, and raise if nobody answers."""
        result = await self.try_asking(plan, hooks)
        if result.error:
            raise result.error
        return result

    async def record(
        self,
        result: PanelResult,
        data: TurnData | None = None,
        sections: Sequence[tuple[str, str]] | None = None,
        question: Turn | None = None,
    ) -> bool:
        """Append a question and its answers to the thread, and say whether that worked. See `record_result`."""
        return await record_result(result, self.resources, self.log, data, sections, question)

    async def ask_without_history(
        self,
        label: str,
        model: Model,
        system: str,
        turn: Turn,
        *,
        purpose: str,
        thinking_mode: ThinkingMode | None = None,
        schema: Mapping[str, Any] | None = None,
    ) -> Completion:
        """Ask one model something that stands apart from the thread. Excerpts that do not fit are left out."""

        async def draft(candidate: Model) -> Draft:
            drafted = draft_apart(candidate, system, turn, thinking_mode, schema)
            if too_large := drafted.fitted.too_large:
                self.log.warn(f"{label} had no room for {', '.join(each.label for each in too_large[:5])}.")
            return drafted

        client = ModelClient(self.asker, self.resources, self.log)
        return await client.ask(label, await draft(model), draft, purpose=purpose)

    async def resolve_model(self, name: str) -> Model:
        """The model that a name means, for a part outside the panel such as a judge's."""
        return await resolve_model(name, Category.REASONING, self.asker, self.resources, self.log)

    async def system_prompt(self, *names: str, project: Path | None = None) -> str:
        """The named prompts in order, with the version of each noted in the run."""
        composed = await self.resources.prompts.compose(names)
        self.log.add_prompt_versions(composed.versions)
        for warning in composed.warnings:
            self.log.warn(warning)
        return composed.text(await self._project_memory(project) if composed.wants_memory and project else "")

    def _await_answer(self, prepared: PreparedQuestion, drafts: Sequence[Draft] = ()) -> None:
        """Note the question in the log, unless it stands apart from the thread, as a review's part does."""
        question = prepared.question
        if question.asker.thread is self.asker.thread and not question.dry_run:
            self.log.await_answer(pending_question(prepared, drafts))

    async def _system_prompt_for(self, question: Question) -> str:
        remembered = None if question.revision.rules_from else question.project.folder  # it may hold a branch's rules
        return await self.system_prompt(*question.prompts, project=remembered)

    async def _project_memory(self, project: Path) -> str:
        try:
            return str((await self.resources.project_memory.show(self.asker.caller, project))["summary"])
        except StoreError as error:
            self.log.warn(f"The project's memory could not be added. {error}")
            return ""

    def _with_stances_masked(self, panel: Sequence[Panelist]) -> tuple[list[Panelist], int]:
        """The panel with the secrets in its members' own instructions masked, and how many there were."""
        masked = []
        total = 0
        for panelist in panel:
            text, count = redact(panelist.invitation.stance_prompt, self.resources.secrets)
            masked.append(replace(panelist, invitation=replace(panelist.invitation, stance_prompt=text)))
            total += count
        return masked, total
