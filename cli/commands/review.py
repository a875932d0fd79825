"""confer review: findings in the uncommitted change, a branch, a pull request, files or a piped diff."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from cli import options
from cli.calls import run_tool
from cli.options import JsonFlag
from cli.piped import PipedInput
from cli.review_output import Format, print_review, review_outcome
from cli.thread_ids import load_threads
from conversation.turns import Turn
from foundation.errors import InputError
from review.coverage import Coverage
from review.defaults import MOST_PROOFS, MOST_USD, PROOF_SEVERITY
from review.finding import SEVERITIES, Severity
from review.review import Review
from tools.base import Reply
from workspace.diffs.parser import file_diffs
from workspace.excerpt import SUBJECT_ORIGINS, Omission
from workspace.file_access import repository_of

_MOST_COMMENTS = 20
_WAIT_OR_CLOSE = "Add - to wait for it; if nothing is piped in, add </dev/null."


class _ToolCall(NamedTuple):
    tool: str
    arguments: dict[str, Any]


def review(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH",
            help="Files, folders, globs or path:10-80; - is piped input. They narrow --base, --staged and --pr.",
        ),
    ] = None,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Review the change since this, or A..B.")] = None,
    staged: Annotated[bool, typer.Option("--staged", help="Review only what is staged.")] = False,
    url: Annotated[str | None, typer.Option("--pr", metavar="URL", help="Review this pull request.")] = None,
    post: Annotated[bool, typer.Option("--post", help="Comment on --pr, or on this CI job's pull request.")] = False,
    max_comments: Annotated[
        int | None, typer.Option(metavar="N", min=0, help=f"The most new inline comments in a run; {_MOST_COMMENTS}.")
    ] = None,
    prompt: Annotated[
        str | None, typer.Option("--prompt", "-p", metavar="TEXT", help="The intent, or what to look for.")
    ] = None,
    models: options.ModelsOption = None,
    panel: options.PanelFlag = False,
    cross_check: Annotated[bool, typer.Option("--cross-check", help="Have lone findings challenged.")] = False,
    prove: options.ProveFlag = False,
    prove_severity: Annotated[
        Severity | None, typer.Option(metavar="LEVEL", help=f"Prove findings of this or worse; {PROOF_SEVERITY}.")
    ] = None,
    max_proofs: Annotated[int | None, typer.Option(metavar="N", help=f"Prove at most so many; {MOST_PROOFS}.")] = None,
    severity: Annotated[Severity, typer.Option(metavar="LEVEL", help="Hide findings below this.")] = "low",
    show_dismissed: Annotated[bool, typer.Option("--show-dismissed", help="Also list dismissed findings.")] = False,
    fail_on: Annotated[
        Severity | None,
        typer.Option(metavar="LEVEL", help="critical, high, medium or low: exit with 1 at such a finding or worse."),
    ] = None,
    max_cost: Annotated[
        float | None,
        typer.Option(metavar="USD", help=f"Refuse an estimate above this, proofs included; {MOST_USD:g}."),
    ] = None,
    form: Annotated[
        Format, typer.Option("--format", metavar="NAME", help="text, json, sarif, markdown or github (annotations).")
    ] = "text",
    thinking: options.ThinkingOption = None,
    context: options.ContextFlag = None,
    thread: options.ContinueOption = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Show the cost, and ask nobody. With --post: ask, and only show the comments."),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Review the uncommitted change, a branch, a pull request, files or a piped diff."""
    if (prove_severity or max_proofs) and not prove:
        raise InputError("--prove-severity and --max-proofs change only what --prove does. Add that.")
    if max_comments is not None and not post:
        raise InputError("--max-comments changes only what --post does. Add that.")
    if staged and base:
        raise InputError("--staged and --base name different changes. Give one of them.")
    form = "json" if as_json and form != "sarif" else form
    files = [path for path in paths or [] if path != "-"]
    dash = "-" in (paths or [])
    root = repository_of(Path.cwd())
    shown = max(severity, fail_on or severity, key=SEVERITIES.index)  # nothing that fails the run is hidden
    wanted = options.consult_arguments([], thinking, context, thread, dry_run)
    wanted |= options.model_arguments(models, panel=panel)
    wanted |= {"prompt": prompt, "cross_check": cross_check, "severity_filter": shown}
    wanted |= {"prove": prove, "prove_severity": prove_severity, "max_proofs": max_proofs}
    wanted |= {"show_dismissed": show_dismissed, "max_cost_usd": max_cost}
    if post or url is not None:
        if base or staged or thread or dash:
            raise InputError("A pull request names its own change. Leave out --base, --staged, --continue and -.")
        from cli.pull_request import review_pull_request  # which loads an HTTP client
        from publish.pull_request.run import Options

        wanted["only"] = [_from_top(path, root) for path in files]
        most = _MOST_COMMENTS if max_comments is None else max_comments
        chosen = Options(arguments=wanted, posts=post, is_dry_run=dry_run, most_threads=most)
        raise typer.Exit(review_pull_request(url, chosen, form, fail_on))
    only = files if base or staged else []
    files = [] if only else files
    stdin = PipedInput()
    piped = stdin.read(wait=dash) if dash or not (base or staged) else ""
    if dash and not piped:
        raise InputError("The piped input is empty, so there is nothing to review.")
    tool, arguments = _subject(piped, base, staged=staged, names_code=bool(files) or dash)
    if thread and tool == "precommit" and not (base or staged):
        tool = _tool_to_continue(thread, needs_present_code=bool(fail_on or not prompt))
    arguments |= wanted | {"files": files}
    if root and not files:  # a commit takes the whole repository, whichever of its folders one is in
        arguments["path"] = str(root)
    if only:
        arguments |= {"path": str(root or Path.cwd()), "only": [_from_top(path, root) for path in only]}
    reply = run_tool(tool, arguments, runs_code=prove)
    if reply.get("code") == "NO_SOURCE_CHANGED":  # a hook must let a new picture or lock file through
        narrowing = {key: reply[key] for key in ("narrowed_to",) if key in reply}
        reply = narrowing | {
            "status": "complete",
            "no_changes": True,
            "warnings": [*reply.get("warnings", []), reply["content"]],
        }
    reply = stdin.with_warnings(reply)
    if stdin.came_late or (stdin.unread and reply.get("no_changes")):
        reply = _with_input_unread(reply)
    remedy = "For unstaged ones, leave out --staged" if staged else "For commits, add --base REF"
    print_review(reply, form, root or Path.cwd(), f"{remedy}; for files, name them.")
    raise typer.Exit(review_outcome(reply, fail_on))


def _from_top(path: str, root: Path | None) -> str:
    """A path that was typed in the working folder, as it is named from the top of the repository."""
    if root is None or not path.strip():
        return path
    place = Path(os.path.normpath(Path.cwd() / path))
    return (place.relative_to(root) if place.is_relative_to(root) else place).as_posix()


def _subject(piped: str, base: str | None, *, staged: bool, names_code: bool) -> _ToolCall:
    """The tool, and the arguments that say what it is to look at."""
    is_diff = bool(file_diffs(piped))
    given: dict[str, Any] = {"inline_files": {"stdin.diff" if is_diff else "stdin": piped}} if piped else {}
    if staged:
        return _ToolCall("precommit", given | {"include_unstaged": False})
    if base:
        return _ToolCall("precommit", given | {"compare_to": base})
    # Hooks pipe in refs or JSON, which must not take the place of the change: other text only joins it.
    return _ToolCall("codereview" if names_code or is_diff else "precommit", given)


def _tool_to_continue(thread: str, *, needs_present_code: bool) -> str:
    """The tool of the thread's last review. A mere question about that review can do with the code that it saw."""
    turns = load_threads([thread], here=True)[0].turns
    last = next((turn for turn in reversed(turns) if turn.tool in ("codereview", "precommit")), None)
    if last and needs_present_code and _was_piped(turns):
        raise InputError("That review was of a piped diff, which Confer cannot read again. Pipe the present one in.")
    return last.tool if last else "precommit"


def _was_piped(turns: Sequence[Turn]) -> bool:
    """Whether the latest code in a thread is a diff that the caller brought."""
    for turn in reversed(turns):
        if turn.tool == "precommit" or turn.data.own_change or (turn.data.options or {}).get("compare_to"):
            return False
        origins = {excerpt.origin for excerpt in turn.excerpts}
        if origins.intersection(SUBJECT_ORIGINS):
            return "diff" in origins
    return False


def _with_input_unread(reply: Reply) -> Reply:
    """The reply of a run whose real subject may be on standard input, which was given up on."""
    if reply.get("no_changes"):
        return InputError(f"Standard input is open but silent, so a diff may be on its way. {_WAIT_OR_CLOSE}").reply()
    given = Review.from_json(reply)
    coverage = given.coverage if given.incomplete else Coverage(reply.get("files", {}).get("sent", 0))
    late = Omission("standard input", f"it came after the review had begun. {_WAIT_OR_CLOSE}")
    coverage = replace(coverage, unreviewed=[*coverage.unreviewed, late])
    return reply | Review(incomplete=True, coverage=coverage).to_json()


def register(app: typer.Typer) -> None:
    app.command(cls=options.ContinuableCommand)(review)
