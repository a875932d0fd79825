"""The manual's links lead somewhere, its commands exist, and its walk-through is true."""

import re
import shlex

import pytest

from cli.app import load_command
from cli.commands import MODULES
from tests.support.clients import ROOT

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


async def test_the_first_review_goes_as_its_page_shows(cli, repo, endpoint):
    blocks = FENCED.findall((ROOT / "docs/first-review.md").read_text(encoding="utf-8"))
    code, mended_line = [text for language, text in blocks if language == "python"]
    review, dismissal, follow_up = [text for language, text in blocks if language == "console"]
    lines = code.splitlines(keepends=True)
    too_much = {
        "file": "refunds.py",
        "quote": lines[1],
        "kind": "wrong_logic",
        "severity": "high",
        "title": "Repeated refunds can exceed the amount paid",
        "detail": "Two refunds of 60 on an order of 100 both pass this check.",
        "fix": "Compare with what remains after earlier refunds.",
    }
    free_order = {
        "file": "refunds.py",
        "quote": lines[7],
        "severity": "medium",
        "title": "Division by zero for a free order",
        "detail": "An order with paid_cents of 0 raises ZeroDivisionError.",
        "fix": "Return 0.0 for such an order.",
    }
    endpoint.say({"summary": "Not ready to commit.", "findings": [too_much | {"line": 2}, free_order | {"line": 8}]})
    endpoint.say({"summary": "Earlier refunds now count.", "findings": [free_order | {"line": 8}]})

    async def run_as_shown(block):
        command, *shown = block.splitlines()
        done = await cli(*shlex.split(command.removeprefix("$ confer")), cwd=repo.path, DEFAULT_MODEL="o3")
        assert (done.code, [line.rstrip() for line in done.out.splitlines()]) == (0, shown)

    repo.write("refunds.py", code)
    await run_as_shown(review)
    await run_as_shown(dismissal)
    repo.write("refunds.py", code.replace(lines[1], mended_line))
    await run_as_shown(follow_up)
