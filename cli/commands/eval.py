"""confer eval: which model, or panel, catches the bugs that this repository has really had."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from accounting.spend import dollars
from cli import options
from cli.dispatching import with_dispatcher
from cli.evaluation import describe_estimate, progress, show_cases, show_report
from cli.exit_codes import Exit, exit_code
from cli.terminal import note, print_json, say, warn
from conversation.caller import Caller
from evaluation.planning import OnProgress, Plan, Request, make_plan
from evaluation.report import Report, case_to_json, estimate_to_json
from evaluation.running import Results, run_plan
from foundation.errors import ConferError, InputError, RefusedError
from runtime.dispatcher import Dispatcher
from runtime.signals import stop_signals
from tools.services import Services

T = TypeVar("T")


def evaluate(
    models: options.ModelsOption = None,
    panel: options.PanelFlag = False,
    cases: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Use at most this many past bugs.")] = 20,
    thinking: options.ThinkingOption = None,
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", min=0, help="Begin no case that may pass this.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ask again for the reviews that are stored.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Spend without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the cases and the cost, and ask nobody.")] = False,
    as_json: options.JsonFlag = False,
) -> None:
    """Replay the review of changes that later had to be fixed, and see which models catch the faults."""
    named = options.model_arguments(models, panel=panel)
    names = named.get("models") or list(named.values())
    request = Request(Path.cwd(), names, "models" in named, cases, thinking, fresh)
    plan = _stoppable(lambda services, caller, show: make_plan(request, services, caller, show), spends=False)
    if dry_run:
        _show_plan(plan, as_json=as_json)
        return
    results = Results(plan.done, 0, None)
    if plan.estimates:
        _get_consent(plan, max_cost, yes=yes)
        results = _stoppable(lambda services, _, show: run_plan(plan, services, max_cost, show), spends=True)
    report = Report.of(plan, results)
    if as_json:
        print_json(report.to_json())
    else:
        show_report(report)
    if results.stopped_by:
        raise typer.Exit(exit_code(results.stopped_by.code))
    raise typer.Exit(Exit.OK if report.is_finished else Exit.FAILED)


def _stoppable(work: Callable[[Services, Caller, OnProgress], Awaitable[T]], *, spends: bool) -> T:
    """Run one phase with its progress shown. A signal to stop lets it record its spend and remove its copies."""

    async def run(dispatcher: Dispatcher, caller: Caller) -> T:
        task = asyncio.current_task()
        assert task
        with suppress(NotImplementedError, RuntimeError):  # Windows has none to catch, nor has a worker thread
            for number in stop_signals():
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        try:
            with progress(in_logs=spends) as show:
                return await work(dispatcher.services, caller, show)
        except asyncio.CancelledError:
            kept = "The finished reviews are kept: run it again, without --fresh, to go on."
            raise ConferError(f"Cancelled. {kept if spends else 'Nothing was spent.'}", code="INTERRUPTED") from None

    return with_dispatcher(run, "consult")


def _show_plan(plan: Plan, *, as_json: bool) -> None:
    if as_json:
        figures = {"status": "complete", "dry_run": True, "cases": len(plan.cases), "estimate": estimate_to_json(plan)}
        print_json(figures | {"warnings": plan.warnings, "changes": [case_to_json(case) for case in plan.cases]})
        return
    show_cases(plan)
    say(describe_estimate(plan))
    for warning in plan.warnings:
        warn(warning)


def _get_consent(plan: Plan, most_usd: float | None, *, yes: bool) -> None:
    """Show the estimate, and return only if it may be spent."""
    note(describe_estimate(plan))
    details = {"cases": len(plan.cases), "estimate": estimate_to_json(plan)}
    if most_usd is not None and None in plan.estimates.values():
        message = "--max-cost cannot limit a model whose price is unknown. Leave out the option, or that model."
        raise RefusedError(message, code="BUDGET_EXCEEDED", **details)
    if most_usd is not None and plan.known_usd > most_usd:
        message = f"The estimate is over --max-cost, {dollars(most_usd)}. Raise it, or use fewer --cases or models."
        raise RefusedError(message, code="BUDGET_EXCEEDED", **details)
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        message = "There is no terminal to ask on, so nothing was spent. To go ahead, add --yes."
        raise InputError(message, code=InputError.code, **details)
    if not typer.confirm("Go ahead?", err=True):
        raise typer.Exit(Exit.REFUSED)


def register(app: typer.Typer) -> None:
    app.command("eval")(evaluate)
