"""A line that had to follow a change is that change's fault, although it was not touched."""

import pytest

from tests.review.test_panel_review import finding, review

PRICES = """LABEL = "unit-price"


def discount(price):
    return price - price * rate


def tax(price):
    return price * 2
"""
CART = """def total(price, row):
    net = discount(price)
    name = row["unit-price"]
    return price - price * rate


def levy(price):
    return tax(price) + 1
"""


def in_cart(line, **more):
    return finding(f"Wrong at line {line}", line, CART.split("\n")[line - 1].strip(), "high", file="cart.py") | more


@pytest.fixture
def edit(repo):
    repo.write("prices.py", PRICES)
    repo.write("cart.py", CART)
    repo.commit()
    return lambda old, new: repo.write("prices.py", PRICES.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "forgotten"),
    [
        ("discount(price)", "discount(price, member)", in_cart(2)),
        ("def discount", "def rebate", in_cart(2)),
        ("unit-price", "net-price", in_cart(3)),
        ("price - price * rate", "round(price - price * rate)", in_cart(4)),
        ("price * 2", "None", in_cart(8, kind="forgotten_edit")),
    ],
    ids=["signature", "name", "string", "copy", "said so"],
)
async def test_a_forgotten_edit_is_not_older_than_the_change(confer, endpoint, repo, edit, old, new, forgotten):
    edit(old, new)
    endpoint.say(review(forgotten, in_cart(7, title="Levies are never refunded")))

    reply = await confer("precommit", path=str(repo), files=["cart.py"])

    labels = {found["line"]: found.get("pre_existing", False) for found in reply["findings"]}
    assert labels == {forgotten["line"]: False, 7: True}


async def test_a_reviewer_who_is_shown_a_caller_is_told_why_it_was_dismissed(confer, endpoint, repo, edit):
    edit("discount(price)", "discount(price, member=None)")
    endpoint.say(review(in_cart(2)), review())
    (found,) = (await confer("precommit", path=str(repo)))["findings"]
    await confer("dismiss", finding_id=found["id"], reason="Guests are no members.", path=str(repo))

    await confer("precommit", path=str(repo))

    assert "Guests are no members." in endpoint.last.question
