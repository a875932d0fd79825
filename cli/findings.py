"""Findings on the terminal, each with the lines around it."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

from rich.padding import Padding
from rich.text import Text

from cli.terminal import console, counted, markdown, plain, reading_width, say, short_path, show_markdown, styled
from conf.settings import load_settings
from review.finding import SEVERITIES
from tools.base import Reply
from workspace.file_access import FileAccess
from workspace.files import gather

Finding = dict[str, Any]

_STYLES = {"critical": "bold reverse red", "high": "bold red", "medium": "bold yellow", "low": "bold blue"}
_CITATIONS = {"exact": "citation checked", "moved": "citation checked, line corrected", "missing": "quote not found"}
_GONE = {"changed": "its code changed", "unchanged": "but the lines around it are unchanged"}
_AROUND = 2
_LINE_CHARS = 200
_UNREVIEWED_LISTED = 20


def show_review(reply: Reply) -> None:
    """The summary, each finding, and the counts."""
    if reply.get("content"):
        show_markdown(str(reply["content"]))
    findings = reply.get("findings", [])
    files = _cited_files(findings) if findings else {}
    for finding in findings:
        _show_finding(finding, files.get(finding.get("file", ""), []))
    for gone in reply.get("since_last", {}).get("gone", []):
        remark = _GONE.get(gone.get("code"))
        say("\n", ("GONE ", "bold green"), gone["title"], (f"  {_place(gone)}", "cyan"))
        say("  ", (", ".join(filter(None, ["not reported again", remark])), "dim"))
    counts = Counter(finding["severity"] for finding in findings)
    spread = ", ".join(f"{counts[severity]} {severity}" for severity in SEVERITIES if counts[severity])
    totals = [f"{counted(len(findings), 'finding')}: {spread}."] if findings else []
    totals += [f"{reply['filtered_out']} less severe not shown."] if reply.get("filtered_out") else []
    if totals:
        say("\n", (" ".join(totals), "bold"))
    if reply.get("incomplete"):
        headline, *details = describe_incomplete(reply)
        say("\n", (headline, "bold red"), *(f"\n  {detail}" for detail in details))


def describe_incomplete(reply: Reply) -> list[str]:
    """Lines that say why a review is incomplete: a headline, then the files that it lacks."""
    reviewed, unreviewed = reply["coverage"]["reviewed"], reply["coverage"]["unreviewed"]
    if not unreviewed:
        return ["The review is incomplete: an answer could not be read as a judgement."]
    count = sum(each.get("count", 1) for each in unreviewed)
    lines = [f"The review is incomplete: {counted(reviewed, 'file')} reviewed, {count} not."]
    lines += [f"{short_path(each['path'])}: {each['reason']}" for each in unreviewed[:_UNREVIEWED_LISTED]]
    if count > _UNREVIEWED_LISTED:
        lines.append(f"and {count - _UNREVIEWED_LISTED} more, which --json lists")
    return lines


def provenance(finding: Finding) -> list[str]:
    facts = [f"found by {', '.join(finding['found_by'])}"] if "found_by" in finding else []
    facts.append(_CITATIONS[finding["citation"]])
    return [*facts, finding["since_last"].replace("_", " ")] if "since_last" in finding else facts


def _show_finding(finding: Finding, lines: list[str]) -> None:
    say("\n", (finding["severity"].upper(), _STYLES[finding["severity"]]), " ", (finding["title"], "bold"))
    if finding.get("file"):
        say("  ", (_place(finding), "cyan"))
    for code in _excerpt(finding, lines):
        console().print(code, no_wrap=True, overflow="ellipsis")
    _show_indented(finding.get("detail"))
    _show_indented(finding.get("fix") and f"Fix:{_gap(finding['fix'])}{finding['fix']}")
    _show_indented("\n\n".join(f"{also['model']} calls it: {also['title']}" for also in finding.get("also", [])))
    if check := finding.get("cross_check"):
        _show_indented(f"Cross-check by {check['model']}: {check['verdict']}. {check['reason']}")
    say("  ", (" · ".join(provenance(finding)), "dim"))


def _place(finding: Finding) -> str:
    return short_path(finding.get("file", "")) + (f":{finding['line']}" if finding.get("line") else "")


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
    quote, number = finding.get("quote", "").strip(), finding.get("line") or 0
    first = "".join(quote.split("\n")[0].split())
    checked = finding["citation"] != "missing" and 0 < number <= len(lines)
    if not (checked and first in "".join(lines[number - 1].split())):
        return [styled(("       │ ", "dim"), line[:_LINE_CHARS]) for line in quote.splitlines()[: 2 * _AROUND + 1]]
    from rich.syntax import Syntax

    start = max(1, number - _AROUND)
    code = plain("\n".join(line[:_LINE_CHARS] for line in lines[start - 1 : number + _AROUND])).expandtabs(4)
    coloured = Syntax("", Syntax.guess_lexer(finding["file"]), theme="ansi_dark").highlight(code)
    return [
        styled((f"  > {at:>4} │ ", "bold") if at == number else (f"    {at:>4} │ ", "dim")) + line
        for at, line in enumerate(coloured.split("\n"), start)
    ]


def _cited_files(findings: list[Finding]) -> dict[str, list[str]]:
    """A model chooses the path, so a file is opened only for a checked citation, which means that it was sent.

    The rules for sending apply again, since this output ends up in CI logs.
    """
    access = FileAccess(Path.cwd(), secrets=load_settings().secrets)
    cited = {finding["file"] for finding in findings if finding["citation"] != "missing"}
    read = {file: gather([file], access).excerpts for file in cited}
    return {file: excerpts[0].lines for file, excerpts in read.items() if len(excerpts) == 1}
