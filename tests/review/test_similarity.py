"""Model-labelled reports of faults on shared lines: those in one group are one fault, and other groups are not."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest

from review.finding import Finding
from review.merging import merge

pytestmark = pytest.mark.quick

LINES = {
    "data = json.load(open(os.path.join(BASE, request.args['name'])))": [
        [
            ("Path traversal", "A name such as ../../secrets reads any file.", "Resolve it and check the prefix."),
            ("Client can read arbitrary files", "The name is joined to BASE unchecked.", "Use safe_join."),
        ],
        [
            ("File handle leak", "The handle from open() is not closed.", "Use a with block."),
            ("File is never closed", "Descriptors pile up under load.", "Wrap it in a context manager."),
        ],
        [
            ("Malformed JSON gives a 500", "JSONDecodeError propagates to the client.", "Catch it and return 400."),
            ("Unhandled JSONDecodeError", "A malformed file crashes the handler.", "Catch the decode error."),
        ],
    ],
    "for i in range(len(items) + 1): total += items[i].price * 1.2": [
        [
            ("Off-by-one", "The loop runs once too often.", "Drop the + 1."),
            ("Reads past the end of the list", "The last pass raises IndexError.", "Iterate directly."),
        ],
        [
            ("Money in floating point", "Totals drift by a cent.", "Use Decimal."),
            ("Rounding errors accumulate", "Binary floats cannot hold 1.2.", "Keep integer cents."),
        ],
    ],
    "if user.token == supplied and user.expires < now:": [
        [
            ("Expiry comparison is inverted", "Only expired tokens pass.", "Use >."),
            (
                "Expired tokens are accepted",
                "The check passes when expires is in the past, and valid tokens fail.",
                "Use > now.",
            ),
        ],
        [
            ("Timing attack on the token", "== returns early.", "Use hmac.compare_digest."),
            ("Comparison is not constant-time", "Response time reveals the prefix.", "Use compare_digest."),
        ],
    ],
    "discount = order.total * coupon.percent": [
        [
            ("Percent is not divided by 100", "A 10% coupon takes ten times the total.", "Divide by 100."),
            (
                "Discount is a hundred times too large",
                "percent holds 10, not 0.1, for a 10% coupon.",
                "Divide percent by 100.",
            ),
        ],
        [("Coupon expiry is ignored", "An outdated coupon still applies.", "Check valid_until first.")],
        [("Shipping is discounted too", "total includes shipping, against the terms.", "Use the subtotal.")],
    ],
    "return a - b": [
        [
            ("Subtracts instead of adding", "add(2, 3) gives -1.", "return a + b"),
            ("Wrong operator", "The function should return the sum.", "Use +."),
        ],
        [("No type annotations", "Callers cannot tell what it takes.", "Annotate it.")],
    ],
}


def cases():
    for code, groups in LINES.items():
        reports = [(number, report) for number, group in enumerate(groups) for report in group]
        for (one_group, one), (other_group, other) in combinations(reports, 2):
            yield pytest.param(code, one, other, one_group == other_group, id=f"{one[0]}|{other[0]}")


def reported(model, code, words, line=7):
    title, detail, fix = words
    return Finding(title, "high", "a.py", line, code, detail, fix, [model], "exact")


@pytest.mark.parametrize(("code", "one", "other", "same"), list(cases()))
def test_reports_on_one_line_merge_only_when_they_are_one_fault(code, one, other, same):
    assert len(merge([[reported("a", code, one)], [reported("b", code, other)]])) == (1 if same else 2)


def test_the_same_mistake_on_two_lines_is_two_findings():
    words = ("SQL injection", "Input reaches the query.", "Use parameters.")
    first = reported("a", 'db.execute(f"DELETE FROM users WHERE id = {id}")', words, 7)
    second = reported("b", 'db.execute(f"DELETE FROM orders WHERE user = {id}")', words, 8)

    assert len(merge([[first], [second]])) == 2


def test_one_fault_cited_at_its_two_ends_is_one_finding():
    built = reported("a", 'query = f"SELECT * FROM t WHERE id = {id}"', ("SQL injection", "", "Use parameters."), 7)
    run = reported("b", "cursor.execute(query)", ("Unsanitised input in SQL", "", "Bind the id."), 8)

    assert [finding.found_by for finding in merge([[built], [run]])] == [["a", "b"]]


@pytest.mark.parametrize("lines_apart", [0, 1, 3])
@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        ("unvalidated_input", ("Negative amounts are accepted", "", ""), ("Any currency is taken on trust", "", "")),
        ("null_value", ("user may be None", "Guests have no account.", ""), ("order may be None", "It expires.", "")),
        ("race", ("Race on the stock count", "`reserve_stock` runs twice.", ""), ("Racy `audit_log.append`", "", "")),
    ],
)
def test_two_faults_of_one_kind_stay_apart(kind, one, other, lines_apart):
    quotes = ("name = user.name", "charge(order.id)") if lines_apart else ("charge(user.name, order.id)",) * 2
    first = replace(reported("a", quotes[0], one), kind=kind)
    second = replace(reported("b", quotes[1], other, 7 + lines_apart), kind=kind)

    assert len(merge([[first], [second]])) == 2


def labelled_pairs(name):
    """Whether each pair of reports at one place is one fault, and whether it is merged."""
    for place in (Path(__file__).parent / name).read_text(encoding="utf-8").split("\n\n")[1:]:
        for pair in combinations((line.split(" | ") for line in place.splitlines()), 2):
            findings = [reported(model, row[2], row[3:], int(row[1])) for model, row in zip("ab", pair, strict=True)]
            yield pair[0][0] == pair[1][0], len(merge([[finding] for finding in findings])) == 1


@pytest.mark.parametrize(
    ("name", "size", "most_missed", "most_wrong"), [("wordings.txt", 150, 9, 0), ("wordings_held_out.txt", 60, 9, 2)]
)
def test_merging_errs_no_more_often_than_the_docs_say(name, size, most_missed, most_wrong):
    pairs = list(labelled_pairs(name))

    assert len(pairs) == size
    assert pairs.count((True, False)) <= most_missed
    assert pairs.count((False, True)) <= most_wrong


@pytest.mark.parametrize("fix", ["Change it.", "Remove this line.", "Fix it."])
def test_a_fix_that_says_little_joins_no_two_places(fix):
    places = [("The total is off by one", 2, "return sum(items) - 1"), ("Card numbers are printed", 6, "print(card)")]
    reports = [
        Finding(title, "high", "cart.py", line, quote, title, fix, [title], "exact") for title, line, quote in places
    ]

    assert len(merge([[report] for report in reports])) == 2
