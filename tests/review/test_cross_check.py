"""Lone findings put to a checker, whose refutation counts only if it quotes the line that prevents the fault."""

import pytest

from tests.review.test_panel_review import finding, review
from tests.support.endpoint import Say

SOURCE = """\
from limits import require_some


def average(numbers):
    # An empty list never gets here.
    if not numbers:
        return 0
    return sum(numbers) / len(numbers)


def ratio(part, whole):
    return round(part / whole, 2) if whole else 0
"""
GUARD = "if not numbers:"
FAULT = finding("Division by zero", 8)
OTHER = finding("Unused import", 1, "from limits import require_some", "low")


def refuted(quote=GUARD, line=6, file="shop.py"):
    return {
        "verdicts": [{"id": 1, "verdict": "refuted", "reason": "Guarded.", "file": file, "line": line, "quote": quote}]
    }


@pytest.fixture
def shop(repo):
    repo.write("limits.py", "def require_some(items):\n    assert len(items) > 0, 'too few'\n")
    return repo.write("shop.py", SOURCE)


async def test_another_member_checks_only_the_lone_findings(confer, endpoint, shop):
    endpoint.say(review(FAULT, OTHER), model="alpha")
    endpoint.say(review(OTHER), refuted(line=60), model="beta")

    reply = await confer("codereview", files=[shop], models=["alpha", "beta"], cross_check=True)

    (agreed,) = reply["findings"]
    (lone,) = reply["set_aside"]
    assert (agreed["title"], "cross_check" in agreed, lone["title"]) == ("Unused import", False, "Division by zero")
    proof = {"file": shop, "line": 6, "quote": GUARD}
    assert lone["cross_check"] == {"model": "beta", "verdict": "refuted", "reason": "Guarded."} | proof
    assert (len(endpoint.requests), reply["usage"]["input_tokens"]) == (3, 300)
    assert "Unused import" not in endpoint.last.text


async def test_a_lone_model_checks_in_a_fresh_request_that_leaves_no_thread(confer, endpoint, shop):
    endpoint.say(review(summary="An earlier answer."), review(FAULT, summary="My reasoning."), refuted())
    thread = (await confer("codereview", files=[shop], model="gamma"))["continuation_id"]

    reply = await confer("codereview", continuation_id=thread, cross_check=True)

    assert [request.model for request in endpoint.requests] == ["gamma"] * 3
    assert [message["role"] for message in endpoint.last.body["messages"]] == ["system", "user"]
    assert f"6|     {GUARD}" in endpoint.last.text
    assert not any(said in endpoint.last.text for said in ("An earlier answer.", "My reasoning."))
    assert (len(reply["set_aside"]), reply["since_last"]) == (1, {"new": 0, "still_there": 0, "gone": []})


@pytest.mark.parametrize(
    ("verdict", "why"),
    [
        (refuted(""), "no line"),
        (refuted("if len(numbers) == 0:"), "not in the code"),
        (refuted("assert len(items) > 0, 'too few'", 2, "limits.py"), "not in the code"),  # real, but never shown
        (refuted(FAULT["quote"], 8), "own line"),
        (refuted(f"8|   `{FAULT['quote']}`".replace("`", ""), 6), "own line"),
        (refuted("return sum(...) / len(numbers)", 8), "own line"),
        (refuted("len(numbers)", 8), "own line"),
        (refuted("# An empty list never gets here.", 5), "comment"),
        (refuted("if", 6), "too short"),
        (refuted("def ... never ... not ... return", 4), "too short"),
    ],
)
async def test_a_refutation_without_proof_is_unsure_and_says_why(confer, endpoint, shop, verdict, why):
    endpoint.say(review(FAULT), verdict)

    reply = await confer("codereview", files=[shop], cross_check=True, auto_context=False)

    check = reply["findings"][0]["cross_check"]
    assert (check["verdict"], "set_aside" in reply, "quote" in check) == ("unsure", False, False)
    assert why in check["reason"]
    assert "Guarded." in check["reason"]


@pytest.mark.parametrize(
    ("quote", "is_set_aside"), [("if whole else 0", True), ("return round(part / whole, 2) if whole else 0", False)]
)
async def test_a_guard_on_the_findings_own_line_must_be_singled_out(confer, endpoint, shop, quote, is_set_aside):
    endpoint.say(review(finding("Division by zero", 12, "round(part / whole, 2)")), refuted(quote, 12))

    assert ("set_aside" in await confer("codereview", files=[shop], cross_check=True)) == is_set_aside


@pytest.mark.parametrize(
    ("name", "text", "quote", "is_set_aside"),
    [
        ("a.py", 'def f():\n    """Mean.\n\n    numbers: never empty\n    """\n', "numbers: never empty", False),
        ("a.py", "n = len(numbers)  # never zero, see the caller\n", "never zero, see the caller", False),
        ("a.py", "#numbers is checked upstream\r\n", "#numbers is checked upstream", False),
        ("a.js", "/*\n  numbers is checked upstream\n*/\n", "numbers is checked upstream", False),
        ("a.unknown", "Callers never pass an empty list.\n", "never pass an empty list", False),
        ("NOTES.md", "`average` always gets data\n", "always gets data", False),
        ("a.py", "assert numbers  # never empty\n", "assert numbers  # never empty", True),
        ("a.c", "#if COUNT == 0\n#error no numbers\n#endif\n", "#if COUNT == 0", True),
        ("a.py", 'ROWS = """\n    SELECT n FROM t WHERE n > 0\n"""\n', "FROM t WHERE n > 0", True),
    ],
)
async def test_only_code_refutes_and_not_words_about_it(confer, endpoint, repo, shop, name, text, quote, is_set_aside):
    endpoint.say(review(FAULT), refuted(quote, 1, name))

    reply = await confer("codereview", files=[shop, repo.write(name, text)], cross_check=True, auto_context=False)

    assert ("set_aside" in reply) == is_set_aside
    assert is_set_aside or "prevents nothing" in reply["findings"][0]["cross_check"]["reason"]


async def test_a_guard_that_the_change_removes_refutes_nothing(confer, endpoint, repo, shop):
    repo.commit()
    repo.write("shop.py", SOURCE.replace(f"    {GUARD}\n        return 0\n", ""))
    endpoint.say(review(FAULT), refuted())

    reply = await confer("precommit", path=str(repo), cross_check=True)

    assert "the change removes" in reply["findings"][0]["cross_check"]["reason"]


async def test_the_checker_may_ask_for_code_under_a_reviewers_rules(confer, endpoint, repo, shop):
    repo.write("callers.py", "def check(rows):\n    assert len(rows) > 0, 'too few'\n")
    repo.write(".gitignore", "private.py\n")
    repo.write("private.py", "NOT_FOR_MODELS = 1\n")
    proof = refuted("assert len(rows) > 0, 'too few'", 2, "callers.py")
    endpoint.say(review(FAULT), {"verdicts": [], "need": ["callers.py", "private.py"]}, proof)

    reply = await confer("codereview", files=[shop], cross_check=True)

    assert reply["set_aside"][0]["cross_check"]["file"] == f"{repo}/callers.py"
    assert f"{repo}/callers.py" in reply["files"]["added"]
    assert reply["files"]["omitted"] == [{"path": f"{repo}/private.py", "reason": "ignored by git"}]
    assert "NOT_FOR_MODELS" not in endpoint.last.text


async def test_a_checker_that_keeps_asking_ends_unsure(connect, endpoint, shop):
    endpoint.say(review(FAULT), {"need": ["limits.py"]}, {"need": ["more.py"]})
    async with connect(CONFER_REQUEST_ROUNDS="1") as confer:
        reply = await confer("codereview", files=[shop], cross_check=True)

    check = reply["findings"][0]["cross_check"]
    assert (check["verdict"], len(endpoint.requests), "incomplete" in reply) == ("unsure", 3, False)
    assert "more.py" in check["reason"]


async def test_a_failed_cross_check_loses_no_finding(confer, endpoint, shop):
    endpoint.say(review(FAULT), Say(status=400))

    reply = await confer("codereview", files=[shop], cross_check=True)

    assert len(reply["findings"]) == 1
    assert "not cross-checked" in reply["warnings"][0]


async def test_what_was_set_aside_is_neither_gone_nor_new_until_its_guard_goes(confer, endpoint, repo, shop):
    endpoint.say(review(FAULT), refuted(), review(), review(FAULT), review(FAULT))
    thread = (await confer("codereview", files=[shop], cross_check=True))["continuation_id"]
    nothing = {"new": 0, "still_there": 0, "gone": []}

    silent = await confer("codereview", continuation_id=thread)
    repeated = await confer("codereview", continuation_id=thread)
    repo.write("shop.py", SOURCE.replace(GUARD, "if numbers is None:"))
    unguarded = await confer("codereview", continuation_id=thread)

    assert (silent["since_last"], repeated["since_last"], "findings" in repeated) == (nothing, nothing, False)
    assert repeated["set_aside"][0]["cross_check"]["quote"] == GUARD
    assert (unguarded["findings"][0]["since_last"], "set_aside" in unguarded) == ("still_there", False)
