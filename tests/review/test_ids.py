"""A finding keeps its id while it is the same fault in the same code."""

import re
from textwrap import indent

import pytest

from tests.review.reviewed_project import (
    DIVISION,
    PRECISION,
    SOURCE,
    ZERO,
    ZERO_REWORDED,
    Reviewer,
    report,
)
from tests.support.repository import Repository

TWINS = SOURCE + "\n\ndef mean_price(cart):\n    numbers = cart.prices()\n    count = cart.size\n    " + DIVISION + "\n"


@pytest.mark.parametrize(
    "moved",
    ["# A note.\n\n" + SOURCE, "class Shop:\n" + indent(SOURCE, "\t"), SOURCE.replace("\n", "\r\n"), TWINS],
    ids=["lower", "indented", "crlf", "with a twin"],
)
async def test_an_id_survives_moved_code_and_new_wording(reviewer, project, moved):
    first = await reviewer.id_of(ZERO)
    project.write("shop.py", moved)

    assert re.fullmatch("[0-9a-f]{8}", first)
    assert await reviewer.id_of(ZERO_REWORDED | {"quote": "sum(numbers) / count"}) == first


async def test_an_id_follows_a_renamed_file_but_not_a_copy(reviewer, project):
    first = await reviewer.id_of(ZERO)
    project.write("lib/store.py", SOURCE)
    copied = await reviewer.id_of(ZERO | {"file": "lib/store.py"}, name="lib/store.py")
    project.git("mv", "shop.py", "market.py")

    assert copied != first
    assert await reviewer.id_of(ZERO | {"file": "market.py"}, name="market.py") == first


@pytest.mark.parametrize("theirs", [ZERO, ZERO | {"kind": "wrong_logic"}, ZERO | {"kind": "race"}, ZERO_REWORDED])
async def test_a_colleague_gets_the_same_id_from_a_diff(reviewer, connect, endpoint, tmp_path, theirs):
    clone = Repository(tmp_path / "elsewhere")
    clone.write("shop.py", "# Theirs.\n" + SOURCE.replace(DIVISION, "return 1"))
    clone.commit()
    clone.write("shop.py", "# Theirs.\n" + SOURCE)

    async with connect(CONFER_STORE="memory://") as colleague:
        on_theirs = await Reviewer(colleague, endpoint, clone.path).id_of(theirs, tool="precommit")

    assert on_theirs == await reviewer.id_of(ZERO)


async def test_faults_on_one_line_have_their_own_ids_in_any_order(reviewer):
    reports = [ZERO, PRECISION, report("Refunds are included"), report("Ignores the weights")]

    first = {each["title"]: each["id"] for each in (await reviewer(*reports))["findings"]}

    assert len(set(first.values())) == 4
    assert {each["title"]: await reviewer.id_of(each) for each in reversed(reports)} == first


async def test_equal_lines_keep_their_own_ids_when_they_change_places(reviewer, project):
    project.write("shop.py", TWINS)
    first = await reviewer(ZERO, ZERO | {"line": 19})
    project.write("shop.py", TWINS.removeprefix(SOURCE).lstrip() + "\n\n" + SOURCE)
    second = await reviewer(ZERO | {"line": 4}, ZERO | {"line": 19})

    ids = [finding["id"] for finding in first["findings"]]
    assert len(set(ids)) == 2
    assert [finding["id"] for finding in second["findings"]] == ids[::-1]


async def test_a_follow_up_keeps_the_id_of_an_edited_line_and_names_what_is_gone(reviewer, project):
    first = await reviewer(ZERO)
    thread = {"continuation_id": first["continuation_id"]}
    project.write("shop.py", SOURCE.replace("/ count", "/ count  # the mean"))

    second = await reviewer(ZERO, **thread)
    third = await reviewer(**thread)

    assert first["findings"][0]["id"] == second["findings"][0]["id"] == third["since_last"]["gone"][0]["id"]


async def test_inline_code_without_a_project_has_ids_too(confer, endpoint):
    endpoint.say({"findings": [ZERO, report("No tests", file="", quote="")]})

    reply = await confer("codereview", inline_files={"shop.py": SOURCE})

    assert len({finding["id"] for finding in reply["findings"]}) == 2
