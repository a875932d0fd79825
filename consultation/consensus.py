"""Counting the positions in a panel's answers, and having a judge weigh them."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any

from consultation.consultant import Consultant
from consultation.context_report import describe_trimming
from consultation.drafts import Draft
from consultation.model_client import ModelClient
from consultation.question import Stance
from consultation.result import Answer, PanelResult
from consultation.summarising import Summariser
from conversation.fitting import fit
from conversation.history import View, to_messages, transcript
from conversation.summary import Summary
from conversation.turns import Turn
from foundation.errors import ConferError
from foundation.redaction import redact
from foundation.text import estimate_tokens
from providers.types import Model, Prompt
from workspace.excerpt import Excerpt

_POSITION = re.compile(r"(?:^[ \t>#*_`-]*(?i:(?:final )?position)|\bPOSITION)[*_ ]*:[\s*_`]*(.+)", re.MULTILINE)
_QUALIFIED = re.compile(r"(for|against|undecided)\s*[,.;:(\u2013\u2014-].*")
# "A", "(A)" and "Option A: merge them" are one choice.
_LABELLED = re.compile(r"\(?([a-z]|\d{1,2})\)?|(?:option|choice) \(?([a-z]|\d{1,2})\)?(?:: .*| \([^()]*\))?")
_SYNONYMS = {"yes": "for", "support": "for", "no": "against", "oppose": "against", "neutral": "undecided"}
_POSITION_CHARS = 80
_FRAMING_TOKENS = 100  # around the discussion


@dataclass(frozen=True, kw_only=True)
class Vote:
    """One member's part in a consensus: its position and answer, or why it has none."""

    letter: str | None = None  # by which the judge knows it
    model: str
    provider: str
    stance: Stance
    position: str | None = None
    content: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class Consensus:
    """A panel's votes, in its order, and the judge's synthesis if there is one."""

    votes: Sequence[Vote]
    judge: str | None = None
    synthesis: str = ""

    @property
    def tally(self) -> dict[str, int]:
        """How many stated each position, the most common first."""
        return dict(Counter(vote.position for vote in self.votes if vote.position).most_common())

    def to_json(self) -> dict[str, Any]:
        tally = self.tally
        counts = ", ".join(f"{position} {count}" for position, count in tally.items())
        count = f"{sum(tally.values())} of {len(self.votes)} models answered" + (f": {counts}." if counts else ".")
        answers = [{name: value for name, value in vars(vote).items() if value is not None} for vote in self.votes]
        keys = {"content": self.synthesis or count, "tally": tally, "answers": answers}
        return keys | {"judge": self.judge} if self.judge else keys


def count_positions(result: PanelResult, secrets: Sequence[str]) -> Consensus:
    """Read each member's position from its answer."""
    answers = {answer.panelist.label: answer for answer in result.answers}
    spellings: dict[str, str] = {}  # the first spelling of each choice stands for the others
    votes = []
    for panelist in result.prepared.panel:
        answer = answers.get(panelist.label)
        model = answer.completion.model if answer else panelist.model
        vote = Vote(model=model.name, provider=model.provider, stance=panelist.invitation.stance)
        if answer is None:
            failure = result.failures.get(panelist.label, "It was cancelled before it answered.")
            vote = replace(vote, error=redact(str(failure), secrets)[0])
        elif answer.missing_files:
            vote = replace(vote, content=answer.text)
        else:
            stated = _position_of(answer.text)
            vote = replace(vote, content=answer.text, position=spellings.setdefault(_choice_of(stated), stated))
        votes.append(vote)
    return Consensus(votes)


def _position_of(answer: str) -> str:
    """The last position that an answer states. It is never guessed from the prose, or from the stance."""
    stated = _POSITION.findall(answer)
    if not stated:
        return "unstated"
    words = " ".join(stated[-1].replace("*", "").replace("`", "").split()).strip("_\"'.! ").lower()
    qualified = _QUALIFIED.fullmatch(words)
    return qualified[1] if qualified else _SYNONYMS.get(words, words[:_POSITION_CHARS]) or "unstated"


def _choice_of(position: str) -> str:
    labelled = _LABELLED.fullmatch(position)
    return labelled[1] or labelled[2] if labelled else position


async def judge_answers(consensus: Consensus, result: PanelResult, judge: Model, consultant: Consultant) -> Consensus:
    """Add a judge's synthesis. It reads the discussion and the answers, but not the files or the authors' names."""
    log = consultant.log
    stated = sum(consensus.tally.values())
    if stated == 1 and result.is_panel:
        log.warn(f"Only one model answered, so the judge, {judge.name}, was not asked.")
        return consensus
    if not stated:
        return consensus
    prepared = result.prepared
    lettered = _lettered([answer for answer in result.answers if not answer.missing_files])
    shown = [_anonymous(letter, answer, prepared.turn.text) for letter, answer in lettered.items()]
    turn = consultant.asker.turn("\n\n".join([*shown, f"The question was:\n\n{prepared.turn.text}"]))
    try:
        system = await consultant.system_prompt("judge", project=prepared.question.project.folder)
        turn = await _with_discussion(turn, judge, system, consultant)
        log.begin_stage("judging")
        verdict = await consultant.ask_without_history(
            "judge", judge, system, turn, purpose="judge", thinking_mode=prepared.question.thinking_mode
        )
    except ConferError as error:
        log.warn(f"The judge, {judge.name}, failed, so there is no synthesis: {error}")
        return consensus
    letters = {answer.panelist.label: letter for letter, answer in lettered.items()}
    members = zip(prepared.panel, consensus.votes, strict=True)
    votes = [replace(vote, letter=letters.get(panelist.label)) for panelist, vote in members]
    return Consensus(votes, verdict.model.name, verdict.text)


async def _with_discussion(turn: Turn, judge: Model, system: str, consultant: Consultant) -> Turn:
    """Put the words of the thread before the judge's question, with a summary of those that it has no room for."""
    thread = consultant.asker.thread
    words_only = [replace(each, excerpts=(), pictures=(), rounds=()) for each in thread.turns]
    budget = judge.input_tokens - estimate_tokens(system) - _FRAMING_TOKENS

    async def refit(summaries: Sequence[Summary]) -> Draft:
        fitted = fit(words_only, turn, View(), budget, summaries=summaries)
        return Draft(judge, Prompt(system, to_messages(fitted.turns)), fitted, turn.text)

    summariser = Summariser(thread, ModelClient(consultant.asker, consultant.resources, consultant.log))
    fitted = (await summariser.complete(await refit(()), refit)).fitted
    if trimmed := describe_trimming(f"the judge, {judge.name}", fitted):
        consultant.log.warn(trimmed)
    if not fitted.history:
        return turn
    discussion = Excerpt("The discussion before this question", transcript(fitted.history), start=0, origin="report")
    return replace(turn, text=f"{discussion.rendered}\n\n{turn.text}")


def _lettered(answers: Sequence[Answer]) -> Mapping[str, Answer]:
    """Letter the answers by their hash, so that the order, which sways a judge, owes nothing to the caller's."""
    shuffled = sorted(answers, key=lambda answer: hashlib.sha256(answer.text.encode()).digest())
    return dict(zip(ascii_uppercase, shuffled, strict=False))


def _anonymous(letter: str, answer: Answer, question: str) -> str:
    text = answer.text
    name = answer.completion.model.name
    if name.lower() not in question.lower():  # else it is the subject, not a signature
        text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", "[this model]", text, flags=re.IGNORECASE)
    stance = answer.panelist.invitation.stance
    title = f"Answer {letter}" + ("" if stance == "neutral" else f", told to examine the case {stance}")
    return Excerpt(title, text, start=0, origin="report").rendered
