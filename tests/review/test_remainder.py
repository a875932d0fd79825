"""A follow-up review sends only what has changed since the last."""

import pytest

from tests.review.large_change import module, reviewer, steps_in, titles, write_modules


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
