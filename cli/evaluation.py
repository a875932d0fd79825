"""An evaluation on the terminal: its progress, its estimate and its report."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from accounting.spend import dollars
from cli.terminal import TextPiece, console, note, say, show_table, warn
from evaluation.planning import OnProgress, Plan
from evaluation.report import CAVEAT, Report
from evaluation.scores import Choice, Score, sum_if_known
from foundation.text import counted

_FIGURES = ("Caught", "95% interval", "Findings/review", "Cost/review", "Time/review")
_GAPS = ("Incomplete", "Failed", "Not asked")


@contextmanager
def progress(*, in_logs: bool) -> Iterator[OnProgress]:
    """Show progress on stderr: a bar on a terminal, and elsewhere a line for each step if `in_logs`."""

    def log(stage: str, done: int, total: int) -> None:
        if in_logs:
            note(f"{stage}: {done} of {total}")

    if not sys.stderr.isatty():
        yield log
        return
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)


def show_cases(plan: Plan) -> None:
    """List each change, its first faulty line and its latest fix."""
    for case in plan.cases:
        place, fix = min(case.faulty), case.fixes[0]
        say((case.change.id[:10], "cyan"), f" {case.change.subject}")
        say((f"  {place.path}:{place.line}, fixed by {fix.id[:10]} {fix.subject}", "dim"))
    say()


def describe_estimate(plan: Plan) -> str:
    """What is left to ask for, and its likely cost."""
    stored = f" {counted(len(plan.done), 'earlier review')} will be reused." if plan.done else ""
    lines = [f"{counted(len(plan.cases), 'case')}, and {counted(len(plan.estimates), 'review')} to ask for.{stored}"]
    for reviewer in plan.reviewers:
        costs = plan.estimates_of(reviewer)
        lines.append(f"  {reviewer.label}: {counted(len(costs), 'review')}, {dollars(sum_if_known(costs))}")
    lines.append(f"Estimate: {dollars(plan.known_usd)}{_unpriced(plan)}. A model that asks for more code costs more.")
    return "\n".join(lines)


def show_report(report: Report) -> None:
    """Print the table, the choice and the caveat; and on stderr, the warnings and the spend."""
    scores = [*report.models, *filter(None, [report.panel])]
    has_gaps = any(any(_gaps(score)) for score in scores)
    headings = (*_FIGURES, *(_GAPS if has_gaps else ()))
    rows = [[*_figures(score), *(map(str, _gaps(score)) if has_gaps else ())] for score in scores]
    show_table(("Model", *headings), rows, right=headings)
    say()
    if report.choice:
        say((f"Cheapest that is not clearly worse than the best: {report.choice.model}.", "bold"))
        say(" ".join(_grounds(report.choice)))
    elif report.panel:
        say("There is no choice to name: that needs two models that reviewed the same cases, and a fault caught.")
    say(CAVEAT)
    for warning in report.warnings:
        warn(warning)
    spent = f"{dollars(report.results.spent_usd)} spent now{_unpriced(report.plan)}"
    note((f"\n{counted(len(report.plan.cases), 'case')} · {spent}", "dim"))


def _unpriced(plan: Plan) -> str:
    return ", plus the models whose price is unknown" if None in plan.estimates.values() else ""


def _figures(score: Score) -> list[TextPiece]:
    if not score.trials:
        return [(score.name, "cyan"), *("–" for _ in _FIGURES)]
    return [
        (score.name, "cyan"),
        f"{len(score.caught)} of {len(score.trials)}",
        f"{score.interval.low:.0%}–{score.interval.high:.0%}",
        f"{score.per_review(score.findings):.1f}",
        dollars(score.per_review(score.cost_usd)),
        f"{score.seconds:.0f} s",
    ]


def _gaps(score: Score) -> tuple[int, int, int]:
    return score.incomplete, score.failed, score.not_asked


def _grounds(choice: Choice) -> Iterator[str]:
    """The sentences that say how far the cases support the choice."""
    cases = counted(choice.cases, "case")
    if choice.model == choice.best:
        yield f"Nothing caught more in {cases}."
    else:
        yield f"In {cases}, it missed {choice.lost} that {choice.best} caught, and caught {choice.won} in return."
        yield f"That is no proof that they are equal: it may miss up to {choice.may_miss:.0%} of faults that way."
    if choice.clearly_worse:
        yield f"Clearly worse: {', '.join(choice.clearly_worse)}."
    else:
        yield "These cases are too few, or the models too alike, to show that any is worse; --cases adds more."
    if choice.not_compared:
        yield f"Too few reviews to be compared: {', '.join(choice.not_compared)}."
    if choice.unpriced:
        yield f"Taken to be the dearest, since the price is unknown: {', '.join(choice.unpriced)}."
