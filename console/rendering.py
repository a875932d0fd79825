"""HTML from templates. Whatever a model, a user or a file wrote stays text."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from accounting.spend import cost_of, dollars, summed
from checks.report import CheckReport
from console.answers import readable
from console.form import in_form_words
from console.prose import prose_to_html
from foundation.text import counted, well_formed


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
            "prose": prose_to_html,
            "readable": readable,
            "in_form_words": in_form_words,
            "counted": counted,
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
