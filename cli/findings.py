"""Findings on the terminal, each with the lines around it."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

from rich.padding import Padding
from rich.text import Text

from cli.terminal import console, counted, markdown, plain, reading_width, say, short_path, styled
from conf import limits
from conf.redaction import redact
from conf.text import decode

Finding = dict[str, Any]

SEVERITIES: Final = ("critical", "high", "medium", "low")
_STYLES = {"critical": "bold reverse red", "high": "bold red", "medium": "bold yellow", "low": "bold blue"}
_CITATIONS = {"exact": "citation checked", "moved": "citation checked, line corrected", "missing": "quote not found"}
_AROUND = 2
_LINE_CHARS = 200


def show_findings(findings: Sequence[Finding]) -> None:
    for finding in findings:
        severity = finding["severity"]
        say("\n", (severity.upper(), _STYLES.get(severity, "bold")), " ", (finding["title"], "bold"))
        if finding.get("file"):
            line = f":{finding['line']}" if finding.get("line") else ""
            say("  ", (f"{short_path(finding['file'])}{line}", "cyan"))
        for code in _excerpt(finding):
            console().print(code, no_wrap=True, overflow="ellipsis")
        _show_indented(finding.get("detail", ""))
        _show_indented(finding.get("fix") and f"Fix:{_gap(finding['fix'])}{finding['fix']}")
        say("  ", (" · ".join(provenance(finding)), "dim"))
    counts = Counter(finding["severity"] for finding in findings)
    spread = ", ".join(f"{counts[severity]} {severity}" for severity in SEVERITIES if counts[severity])
    say("\n", (f"{counted(len(findings), 'finding')}: {spread}", "bold") if findings else ("No findings.", "green"))


def provenance(finding: Finding) -> list[str]:
    facts = [f"found by {', '.join(finding['found_by'])}" if finding.get("found_by") else ""]
    facts += [_CITATIONS.get(finding.get("citation", ""), ""), finding.get("since_last", "").replace("_", " ")]
    if check := finding.get("cross_check"):
        facts.append(f"cross-check: {', '.join(map(str, check.values())) if isinstance(check, dict) else check}")
    return [fact for fact in facts if fact]


def _gap(text: str) -> str:
    return "\n" if text.startswith("```") else " "


def _show_indented(text: str | None) -> None:
    if text and sys.stdout.isatty():
        screen = console()
        screen.print(Padding(markdown(text), (0, 2)), width=reading_width(screen))
    elif text:
        say("\n".join(f"  {line}".rstrip() for line in text.strip().split("\n")))


def _excerpt(finding: Finding) -> list[Text]:
    """From the file if it still holds the quote at that line; else the quote alone.

    A model chooses the path, so a file is opened only for a checked citation, which means that it was sent.
    """
    quote, number = finding.get("quote", "").strip(), finding.get("line") or 0
    lines = _lines(Path(finding["file"])) if finding.get("citation") in ("exact", "moved") else []
    first = "".join(quote.split("\n")[0].split())
    if not (0 < number <= len(lines) and first in "".join(lines[number - 1].split())):
        return [styled(("       │ ", "dim"), line[:_LINE_CHARS]) for line in quote.splitlines()[: 2 * _AROUND + 1]]
    from rich.syntax import Syntax

    start = max(1, number - _AROUND)
    code = plain("\n".join(line[:_LINE_CHARS] for line in lines[start - 1 : number + _AROUND])).expandtabs(4)
    coloured = Syntax("", Syntax.guess_lexer(finding["file"]), theme="ansi_dark").highlight(code)
    return [
        styled((f"  > {at:>4} │ ", "bold") if at == number else (f"    {at:>4} │ ", "dim")) + line
        for at, line in enumerate(coloured.split("\n"), start)
    ]


def _lines(file: Path) -> list[str]:
    """With secrets masked, since this output ends up in CI logs."""
    try:
        readable = file.is_absolute() and file.is_file() and file.stat().st_size <= limits.FILE_BYTES
        text = decode(file.read_bytes()) if readable else None
    except OSError:
        return []
    return redact(text or "", ())[0].removesuffix("\n").split("\n")
