"""Findings on the terminal, each with the lines around it."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rich.padding import Padding
from rich.text import Text

from cli.saving import save_patch
from cli.terminal import console, markdown, plain, reading_width, say, short_path, show_markdown, styled
from conf.settings import load_settings
from foundation.text import counted
from publish.wording import (
    describe_incomplete,
    describe_proof,
    describe_suggestion,
    fenced,
    provenance,
    second_opinions,
)
from review.finding import SEVERITIES, Finding, Proof
from review.follow_up import GoneFinding
from review.review import Review
from workspace.file_access import FileAccess
from workspace.files import gather

_STYLES = {"critical": "bold reverse red", "high": "bold red", "medium": "bold yellow", "low": "bold blue"}
_GONE = {"changed": "its code changed", "unchanged": "but the lines around it are unchanged"}
_AROUND = 2
_LINE_CHARS = 200


def show_review(review: Review) -> None:
    """Print the summary, each finding, the counts, and what was not reviewed."""
    if review.summary:
        show_markdown(review.summary)
    files = _cited_files(review.findings) if review.findings else {}
    for finding in review.findings:
        _show_finding(finding, files.get(finding.file, []))
    for finding in review.set_aside:
        _show_in_brief("SET ASIDE", finding)
    for finding in review.dismissed_findings:
        _show_in_brief("DISMISSED", finding)
    for gone in review.since_last.gone if review.since_last else ():
        _show_gone(gone)
    _show_counts(review)
    if review.incomplete:
        headline, *details = describe_incomplete(review.coverage, short_path)
        say("\n", (headline, "bold red"), *(f"\n  {detail}" for detail in details))


def _show_finding(finding: Finding, lines: list[str]) -> None:
    say("\n", (finding.severity.upper(), _STYLES[finding.severity]), " ", (finding.title, "bold"))
    if finding.file:
        say("  ", (_place(finding), "cyan"))
    for code in _excerpt(finding, lines):
        console().print(code, no_wrap=True, overflow="ellipsis")
    _show_indented(finding.detail)
    _show_indented(finding.fix and f"Fix:{_gap(finding.fix)}{finding.fix}")
    _show_indented(describe_suggestion(finding))
    for opinion in second_opinions(finding, short_path):
        _show_indented(opinion)
    if finding.proof:
        _show_proof(finding.proof)
    say("  ", (" · ".join(provenance(finding)), "dim"))


def _show_proof(proof: Proof) -> None:
    label, sentence = describe_proof(proof)
    is_reproduced = proof.status == "reproduced"
    say("  ", (f"{label}: ", "bold green" if is_reproduced else "yellow"), sentence)
    if not is_reproduced:
        return
    _show_indented(fenced(proof.failure))
    _show_indented(fenced(proof.patch.rstrip("\n")))
    if command := save_patch(proof.patch, load_settings().folders.cache):
        say("  ", f"To take the test and the fix, run in the project's top folder: {command}")


def _show_in_brief(label: str, finding: Finding) -> None:
    say("\n", (f"{label} ", "bold"), f"{finding.severity}: {finding.title}", (f"  {_place(finding)}", "cyan"))
    for paragraph in (finding.detail, *second_opinions(finding, short_path)):
        _show_indented(paragraph)
    say("  ", (" · ".join(provenance(finding)), "dim"))


def _show_gone(gone: GoneFinding) -> None:
    remarks = ["not reported again", _GONE[gone.code]] if gone.code else ["not reported again"]
    say("\n", ("GONE ", "bold green"), gone.title, (f"  {_place(gone)}", "cyan"))
    say("  ", (", ".join(remarks), "dim"), (f" · id {gone.id}" if gone.id else "", "dim"))


def _show_counts(review: Review) -> None:
    counts = Counter(finding.severity for finding in review.findings)
    spread = ", ".join(f"{counts[severity]} {severity}" for severity in SEVERITIES if counts[severity])
    totals = [f"{counted(len(review.findings), 'finding')}: {spread}."] if review.findings else []
    if any(finding.proof for finding in review.findings):
        totals.append(f"{sum(finding.is_reproduced for finding in review.findings)} reproduced by a test.")
    if review.set_aside:
        totals.append(f"{len(review.set_aside)} set aside by the cross-check.")
    if review.dismissed:
        totals.append(f"{review.dismissed} dismissed{'' if review.dismissed_findings else ' (--show-dismissed)'}.")
    if review.filtered_out:
        totals.append(f"{review.filtered_out} less severe not shown.")
    if totals:
        say("\n", (" ".join(totals), "bold"))


def _place(finding: Finding | GoneFinding) -> str:
    return short_path(finding.file) + (f":{finding.line}" if finding.line else "")


def _gap(text: str) -> str:
    return "\n" if text.startswith("```") else " "


def _show_indented(text: str | None) -> None:
    if text and sys.stdout.isatty():
        screen = console()
        screen.print(Padding(markdown(text), (0, 2)), width=reading_width(screen))
    elif text:
        say("\n".join(f"  {line}".rstrip() for line in text.strip().split("\n")))


def _excerpt(finding: Finding, lines: list[str]) -> list[Text]:
    """From the file if it still holds the quote at that line; else the quote alone."""
    quote = finding.quote.strip()
    number = finding.line or 0
    first = "".join(quote.split("\n")[0].split())
    checked = finding.citation != "missing" and 0 < number <= len(lines)
    if not (checked and first in "".join(lines[number - 1].split())):
        return [styled(("       │ ", "dim"), line[:_LINE_CHARS]) for line in quote.splitlines()[: 2 * _AROUND + 1]]
    from rich.syntax import Syntax

    start = max(1, number - _AROUND)
    code = plain("\n".join(line[:_LINE_CHARS] for line in lines[start - 1 : number + _AROUND])).expandtabs(4)
    coloured = Syntax("", Syntax.guess_lexer(finding.file), theme="ansi_dark").highlight(code)
    return [
        styled((f"  > {at:>4} │ ", "bold") if at == number else (f"    {at:>4} │ ", "dim")) + line
        for at, line in enumerate(coloured.split("\n"), start)
    ]


def _cited_files(findings: Sequence[Finding]) -> dict[str, list[str]]:
    """A model chooses the path, so a file is opened only for a checked citation, which means that it was sent.

    The rules for sending apply again, since this output ends up in CI logs.
    """
    access = FileAccess(Path.cwd(), secrets=load_settings().secrets)
    cited = {finding.file for finding in findings if finding.citation != "missing"}
    read = {file: gather([file], access).excerpts for file in cited}
    return {file: excerpts[0].lines for file, excerpts in read.items() if len(excerpts) == 1}
