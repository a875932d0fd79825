"""A review in Chromium: findings on their code, what changed since the last, proofs and dismissals."""

import asyncio
import json

import pytest
from playwright.async_api import expect

from tests.checks.projects import CALC, CALC_TESTS, edit, finding, script_proofs, write
from tests.console.browsing import open_run, sign_in
from tests.review.large_change import SMALL_PARTS, reviewer, write_modules
from tests.review.reviewed_project import INJECTION, SOURCE, ZERO, Reviewer, answer, report
from tests.support.endpoint import Say
from tests.support.team import team_server


@pytest.fixture
def review(ada, endpoint, repo):
    repo.write("shop.py", SOURCE)
    repo.commit()
    return Reviewer(ada, endpoint, repo.path)


async def test_findings_on_a_change_are_shown_in_their_hunks(page, team, review, repo):
    guard = "    if numbers is None:\n        return 0\n"
    repo.write("shop.py", SOURCE.replace(guard, "").replace("return row", "return row or 0"))
    removed = report("The guard is gone", quote=guard, line=10)
    added = report("Hides a missing row", quote="return row or 0", line=6, severity="low")
    await open_run(page, team, await review(removed, added, tool="precommit"))

    first, second = await page.locator(".finding").all()
    await expect(first).to_contain_text("citation checked, on a removed line")
    assert await first.locator(".removed.warn").all_text_contents() == guard.splitlines()
    await expect(first.locator(".warn:not(.removed, .tag)")).to_have_count(0)
    await expect(second.locator(".code .warn")).to_have_text(["return row or 0"])
    await expect(second.locator(".code .removed")).to_have_text(["return row"])


async def test_a_follow_up_that_drops_a_finding_on_unchanged_code_does_not_look_clean(page, team, review):
    thread = (await review(INJECTION))["continuation_id"]
    await open_run(page, team, await review(continuation_id=thread))

    await expect(page.locator("#since-last li")).to_contain_text(["critical SQL injection shop.py:5"])
    await expect(page.locator("#since-last")).to_contain_text("Its code is unchanged")
    await expect(page.locator("#coverage")).to_contain_text("1 file reviewed")
    for path, said in [("/ui/runs", "1 dropped"), (f"/ui/threads/{thread}", "Its code is unchanged")]:
        await page.goto(team.url + path)
        await expect(page.get_by_text(said)).to_be_visible()


async def test_a_review_is_repeated_from_its_page_with_a_cross_check_and_found_by_search(page, team, review, endpoint):
    await open_run(page, team, await review(INJECTION | {"fix": "if user:\n    query(*args, **kwargs);"}))
    await expect(page.locator(".finding .prose")).to_contain_text("Fixif user:")
    endpoint.say(answer(ZERO), {"verdicts": [{"id": 1, "verdict": "upheld", "reason": "average([]) raises."}]})
    await page.get_by_role("link", name="Review again").click()
    await page.get_by_text("More options").click()
    await page.get_by_label("Cross-check").check()
    await page.get_by_role("button", name="Start").click()

    await expect(page.locator(".finding .opinion")).to_contain_text("Cross-check by alpha: upheld average([]) raises.")
    await expect(page.locator(".model li")).to_have_text(
        ["high Division by zero", "upheld Claim 1: average([]) raises."]
    )
    assert '{"' not in await page.locator("main").inner_text()
    await page.goto(team.url + "/ui?q=makes count")
    await expect(page.locator("article p").first).to_have_text(
        "shop.py: Division by zero. An empty list makes count 0."
    )


async def test_a_finding_is_dismissed_and_that_is_undone_from_a_later_review(page, team, review):
    await open_run(page, team, await review(ZERO))
    await page.get_by_text("Dismiss this finding").click()
    await page.get_by_label("Reason").fill("Callers check __len__")
    await page.keyboard.press("Enter")
    await expect(page.locator(".finding")).to_contain_text("Dismissed by ada")

    muted = await review(ZERO)
    assert (muted["dismissed"], "findings" in muted) == (1, False)
    await page.goto(f"{team.url}/ui/runs/{muted['metadata']['run_id']}")
    await expect(page.locator("#dismissed")).to_contain_text("Callers check __len__")
    await page.get_by_role("button", name="Undo").click()
    await expect(page.locator("#dismissed")).to_contain_text("has since been undone")
    assert len((await review(ZERO))["findings"]) == 1


async def test_a_finding_that_came_back_is_not_shown_as_dismissed(http, review, repo):
    await review.dismiss(ZERO)
    repo.write("shop.py", SOURCE.replace("numbers is None", "numbers is False"))
    back = await review(ZERO)

    shown = (await http.get(f"/ui/runs/{back['metadata']['run_id']}")).text

    assert (len(back["findings"]), "Dismissed by" in shown, "Dismiss this finding" in shown) == (1, False, True)


async def test_a_cancelled_panel_keeps_its_findings_and_its_thread(page, team, ada, endpoint, repo):
    endpoint.say(answer(INJECTION), model="alpha")
    endpoint.say(Say(json.dumps(answer(ZERO)), gate=asyncio.Event()), model="beta")
    endpoint.say(Say(status=500), model="gamma")
    asked = {"prompt": "Check __init__", "files": [repo.write("shop.py", SOURCE)], "models": ["alpha", "beta", "gamma"]}
    await sign_in(page, team, "/ui/runs")
    await ada("codereview", background=True, **asked)

    await page.get_by_role("link", name="Check __init__").click()
    await expect(page.locator("h1")).to_have_text("Check __init__")
    await expect(page.locator(".model")).to_contain_text(["critical SQL injection", "have arrived", "scripted 500"])
    assert '"findings"' not in await page.locator("main").inner_text()
    await page.get_by_role("button", name="Cancel").click()

    await expect(page.locator("h1 + .tag")).to_have_text("cancelled")
    await expect(page.locator(".finding h3")).to_have_text(["SQL injection"])
    await page.locator(".figures a").click()
    await expect(page.locator(".answer")).to_contain_text("SQL injection")


async def test_a_review_in_parts_says_so_and_shows_each_finding_on_its_code(page, environment, endpoint, repo):
    write_modules(repo, faults=(0,))
    endpoint.default = reviewer
    async with team_server(environment | SMALL_PARTS | {"CONFER_ROOTS": str(repo)}) as team, team.connect() as ada:
        reply = await ada("precommit", path=str(repo))
        await open_run(page, team, reply)

        await expect(page.locator("#coverage")).to_contain_text(f"12 files reviewed, in {reply['parts']} parts")
        await expect(page.locator(".finding .code .warn")).to_contain_text([reply["findings"][0]["quote"]])


async def test_a_proof_is_shown_and_its_patch_downloaded(page, quality_team, endpoint, repo):
    repo.write("calc.py", CALC.replace("a / 2", "a // 2"))
    repo.write("test_calc.py", CALC_TESTS)
    repo.commit()
    test = write("test_halve.py", "from calc import halve\n\n\ndef test_odd():\n    assert halve(3) == 1.5\n")
    floors = finding("Halving floors", "calc.py", 6, "return a // 2") | {"suggestion": "    return a / 2"}
    script_proofs(endpoint, (floors, test + edit("calc.py", "    return a // 2", "    return a / 2")))
    async with quality_team.connect() as ada:
        await open_run(page, quality_team, await ada("codereview", path=str(repo), files=["calc.py"], prove=True))

    await expect(page.locator(".proof")).to_contain_text("Reproduced: test_halve.py")
    assert await page.locator(".suggestion").text_content() == "    return a / 2"
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download").click()
    repo.git("apply", str(await (await download.value).path()))
    assert (repo.path / "calc.py").read_text(encoding="utf-8") == CALC
