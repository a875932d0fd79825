"""Printing. Models and files write much of what is shown, so no string is ever read as markup or as an escape."""

import json
import os
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from foundation.text import with_controls_spelled, without_workflow_commands

_UNWRAPPED = 10_000
_READABLE_COLUMNS = 110
_TIME_FORMAT = "%Y-%m-%d %H:%M"

TextPiece = str | tuple[str, str]  # text, or text and its style


def plain(text: object) -> str:
    """The text with whatever a terminal would obey spelled out instead, as `\\x1b`, and nothing that a runner would."""
    spelled = with_controls_spelled(str(text))
    return without_workflow_commands(spelled) if os.environ.get("GITHUB_ACTIONS") else spelled


def styled(*pieces: TextPiece) -> Text:
    """The pieces as one line of safe, styled text."""
    return Text.assemble(*(plain(p) if isinstance(p, str) else (plain(p[0]), p[1]) for p in pieces))


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # instead of exiting with 1


def console(*, stderr: bool = False) -> Console:
    """A rich console, with colour only on a terminal and without NO_COLOR. Lines in a pipe are not wrapped."""
    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=_UNWRAPPED if piped else None)


def say(*pieces: TextPiece) -> None:
    """Print a line of the result, on stdout."""
    console().print(styled(*pieces), soft_wrap=True)


def note(*pieces: TextPiece) -> None:
    """Print a line about the result, on stderr, so that a pipe gets the result alone."""
    console(stderr=True).print(styled(*pieces), soft_wrap=True)


def warn(warning: str) -> None:
    note(("warning: ", "yellow"), warning)


def json_text(value: Any) -> str:
    """The value as JSON. `##[` is written with an escape, since a job's runner obeys it in the middle of a line."""
    return json.dumps(value, indent=2, default=str).replace("##[", "#\\u0023[")


def print_json(value: Any) -> None:
    print(json_text(value))


def markdown(text: str) -> RenderableType:
    """Markdown for rich to print, with nothing of the text hidden."""
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown

    rendered = Markdown("", code_theme="ansi_dark", hyperlinks=False)  # a link's address is shown, not hidden
    # With HTML on, `List<String>` would be taken for a tag and dropped.
    rendered.parsed = MarkdownIt(options_update={"html": False}).enable(["strikethrough", "table"]).parse(plain(text))
    return rendered


def reading_width(screen: Console) -> int:
    return min(screen.width, _READABLE_COLUMNS)


def show_markdown(text: str) -> None:
    """Print Markdown: rendered on a terminal, and as it was written in a pipe."""
    if sys.stdout.isatty():
        screen = console()
        screen.print(markdown(text), width=reading_width(screen))
    else:
        print(plain(text).rstrip("\n"))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[TextPiece]], *, right: Sequence[str] = ()) -> None:
    """Print a table without borders. The columns named in `right` hold figures."""
    table = Table(box=None, header_style="bold", pad_edge=False)
    for heading in headings:
        table.add_column(styled(heading), justify="right" if heading in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(styled, row))
    screen = console()
    for line in screen.render_lines(table, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        screen.print(text)


def local_time(moment: float | None) -> str:
    return time.strftime(_TIME_FORMAT, time.localtime(moment)) if moment else "never"


def utc_time(moment: float) -> str:
    return time.strftime(f"{_TIME_FORMAT} UTC", time.gmtime(moment))


def short_path(path: str | Path) -> str:
    """The path, relative to the working directory if it lies inside it, so that an editor's terminal can open it."""
    file = Path(path)
    here = Path.cwd()
    return str(file.relative_to(here)) if file.is_relative_to(here) else str(path)
