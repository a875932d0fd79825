"""Putting an inquiry to one model or several at once, on the call's thread."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from conf.errors import ConferError, InputError
from conf.redaction import redact
from conf.text import estimate_tokens
from conversation.fitting import Fitted, fit
from conversation.history import Seen, View, to_messages
from conversation.runs import ModelCall
from conversation.turns import Round, Turn
from providers.types import Model, Prompt, ProviderError
from tools.arguments import ModelRequest
from tools.base import EarlyReply, Reply
from tools.call import Call
from tools.consultation import requests
from tools.consultation.asking import ask, expected_output, hold, prompt_tokens
from tools.consultation.disclosure import disclose
from tools.consultation.inquiry import Answer, Inquiry, Seat
from tools.consultation.material import Material, code_budget, collect
from tools.consultation.project import Project, find_project
from tools.consultation.seats import take_seats
from tools.prompts import system_prompt

_STANCES = {
    "for": "Your stance: make the strongest honest case for the proposal.",
    "against": "Your stance: make the strongest honest case against the proposal.",
    "neutral": "",
}
_HEAVY_CHARS = 200_000  # beyond this, fitting would be felt on the event loop


@dataclass
class Consultation:
    call: Call
    request: ModelRequest
    project: Project
    seats: list[Seat]
    inquiry: Inquiry
    material: Material
    system: str
    question: Turn
    answers: list[Answer] = field(default_factory=list)
    failures: dict[str, ConferError] = field(default_factory=dict)  # by seat label

    @classmethod
    async def prepare(cls, call: Call, request: ModelRequest, inquiry: Inquiry, project: Project | None = None) -> Self:
        call.services.threads.require_room(call.thread)
        seats = await take_seats(call, request, inquiry.category)
        project = project or await find_project(call, request)
        call.run.project, call.run.prompt = str(project.folder) if project.folder else None, inquiry.text[:500]
        material = await collect(call, request, inquiry, project, [seat.model for seat in seats])
        shown_before = any(turn.excerpts or turn.pictures for turn in call.thread.turns)
        has_code = any(excerpt.origin not in ("design", "knowledge", "report") for excerpt in material.excerpts)
        if inquiry.needs_code and not (has_code or material.pictures or shown_before or "\n" in request.prompt.strip()):
            raise InputError(f"{call.tool} has no code to look at. Name it in `files`, or give the project's `path`.")
        (text, in_text), (claims, in_claims) = (
            redact(t, call.services.secrets) for t in (inquiry.text, inquiry.claims)
        )
        if in_text + in_claims:
            material.redactions["the prompt"] = in_text + in_claims
        call.run.prompt = text[:500]
        data = {
            **inquiry.data,
            **({"folder": str(project.reach.base if request.path else project.folder)} if project.folder else {}),
        }
        question = replace(call.turn(text, data, claims=claims), excerpts=material.excerpts, pictures=material.pictures)
        system = "\n\n".join(filter(None, [await system_prompt(call, *inquiry.prompts), inquiry.instructions]))
        return cls(call, request, project, seats, inquiry, material, system, question)

    async def ask_all(self) -> list[Answer]:
        """Every seat at once, none seeing another's answer. Raises only if nobody answers."""
        call, drafts = self.call, {}
        for seat in self.seats:
            try:
                drafts[seat.label] = await self._draft(seat, seat.model)
            except InputError as error:
                self.failures[seat.label] = error
        seated = [seat for seat in self.seats if seat.label in drafts]
        fits = {label: fitted for label, (fitted, _) in drafts.items()}
        prompts = {seat.label: (seat.model, drafts[seat.label][1]) for seat in seated}
        if seated and self.request.dry_run:
            disclose(call, self.material, fits)
            raise EarlyReply(_estimate(call, prompts, self.failures))
        await hold(call, prompts)
        call.progress.stage = "asking"
        asked = [self._try(seat, *drafts[seat.label]) for seat in seated]
        outcomes = [await asked[0]] if len(asked) == 1 else await asyncio.gather(*asked)
        self.answers = [answer for answer in outcomes if answer]
        if fits:
            disclose(call, self.material, fits | {answer.seat.label: answer.fitted for answer in self.answers})
        self._account_for_failures()
        models = [answer.completion.model for answer in self.answers]
        call.metadata["model_used"] = ", ".join(dict.fromkeys(model.name for model in models))
        call.metadata["provider_used"] = ", ".join(dict.fromkeys(model.provider for model in models))
        if len(self.seats) == 1:
            call.metadata |= self.answers[0].completion.details or {}
        return self.answers

    async def keep(self, text: str | None = None, data: Mapping[str, Any] | None = None) -> None:
        """Append the question and its answer to the thread, in one write."""
        answers = self.answers
        widest = max((answer.fitted for answer in answers), key=lambda fitted: len(fitted.question.shown))
        question = replace(self.question, excerpts=widest.question.excerpts, rounds=widest.question.rounds)
        kept: dict[str, Any] = {"run": self.call.run.id, **(data or {})}
        if len(self.seats) == 1:
            kept["model"] = self.seats[0].model.id
        for answer in answers:
            if answer.fitted.view.first or answer.fitted.view.dropped:
                kept[_view_key(answer.completion.model)] = answer.fitted.view.to_json()
        if text is None:
            text = (
                answers[0].text if len(self.seats) == 1 else "\n\n".join(f"## {a.label}\n\n{a.text}" for a in answers)
            )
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
        return {"status": "needs_files", "files_needed": needed, "next_steps": advice}

    async def _draft(self, seat: Seat, model: Model, rounds: Sequence[Round] = ()) -> tuple[Fitted, Prompt]:
        member, thread, request = seat.member, self.call.thread, self.request
        system = "\n\n".join(filter(None, [self.system, _STANCES[member.stance], member.stance_prompt]))
        earlier = thread.latest(_view_key(model))
        view = replace(
            View.from_json(earlier) if earlier else View(), blind=self.inquiry.blind, images=model.supports_images
        )
        budget = model.input_tokens - estimate_tokens(system)

        def build() -> tuple[Fitted, Prompt]:
            fitted = fit(thread.turns, replace(self.question, rounds=rounds), view, budget)
            self._require_some_file(fitted, model)
            options = (request.thinking_mode, request.temperature, self.inquiry.schema)
            folder = self.project.reach.base if request.path else self.project.folder
            return fitted, Prompt(system, to_messages(fitted.turns), *options, thread.id, folder, self.inquiry.role)

        heavy = sum(len(e.text) for turn in (*thread.turns, self.question) for e in turn.excerpts) > _HEAVY_CHARS
        return await self.call.services.off_loop(build) if heavy else build()

    def _require_some_file(self, fitted: Fitted, model: Model) -> None:
        brought = self.material.named | self.inquiry.evidence.code_paths
        if brought and brought.isdisjoint(excerpt.path for excerpt in (*fitted.question.excerpts, *fitted.repeated)):
            smallest = min(fitted.too_large, key=lambda excerpt: excerpt.tokens)
            raise InputError(
                f"None of the files fits the window of {model.name}, about {model.input_tokens:,} tokens in all:"
                f" {smallest.label} alone needs {smallest.tokens:,}. Name a range, as path:10-80, or a larger model.",
                code="FILES_TOO_LARGE",
            )

    async def _try(self, seat: Seat, fitted: Fitted, prompt: Prompt) -> Answer | None:
        try:
            return await self._converse(seat, fitted, prompt)
        except ConferError as error:
            self.failures[seat.label] = error
            return None

    async def _converse(self, seat: Seat, fitted: Fitted, prompt: Prompt) -> Answer:
        """Ask, and ask again with more code for as long as the model wants some and may have it."""
        call, model = self.call, seat.model
        rounds: list[Round] = []
        drafted = (model, 0)

        async def draft(candidate: Model, record: ModelCall) -> Prompt:
            nonlocal fitted, prompt, drafted
            if drafted != (candidate, len(rounds)):
                fitted, prompt = await self._draft(seat, candidate, tuple(rounds))
                drafted = (candidate, len(rounds))
            record.system, record.view, record.question = prompt.system, fitted.view, fitted.question
            record.until = call.thread.turns[-1].id if call.thread.turns else 0
            return prompt

        allowed = call.settings.request_rounds if self.project.repository else 0
        while True:
            completion = await ask(call, seat.label, model, draft)
            model, wanted = drafted[0], requests.wishes(completion.text)
            spare = model.input_tokens - prompt_tokens(prompt) - estimate_tokens(completion.text) - 400
            tokens = min(code_budget(call, self.request), spare)
            if not wanted or len(rounds) >= allowed or tokens <= 0:
                return Answer(seat, completion, fitted, wanted)
            last = len(rounds) + 1 == allowed
            round_, supplied = await requests.supply(
                call, self.project, completion.text, Seen.of(fitted.turns), tokens, last=last
            )
            rounds.append(round_)
            self.material.omitted += supplied.omitted
            self.material.redactions |= supplied.redactions

    def _account_for_failures(self) -> None:
        if len(self.seats) == 1 and self.failures:
            raise next(iter(self.failures.values()))
        causes = [f"{label} failed: {error}" for label, error in self.failures.items()]
        if not self.answers:
            raise ProviderError(f"No member of the panel answered. {' '.join(causes)}")
        for cause in causes:
            self.call.warn(cause)


async def consult(call: Call, request: ModelRequest, inquiry: Inquiry, project: Project | None = None) -> Consultation:
    """Prepare and ask. The caller then shapes the reply, and calls `keep`."""
    consultation = await Consultation.prepare(call, request, inquiry, project)
    await consultation.ask_all()
    return consultation


def _view_key(model: Model) -> str:
    return f"view:{model.id}"


def _estimate(call: Call, prompts: Mapping[str, tuple[Model, Prompt]], failures: Mapping[str, ConferError]) -> Reply:
    members: list[dict[str, Any]] = []
    for label, (model, prompt) in prompts.items():
        tokens = {"input_tokens": prompt_tokens(prompt), "output_tokens": expected_output(prompt.thinking_mode)}
        usd = model.cost(**tokens)
        price = {} if usd is None else {"cost_usd": round(usd, 6)}
        members.append({"model": label, "provider": model.provider} | tokens | price)
    for label, error in failures.items():
        call.warn(f"{label} could not be asked: {error}")
    sums = {
        key: sum(m[key] for m in members)
        for key in members[0]
        if key.endswith(("_tokens", "_usd")) and all(key in m for m in members)
    }
    return {
        "dry_run": True,
        "content": "No model was called. Tokens are estimated from the text, with an allowance for the answer.",
        "estimate": sums | {"models": members},
        "would_send": call.run.sent,
    }
