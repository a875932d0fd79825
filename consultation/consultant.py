"""Putting an inquiry to one model or several at once, on the call's thread."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from consultation.ask import Briefing, Sitting, draft, view_key
from consultation.context_report import disclose
from consultation.estimate import Planned, estimate
from consultation.gather import Material, collect
from consultation.holds import reserve
from consultation.panel import take_seats
from consultation.project import Project, find_project
from consultation.question import Answer, Inquiry, Seat
from consultation.system_prompts import system_prompt
from conversation.fitting import Fitted
from conversation.panels import join_answers
from conversation.turns import Turn
from foundation.errors import ConferError, InputError, unexpected
from providers.types import ProviderError
from tools.arguments import ModelRequest
from tools.base import EarlyReply, Reply
from tools.call import Call
from workspace.diffs.masking import mask_text

log = logging.getLogger("confer.calls")


@dataclass
class Consultation(Briefing):
    seats: list[Seat]
    answers: list[Answer] = field(default_factory=list)
    failures: dict[str, ConferError] = field(default_factory=dict)  # by seat label
    prompts: dict[str, Fitted] = field(default_factory=dict)  # what each seat was last sent, by its label

    @classmethod
    async def prepare(cls, call: Call, request: ModelRequest, inquiry: Inquiry, project: Project | None = None) -> Self:
        call.services.threads.require_room(call.thread)
        seats = await take_seats(call, request, inquiry.category)
        project = project or await find_project(call, request)
        if project.file and not request.files:
            request = request.model_copy(update={"files": [str(project.file)]})
        text, in_text = mask_text(inquiry.text, call.services.secrets)
        claims, in_claims = mask_text(inquiry.claims, call.services.secrets)
        call.run.project, call.run.prompt = str(project.folder) if project.folder else None, text[:500]
        material = await collect(call, request, inquiry, project, [seat.model for seat in seats])
        if inquiry.needs_code:
            _require_code(call, request, material)
        if in_text + in_claims:
            material.redactions["the prompt"] = in_text + in_claims
        folder = {"folder": str(project.working_folder(request))} if project.folder else {}
        question = call.turn(text, {**inquiry.data, **folder}, claims=claims)
        question = replace(question, excerpts=material.excerpts, pictures=material.pictures)
        system = await system_prompt(call, *inquiry.prompts)
        return cls(call, request, project, inquiry, material, system, question, seats)

    async def ask_all(self) -> list[Answer]:
        """Every seat at once, none seeing another's answer. Raises only if nobody answers."""
        call, sittings = self.call, await self._sit()
        planned = _planned(sittings)
        if self.request.dry_run:
            self._take_stock(sittings)
            if getattr(self.request, "cross_check", False):
                call.warn("The estimate leaves out the cross-check: up to one more call for each reviewer.")
            raise EarlyReply(estimate(call, planned))
        for sitting, reservation in zip(sittings, await reserve(call, list(planned.values())), strict=True):
            sitting.reservation = reservation
        call.progress.stage = "asking"
        try:
            # With return_exceptions, neither one member's crash nor a cancellation leaves the others running.
            outcomes = await asyncio.gather(*(each.run() for each in sittings), return_exceptions=True)
        except asyncio.CancelledError:
            self._take_stock(sittings)
            if self.answers:
                await self.keep()
            raise
        for sitting, outcome in zip(sittings, outcomes, strict=True):
            if outcome:
                self.failures[sitting.seat.label] = _as_failure(outcome)
        self._take_stock(sittings)
        if not self.answers:
            raise self._nobody_answered()
        return self.answers

    async def likely_cost(self) -> float | None:
        """Of `ask_all`, in dollars; None if a price is unknown."""
        usd: float | None = estimate(self.call, _planned(await self._sit()))["estimate"].get("cost_usd")
        return usd

    async def keep(self, text: str | None = None, data: Mapping[str, Any] | None = None) -> None:
        """Append the question and its answer to the thread, in one write."""
        answers = self.answers
        widest = max(answers, key=lambda answer: len(answer.fitted.question.shown))
        shown = widest.fitted.question
        question = replace(self.question, text=widest.asked, excerpts=shown.excerpts, rounds=shown.rounds)
        kept: dict[str, Any] = {"run": self.call.run.id, **(data or {})}
        if len(self.seats) == 1:
            kept["model"] = self.seats[0].model.id
        for answer in answers:
            if answer.fitted.view.first or answer.fitted.view.dropped:
                kept[view_key(answer.completion.model)] = answer.fitted.view.to_json()
        if text is None:
            text = answers[0].text if len(self.seats) == 1 else join_answers((a.label, a.text) for a in answers)
        sender = self.call.metadata["model_used"]
        await self.call.keep([question, Turn("assistant", text, self.call.tool, sender, "model", data=kept)])

    def plain_reply(self) -> Reply:
        """One model's answer as `content`, or a panel's side by side."""
        reply = self.unmet_reply()
        if not self.request.models:
            return {"content": self.answers[0].text} | reply
        answered = {a.seat.label: {"model": a.label, "content": a.text} for a in self.answers}
        failed = {label: {"model": label, "error": str(error)} for label, error in self.failures.items()}
        return {"answers": [(answered | failed)[seat.label] for seat in self.seats]} | reply

    def unmet_reply(self) -> Reply:
        """The keys that say that the models could not answer without more files."""
        needed = list(dict.fromkeys(wish for answer in self.answers for wish in answer.unmet))
        if not all(answer.unmet for answer in self.answers):
            for answer in self.answers:
                if answer.unmet:
                    self.call.warn(f"{answer.label} did not answer; it asked for {', '.join(answer.unmet)}.")
            return {}
        advice = f"Call {self.call.tool} again with this continuation_id, and what the model asked for in `files`."
        advice += " For a `search:`, name the files that hold it." if "search:" in str(needed) else ""
        return {"status": "needs_files", "files_needed": needed, "next_steps": advice}

    async def _sit(self) -> list[Sitting]:
        """The seats whose prompt fits their model. Raises if there is none."""
        sittings = []
        for seat in self.seats:
            try:
                sittings.append(Sitting(self, seat, await draft(self, seat, seat.model)))
            except InputError as error:
                self.failures[seat.label] = error
        if not sittings:
            raise self._nobody_answered()
        return sittings

    def _take_stock(self, sittings: Sequence[Sitting]) -> None:
        """Put in the reply what was sent, who answered and who did not."""
        call = self.call
        self.prompts = {each.seat.label: each.drafted.fitted for each in sittings}
        disclose(call, self.material, self.prompts)
        self.answers = [each.answer for each in sittings if each.answer]
        if self.answers or self.request.dry_run:
            for cause in self._causes():
                call.warn(cause)
        if models := [answer.completion.model for answer in self.answers]:
            call.metadata["model_used"] = ", ".join(dict.fromkeys(model.name for model in models))
            call.metadata["provider_used"] = ", ".join(dict.fromkeys(model.provider for model in models))
            if len(self.seats) == 1:
                call.metadata |= self.answers[0].completion.details or {}

    def _causes(self) -> list[str]:
        verb = "could not be asked" if self.request.dry_run else "failed"
        return [f"{label} {verb}: {error}" for label, error in self.failures.items()]

    def _nobody_answered(self) -> ConferError:
        if len(self.seats) == 1:
            return self.failures[self.seats[0].label]
        codes = {error.code for error in self.failures.values()}
        code = codes.pop() if len(codes) == 1 else ProviderError.code
        return ConferError(f"No member of the panel answered. {' '.join(self._causes())}", code=code)


def _planned(sittings: Sequence[Sitting]) -> Planned:
    return {each.seat.label: (each.seat.model, each.drafted.prompt) for each in sittings}


def _require_code(call: Call, request: ModelRequest, material: Material) -> None:
    origins = {excerpt.origin for excerpt in material.excerpts} - {"design", "knowledge", "report"}
    shown_before = any(turn.excerpts or turn.pictures for turn in call.thread.turns)
    if origins - {"found"} or material.pictures or shown_before or "\n" in request.prompt.strip():
        return
    remedy = "Name files or folders in `files`. For uncommitted changes, call precommit."
    if not origins:
        raise InputError(f"{call.tool} has no code to look at. {remedy} To search, give both `path` and a `prompt`.")
    call.warn(f"No files were named, so the model gets only the code that matched your words. {remedy}")


def _as_failure(error: BaseException) -> ConferError:
    if isinstance(error, ConferError):
        return error
    log.error("model call crashed", exc_info=error)
    return unexpected("The model call", error)


async def consult(call: Call, request: ModelRequest, inquiry: Inquiry, project: Project | None = None) -> Consultation:
    """Prepare and ask. The caller then shapes the reply, and calls `keep`."""
    consultation = await Consultation.prepare(call, request, inquiry, project)
    await consultation.ask_all()
    return consultation
