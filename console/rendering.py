"""HTML from templates. Whatever a model, a user or a file wrote stays text."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from accounting.spend import cost_of, dollars, summed
from checks.report import CheckReport
from foundation.text import well_formed

_MARKDOWN_CHARS = 200_000  # parsing more would hold up a worker for seconds
_WEB_LINK = re.compile(r"https?://", re.IGNORECASE)


class _SafeMarkdown(MarkdownIt):
    """Markdown without HTML or images, whose links lead only to web pages."""

    def __init__(self) -> None:
        super().__init__("js-default", {"html": False, "breaks": True})
        self.disable("image")  # fetching one would tell its host what the model put in the address

    def validateLink(self, url: str) -> bool:
        return bool(_WEB_LINK.match(url))

    def to_html(self, text: str) -> Markup:
        if len(text) > _MARKDOWN_CHARS:
            return Markup("<pre>{}</pre>").format(text)
        tokens = self.parse(well_formed(text))
        for token in tokens:
            token.attrs.pop("style", None)  # a table's alignment, which the page's policy forbids
            for link in (child for child in token.children or () if child.type == "link_open"):
                link.attrs |= {"rel": "noreferrer nofollow", "title": link.attrs["href"]}
        return Markup(self.renderer.render(tokens, self.options, {}))


def _moment(at: float | str) -> Markup:
    """A time in UTC, which the page's script turns into local time."""
    when = datetime.fromisoformat(at) if isinstance(at, str) else datetime.fromtimestamp(at, UTC)
    return Markup('<time datetime="{}">{}</time>').format(when.isoformat("T", "seconds"), f"{when:%d %b %H:%M} UTC")


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    return f"{seconds:.1f} s" if seconds < 100 else f"{seconds // 60:.0f} min {int(seconds % 60)} s"


def _within(path: str, project: str | None) -> str:
    """A path relative to its project, if it lies inside it."""
    return path[len(project) + 1 :] if project and path.startswith((f"{project}/", f"{project}\\")) else path


class Templates:
    """Renders the console's pages from `templates/`."""

    def __init__(self) -> None:
        loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
        self._environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        self._environment.filters |= {
            "markdown": _SafeMarkdown().to_html,
            "moment": _moment,
            "dollars": dollars,
            "cost": cost_of,
            "summed": summed,
            "duration": _duration,
            "figure": "{:,}".format,
            "within": _within,
            "report_text": lambda report: CheckReport.from_json(report).as_text(),
            "folder_name": lambda path: Path(path).name,
        }

    def render(self, name: str, context: Mapping[str, Any]) -> str:
        return well_formed(self._environment.get_template(f"{name}.html").render(context))
