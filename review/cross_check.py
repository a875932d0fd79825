"""Having a different model try to refute each finding that only one reviewer made."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from consultation.consultant import Consultation
from consultation.embedded_json import find_json
from consultation.model_client import ask_aside
from consultation.question import Answer
from consultation.system_prompts import system_prompt
from foundation.errors import ConferError
from providers.types import Model
from review.finding import VERDICT_SCHEMA, VERDICTS, Finding


async def cross_check(consultation: Consultation, findings: Sequence[Finding]) -> None:
    """One further call for each reviewer that has lone findings. A refuted finding is marked, never dropped."""
    lone = {a.label: (a, [f for f in findings if f.found_by == [a.label]]) for a in consultation.answers}
    async with asyncio.TaskGroup() as checks:  # which waits for every check to unwind, so that each is recorded
        for author, claims in lone.values():
            if claims:
                checks.create_task(_check(consultation, author, claims))


async def _checker(consultation: Consultation, author: Answer) -> Model | None:
    """The next member of the panel, so that the work is spread; else the strongest other model."""
    call, models = consultation.call, [answer.completion.model for answer in consultation.answers]
    position = consultation.answers.index(author)
    others = [model for model in models[position:] + models[:position] if model.name != author.completion.model.name]
    if not others:
        # Code that was given to a local model does not go to a cloud one unasked.
        local = author.completion.model.local
        strong = await call.services.models.strongest(3, programs=call.may_run_programs, local=local)
        others = [model for model in strong if model.name != author.completion.model.name]
    return others[0] if others else None


async def _check(consultation: Consultation, author: Answer, claims: list[Finding]) -> None:
    call = consultation.call
    try:
        model = await _checker(consultation, author)
        if model is None:
            call.warn(f"The findings of {author.label} were not cross-checked: name a second model in `models`.")
            return
        listed = [
            {"id": number, "file": f.file, "line": f.line, "quote": f.quote, "title": f.title, "detail": f.detail}
            for number, f in enumerate(claims, 1)
        ]
        cited = {finding.file for finding in claims}
        code = sorted(author.seen.current(), key=lambda excerpt: not excerpt.path.startswith(tuple(cited)))
        question = replace(call.turn("Try to refute each claim.", claims=json.dumps(listed, indent=1)), excerpts=code)
        completion = await ask_aside(
            call,
            f"{model.name} checking {author.label}",
            model,
            await system_prompt(call, "cross_check", "_ground_rules"),
            question,
            purpose="cross_check",
            thinking_mode=consultation.request.thinking_mode,
            schema=VERDICT_SCHEMA,
        )
    except ConferError as error:
        call.warn(f"The findings of {author.label} were not cross-checked: {error}")
        return
    verdicts = _verdicts(completion.text)
    if not verdicts:
        call.warn(f"{completion.model.name} gave no verdicts in the form asked for. It said: {completion.text}")
    for number, finding in enumerate(claims, 1):
        unanswered = {"verdict": "unsure", "reason": "No verdict was given."}
        finding.cross_check = {"model": completion.model.name} | verdicts.get(str(number), unanswered)


def _verdicts(answer: str) -> dict[str, dict[str, str]]:
    def items(value: Any) -> list[dict[str, Any]]:
        listed = value.get("verdicts", [value]) if isinstance(value, dict) else value
        return (
            [item for item in listed if isinstance(item, dict) and "verdict" in item]
            if isinstance(listed, list)
            else []
        )

    found = find_json(answer, lambda value: bool(items(value)))
    verdicts = {}
    for position, item in enumerate(items(found.value) if found else [], 1):
        verdict, reason = str(item["verdict"]).strip().lower(), str(item.get("reason", ""))
        known = {"verdict": verdict, "reason": reason}
        verdicts[str(item.get("id", position))] = (
            known if verdict in VERDICTS else {"verdict": "unsure", "reason": f"{verdict}: {reason}"}
        )
    return verdicts
