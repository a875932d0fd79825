"""Having a model try to refute each finding that only one reviewer made."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace

from consultation.aside import ask_aside
from consultation.consultant import Consultant
from consultation.drafts import PreparedQuestion
from consultation.panel import Panelist
from consultation.question import Invitation
from consultation.result import Answer, PanelResult
from foundation.errors import ConferError
from providers.types import Model
from review.citations import CitationChecker
from review.finding import CrossCheck, Finding, Severity
from review.refutations import read_verdicts, requested_code, verify_refutation
from review.schemas import VERDICT_SCHEMA
from workspace.context import Context

_PROMPTS = ("cross_check", "_ground_rules", "_requests")


async def cross_check(
    findings: Sequence[Finding], level: Severity, result: PanelResult, consultant: Consultant
) -> list[Finding]:
    """Give a verdict to each lone finding of that severity or worse. None is dropped: see `Finding.is_refuted`.

    It costs one further request for each reviewer that has any, and one for each round of code that a checker wants.
    """
    authors = {answer.label: answer for answer in result.answers}
    claims: dict[str, list[int]] = {}  # positions in `findings`, by the label of their author
    for position, finding in enumerate(findings):
        if len(finding.found_by) == 1 and finding.reaches(level) and not finding.is_refuted:
            # On a follow-up, whoever first found it may not be on the panel.
            label = finding.found_by[0] if finding.found_by[0] in authors else result.answers[0].label
            claims.setdefault(label, []).append(position)
    checked = list(findings)

    async def check(author: Answer, positions: Sequence[int]) -> None:
        verdicts = await _check([findings[position] for position in positions], author, result, consultant)
        for position, verdict in zip(positions, verdicts, strict=False):
            checked[position] = replace(findings[position], cross_check=verdict)

    async with asyncio.TaskGroup() as group:  # which waits for every check to unwind, so that each is logged
        for label, positions in claims.items():
            group.create_task(check(authors[label], positions))
    return checked


async def _check(
    claims: Sequence[Finding], author: Answer, result: PanelResult, consultant: Consultant
) -> list[CrossCheck]:
    """A verdict for each of one reviewer's findings; none, with a warning, if the checker could not be asked."""
    try:
        answer = await ask_aside(await _question(claims, author, result, consultant), consultant, "cross_check")
    except ConferError as error:
        consultant.log.warn(f"The findings of {author.label} were not cross-checked: {error}")
        return []
    model = answer.completion.model.name
    verdicts = read_verdicts(answer.text, model)
    unanswered = CrossCheck(model, "unsure", "No verdict was given.")
    if answer.missing_files:
        wanted = ", ".join(answer.missing_files)
        unanswered = CrossCheck(model, "unsure", f"The checker asked for code that it did not get: {wanted}.")
    elif not verdicts:
        consultant.log.warn(f"{model} gave no verdicts in the form asked for. It said: {answer.text}")
    stated = [verdicts.get(str(number), unanswered) for number in range(1, len(claims) + 1)]
    return await consultant.resources.off_loop(_verified, stated, claims, answer)


def _verified(stated: Sequence[CrossCheck], claims: Sequence[Finding], answer: Answer) -> list[CrossCheck]:
    """The verdicts, with each refutation's quote checked against what the checker was shown. This blocks."""
    shown = CitationChecker(answer.seen)
    return [verify_refutation(check, claim, shown) for check, claim in zip(stated, claims, strict=True)]


def _checker(author: Answer, result: PanelResult) -> Model:
    """The next member of the panel with another model, so that the work is spread; else the author's own model.

    So the code goes to no model that the caller did not choose.
    """
    own = author.completion.model
    models = [answer.completion.model for answer in result.answers]
    position = result.answers.index(author)
    return next((model for model in models[position:] + models[:position] if model.name != own.name), own)


async def _question(
    claims: Sequence[Finding], author: Answer, result: PanelResult, consultant: Consultant
) -> PreparedQuestion:
    """The claims and the code that their author saw, without its reasoning or the rest of the thread."""
    shorten = result.prepared.path_names.shorten
    listed = [
        {"id": number, "file": shorten(f.file), "line": f.line, "quote": f.quote, "title": f.title, "detail": f.detail}
        for number, f in enumerate(claims, 1)
    ]
    cited = {finding.file for finding in claims}
    cited_first = sorted(author.seen.current(), key=lambda excerpt: excerpt.file not in cited)
    turn = result.prepared.further_turn("Try to refute each claim.", cited_first, claims=json.dumps(listed, indent=1))
    question = replace(result.prepared.question, schema=VERDICT_SCHEMA, read_requests=requested_code, blind=False)
    model = _checker(author, result)
    checker = Panelist(f"{model.name} checking {author.label}", model, Invitation(model.id))
    system = await consultant.system_prompt(*_PROMPTS, project=question.project.folder)
    return PreparedQuestion(question, [checker], Context(), system, turn, result.prepared.part)
