"""A follow-up review sends only what has changed since the last."""

import pytest

from tests.review.large_change import SMALL_PARTS, is_last_pass, module, reviewer, steps_in, titles, write_modules
from tests.support.endpoint import Say


@pytest.fixture(params=["in one request", "in parts"])
async def review(request, connect, endpoint, repo):
    """Review a branch of twelve modules, and then give the function that follows up on that."""
    write_modules(repo, faults=(2, 9))
    repo.git("checkout", "-q", "-b", "topic")
    repo.commit()
    endpoint.default = reviewer
    tokens = "4000" if request.param == "in parts" else "32000"
    async with connect(CONFER_PART_TOKENS=tokens, CONFER_CONTEXT_TOKENS="0") as confer:
        first = await confer("precommit", path=str(repo), compare_to="main", model="alpha", prompt="Add the shop.")
        assert titles(first) == ["Fault in2", "Fault in9"]

        async def follow_up(**arguments):
            endpoint.requests.clear()
            return await confer("precommit", continuation_id=first["continuation_id"], **arguments)

        yield follow_up


def modules_in(requests):
    return {int(name.split("_")[1]) for name in steps_in(requests)}


@pytest.mark.parametrize("committed", [False, True])
async def test_after_a_fix_only_that_file_is_read_and_other_findings_stand(review, endpoint, repo, committed):
    repo.write("src/m02.py", module(2))
    if committed:
        repo.commit()

    reply = await review()

    assert (len(endpoint.requests), modules_in(endpoint.requests)) == (1, {2})
    assert "Add the shop." in endpoint.last.text and "Fault in2" in endpoint.last.text
    assert [(f["title"], f["found_by"], f["since_last"]) for f in reply["findings"]] == [
        ("Fault in9", ["alpha"], "still_there")
    ]
    assert [(gone["title"], gone["code"]) for gone in reply["since_last"]["gone"]] == [("Fault in2", "changed")]
    assert "incomplete" not in reply and (reply["files"]["sent"], reply["files"]["unchanged"]) == (12, 11)


async def test_a_finding_stands_through_several_follow_ups_and_a_change_back_is_read(review, endpoint, repo):
    repo.write("src/m02.py", module(2))
    await review()
    repo.write("src/new.py", module(50, fault="new"))
    assert titles(await review()) == ["Fault in9", "Fault new"] and modules_in(endpoint.requests) == {50}
    repo.write("src/m02.py", module(2, fault="in2"))
    assert titles(await review()) == ["Fault in2", "Fault in9", "Fault new"] and modules_in(endpoint.requests) == {2}


@pytest.mark.parametrize("cause", ["base", "history", "panel", "focus"])
async def test_everything_is_read_again_when_the_terms_change(review, endpoint, repo, cause):
    repo.write("src/m02.py", module(2))
    if cause == "base":
        repo.commit()
        repo.git("checkout", "-q", "main")
        repo.write("other.py", "value = 1\n")
        repo.commit()
        repo.git("checkout", "-q", "topic")
        repo.git("merge", "-q", "--no-edit", "main")
    if cause == "history":
        repo.git("commit", "-q", "-a", "--amend", "--no-edit")

    await review(**{"panel": {"model": "beta"}, "focus": {"review_type": "security"}}.get(cause, {}))

    assert modules_in(endpoint.requests) == set(range(12))


async def test_of_a_long_file_only_the_changed_sections_and_its_findings_are_read(confer, endpoint, repo):
    endpoint.default = reviewer
    source = module(1, lines=900, fault="middle")
    file = repo.write("long.py", source)
    first = await confer("codereview", files=[file], auto_context=False)
    repo.write("long.py", source.replace("compute(850, 1)", "compute(850, 1) + risky_late()"))
    endpoint.requests.clear()

    reply = await confer("codereview", continuation_id=first["continuation_id"], files=[file], auto_context=False)

    assert {"step_1_450", "step_1_850"} < set(steps_in(endpoint.requests)) and len(steps_in(endpoint.requests)) < 200
    assert [(f["title"], f["line"], f["since_last"]) for f in reply["findings"]] == [
        ("Fault middle", 451, "still_there"),
        ("Fault late", 851, "new"),
    ]


async def test_a_question_about_a_large_unchanged_review_gets_only_the_findings_code(connect, endpoint, repo):
    write_modules(repo, faults=(2,))
    endpoint.default = reviewer
    async with connect(CONFER_PART_TOKENS="4000", CONFER_CONTEXT_TOKENS="0") as confer:
        first = await confer("precommit", path=str(repo))
        endpoint.requests.clear()
        reply = await confer("precommit", continuation_id=first["continuation_id"], prompt="Are you sure?")
    assert (len(endpoint.requests), modules_in(endpoint.requests), titles(reply)) == (1, {2}, ["Fault in2"])
    assert "Nothing has changed" in reply["warnings"][0] and "incomplete" not in reply


@pytest.mark.parametrize("part_tokens", ["4000", "32000"])
async def test_a_finding_outside_the_change_is_judged_again_or_stands(connect, endpoint, repo, part_tokens):
    repo.write("caller.py", "def go():\n    return pay(1) + risky_caller()\n")
    write_modules(repo)
    endpoint.default = reviewer
    endpoint.say({"need": ["caller.py"]})
    async with connect(CONFER_PART_TOKENS=part_tokens) as confer:
        first = await confer("precommit", path=str(repo))
        again = {"continuation_id": first["continuation_id"]}
        unchanged = await confer("precommit", **again)
        repo.write("src/m07.py", module(7, lines=61))
        judged = await confer("precommit", **again)
        repo.write("src/m07.py", module(7, lines=62))
        unshown = await confer("precommit", **again, auto_context=False)
        assert "def go" not in endpoint.last.text
        repo.write("src/m07.py", module(7, lines=63))
        endpoint.say({"summary": "Mended.", "findings": []})
        mended = await confer("precommit", **again, auto_context=True)

    assert [titles(reply) for reply in (first, unchanged, judged, unshown)] == [["Fault caller"]] * 4
    assert (titles(mended), mended["since_last"]["gone"][0]["title"]) == ([], "Fault caller")


@pytest.mark.parametrize("now", ["def charge(order):\n    return order\n", None], ids=["renamed", "deleted"])
async def test_unchanged_code_is_read_again_if_a_name_that_it_uses_is_gone(review, endpoint, repo, now):
    repo.write("src/pay.py", "def settle(order):\n    return order\n")
    repo.write("src/m05.py", module(5) + "settle(1)\n")
    await review()
    if now:
        repo.write("src/pay.py", now)
    else:
        (repo.path / "src/pay.py").unlink()

    reply = await review()

    assert "settle(1)" in endpoint.last.text and "settle\n</material>" in endpoint.last.text
    assert modules_in(endpoint.requests) <= {5} and titles(reply) == ["Fault in2", "Fault in9"]
    assert "warnings" not in reply


async def test_a_diff_that_lost_a_hunk_is_read_whole(connect, endpoint, repo):
    source = module(50, lines=90)
    repo.write("long.py", source)
    write_modules(repo)
    endpoint.default = reviewer
    source = source.replace("compute(40, 50)", "rests_on_the_guard()")
    repo.write("long.py", "assert is_allowed()\n" + source + "last = 1\n")
    async with connect(**SMALL_PARTS) as confer:
        first = await confer("precommit", path=str(repo))
        repo.write("long.py", source + "last = 2\n")
        await confer("precommit", continuation_id=first["continuation_id"])

    assert "rests_on_the_guard" in endpoint.last.text and modules_in([endpoint.last]) == {50}


async def test_new_code_in_several_parts_gets_a_last_pass(connect, endpoint, repo):
    write_modules(repo, count=3)
    endpoint.default = reviewer
    async with connect(**SMALL_PARTS) as confer:
        first = await confer("precommit", path=str(repo))
        for number in range(20, 32):
            repo.write(f"src/m{number}.py", module(number))
        reply = await confer("precommit", continuation_id=first["continuation_id"])

    assert reply["parts"] > 1 and is_last_pass(endpoint.last)


async def test_a_finding_is_not_gone_because_its_piece_of_a_file_failed(connect, endpoint, repo):
    file = repo.write("long.py", module(1, lines=900, fault="middle"))
    endpoint.default = reviewer
    async with connect(**SMALL_PARTS) as confer:
        first = await confer("codereview", files=[file])
        endpoint.default = lambda request: Say(status=500) if "step_1_450 " in request.text else reviewer(request)
        reply = await confer("codereview", continuation_id=first["continuation_id"], files=[file], model="beta")

    assert reply["incomplete"] and reply["since_last"] == {"new": 0, "still_there": 0, "gone": [], "not_reviewed": 1}
