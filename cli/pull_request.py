"""`confer review` for a pull request: running it, and saying what was posted."""

import sys
from collections.abc import Callable
from contextlib import chdir
from typing import Any

from cli.calls import run_tool
from cli.exit_codes import Exit, exit_code
from cli.review_output import Format, print_annotations, print_review, review_outcome
from cli.terminal import note, say, warn
from conf.settings import load_settings
from foundation.text import counted
from publish.forges.address import Address, find_address
from publish.pull_request.run import Options, Outcome, reviewed
from review.finding import Severity
from tools.base import Reply, Tool


def review_pull_request(url: str | None, options: Options, form: Format, fail_on: Severity | None) -> Exit:
    """Review the pull request at a URL, or else this CI job's. The review is printed, whatever became of posting it."""
    settings = load_settings()
    address = find_address(url, settings.variables)
    shows_annotations = address.in_job and address.forge != "GitLab"
    with reviewed(address, options, settings, _call_precommit, warn) as outcome:
        reply = outcome.reply
        with chdir(outcome.root):
            print_review(reply, form, outcome.root)
            if options.is_dry_run and options.posts and form == "text":
                _show_comments(reply["pull_request"])
        _report_posting(outcome, address, options, form)
    code = review_outcome(reply, fail_on)
    failure = outcome.failure
    if code is not Exit.OK or not failure:
        return code
    if failure.is_forbidden:  # which is usual for a fork's job, and there the annotations do the work
        return Exit.OK if shows_annotations else Exit.REFUSED
    return exit_code(failure.code)


def _call_precommit(arguments: dict[str, Any], variant: Callable[[Tool[Any]], Tool[Any]]) -> Reply:
    return run_tool("precommit", arguments, runs_code=arguments["prove"], variant=variant)


def _show_comments(about: Reply) -> None:
    for comment in about["comments"]:
        say("\n", (f"── Would comment on {comment['file']}:{comment['line']}", "bold cyan"), "\n", comment["body"])
    for url in about["closed"]:
        say("\n", (f"── Would close {url}", "bold cyan"))
    say("\n", ("── The summary would read", "bold cyan"), "\n", about["summary"])


def _report_posting(outcome: Outcome, address: Address, options: Options, form: Format) -> None:
    about = outcome.reply["pull_request"]
    if outcome.failure:
        problem = f"The review could not be posted. {outcome.failure}"
        note(("confer: ", "bold red"), problem)
        if address.forge != "GitLab":
            # A runner reads both streams, and the other formats are for a file.
            stream = sys.stdout if form in ("text", "github") else sys.stderr
            unprinted = {"status": "complete"} if form == "github" else outcome.reply
            print_annotations(unprinted | {"warnings": [problem]}, outcome.root, stream)
    elif about["posted"]:
        closed = f", and closed {counted(len(about['closed']), 'thread')}" if about["closed"] else ""
        note(f"Posted {counted(len(about['comments']), 'new comment')}{closed}. The summary is on {address.url}")
    elif options.posts:
        note("Nothing was posted, since this is a dry run.")
    elif options.is_dry_run:
        note("To ask the models and see the comments without posting them, add --post to --dry-run.")
