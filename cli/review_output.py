"""A review's reply in each of the formats, and as an exit code."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, TextIO

from cli.calls import outcome
from cli.exit_codes import Exit
from cli.findings import show_review
from cli.replies import show_reply
from cli.terminal import note, print_json, say, short_path
from cli.thread_ids import load_threads
from foundation.errors import ConferError
from foundation.text import counted
from publish.annotations import to_annotations
from publish.report import RunFacts, to_report
from publish.sarif import SarifRun, to_sarif
from publish.wording import describe_incomplete
from review.finding import Severity
from review.review import Review
from tools.base import Reply

Format = Literal["text", "json", "sarif", "markdown", "github"]


def print_review(reply: Reply, form: Format, root: Path, if_unchanged: str = "") -> None:
    """Print a reply, with paths from `root`. `if_unchanged` is the advice for when there was nothing to review."""
    if form == "json":
        print_json(reply)
    elif form == "sarif":
        _print_sarif(reply, root)
    elif form == "text" or "estimate" in reply:
        show_reply(reply, partial(_show, if_unchanged=if_unchanged))
    else:
        problem = _problem(reply)
        if form == "markdown":
            print(to_report(Review.from_json(reply), RunFacts.of_reply(reply, root, problem)))
        else:
            print_annotations(reply, root)
        if problem:
            note(("confer: ", "bold red"), " ".join(problem.split()))


def print_annotations(reply: Reply, root: Path, stream: TextIO | None = None) -> None:
    """Print a reply as workflow commands, which a job shows beside the code."""
    for line in to_annotations(Review.from_json(reply), RunFacts.of_reply(reply, root, _problem(reply))):
        print(line, file=stream)


def _problem(reply: Reply) -> str | None:
    """Why the absence of findings proves nothing."""
    if reply["status"] == "error":
        return str(reply["content"])
    if reply["status"] == "needs_files":
        return f"The model could not review without {', '.join(reply['files_needed'])}."
    given = Review.from_json(reply)
    if given.incomplete:
        return "\n".join(describe_incomplete(given.coverage, short_path))
    return "This was a dry run." if reply.get("dry_run") else None


def review_outcome(reply: Reply, fail_on: Severity | None) -> Exit:
    """The exit code for a review, which under --fail-on depends on its findings."""
    if not fail_on:
        return outcome(reply)
    given = Review.from_json(reply)
    failing = sum(finding.reaches(fail_on) for finding in given.findings)
    if failing:
        note(("Failed: ", "bold red"), f"{counted(failing, 'finding')} of {fail_on} severity or worse.")
        return Exit.FOUND
    if given.incomplete and outcome(reply) not in (Exit.CONFIGURATION, Exit.REFUSED):
        note(("Failed: ", "bold red"), "an incomplete review cannot pass.")
        return Exit.FAILED
    return outcome(reply)


def _print_sarif(reply: Reply, root: Path) -> None:
    given = Review.from_json(reply)
    omitted = reply.get("files", {}).get("omitted", [])
    about = SarifRun(
        root,
        problem=_problem(reply),
        warnings=[*reply.get("warnings", []), *(f"Not sent: {each['path']} ({each['reason']})." for each in omitted)],
        reviewed=_reviewed_files(reply["continuation_id"]) if given.findings and "continuation_id" in reply else (),
        properties={key: reply[key] for key in ("continuation_id", "content", "narrowed_to", "usage") if key in reply},
    )
    print_json(to_sarif(given, about))
    if about.problem:
        note(("confer: ", "bold red"), about.problem)


def _reviewed_files(thread: str) -> list[str]:
    """The files that a thread is about, the latest first."""
    with suppress(ConferError):
        turns = load_threads([thread])[0].turns
        return [excerpt.file for turn in reversed(turns) for excerpt in turn.excerpts if excerpt.origin != "report"]
    return []


def _show(reply: Reply, *, if_unchanged: str) -> None:
    if reply.get("no_changes"):
        say(f"No changes to review in any source file. {if_unchanged}".rstrip())
        return
    given = Review.from_json(reply)
    show_review(given)
    if not (given.findings or given.set_aside or given.dismissed or given.filtered_out or _problem(reply)):
        say("\n", ("No findings.", "bold green"))
