"""The opt-in cache of answers to identical prompts. A failing store is only a miss."""

import hashlib
import json
import time
from contextlib import suppress

from consultation.embedded_json import find_json
from providers.types import Completion, Model, Prompt, Usage
from storage.base import StoreError
from tools.call import Call


async def recall(call: Call, model: Model, prompt: Prompt) -> Completion | None:
    if not call.settings.cache_seconds:
        return None
    try:
        record = await call.services.store.get(_key(call, model, prompt))
    except StoreError:
        return None
    if record is None or (age := time.time() - record.value["at"]) > call.settings.cache_seconds:
        return None
    warning = f"This is a cached answer that {model.name} gave {age:.0f} s ago (CONFER_CACHE_SECONDS); it cost nothing."
    return Completion(model, record.value["text"], Usage(cost_usd=0), [warning])


async def remember(call: Call, prompt: Prompt, completion: Completion) -> None:
    """Not a program's answer, which also depends on the files that the program chose to read."""
    if call.settings.cache_seconds and not completion.model.runs_program and _is_whole(prompt, completion):
        key, answer = _key(call, completion.model, prompt), {"text": completion.text, "at": time.time()}
        with suppress(StoreError):
            await call.services.store.put(key, answer, ttl=call.settings.cache_seconds)


def _is_whole(prompt: Prompt, completion: Completion) -> bool:
    """The remedy for an answer in the wrong form is to ask again."""
    if completion.cut_off:
        return False
    if not prompt.schema:
        return True
    found = find_json(completion.text, lambda value: isinstance(value, dict))
    return bool(found and found.complete)


def _key(call: Call, model: Model, prompt: Prompt) -> str:
    owner = call.caller.name if call.caller.remote else ""
    asked = [owner, model.id, prompt.system, prompt.messages, prompt.thinking_mode, prompt.temperature, prompt.schema]
    return "answer/" + hashlib.sha256(json.dumps(asked).encode()).hexdigest()
