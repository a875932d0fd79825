"""A panel's answers as one list of checked findings."""

import asyncio
import json
from collections import Counter
from pathlib import Path

import pytest

from tests.support.endpoint import Say

pytestmark = pytest.mark.quick

SOURCE = """\
import sqlite3


def total(db, user):
    row = db.execute(f"SELECT sum FROM orders WHERE user = '{user}'").fetchone()[0]
    return row


def average(numbers):
    return sum(numbers) / len(numbers)
"""
QUERY = SOURCE.split("\n")[4].strip()
DIVISION = "return sum(numbers) / len(numbers)"


def finding(title, line=10, quote=DIVISION, severity="high", file="shop.py", detail="", fix=""):
    return {
        "file": file,
        "line": line,
        "quote": quote,
        "severity": severity,
        "title": title,
        "detail": detail,
        "fix": fix,
    }


def review(*findings, summary="Looked."):
    return {"summary": summary, "findings": list(findings)}


@pytest.fixture
def shop(tmp_path):
    file = tmp_path / "shop.py"
    file.write_text(SOURCE, encoding="utf-8")
    return file


async def test_one_fault_in_different_words_merges_and_two_faults_on_a_line_stay_apart(confer, endpoint, shop):
    endpoint.say(review(finding("SQL injection", 5, QUERY, "critical"), finding("ZeroDivisionError")), model="alpha")
    endpoint.say(review(finding("User input is interpolated into the query", 5, QUERY)), model="beta")
    endpoint.say(review(finding("fetchone() may return None", 5, QUERY)), model="gamma")

    reply = await confer("codereview", files=[str(shop)], models=["alpha", "beta", "gamma"])

    assert [(f["title"], f["severity"], f["found_by"]) for f in reply["findings"]] == [
        ("SQL injection", "critical", ["alpha", "beta"]),
        ("fetchone() may return None", "high", ["gamma"]),
        ("ZeroDivisionError", "high", ["alpha"]),
    ]
    assert reply["findings"][0]["also"] == [{"model": "beta", "title": "User input is interpolated into the query"}]
    assert {f["file"] for f in reply["findings"]} == {str(shop)}


async def test_a_merged_report_keeps_whatever_it_alone_says(confer, endpoint, shop):
    fullest = finding("Division by zero", detail="An empty list has a length of zero, and raises.", fix="Return 0.")
    endpoint.say(review(fullest), model="alpha")
    endpoint.say(review(fullest | {"detail": "So does a tuple.", "fix": "Raise."}), model="beta")
    endpoint.say(review(fullest | {"title": "ZeroDivisionError"}), model="gamma")

    (found,) = (await confer("codereview", files=[str(shop)], models=["alpha", "beta", "gamma"]))["findings"]

    assert found["also"] == [
        {"model": "beta", "title": "Division by zero", "detail": "So does a tuple.", "fix": "Raise."},
        {"model": "gamma", "title": "ZeroDivisionError"},
    ]


async def test_agreement_orders_findings_of_equal_severity(confer, endpoint, shop):
    endpoint.say(review(finding("SQL injection", 5, QUERY), finding("Division by zero")), model="alpha")
    endpoint.say(review(finding("Crashes on an empty list")), model="beta")

    reply = await confer("codereview", files=[str(shop)], models=["alpha", "beta"])

    assert [(f["line"], len(f["found_by"])) for f in reply["findings"]] == [(10, 2), (5, 1)]


async def test_members_work_at_once_and_see_no_other_answer(confer, endpoint, shop):
    gate = asyncio.Event()
    endpoint.default = Say(json.dumps(review(summary="A private opinion.")), gate=gate)
    call = asyncio.create_task(confer("debug", prompt="Why?", files=[str(shop)], models=["alpha", "beta", "gamma"]))

    requests = await endpoint.arrivals(3)
    gate.set()
    await call

    assert len({request.text for request in requests}) == 1


@pytest.mark.parametrize(
    ("claimed", "citation", "line"),
    [
        (finding("t"), "exact", 10),
        (finding("t", 3), "moved", 10),
        (finding("t", 9999), "moved", 10),
        (finding("t", "10-11", "`return sum(numbers)/len(numbers)`"), "exact", 10),
        (finding("t", 10, f"10|     {DIVISION}"), "exact", 10),
        (finding("t", 10, f"def average(numbers):\n  {DIVISION}"), "exact", 10),
        (finding("t", 5, "row = db.execute(...).fetchone()[0]"), "exact", 5),
        (finding("t", None, file="src/shop.py:10"), "exact", 10),
        (finding("t", file="invented.py"), "moved", 10),
        (finding("t", 10, "return sum(numbers) // count"), "missing", 10),
        (finding("t", 10, ""), "missing", 10),
    ],
)
async def test_a_citation_is_checked(confer, endpoint, shop, claimed, citation, line):
    endpoint.say(review(claimed))

    (found,) = (await confer("codereview", files=[str(shop)]))["findings"]

    assert (found["citation"], found["line"], found["file"]) == (citation, line, str(shop))


async def test_citations_are_checked_against_what_was_sent_not_the_disk(confer, endpoint, shop):
    def edit_then_answer(_):
        shop.write_text("# rewritten meanwhile\n", encoding="utf-8")
        return review(finding("Seen"), finding("Never sent", 5, QUERY, "critical"))

    endpoint.say(edit_then_answer)

    reply = await confer("codereview", files=[f"{shop}:9-10"])

    assert [(f["title"], f["citation"]) for f in reply["findings"]] == [("Seen", "exact"), ("Never sent", "missing")]


async def test_severity_filter_hides_and_counts(confer, endpoint, shop):
    endpoint.say(review(finding("Bad"), finding("Meh", 5, QUERY, "nit")))

    reply = await confer("codereview", files=[str(shop)], severity_filter="high")

    assert ([f["title"] for f in reply["findings"]], reply["filtered_out"]) == (["Bad"], 1)


@pytest.mark.parametrize(
    "wrap",
    [
        "Here you are:\n```json\n%s\n```\nHope that helps.",
        '<think>maybe {"findings": []}</think>%s Hope that helps.',
        'Given {"a": 1}, I say %s Hope that helps.',
    ],
)
async def test_prose_around_the_json_is_kept(confer, endpoint, shop, wrap):
    endpoint.say(wrap % json.dumps(review(finding("Found") | {"cwe": "CWE-369"}) | {"praise": "Tidy."}))

    reply = await confer("codereview", files=[str(shop)])

    assert (reply["findings"][0]["detail"], "unparsed" in reply) == ("cwe: CWE-369", False)
    assert all(said in reply["content"] for said in ("Looked.", "Tidy.", "Hope that helps."))


async def test_common_json_slips_are_mended(confer, endpoint, shop):
    endpoint.say(r'{"findings": [{"title": "Use \d+, ]", "severity": "Major", "line": 10,},],}')

    (found,) = (await confer("codereview", files=[str(shop)]))["findings"]

    assert (found["title"], found["severity"]) == (r"Use \d+, ]", "high")


@pytest.mark.parametrize(
    "answer",
    [
        "{'summary': 'Looked.', 'findings': [{'title': 'Found', 'severity': 'high'}]}",
        '{"summary": "Looked.", "findings": [{"title": "Found", "quote": "f("x")", "severity": "high"}]}',
        '{"summary": "Looked."\n"findings": [{"title": "Found", severity: "high"}]}',
    ],
)
async def test_other_quotes_and_missing_commas_are_mended(confer, endpoint, shop, answer):
    endpoint.say(answer)

    reply = await confer("codereview", files=[str(shop)])

    assert [(f["title"], f["severity"]) for f in reply["findings"]] == [("Found", "high")]
    assert "incomplete" not in reply


async def test_a_repair_that_loses_words_is_not_a_whole_review(confer, endpoint, shop):
    endpoint.say('{"summary": "s", "findings": [{"title": "Grave", "severity": "high"},], "findings": [],}')

    reply = await confer("codereview", files=[str(shop)])

    assert reply.get("findings") or (reply["incomplete"] and "Grave" in reply["content"])


async def test_a_cut_off_review_keeps_its_whole_findings_and_says_so(confer, endpoint, shop):
    text = json.dumps(review(finding("Whole"), finding("Half", detail="and then the")))[:-20]
    endpoint.say(Say(text, finish="length"))

    reply = await confer("codereview", files=[str(shop)])

    assert "Whole" in [f["title"] for f in reply["findings"]]
    assert (reply["content"], reply["unparsed"]) == (text, True)


async def test_an_essay_is_passed_on_and_does_not_pass_for_a_clean_review(confer, endpoint, shop):
    endpoint.say("It divides by zero.")

    reply = await confer("codereview", files=[str(shop)])

    assert (reply["content"], reply["unparsed"], "findings" in reply) == ("It divides by zero.", True, False)


async def test_a_failed_member_is_named_and_the_rest_count(confer, endpoint, shop):
    endpoint.say(Say(status=400), model="beta")
    endpoint.default = Say(json.dumps(review(finding("Division by zero"))))

    reply = await confer("codereview", files=[str(shop)], models=["alpha", "beta"])

    assert reply["findings"][0]["found_by"] == ["alpha"]
    assert any(warning.startswith("beta failed") for warning in reply["warnings"])


async def test_blind_withholds_the_callers_findings_on_earlier_turns_too(confer, endpoint, shop):
    first = await confer("codereview", files=[str(shop)], findings="my-first-hunch", confidence="almost_certain")
    assert "my-first-hunch" in endpoint.last.text
    assert "almost" not in endpoint.last.question

    await confer("codereview", findings="my-second-hunch", blind=True, continuation_id=first["continuation_id"])

    assert "hunch" not in endpoint.last.text


async def test_a_follow_up_says_what_is_gone_still_there_and_new(confer, endpoint, shop):
    endpoint.say(review(finding("Division by zero"), finding("SQL injection", 5, QUERY)))
    first = await confer("codereview", files=[str(shop)])
    shop.write_text("import os\n" * 40 + SOURCE.replace(QUERY, "row = lookup(db, user)"), encoding="utf-8")
    endpoint.say(review(finding("Fails on an empty list", 50), finding("Unused import", 1, "import os", "low")))

    reply = await confer("codereview", continuation_id=first["continuation_id"])

    assert [(f["line"], f["citation"], f["since_last"]) for f in reply["findings"]] == [
        (50, "exact", "still_there"),
        (1, "exact", "new"),
    ]
    (gone,) = reply["since_last"]["gone"]
    assert (gone["title"], gone["code"]) == ("SQL injection", "changed")


async def test_an_unreadable_follow_up_does_not_call_findings_gone(confer, endpoint, shop):
    endpoint.say(review(finding("Division by zero")), "Hmm.", review())
    thread = (await confer("codereview", files=[str(shop)]))["continuation_id"]

    assert "since_last" not in await confer("codereview", continuation_id=thread)
    assert (await confer("codereview", continuation_id=thread))["since_last"]["gone"][0]["code"] == "unchanged"


@pytest.mark.parametrize("header", ["diff --git a/{0} b/{0}\n", ""])
async def test_a_diff_that_is_brought_cites_the_real_file_and_keeps_secrets_home(confer, endpoint, repo, header):
    section = header + "--- a/{0}\n+++ b/{0}\n@@ -40,3 +40,3 @@\n before\n-{1}\n+{2}\n after\n"
    diff = section.format("shop.py", "check(user)", DIVISION) + section.format(".env", "KEY=HIDDEN", "KEY=HIDDEN2")
    endpoint.say(review(finding("Division by zero", 6), finding("The check was removed", 41, "-check(user)", "low")))

    reply = await confer("codereview", inline_files={"change.diff": diff}, path=str(repo))

    assert [(f["file"], f["line"], f["citation"]) for f in reply["findings"]] == [
        (f"{repo}/shop.py", 41, "moved"),
        (f"{repo}/shop.py", 41, "exact"),
    ]
    assert "HIDDEN" not in endpoint.last.text
    assert reply["files"]["omitted"] == [{"path": f"{repo}/.env", "reason": "credential file"}]


async def test_a_picked_kind_joins_reports_with_few_words_in_common_but_not_with_none(confer, endpoint, shop):
    reports = {
        "alpha": finding("Blows up for a new customer", detail="They have no orders yet, so the page fails."),
        "beta": finding("Nothing to take the mean of", detail="The page is first shown before any orders."),
        "gamma": finding("A spent generator has no length", detail="Pass a list.", fix="Wrap it in list()."),
    }
    for model, report in reports.items():
        endpoint.say(review(report | {"kind": "empty_or_zero"}), model=model)

    reply = await confer("codereview", files=[str(shop)], models=["alpha", "beta", "gamma"])

    assert [found["found_by"] for found in reply["findings"]] == [["alpha", "beta"], ["gamma"]]
    asked = endpoint.last.body["response_format"]["json_schema"]["schema"]["properties"]["findings"]["items"]
    assert all(kind in endpoint.last.system for kind in asked["properties"]["kind"]["enum"])


async def test_two_whole_reviews_in_opposite_styles_merge_as_the_docs_say(confer, endpoint):
    """One model wrote both from the real prompt, independently. Model-labelled, they share 40 faults."""
    folder = Path(__file__).with_name("two_reviews")
    files = {name: (folder / f"{name}.txt").read_text(encoding="utf-8") for name in ("billing.py", "cache.js")}
    for model, style in (("alpha", "terse"), ("beta", "plain")):
        endpoint.say((folder / f"{style}.json").read_text(encoding="utf-8"), model=model)

    findings = (await confer("codereview", inline_files=files, models=["alpha", "beta"]))["findings"]

    assert Counter(len(found["found_by"]) for found in findings) == {2: 39, 1: 6}
    assert {found["citation"] for found in findings} == {"exact"}


async def test_a_fix_beside_the_quoted_line_counts_as_a_change(confer, endpoint, shop):
    endpoint.say(review(finding("Division by zero")), review())
    thread = (await confer("codereview", files=[str(shop)]))["continuation_id"]
    shop.write_text(SOURCE.replace(DIVISION, f"assert values\n    {DIVISION}"), encoding="utf-8")

    assert (await confer("codereview", continuation_id=thread))["since_last"]["gone"][0]["code"] == "changed"
