"""Calls that an agent gets nearly right."""

import pytest


@pytest.fixture
def shop(repo):
    repo.write("refunds.py", "def refund(order):\n    return -order.total\n")
    repo.write("notes.py", "def review_this_code(kind):\n    return kind == 'full'\n")
    repo.commit()
    return repo


@pytest.mark.parametrize("tool", ["codereview", "secaudit", "analyze", "refactor", "testgen"])
async def test_a_folder_with_no_question_buys_no_review_of_random_files(confer, endpoint, shop, tool):
    reply = await confer.error(tool, path=str(shop))
    assert "`files`" in reply["content"]
    assert not endpoint.requests


async def test_a_review_of_search_results_says_that_it_is_no_more(confer, endpoint, shop):
    searched = await confer("codereview", path=str(shop), prompt="Is refund right?")
    assert "-order.total" in endpoint.last.question
    named = await confer("codereview", path=str(shop), files=["refunds.py"])
    warned = ["No files were named" in str(reply.get("warnings")) for reply in (searched, named)]
    assert warned == [True, False]


@pytest.mark.parametrize(("tool", "arguments"), [("chat", {"prompt": "Any faults?"}), ("codereview", {})])
async def test_a_file_given_as_path_is_sent(confer, endpoint, shop, tool, arguments):
    reply = await confer(tool, path=str(shop.path / "refunds.py"), **arguments)
    assert "-order.total" in endpoint.last.question
    assert reply["files"]["sent"] == 1


async def test_a_goal_given_to_planner_is_told_how_to_become_a_plan(confer, endpoint):
    echoed = await confer("planner", prompt="Move to Postgres")
    assert 'model="auto"' in echoed["next_steps"]
    await confer("planner", continuation_id=echoed["continuation_id"], model="auto")
    assert "Move to Postgres" in endpoint.last.question


@pytest.mark.parametrize("name", ["error", "error_message", "traceback", "stack_trace", "backtrace"])
async def test_error_text_under_a_name_of_its_own_joins_the_prompt(confer, endpoint, name):
    await confer("debug", prompt="It crashes", **{name: "KeyError: 'total'"})
    assert "It crashes\n\nError output:\nKeyError: 'total'" in endpoint.last.question


async def test_only_a_likely_argument_is_suggested(confer):
    assert "Did you mean 'job_id'?" in (await confer.error("job", id="x"))["content"]
    assert "Did you mean" not in (await confer.error("debug", prompt="Why?", tracebacks="x"))["content"]


async def test_a_review_of_my_changes_gets_the_change(confer, endpoint, repo):
    repo.write("auth.py", "def change_password(handler):\n    pass\n")
    repo.write("a.py", "x = 1\n")
    repo.commit()
    repo.write("a.py", "x = 2\n")

    reply = await confer("codereview", prompt="Please review my changes", path=str(repo))

    assert "1|-x = 1\n1|+x = 2" in endpoint.last.question
    assert "uncommitted change was reviewed" in reply["warnings"][0]
    repo.write("a.py", "x = 3\n")
    await confer("codereview", prompt="I fixed it. Look again.", continuation_id=reply["continuation_id"])
    assert "1|-x = 1\n1|+x = 3" in endpoint.last.question
    await confer("codereview", prompt="Review the password change handler", path=str(repo))
    assert "def change_password" in endpoint.last.question and "(diff)" not in endpoint.last.question


async def test_a_later_steps_folder_does_not_change_an_earlier_steps_files(confer, repo):
    first, second = repo.write("one/a.py", "x = 1\n"), repo.write("two/b.py", "y = 1\n")
    repo.write("two/a.py", "x = 2\n")
    step = await confer("analyze", path=str(repo.path / "one"), files=["a.py"], next_step_required=True)
    given = {"path": str(repo.path / "two"), "files": ["b.py"], "dry_run": True, "auto_context": False}

    assert (await confer("analyze", continuation_id=step["continuation_id"], **given))["would_send"] == [first, second]


@pytest.mark.parametrize("prompt", ["Review my code changes\nFocus on security", "Review my uncommitted work"])
async def test_other_words_for_the_change_work_but_not_on_a_thread_about_named_files(confer, endpoint, repo, prompt):
    file = repo.write("a.py", "x = 1\n")
    repo.commit()
    repo.write("notes.txt", "Unrelated\n")
    whole = await confer("codereview", prompt=prompt, path=str(repo))
    assert "Unrelated" in endpoint.last.question

    named = await confer("codereview", files=[file])
    await confer("codereview", prompt="Show the patch for that.", continuation_id=named["continuation_id"])
    assert "Unrelated" not in endpoint.last.text

    repo.commit()
    later = await confer("codereview", prompt="Explain that.", continuation_id=whole["continuation_id"])
    assert "Explain that." in endpoint.last.question and "only the earlier diff" in later["warnings"][0]
