"""Having a different model try to refute each finding that only one reviewer made."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

from consultation.consultant import Consultant
from consultation.embedded_json import find_json
from consultation.result import Answer, PanelResult
from foundation.errors import ConferError
from providers.types import Completion, Model
from review.finding import CrossCheck, Finding, Severity, Verdict
from review.schemas import VERDICT_SCHEMA


async def cross_check(
    findings: Sequence[Finding], level: Severity, result: PanelResult, consultant: Consultant
) -> list[Finding]:
    """Give a verdict to each lone finding of that severity or worse. A refuted one is marked, never dropped.

    It costs one further request for each reviewer that has any.
    """
    checks: dict[int, CrossCheck] = {}  # by position in `findings`

    async def check(author: Answer) -> None:
        lone = [at for at, each in enumerate(findings) if list(each.found_by) == [author.label] and each.reaches(level)]
        if lone:
            verdicts = await _check([findings[at] for at in lone], author, result, consultant)
            checks.update(zip(lone, verdicts, strict=False))

    async with asyncio.TaskGroup() as group:  # which waits for every check to unwind, so that each is logged
        for author in {answer.label: answer for answer in result.answers}.values():
            group.create_task(check(author))
    return [replace(finding, cross_check=checks.get(position)) for position, finding in enumerate(findings)]


async def _check(
    claims: Sequence[Finding], author: Answer, result: PanelResult, consultant: Consultant
) -> list[CrossCheck]:
    """A verdict for each of one reviewer's findings; none, with a warning, if no model could be asked."""
    log = consultant.log
    try:
        model = await _checker(author, result, consultant)
        if model is None:
            log.warn(f"The findings of {author.label} were not cross-checked: name a second model in `models`.")
            return []
        completion = await _ask(model, claims, author, result, consultant)
    except ConferError as error:
        log.warn(f"The findings of {author.label} were not cross-checked: {error}")
        return []
    verdicts = _verdicts(completion)
    if not verdicts:
        log.warn(f"{completion.model.name} gave no verdicts in the form asked for. It said: {completion.text}")
    unanswered = CrossCheck(completion.model.name, "unsure", "No verdict was given.")
    return [verdicts.get(str(number), unanswered) for number in range(1, len(claims) + 1)]


async def _checker(author: Answer, result: PanelResult, consultant: Consultant) -> Model | None:
    """Choose the next member of the panel, so that the work is spread; else the strongest other model."""
    own = author.completion.model
    models = [answer.completion.model for answer in result.answers]
    position = result.answers.index(author)
    candidates = models[position:] + models[:position]
    if all(model.name == own.name for model in candidates):
        # Code that was given to a local model does not go to a cloud one unasked.
        programs = consultant.asker.may_run_programs
        candidates = await consultant.resources.models.strongest(3, programs=programs, local=own.local)
    return next((model for model in candidates if model.name != own.name), None)


async def _ask(
    model: Model, claims: Sequence[Finding], author: Answer, result: PanelResult, consultant: Consultant
) -> Completion:
    listed = [
        {"id": number, "file": f.file, "line": f.line, "quote": f.quote, "title": f.title, "detail": f.detail}
        for number, f in enumerate(claims, 1)
    ]
    cited = tuple({finding.file for finding in claims})
    cited_first = sorted(author.seen.current(), key=lambda excerpt: not excerpt.path.startswith(cited))
    turn = consultant.asker.turn("Try to refute each claim.", claims=json.dumps(listed, indent=1))
    question = result.prepared.question
    return await consultant.ask_without_history(
        f"{model.name} checking {author.label}",
        model,
        await consultant.system_prompt("cross_check", "_ground_rules", project=question.project.folder),
        replace(turn, excerpts=cited_first),
        purpose="cross_check",
        thinking_mode=question.thinking_mode,
        schema=VERDICT_SCHEMA,
    )


def _verdicts(completion: Completion) -> dict[str, CrossCheck]:
    """The verdicts in a checker's answer, by the claim's number as text."""
    found = find_json(completion.text, lambda value: bool(_verdict_items(value)))
    verdicts = {}
    for position, item in enumerate(_verdict_items(found.value) if found else [], 1):
        word = str(item["verdict"]).strip().lower()
        reason = str(item.get("reason", ""))
        verdict = next((known for known in get_args(Verdict) if known == word), None)
        check = CrossCheck(completion.model.name, verdict or "unsure", reason if verdict else f"{word}: {reason}")
        verdicts[str(item.get("id", position))] = check
    return verdicts


def _verdict_items(value: Any) -> list[dict[str, Any]]:
    listed = value.get("verdicts", [value]) if isinstance(value, dict) else value
    if not isinstance(listed, list):
        return []
    return [item for item in listed if isinstance(item, dict) and "verdict" in item]
