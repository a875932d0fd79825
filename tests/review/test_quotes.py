"""Quotes with gaps in them, and the replacement that a finding suggests for its lines."""

import pytest

from tests.review.test_panel_review import finding, review

pytestmark = pytest.mark.quick

STEPS = "".join(f"    step_{number}()\n" for number in range(60))
SOURCE = f"""\
def settle(order, ledger):
    total = order.total()
    if total > 0:
        ledger.debit(total)
    audit(order)
    password = "kT9#vLq2$wXz81mB"
    audit(order)
{STEPS}    return ledger.balance()
"""
FIRST = "total = order.total()"
DEBIT = "ledger.debit(total)"
LAST = "return ledger.balance()"


@pytest.fixture
def checked(confer, endpoint, tmp_path):
    """What becomes of one finding about the file, or about those of its lines."""
    file = tmp_path / "shop.py"
    file.write_text(SOURCE, encoding="utf-8")

    async def check(claimed, ranges=("",)):
        endpoint.say(review(claimed))
        (found,) = (await confer("codereview", files=[f"{file}{lines}" for lines in ranges]))["findings"]
        return found

    return check


MARKERS = [
    *("...", "…", "// ...", "# ...", "[...]", "/* ... */", "(...)", "<!-- ... -->", "-- ...", ". . .", "⋮"),
    *("# ... the rest", "// more steps ...", "... 60 lines ...", "# [snip]", "// 60 lines omitted", "@@ -9 +9 @@", ""),
]


async def test_a_real_quote_with_lines_left_out_is_found(checked):
    quotes = [f"{FIRST}\n    {marker}\n    {end}" for marker in MARKERS for end in (DEBIT, LAST)]
    quotes += [f"2| {FIRST}\n68| {LAST}", f"{FIRST} {DEBIT}", f"{FIRST}  # ...\n{LAST}", f"# ...\n{FIRST}\n# ..."]
    quotes += ["total = order.total(/* ... */)", "total = [...].total()", f"{FIRST}\nledger.debit(...)\naudit(order)"]

    citations = {quote: (await checked(finding("t", 2, quote)))["citation"] for quote in quotes}

    assert citations == dict.fromkeys(quotes, "exact")


async def test_a_quote_joined_across_two_excerpts_is_found(checked):
    found = await checked(finding("t", 30, f"{FIRST}\n{LAST}"), ranges=(":1-4", ":66-68"))

    assert found["citation"] != "missing"


async def test_an_invented_quote_stays_missing_whatever_it_is_joined_to(checked):
    quotes = [f"{FIRST}\n{marker}\nledger.credit(total)" for marker in MARKERS]
    quotes += [f"{LAST}\n...\n{FIRST}", f"{FIRST}\n# checked above\n{DEBIT}", "# ...", "total\nledger\nreturn"]
    quotes += [f"{FIRST}\n...rest\n{DEBIT}x", f"{FIRST}\n{DEBIT}\n{DEBIT}", "if total > 0: return ledger"]

    citations = {quote: (await checked(finding("t", 2, quote)))["citation"] for quote in quotes}

    assert citations == dict.fromkeys(quotes, "missing")


BLOCK = f"if total > 0:\n        {DEBIT}"
BETTER = f"    if total >= 0:\n        {DEBIT}"


@pytest.mark.parametrize(
    ("line", "quote", "suggestion", "kept"),
    [
        (2, FIRST, "    total = order.net()\n", (2, 2, "    total = order.net()")),
        (40, FIRST, "total = order.net()", (2, 2, "    total = order.net()")),
        (4, BLOCK, BETTER, (3, 4, BETTER)),
        (3, BLOCK, BETTER.strip(), (3, 4, BETTER)),
        (3, BLOCK, f"```python\nif total >= 0:\n    {DEBIT}\n```", (3, 4, BETTER)),
        (4, DEBIT, f"4|     {DEBIT}", (4, 4, f"    {DEBIT}")),
        (7, "audit(order)", "    audit(ledger)", (7, 7, "    audit(ledger)")),
    ],
)
async def test_a_suggestion_that_applies_is_kept_with_its_lines(checked, line, quote, suggestion, kept):
    found = await checked(finding("t", line, quote, fix="Mend it.") | {"suggestion": suggestion})

    assert (found["line"], found["end_line"], found["suggestion"], found["fix"]) == (*kept, "Mend it.")


@pytest.mark.parametrize(
    ("line", "quote", "suggestion"),
    [
        (2, "total = invented()", "    total = 0"),
        (2, "order.total()", "order.net()"),
        (2, f"{FIRST}\n...\n{DEBIT}", "    total = 0"),
        (2, f"{FIRST}\n{DEBIT}", "    total = 0"),
        (2, FIRST, FIRST),
        (2, FIRST, "N/A"),
        (3, BLOCK, "    if total >= 0:\n        # ... as before"),
        (30, "audit(order)", "    audit(ledger)"),  # it could be either of two lines
        (6, 'password = "[REDACTED]"', '    secret = "[REDACTED]"'),
        (2, FIRST, '    total = "[REDACTED: a new value]"'),
    ],
)
async def test_a_suggestion_that_does_not_apply_is_dropped(checked, line, quote, suggestion):
    found = await checked(finding("t", line, quote, fix="Mend it.") | {"suggestion": suggestion})

    assert (found["fix"], found.keys() & {"suggestion", "end_line", "detail"}) == ("Mend it.", set())


@pytest.mark.parametrize(
    "words", ["Use the net total.", "Call `order.net()` instead", "use the net total here", "Subtract refunds first"]
)
async def test_advice_in_words_is_still_the_fix(checked, words):
    found = await checked({"file": "shop.py", "line": 2, "quote": FIRST, "severity": "low", "suggestion": words})

    assert (found["fix"], "suggestion" in found) == (words, False)


async def test_no_suggestion_replaces_a_line_that_the_change_removes(confer, endpoint, repo):
    repo.write("shop.py", SOURCE)
    repo.commit()
    repo.write("shop.py", SOURCE.replace(f"    {FIRST}\n", ""))
    endpoint.say(review(finding("t", 2, FIRST, fix="Mend it.") | {"suggestion": "    total = 0"}))

    (found,) = (await confer("precommit", path=str(repo)))["findings"]

    assert (found["citation"], "suggestion" in found) == ("exact", False)
