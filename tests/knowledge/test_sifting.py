"""Rules are what a team requires of code: not a user's manual, setup steps or how to take part."""

import pytest

from tests.knowledge.test_design import CART

MANUAL_PAGE = (
    "# Prices\n\nMANUAL: to total the price of your items, you call `total` with them. You get a float back, which you"
    " can show in your own template. A price must be a number. If you would like another currency, you can set one in"
    " your settings, and your items will then be shown in it.\n"
)
CONTRIBUTING = """# Contributing

Thanks for your interest! PROCESS: join us on Matrix to talk about the total price of items.

## Installing

PROCESS: to total the price of items on your machine, you must run this first:

```sh
brew install pricetool
```

## Alternative: an editor's setup

PROCESS: press F1, and pick the volume that has the total price of items.

## Pull requests

1. PROCESS: fork the repository, and open an issue about the price of items.
2. RULE1: a function that totals a price must have tests.
3. PROCESS: wait for a maintainer.

## Money

RULE2: the price of items is in integer cents.
"""


@pytest.fixture
def reviewed(confer, endpoint, repo):
    """What a reviewer of the cart is sent."""

    async def sent():
        await confer("codereview", files=[repo.write("cart.py", CART)], context_tokens=0)
        return endpoint.last.question

    return sent


async def test_a_guide_for_contributors_gives_only_what_it_asks_of_code(reviewed, repo):
    repo.write("CONTRIBUTING.md", CONTRIBUTING)
    repo.write(
        "AGENTS.md", "# Commands\n\nPROCESS: `make total` prices items.\n\n# Items\n\nRULE3: each has a price.\n"
    )

    sent = await reviewed()

    assert all(f"RULE{number}" in sent for number in (1, 2, 3)) and "PROCESS" not in sent


async def test_a_short_guide_and_a_design_keep_rules_that_demand_nothing_in_so_many_words(reviewed, repo):
    repo.write("CONTRIBUTING.md", "# Contributing\n\nRULE1: total price of items in cents.\n")
    design = "# Commands\n\nRULE2: Slack gets the total price of items.\n\n# Setup\n\nPROCESS: total price of items.\n"
    repo.write("ARCHITECTURE.md", design)

    sent = await reviewed()

    assert "RULE1" in sent and "RULE2" in sent and "PROCESS" not in sent


async def test_a_manual_gives_no_rules_but_the_teams_pages_among_it_do(reviewed, repo):
    for number in range(8):
        repo.write(f"docs/page{number}.md", f"{MANUAL_PAGE}Page {number}.\n")
    repo.write("docs/tutorial/cart.md", "# Price\n\nMANUAL: items must have a price.\n")
    repo.write("docs/money.md", "# Price of items\n\nRULE1: a total is in integer cents.\n")
    repo.write("docs/adr/0002-upgrade-totals.md", "# Price of items\n\nRULE2: we round a total once.\n")

    sent = await reviewed()

    assert "RULE1" in sent and "RULE2" in sent and "MANUAL" not in sent


async def test_documents_that_the_project_names_count_whole(reviewed, repo):
    repo.write("docs/tutorial.md", MANUAL_PAGE)
    assert "MANUAL" not in await reviewed()

    repo.write(".confer.toml", '[design]\nglobs = ["docs"]\n')

    assert "MANUAL" in await reviewed()
