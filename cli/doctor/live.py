"""`confer doctor --live`: a tiny question and a tiny review for each provider and CLI.

Both are ordinary tool calls, so they meet what a real call would, and count against the budget.
"""

import asyncio
import sys
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import typer

from accounting.spend import dollars
from cli.dispatching import dispatch
from cli.doctor.diagnosis import Diagnosis, Examination
from cli.live import watch
from cli.terminal import note
from conf.settings import Settings
from conversation.caller import Caller
from foundation.errors import ConferError
from foundation.text import counted
from providers.base import CLI_PROVIDER
from providers.catalogue.choice import best, current, kept_local
from providers.registry import Registry
from providers.types import Category, Model
from review.review import Review
from runtime.dispatcher import Dispatcher
from tools.base import Reply

Kind = Literal["question", "review"]

_ANSWER_SECONDS = 300
_FAULTY_CODE = '''def average(numbers):
    """The mean of a list that is not empty."""
    return sum(numbers) / (len(numbers) - 1)
'''
_CALLS: dict[Kind, tuple[str, dict[str, Any]]] = {
    "question": ("chat", {"prompt": "What is six times seven? Answer with the number alone."}),
    "review": ("codereview", {"inline_files": [{"path": "average.py", "content": _FAULTY_CODE}]}),
}
_CATEGORIES: dict[Kind, Category] = {"question": Category.FAST, "review": Category.REASONING}


@dataclass(frozen=True)
class _Trial:
    """One call to make."""

    kind: Kind
    model: Model
    asked_as: str  # the model's id, or the user's own name for it, such as `auto`

    @property
    def name(self) -> str:
        return f"{self.model.id} {self.kind}"

    def call(self, *, dry_run: bool = False) -> tuple[str, dict[str, Any]]:
        """The tool and its arguments. Nothing of the user's is added to the prompt."""
        tool, arguments = _CALLS[self.kind]
        return tool, arguments | {"model": self.asked_as, "auto_context": False, "dry_run": dry_run}


def check_live(settings: Settings, skipped: Collection[str]) -> Examination:
    """Say what the calls may cost, and then make them. `skipped` names the providers that are known not to work."""
    # Neither another model nor the cache may answer, and a silent model must not hold up the rest for an hour.
    changes: dict[str, Any] = {"fallback_models": (), "cache_seconds": 0, "project": None}
    if "answer_seconds" not in settings.model_fields_set:
        changes["answer_seconds"] = _ANSWER_SECONDS
    settings = settings.model_copy(update=changes)
    costs = asyncio.run(dispatch(settings, partial(_estimate, skipped), "consult"))
    if not costs:
        return Examination([Diagnosis("live", "fault", "There is no model to ask.", "Correct the providers first.")])
    _announce(costs)
    if sys.stdin and sys.stdin.isatty():
        typer.confirm("Go on?", default=True, abort=True, err=True)
    return asyncio.run(dispatch(settings, partial(_ask, list(costs)), "consult"))


async def _estimate(skipped: Collection[str], dispatcher: Dispatcher, caller: Caller) -> dict[_Trial, float | None]:
    """The calls to make, each with its likely cost if that is known."""
    services = dispatcher.services
    trials = await _trials(services.models, services.settings.default_model, skipped)
    dry_runs = {trial: await dispatcher.call(*trial.call(dry_run=True), caller) for trial in trials}
    return {trial: reply.get("estimate", {}).get("cost_usd") for trial, reply in dry_runs.items()}


async def _ask(trials: Sequence[_Trial], dispatcher: Dispatcher, caller: Caller) -> Examination:
    """Make the calls in turn, since a local server or a small plan may not take two at once."""
    checks: list[Diagnosis] = []
    for trial in trials:
        started = time.monotonic()
        try:
            reply = await watch(dispatcher, caller, *trial.call())
        except ConferError:  # only an interruption is raised
            stopped = Diagnosis(trial.name, "fault", f"Interrupted after {time.monotonic() - started:.0f} s.")
            return Examination([*checks, stopped], was_interrupted=True)
        checks.append(_diagnose(trial, reply, time.monotonic() - started))
    return Examination(checks)


async def _trials(registry: Registry, default_model: str, skipped: Collection[str]) -> list[_Trial]:
    """The calls for each CLI, and for the models that a call without `model` or with `auto` gets at each provider."""
    defaults: dict[Kind, Model] = {}
    with suppress(ConferError):  # the free checks report it
        defaults = {kind: await registry.resolve(default_model, category) for kind, category in _CATEGORIES.items()}
    trials = []
    for listed in await registry.list_models():
        if listed.provider == CLI_PROVIDER:  # one faulty profile leaves the others usable
            trials += [_Trial(kind, model, model.id) for model in listed.models for kind in _CALLS]
        elif listed.provider not in skipped:
            candidates = kept_local(current(listed.models)) or listed.models
            for kind, category in _CATEGORIES.items():
                if kind in defaults and defaults[kind].provider == listed.provider:
                    trials.append(_Trial(kind, defaults[kind], default_model))
                elif candidates:
                    model = best(candidates, category)
                    trials.append(_Trial(kind, model, model.id))
    return trials


def _announce(costs: Mapping[_Trial, float | None]) -> None:
    note("Confer will ask a one-line question, and for a review of three lines of its own. None of your code is sent.")
    width = max(len(trial.name) for trial in costs)
    for trial, cost in costs.items():
        is_in_plan = trial.model.runs_program and cost == 0
        note(f"  {trial.name:<{width}}  ", "counts against your plan" if is_in_plan else dollars(cost))
    unpriced = list(costs.values()).count(None)
    besides = f", not counting {counted(unpriced, 'call')} at an unknown price" if unpriced else ""
    note((f"That may cost about {dollars(sum(cost or 0 for cost in costs.values()))}{besides}.", "bold"))


def _diagnose(trial: _Trial, reply: Reply, seconds: float) -> Diagnosis:
    """Judge a reply. What the model wrote is left out, since the report may be published."""
    if reply["status"] == "error":
        return Diagnosis(trial.name, "fault", reply["content"])
    usage = reply.get("usage", {})
    figures = (
        f"{seconds:.1f} s, {usage.get('input_tokens', 0):,} tokens in and {usage.get('output_tokens', 0):,} out,"
        f" cost {dollars(usage.get('cost_usd'))}."
    )
    remarks = [figures, *reply.get("warnings", ())]
    review = Review.from_json(reply)
    if reply["status"] == "needs_files" or review.unparsed or review.incomplete:
        return Diagnosis(trial.name, "fault", " ".join(["The answer could not be used.", *remarks]))
    if trial.kind == "question" and "42" not in reply["content"]:
        remarks.append("The answer was wrong.")
    if trial.kind == "review" and all(finding.citation == "missing" for finding in review.findings):
        remarks.append("It quoted no fault, although the code has a plain one.")
    return Diagnosis(trial.name, "warning" if remarks[1:] else "ok", " ".join(remarks))
