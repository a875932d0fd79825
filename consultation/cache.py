"""The opt-in cache of answers to identical prompts."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from consultation.embedded_json import find_json
from conversation.caller import Caller
from providers.types import Completion, Model, Prompt, Usage
from storage.base import Store, StoreError

ANSWER_PREFIX = "answer/"


class CachedAnswer(NamedTuple):
    """An answer that is free now, and what it took when it was given."""

    completion: Completion
    first_usd: float | None
    first_seconds: float


@dataclass(frozen=True)
class AnswerCache:
    """One caller's view of the cached answers. A failing store is only a miss."""

    store: Store
    seconds: float  # how long an answer is kept; 0 switches the cache off
    caller: Caller

    async def recall(self, model: Model, prompt: Prompt) -> CachedAnswer | None:
        """The answer that this model lately gave to this prompt, if there is one."""
        if not self.seconds:
            return None
        try:
            record = await self.store.get(self._key(model, prompt))
        except StoreError:
            return None
        if record is None:
            return None
        age = time.time() - record.value["at"]
        if age > self.seconds:
            return None
        said = (
            f"This is a cached answer that {model.name} gave {age:.0f} s ago (CONFER_CACHE_SECONDS); it cost nothing."
        )
        completion = Completion(model, record.value["text"], Usage(cost_usd=0), [said])
        return CachedAnswer(completion, record.value.get("usd"), record.value.get("seconds", 0))

    async def remember(self, prompt: Prompt, completion: Completion, seconds: float) -> None:
        """Cache an answer, unless it came from a CLI, whose answer also depends on the files that it chose to read."""
        if self.seconds and not completion.model.runs_program and _is_whole(prompt, completion):
            answer = {"text": completion.text, "at": time.time(), "usd": completion.usage.cost_usd, "seconds": seconds}
            with suppress(StoreError):
                await self.store.put(self._key(completion.model, prompt), answer, ttl=self.seconds)

    def _key(self, model: Model, prompt: Prompt) -> str:
        owner = self.caller.name if self.caller.remote else ""
        options = [prompt.thinking_mode, prompt.temperature, prompt.schema]
        asked = json.dumps([owner, model.id, prompt.system, prompt.messages, *options])
        return ANSWER_PREFIX + hashlib.sha256(asked.encode()).hexdigest()


def _is_whole(prompt: Prompt, completion: Completion) -> bool:
    """Whether an answer is complete enough to cache. A malformed one is asked for again."""
    if completion.cut_off:
        return False
    if not prompt.schema:
        return True
    found = find_json(completion.text, lambda value: isinstance(value, dict))
    return bool(found and found.complete)
