"""The recipes in the docs, which the tests run as they are printed."""

import re

from tests.support.clients import ROOT


def recipe(start, name="agents.md"):
    """The one code block that starts with this text, on the page of that name."""
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    (block,) = [block for block in re.findall(r"(?s)```\w+\n(.*?)```", page) if block.startswith(start)]
    return block


def publish(checkout, home):
    """Have the user's git fetch the recipes' address from this checkout."""
    addresses = "".join(f"\tinsteadOf = https://github.com/OWNER/confer{ending}\n" for ending in (".git", ""))
    identity = "[user]\n\tname = Test\n\temail = test@example.invalid\n"
    (home / ".gitconfig").write_text(f'[url "{checkout.as_uri()}"]\n{addresses}{identity}', encoding="utf-8")
