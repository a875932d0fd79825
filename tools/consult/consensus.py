"""consensus: one question to several models at once, their positions counted."""

import hashlib
import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from string import ascii_uppercase
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from consultation.consultant import Consultation, consult
from consultation.model_client import ask_aside
from consultation.panel import resolve
from consultation.question import Answer, Inquiry, Seat
from consultation.system_prompts import system_prompt
from conversation.panels import join_answers
from foundation.errors import ConferError, InputError, NotFoundError
from foundation.redaction import redact
from providers.types import Model
from tools.arguments import Mark, Member, ModelRequest, Panel
from tools.base import Reply, SimpleTool
from tools.call import Call
from tools.services import Services
from workspace.excerpt import Excerpt

_POSITION = re.compile(r"(?:^[ \t>#*_`-]*(?i:(?:final )?position)|\bPOSITION)[*_ ]*:[\s*_`]*(.+)", re.MULTILINE)
_QUALIFIED = re.compile(r"(for|against|undecided)\s*[,.;:(\u2013\u2014-].*")
# "A", "(A)" and "Option A: merge them" are one choice.
_LABELLED = re.compile(r"\(?([a-z]|\d{1,2})\)?|(?:option|choice) \(?([a-z]|\d{1,2})\)?(?:: .*| \([^()]*\))?")
_SYNONYMS = {"yes": "for", "support": "for", "no": "against", "oppose": "against", "neutral": "undecided"}


class ConsensusRequest(ModelRequest):
    prompt: str = Field(pattern=r"\S", description="The proposal, or the options by name")
    model: Annotated[str | None, Mark.UNLISTED] = None
    models: Annotated[Panel, BeforeValidator(lambda members: members or ["auto"])] = Field(
        [], validate_default=True, description="Default: up to three strong ones"
    )
    judge: str | None = Field(None, description="A model to write a synthesis")
    step_number: Annotated[int | None, Mark.UNLISTED] = Field(None, ge=1)
    use_assistant_model: Annotated[bool, Mark.UNLISTED] = True  # false dismisses the judge


class _Poll(NamedTuple):
    thread: str
    prompt: str
    models: Sequence[Member]


def _recent_polls(_: Services) -> defaultdict[str, deque[_Poll]]:
    """By caller, newest first. Not in the store, where two windows of one client would get each other's."""
    return defaultdict(lambda: deque(maxlen=20))


async def consensus(request: ConsensusRequest, call: Call) -> Reply:
    if request.step_number is None:
        return await _poll(request, call)
    polls = call.services.shared(_recent_polls)[call.caller.name]
    if request.step_number == 1:
        if not request.dry_run:
            polls.appendleft(_Poll(call.thread.id, request.prompt, request.models))
        result, prompt = await _poll(request, call), request.prompt
    else:
        result, prompt = await _stored_result(request, call, polls)
    return result | {"work": {"step_number": request.step_number, "prompt": redact(prompt, call.services.secrets)[0]}}


async def _poll(request: ConsensusRequest, call: Call) -> Reply:
    if "models" not in request.model_fields_set:
        request = _with_usual_panel(request, call)
    judge = await resolve(call, request.judge) if request.judge and request.use_assistant_model else None
    if judge and request.dry_run:
        call.warn(f"The estimate leaves out the judge, {judge.name}, which reads every answer.")
    inquiry = Inquiry(prompts=("consensus", "_ground_rules", "_requests"), text=request.prompt)
    consultation = await consult(call, request, inquiry)
    result = _counted(consultation)
    try:
        if judge and sum(result["tally"].values()) == 1 < len(consultation.seats):
            call.warn(f"Only one model answered, so the judge, {judge.name}, was not asked.")
        elif judge and result["tally"]:
            result = await _judged(consultation, judge, result)
    finally:  # also when the call is cancelled while the judge writes
        said = [(answer.label, answer.text) for answer in consultation.answers]
        said += [("Synthesis", result["content"])] if "judge" in result else []
        panel = [_seat_to_keep(seat, call) for seat in consultation.seats]
        await consultation.keep(join_answers(said), {"consensus": result, "panel": panel})
    return result


def _with_usual_panel(request: ConsensusRequest, call: Call) -> ConsensusRequest:
    """A follow-up goes to the thread's panel, so that it never reaches vendors whom the caller did not choose."""
    if earlier := call.thread.latest("panel", tool=call.tool):
        return request.model_copy(update={"models": [Member.model_validate(member) for member in earlier]})
    if request.model and request.model != "auto":
        raise InputError("consensus asks a panel: name its members in `models`. To ask one model, use chat.")
    return request


def _seat_to_keep(seat: Seat, call: Call) -> dict[str, str]:
    stance_prompt = redact(seat.member.stance_prompt or "", call.services.secrets)[0]
    return {"model": seat.model.id, "stance": seat.member.stance, "stance_prompt": stance_prompt}


def _position_of(answer: str) -> str:
    """The last position that an answer states. It is never guessed from the prose, or from the stance."""
    stated = _POSITION.findall(answer)
    words = " ".join(stated[-1].replace("*", "").replace("`", "").split()).strip("_\"'.! ").lower() if stated else ""
    qualified = _QUALIFIED.fullmatch(words)
    return qualified[1] if qualified else _SYNONYMS.get(words, words[:80]) or "unstated"


def _counted(consultation: Consultation) -> Reply:
    answered = {answer.seat.label: answer for answer in consultation.answers}
    members: list[dict[str, Any]] = []
    for seat in consultation.seats:
        member = {"model": seat.model.name, "provider": seat.model.provider, "stance": seat.member.stance}
        if answer := answered.get(seat.label):
            member |= {"model": answer.completion.model.name, "provider": answer.completion.model.provider}
            member |= {} if answer.unmet else {"position": _position_of(answer.text)}
            members.append(member | {"content": answer.text})
        else:
            cause = redact(str(consultation.failures[seat.label]), consultation.call.services.secrets)[0]
            members.append(member | {"error": cause})
    spellings: dict[str, str] = {}
    for member in (member for member in members if "position" in member):
        stated, label = member["position"], _LABELLED.fullmatch(member["position"])
        member["position"] = spellings.setdefault(label[1] or label[2] if label else stated, stated)
    tally = Counter(member["position"] for member in members if "position" in member)
    counts = ", ".join(f"{position} {count}" for position, count in tally.most_common())
    content = f"{tally.total()} of {len(members)} models answered" + (f": {counts}." if counts else ".")
    return {"content": content, "tally": dict(tally.most_common()), "answers": members} | consultation.unmet_reply()


async def _judged(consultation: Consultation, judge: Model, result: Reply) -> Reply:
    call = consultation.call
    # By hash, so that the order, which sways a judge, owes nothing to the caller's favourite.
    answers = sorted(
        (a for a in consultation.answers if not a.unmet), key=lambda a: hashlib.sha256(a.text.encode()).digest()
    )
    lettered = dict(zip(ascii_uppercase, answers, strict=False))
    shown = [_anonymous(letter, answer, consultation) for letter, answer in lettered.items()]
    question = call.turn("\n\n".join([*shown, f"The question was:\n\n{consultation.question.text}"]))
    call.progress.stage = "judging"
    try:
        system, mode = await system_prompt(call, "judge"), consultation.request.thinking_mode
        verdict = await ask_aside(call, "judge", judge, system, question, purpose="judge", thinking_mode=mode)
    except ConferError as error:
        call.warn(f"The judge, {judge.name}, failed, so there is no synthesis: {error}")
        return result
    letters = {answer.seat.label: {"letter": letter} for letter, answer in lettered.items()}
    members = [letters.get(s.label, {}) | m for s, m in zip(consultation.seats, result["answers"], strict=True)]
    return result | {"content": verdict.text, "judge": verdict.model.name, "answers": members}


def _anonymous(letter: str, answer: Answer, consultation: Consultation) -> str:
    text, stance = answer.text, answer.seat.member.stance
    name = answer.completion.model.name
    if name.lower() not in consultation.question.text.lower():  # else it is the subject, not a signature
        text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", "[this model]", text, flags=re.IGNORECASE)
    title = f"Answer {letter}" + ("" if stance == "neutral" else f", told to examine the case {stance}")
    return Excerpt(title, text, start=0, origin="report").rendered


async def _stored_result(request: ConsensusRequest, call: Call, polls: Sequence[_Poll]) -> tuple[Reply, str]:
    """With its question. Zen's clients call once for each model, and need not say which consensus they mean."""
    if polls and not request.continuation_id:
        poll = max(polls, key=lambda poll: (poll.prompt == request.prompt, poll.models == request.models))
        with suppress(NotFoundError):  # its first step failed, so the thread was never stored
            call.loaded = await call.services.threads.load(poll.thread, call.caller)
            call.run.thread = poll.thread
    for question, answer in reversed(list(pairwise(call.thread.turns))):
        if "consensus" in answer.data and (question.sender == call.caller.name or not call.thread.is_session):
            return dict(answer.data["consensus"]), question.text
    raise InputError(
        "There is no finished consensus to step through. Pass step 1's continuation_id, wait for its job, or start"
        " again with step_number 1."
    )


TOOL = SimpleTool(
    name="consensus",
    description="Put a decision to several models at once, each with its own stance if you like. Returns every"
    " answer and a tally of their positions.",
    request=ConsensusRequest,
    answer=consensus,
)
