"""Having a model write the summary that a prompt has made room for, once for all who can use it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import NamedTuple

from accounting.runs import SUMMARY_PURPOSE
from consultation.drafts import Draft, draft_apart
from consultation.estimate import RequestEstimate
from consultation.model_client import ModelClient
from conversation.fitting import Fitted, usable_summaries
from conversation.history import View, transcript
from conversation.summary import Summary
from conversation.threads import SUMMARIES_PREFIX, Thread
from conversation.turns import Turn
from foundation.errors import ConferError
from foundation.text import CHARS_PER_TOKEN, estimate_tokens
from providers.types import Model
from storage.base import StoreError
from systemprompts.bundled import bundled

_PROMPT = "summary"
_FRAMING_TOKENS = 200
_TOKENS_PER_WORD = 2.5  # as Confer estimates them, and with some room for a model that runs over
_MOST_STORED = 8

# Fits a question anew, given further summaries that it may use.
Refit = Callable[[Sequence[Summary]], Awaitable[Draft]]


class _Material(NamedTuple):
    """What a summary is written from."""

    earlier: str  # the text of the summary that it builds on
    pieces: list[str]  # the words since then, each as much as the model can read at once


class Summariser:
    """Writes the summaries of one consultation. A member's own model writes, so the words reach nobody new."""

    def __init__(self, thread: Thread, client: ModelClient) -> None:
        self._thread = thread
        self._client = client
        self._key = SUMMARIES_PREFIX + thread.id
        self._written: list[Summary] = []
        self._writing = asyncio.Lock()

    async def complete(self, draft: Draft, refit: Refit) -> Draft:
        """The draft with the summary that it lacks. If no model writes one, the caller's own sentences remain."""
        if not draft.fitted.unwritten_tokens:
            return draft
        async with self._writing:
            await self._load()
            if self._written:
                draft = await refit(self._written)
            if not draft.fitted.unwritten_tokens:
                return draft
            try:
                summary = await self._write(draft)
            except ConferError as error:
                self._client.log.warn(f"{draft.model.name} could not summarise the oldest turns: {error}")
                return draft.with_summary(_unwritten(draft.fitted))
            await self._keep(summary)
        return draft.with_summary(summary)

    async def _write(self, draft: Draft) -> Summary:
        log = self._client.log
        composed = await self._client.resources.prompts.compose([_PROMPT])
        log.add_prompt_versions(composed.versions)
        log.begin_stage("summarising")
        system = composed.text()
        tokens = draft.fitted.unwritten_tokens
        text, pieces = _material(self._thread, draft, system, self._written)
        for piece in pieces:
            text = _cut_to(await self._ask(draft.model, system, _request(text, piece, tokens)), tokens)
        return replace(_unwritten(draft.fitted), text=text)

    async def _ask(self, model: Model, system: str, request: str) -> str:
        async def draft(candidate: Model) -> Draft:
            return _draft(candidate, system, request)

        try:
            completion = await self._client.ask(SUMMARY_PURPOSE, await draft(model), draft, purpose=SUMMARY_PURPOSE)
        finally:
            self._client.log.progress.forget(SUMMARY_PURPOSE)  # it is no part of the answer
        return completion.text.strip()

    async def _load(self) -> None:
        with suppress(StoreError):  # the call reports a failing store when it records its answer
            record = await self._client.resources.store.get(self._key)
            stored = [Summary(**each) for each in record.value] if record else []
            self._written = list(dict.fromkeys([*stored, *self._written]))

    async def _keep(self, summary: Summary) -> None:
        """Store it at once: the answer's turn will hold it too, but there may be no answer."""
        self._written.append(summary)
        resources = self._client.resources
        with suppress(StoreError):
            stored = [asdict(each) for each in self._written[-_MOST_STORED:]]
            await resources.store.put(self._key, stored, ttl=resources.threads.ttl)


def summary_estimates(thread: Thread, drafts: Sequence[Draft]) -> list[RequestEstimate]:
    """The requests for the summaries that these drafts lack. Those that are cut at the same turn share one."""
    lacking = {draft.fitted.view.first: draft for draft in reversed(drafts) if draft.fitted.unwritten_tokens}
    estimates = []
    for draft in lacking.values():
        system = bundled(_PROMPT).text
        earlier, pieces = _material(thread, draft, system, ())
        for piece in pieces:
            prompt = _draft(draft.model, system, _request(earlier, piece, draft.fitted.unwritten_tokens)).prompt
            estimates.append(RequestEstimate.of(SUMMARY_PURPOSE, draft.model, prompt))
    return estimates


def _draft(model: Model, system: str, request: str) -> Draft:
    return draft_apart(model, system, Turn("user", request, _PROMPT, "Confer", "agent"), None)


def _unwritten(fitted: Fitted) -> Summary:
    assert fitted.view.summary
    return fitted.view.summary


def _material(thread: Thread, draft: Draft, system: str, written: Sequence[Summary]) -> _Material:
    """The newest summary that the new one can build on, and the words that have not been summarised yet."""
    view = draft.fitted.view
    most_earlier = draft.model.input_tokens // 4
    known = usable_summaries(thread.turns, view, written)
    usable = (each for each in known if each.until <= view.first and estimate_tokens(each.text) <= most_earlier)
    base = max(usable, key=lambda each: each.until, default=Summary(0, ""))
    turns = View(first=base.until, blind=view.blind).apply(thread.turns, draft.fitted.question)
    words = transcript([turn for turn in turns if turn.id < view.first])
    carried = max(estimate_tokens(base.text), draft.fitted.unwritten_tokens)
    room = draft.model.input_tokens - estimate_tokens(system) - carried - _FRAMING_TOKENS
    # Without new words, an earlier summary only has to be made shorter.
    return _Material(base.text, list(_pieces(words, max(room, _FRAMING_TOKENS))) or [""])


def _pieces(text: str, tokens: int) -> Iterator[str]:
    while text:
        piece = _cut_to(text, tokens)
        yield piece
        text = text[len(piece) :]


def _cut_to(text: str, tokens: int) -> str:
    """The start of a text, within so many tokens. It ends with a line if that loses little."""
    if estimate_tokens(text) <= tokens:
        return text
    start = text.encode()[: tokens * CHARS_PER_TOKEN].decode(errors="ignore")
    line_end = start.rfind("\n") + 1
    return start[:line_end] if line_end > len(start) * 3 // 4 else start


def _request(earlier: str, words: str, tokens: int) -> str:
    discussion = f"Earlier summary:\n{earlier}\n\n{words}" if earlier else words
    body = discussion.replace("</discussion>", "<\\/discussion>")
    return f"<discussion>\n{body}\n</discussion>\n\nWrite the notes, in at most {int(tokens / _TOKENS_PER_WORD)} words."
