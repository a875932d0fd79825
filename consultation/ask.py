"""One seat's part in a consultation: its prompt, and its rounds of asking for more code."""

from dataclasses import dataclass, replace

from accounting.runs import ModelCall
from consultation import code_requests as requests
from consultation.estimate import prompt_tokens
from consultation.gather import Material, code_budget
from consultation.holds import Reservation
from consultation.model_client import ask
from consultation.project import Project
from consultation.question import Answer, Inquiry, Seat
from conversation.fitting import Fitted, fit
from conversation.history import Seen, View, to_messages
from conversation.turns import Round, Turn
from foundation.errors import ConferError, InputError
from foundation.redaction import redact
from foundation.text import estimate_tokens
from providers.types import Model, Prompt, ProviderError
from tools.arguments import ModelRequest
from tools.call import Call
from workspace.excerpt import Excerpt

_STANCES = {
    "for": "## Your stance\n\nMake the strongest honest case for the proposal, or for its first option.",
    "against": "## Your stance\n\nMake the strongest honest case against the proposal, or against its first option.",
    "neutral": "",
}
_HEAVY_CHARS = 200_000  # beyond this, fitting would be felt on the event loop
_NOTE_TOKENS = 400  # for the words that come with requested code


@dataclass
class Briefing:
    """What every seat is given."""

    call: Call
    request: ModelRequest
    project: Project
    inquiry: Inquiry
    material: Material
    system: str
    question: Turn


@dataclass(frozen=True)
class Drafted:
    model: Model
    fitted: Fitted
    asked: str
    prompt: Prompt


def view_key(model: Model) -> str:
    return f"view:{model.id}"


async def draft(briefing: Briefing, seat: Seat, model: Model, rounds: tuple[Round, ...] = ()) -> Drafted:
    call, request, inquiry, project = briefing.call, briefing.request, briefing.inquiry, briefing.project
    thread = call.thread
    stance_prompt, masked = redact(seat.member.stance_prompt or "", call.services.secrets)
    if masked:
        briefing.material.redactions["stance_prompt"] = masked
    system = "\n\n".join(filter(None, [briefing.system, _STANCES[seat.member.stance], stance_prompt]))
    earlier = thread.latest(view_key(model))
    view = replace(View.from_json(earlier) if earlier else View(), blind=inquiry.blind, images=model.supports_images)
    question, budget = replace(briefing.question, rounds=rounds), model.input_tokens - estimate_tokens(system)

    def build() -> Drafted:
        fitted, asked = _fit_truthfully(briefing, question, view, budget)
        _require_some_file(briefing.material.named | inquiry.evidence.code_paths, fitted, model, budget)
        folder = project.working_folder(request)
        options = (request.thinking_mode, request.temperature, inquiry.schema, thread.id, folder, inquiry.role)
        return Drafted(
            model, fitted, asked, Prompt(system, to_messages(fitted.turns), *options, workspace=inquiry.workspace)
        )

    size = sum(len(turn.text) + sum(len(excerpt.text) for excerpt in turn.shown) for turn in (*thread.turns, question))
    return await call.services.off_loop(build) if size > _HEAVY_CHARS else build()


def _fit_truthfully(briefing: Briefing, question: Turn, view: View, budget: int) -> tuple[Fitted, str]:
    """Fit a question that ends by saying what it holds and lacks. Those words take room too, so this may repeat."""
    call = briefing.call
    too_large: list[Excerpt] = []
    while True:
        note = redact(briefing.material.subject.describe(too_large), call.services.secrets)[0]
        asked = "\n\n".join(filter(None, (question.text, note)))
        cut = set(map(id, too_large))
        excerpts = [excerpt for excerpt in question.excerpts if id(excerpt) not in cut]
        fitted = fit(call.thread.turns, replace(question, text=asked, excerpts=excerpts), view, budget)
        if not fitted.too_large:
            return replace(fitted, too_large=too_large), asked
        too_large += fitted.too_large


def _require_some_file(brought: set[str], fitted: Fitted, model: Model, budget: int) -> None:
    if brought and brought.isdisjoint(excerpt.path for excerpt in (*fitted.question.excerpts, *fitted.repeated)):
        smallest = min(fitted.too_large, key=lambda excerpt: excerpt.tokens)
        raise InputError(
            f"None of the files fits the window of {model.name}: of its {model.input_tokens:,} tokens, the rest of"
            f" the prompt leaves about {max(budget - fitted.tokens, 0):,}, and {smallest.label} alone needs"
            f" {smallest.tokens:,}. Name a range, as path:10-80, or a larger model.",
            code="FILES_TOO_LARGE",
        )


@dataclass
class Sitting:
    """Its state can be read however it ends, so that a failure or a cancellation hides nothing that went out."""

    briefing: Briefing
    seat: Seat
    drafted: Drafted  # the latest prompt, for a fallback if one took over
    answer: Answer | None = None
    reservation: Reservation | None = None  # its part of the panel's hold on the budget
    _rounds: tuple[Round, ...] = ()

    async def run(self) -> None:
        """Ask, and ask again with more code for as long as the model wants some and may have it."""
        answer = await self._ask()
        while tokens := self._room_for_more(answer):
            answered = self.drafted
            try:
                await self._supply(answer, tokens)
                answer = await self._ask()
            except ConferError as error:
                self.briefing.call.warn(f"{answer.label} asked for more code, but could not be asked again: {error}")
                if not isinstance(error, ProviderError):  # it was refused here, so that code never left
                    self.drafted = answered
                break
        self.answer = answer

    async def _ask(self) -> Answer:
        completion = await ask(
            self.briefing.call, self.seat.label, self.drafted.model, self._compose, reserved=self.reservation
        )
        read_requests = self.briefing.inquiry.read_requests or requests.wishes
        return Answer(self.seat, completion, self.drafted.fitted, self.drafted.asked, read_requests(completion.text))

    async def _compose(self, model: Model, record: ModelCall) -> Prompt:
        if model != self.drafted.model or len(self._rounds) != len(self.drafted.fitted.question.rounds):
            self.drafted = await draft(self.briefing, self.seat, model, self._rounds)
        turns, fitted = self.briefing.call.thread.turns, self.drafted.fitted
        record.system, record.view, record.question = self.drafted.prompt.system, fitted.view, fitted.question
        record.until = turns[-1].id if turns else 0
        return self.drafted.prompt

    def _room_for_more(self, answer: Answer) -> int:
        call = self.briefing.call
        if not (answer.unmet and self.briefing.project.repository and len(self._rounds) < call.settings.request_rounds):
            return 0
        used = prompt_tokens(self.drafted.prompt) + estimate_tokens(answer.text) + _NOTE_TOKENS
        return max(0, min(code_budget(call, self.briefing.request), self.drafted.model.input_tokens - used))

    async def _supply(self, answer: Answer, tokens: int) -> None:
        call, project, material = self.briefing.call, self.briefing.project, self.briefing.material
        last = len(self._rounds) + 1 == call.settings.request_rounds
        seen = Seen.of(answer.fitted.turns)
        round_, supplied = await requests.supply(call, project, answer, seen, tokens, last=last)
        self._rounds += (round_,)
        material.omitted += supplied.omitted
        material.redactions |= supplied.redactions
