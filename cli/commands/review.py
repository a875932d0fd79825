"""confer review: findings in the uncommitted change, a branch, files or a piped diff."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cli import options
from cli.calls import outcome, run_tool
from cli.findings import describe_incomplete, show_review
from cli.piped import PipedInput
from cli.replies import show_reply
from cli.runtime import Exit, JsonFlag, print_json
from cli.terminal import counted, note, say, warn
from cli.thread_ids import load_threads
from conversation.turns import Turn
from foundation.errors import ConferError, InputError
from publish.sarif import to_sarif
from review.finding import SEVERITIES
from tools.base import Reply
from workspace.diffs.parser import file_diffs
from workspace.file_access import repository_of

Severity = Literal["critical", "high", "medium", "low"]


def review(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH", help="Files, folders, globs or path:10-80; - is piped input."),
    ] = None,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Review the change since this, or A..B.")] = None,
    staged: Annotated[bool, typer.Option("--staged", help="Review only what is staged.")] = False,
    prompt: Annotated[
        str | None, typer.Option("--prompt", "-p", metavar="TEXT", help="The intent, or what to look for.")
    ] = None,
    models: options.Models = None,
    panel: options.Panel = False,
    cross_check: Annotated[bool, typer.Option("--cross-check", help="Have lone findings challenged.")] = False,
    severity: Annotated[Severity, typer.Option(metavar="LEVEL", help="Hide findings below this.")] = "low",
    fail_on: Annotated[
        Severity | None,
        typer.Option(metavar="LEVEL", help="critical, high, medium or low: exit with 1 at such a finding or worse."),
    ] = None,
    form: Annotated[
        Literal["text", "json", "sarif"], typer.Option("--format", metavar="NAME", help="text, json or sarif.")
    ] = "text",
    thinking: options.Thinking = None,
    context: options.Context = None,
    thread: options.Continue = None,
    dry_run: options.DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Review the uncommitted change, a branch, files or a piped diff."""
    if staged and base:
        raise InputError("--staged and --base name different changes. Give one of them.")
    files = [path for path in paths or [] if path != "-"]
    if files and (base or staged):
        warn("The whole change is reviewed: the files that you name are added to it, and do not narrow it.")
    stdin = PipedInput()
    needs_current = bool(fail_on or not prompt)  # a mere question about the last review can do with its code
    tool, subject = _subject(
        files, base, thread, stdin, staged=staged, dash="-" in (paths or []), needs_current=needs_current
    )
    arguments = subject | options.shared(files, thinking, context, thread, dry_run) | options.seats(models, panel=panel)
    root = repository_of(Path.cwd())
    shown = max(severity, fail_on or severity, key=SEVERITIES.index)  # nothing that fails the run is hidden
    if root and not files:  # a commit takes the whole repository, whichever of its folders one is in
        arguments["path"] = str(root)
    reply = run_tool(tool, arguments | {"prompt": prompt, "cross_check": cross_check, "severity_filter": shown})
    if reply.get("code") == "NO_SOURCE_CHANGED":  # a hook must let a new picture or lock file through
        reply = {"status": "complete", "no_changes": True, "warnings": [reply["content"]]}
    if stdin.came_late or (stdin.unread and reply.get("no_changes")):
        reply = _with_input_unread(reply)
    problem = _problem(reply)
    if form == "sarif":
        print_json(to_sarif(reply, root or Path.cwd(), problem, _reviewed_files(reply)))
        if problem:
            note(("confer: ", "bold red"), problem)
    elif as_json or form == "json":
        print_json(reply)
    else:
        show_reply(reply, partial(_show, staged=staged))
    raise typer.Exit(_gate(reply, fail_on) if fail_on else outcome(reply))


def _subject(
    files: list[str],
    base: str | None,
    thread: str | None,
    stdin: PipedInput,
    *,
    staged: bool,
    dash: bool,
    needs_current: bool,
) -> tuple[str, dict[str, Any]]:
    """The tool, and the arguments that say what it is to look at."""
    piped = stdin.read(wait=dash) if dash or not (base or staged) else ""
    if dash and not piped:
        raise InputError("The piped input is empty, so there is nothing to review.")
    is_diff = bool(file_diffs(piped))
    given: dict[str, Any] = {"inline_files": {"stdin.diff" if is_diff else "stdin": piped}} if piped else {}
    if staged:
        return "precommit", given | {"include_unstaged": False}
    if base:
        return "precommit", given | {"compare_to": base}
    if files or dash or is_diff:
        return "codereview", given
    turns = load_threads([thread], here=True)[0].turns if thread else []
    last = next((turn for turn in reversed(turns) if turn.tool in ("codereview", "precommit")), None)
    if last and needs_current and _was_piped(turns):
        raise InputError("That review was of a piped diff, which Confer cannot read again. Pipe the present one in.")
    # Hooks pipe in refs or JSON, which must not take the place of the change: other text only joins it.
    return last.tool if last else "precommit", given


def _was_piped(turns: list[Turn]) -> bool:
    """Whether the latest code in a thread is a diff that the caller brought."""
    for turn in reversed(turns):
        origins = {excerpt.origin for excerpt in turn.excerpts}
        if turn.tool == "precommit" or turn.data.get("own_change") or turn.data.get("options", {}).get("compare_to"):
            return False
        if origins & {"named", "inline", "diff"}:
            return "diff" in origins
    return False


def _with_input_unread(reply: Reply) -> Reply:
    """The reply of a run whose real subject may be on standard input, which was given up on."""
    remedy = "Add - to wait for it; if nothing is piped in, add </dev/null."
    if reply.get("no_changes"):
        return InputError(f"Standard input is open but silent, so a diff may be on its way. {remedy}").reply()
    coverage = reply.get("coverage", {"reviewed": reply.get("files", {}).get("sent", 0), "unreviewed": []})
    late = {"path": "standard input", "reason": f"it came after the review had begun. {remedy}"}
    return reply | {"incomplete": True, "coverage": coverage | {"unreviewed": [*coverage["unreviewed"], late]}}


def _reviewed_files(reply: Reply) -> list[str]:
    """The files that the review was about."""
    needs_anchor = reply.get("findings") and "continuation_id" in reply
    with suppress(ConferError):
        turns = load_threads([reply["continuation_id"]])[0].turns if needs_anchor else []
        return [excerpt.file for turn in reversed(turns) for excerpt in turn.excerpts if excerpt.origin != "report"]
    return []


def _problem(reply: Reply) -> str | None:
    """Why the absence of findings proves nothing."""
    if reply["status"] == "error":
        return str(reply["content"])
    if reply["status"] == "needs_files":
        return f"The model could not review without {', '.join(reply['files_needed'])}."
    if reply.get("incomplete"):
        return "\n".join(describe_incomplete(reply))
    return "This was a dry run." if reply.get("dry_run") else None


def _gate(reply: Reply, fail_on: Severity) -> Exit:
    """The exit code under --fail-on."""
    failing = SEVERITIES[: SEVERITIES.index(fail_on) + 1]
    if count := sum(finding["severity"] in failing for finding in reply.get("findings", [])):
        note(("Failed: ", "bold red"), f"{counted(count, 'finding')} of {fail_on} severity or worse.")
        return Exit.FOUND
    if reply.get("incomplete") and outcome(reply) not in (Exit.CONFIGURATION, Exit.REFUSED):
        note(("Failed: ", "bold red"), "an incomplete review cannot pass.")
        return Exit.FAILED
    return outcome(reply)


def _show(reply: Reply, *, staged: bool) -> None:
    if reply.get("no_changes"):
        remedy = "For unstaged ones, leave out --staged" if staged else "For commits, add --base REF"
        say(f"No changes to review in any source file. {remedy}; for files, name them.")
        return
    show_review(reply)
    if not (reply.get("findings") or reply.get("filtered_out") or _problem(reply)):
        say("\n", ("No findings.", "bold green"))


def register(app: typer.Typer) -> None:
    app.command(cls=options.Continuable)(review)
