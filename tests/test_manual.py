"""The manual's links lead somewhere, and its commands exist."""

import re
import shlex
from pathlib import Path

import pytest

from cli.app import load_command
from cli.commands import MODULES

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def options_of(command):
    own = {option for parameter in command.params for option in parameter.opts + parameter.secondary_opts}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


@each_page
def test_links_lead_to_a_page_and_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


@each_page
def test_commands_and_their_options_exist(page):
    scripts = [text for language, text in FENCED.findall(page.read_text(encoding="utf-8")) if language == "sh"]
    for line in re.findall(r"(?:^|\| |^exec )confer ([^|>\n]*)", "".join(scripts), re.MULTILINE):
        name, *words = shlex.split(line, comments=True)
        assert name in MODULES, line
        assert {word for word in words if re.match(r"--?[a-z]", word)} <= options_of(load_command(name)), line
