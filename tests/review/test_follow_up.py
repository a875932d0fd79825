"""What a follow-up keeps of the review before it, and which faults are older than a change."""

import pytest

from tests.review.test_panel_review import DIVISION, QUERY, SOURCE, finding, review
from tests.support.endpoint import Say

PANEL = ["alpha", "beta", "gamma"]
LONE = {
    "alpha": finding("Division by zero"),
    "beta": finding("SQL injection", 5, QUERY),
    "gamma": finding("Unused import", 1, "import sqlite3"),
}


@pytest.fixture
def shop(repo):
    return repo.write("shop.py", SOURCE)


@pytest.fixture
async def thread(confer, endpoint, shop):
    """A panel's review in which each member found one fault of its own."""
    for model, fault in LONE.items():
        endpoint.say(review(fault), model=model)
    return (await confer("codereview", files=[shop], models=PANEL))["continuation_id"]


def everyone_says(endpoint, *findings):
    for model in PANEL:
        endpoint.say(review(*findings), model=model)


def finders(reply):
    return {found["title"]: found["found_by"] for found in reply["findings"]}


async def test_repeating_a_finding_is_not_agreement_and_ranks_below_it(confer, endpoint, thread):
    fresh = finding("Returns a row, not a sum", 6, "return row")
    for _ in range(2):
        everyone_says(endpoint, *LONE.values(), fresh)

        reply = await confer("codereview", continuation_id=thread)

        assert finders(reply) == {fault["title"]: [model] for model, fault in LONE.items()} | {fresh["title"]: PANEL}
        assert (reply["findings"][0]["title"], "warnings" in reply) == (fresh["title"], False)


@pytest.mark.parametrize("tool", ["codereview", "secaudit"])
async def test_nor_is_it_after_a_review_without_it_or_through_another_tool(confer, endpoint, thread, tool):
    everyone_says(endpoint)
    await confer("codereview", continuation_id=thread)
    everyone_says(endpoint, LONE["beta"])

    assert finders(await confer(tool, continuation_id=thread)) == {"SQL injection": ["beta"]}


async def test_a_repeated_lone_finding_is_cross_checked_without_its_finder(confer, endpoint, thread):
    endpoint.say(review(LONE["beta"]), {"verdicts": [{"id": 1, "verdict": "upheld", "reason": "Yes."}]}, model="alpha")

    (found,) = (await confer("codereview", continuation_id=thread, model="alpha", cross_check=True))["findings"]

    assert (found["found_by"], found["cross_check"]["verdict"]) == (["beta"], "upheld")


async def test_a_follow_up_keeps_the_panel_with_its_failed_member_until_a_model_is_named(confer, endpoint, shop):
    endpoint.say(Say(status=400), model="gamma")
    thread = (await confer("codereview", files=[shop], models=["beta", "gamma"]))["continuation_id"]

    async def asked(tool="codereview", **arguments):
        before = len(endpoint.requests)
        await confer(tool, continuation_id=thread, **arguments)
        return sorted(request.model for request in endpoint.requests[before:])

    assert await asked("chat", prompt="Why?", model="alpha") == ["alpha"]
    assert await asked() == ["beta", "gamma"]
    assert await asked(model="gamma") == ["gamma"]
    assert await asked() == ["gamma"]


@pytest.mark.parametrize("brought", [False, True])
async def test_a_fault_on_a_line_that_the_change_did_not_touch_is_labelled(confer, endpoint, repo, brought):
    repo.write("shop.py", SOURCE.replace(DIVISION, f"check(numbers)\n    {DIVISION}").replace("{user}", "me"))
    repo.commit()
    repo.write("shop.py", SOURCE)
    faults = [
        finding("On an added line", 5, QUERY),
        finding("Reaches into an added line", 4, f"def total(db, user):\n    {QUERY}"),
        finding("After a removal"),
        finding("On a removed line", 10, "check(numbers)"),
        finding("Invented", 2, "launch(missiles)"),
        finding("Beside an added line", 6, "return row"),
    ]
    endpoint.say(review(*faults))
    change = {"inline_files": {"change.diff": repo.git("diff")}} if brought else {}

    reply = await confer("codereview" if brought else "precommit", path=str(repo), **change)

    assert [found["title"] for found in reply["findings"] if found.get("pre_existing")] == ["Beside an added line"]


async def test_a_new_file_has_no_older_fault_and_an_unchanged_one_only_those(confer, endpoint, repo, shop):
    repo.commit()
    repo.write("fresh.py", "speed = distance / 0\n")
    faults = review(finding("Old"), finding("New", 1, "speed = distance / 0", file="fresh.py"))
    endpoint.say(faults, faults)

    of_change = await confer("precommit", path=str(repo), files=[shop])
    of_files = await confer("codereview", files=[shop, f"{repo}/fresh.py"])

    assert [found["title"] for found in of_change["findings"] if found.get("pre_existing")] == ["Old"]
    assert not any(found.get("pre_existing") for found in of_files["findings"])
