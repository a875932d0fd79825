"""A small project to search, and ways to read the answers."""

import re

FILES = {
    "shop/__init__.py": "",
    "shop/pricing.py": '''from shop.money import round_cents

RATES = {"gold": 0.2}


def apply_discount(price, tier):
    """Take a tier's rate off a price."""
    rate = RATES[tier]
    return round_cents(price * (1 - rate))


def shipping_fee(weight):
    return 5 + weight // 2
''',
    "shop/money.py": "def round_cents(amount):\n    return round(amount, 2)\n\n\ndef currency():\n    return 'EUR'\n",
    "shop/checkout.py": """from shop.pricing import apply_discount


def greet(customer):
    return f"Hello {customer}"


def total(basket, tier):
    amounts = [apply_discount(item, tier) for item in basket]
    return sum(amounts)
""",
    "shop/mail.py": "def send_newsletter(address):\n    return connect_smtp().deliver(address)\n",
    "tests/test_pricing.py": """from shop.pricing import apply_discount


def test_gold():
    assert apply_discount(10, "gold") == 8
""",
}


def write_shop(repo):
    return {name: repo.write(name, content) for name, content in FILES.items()}


def spans(reply):
    """What would be sent, as (file, first line, last line)."""
    items = reply.get("items", [])
    return [(item["file"], item["start_line"], item["end_line"]) for item in items if item.get("sent", True)]


def files(reply):
    return list(dict.fromkeys(item["file"] for item in reply.get("items", [])))


def shown(request):
    """The numbered lines that a model was shown, as (path, number, text)."""
    return [
        (path, int(number), text)
        for path, body in re.findall(r'<file path="([^"]+)"[^>]*>\n(.*?)\n</file>', request.question, re.DOTALL)
        for number, _, text in (line.partition("| ") for line in body.split("\n"))
    ]


def filler(count, prefix="step"):
    """Functions of four lines each, the two blank ones included."""
    return "".join(f"def {prefix}_{n}(value):\n    return value + {n}\n\n\n" for n in range(count))
