"""Starting, cancelling and continuing runs in Chromium."""

import asyncio
import json
import re
import signal

from playwright.async_api import expect

from tests.checks.projects import CALC, CALC_TESTS, edit
from tests.console.browsing import sign_in
from tests.support.endpoint import Say
from tests.support.team import team_process

TYPED = "Why does /srv/shop/__init__.py say w*h*d?\n\ndef volume():\n    # **cubic**\n    return `w`"


async def test_a_refused_form_speaks_of_its_own_fields_and_leaves_no_thread(page, team, http, endpoint):
    await sign_in(page, team, "/ui/new")
    for task, fields, said in [
        ("Ask", {}, "Say what you want in “Prompt”."),
        ("Review the uncommitted change", {"Project folder": ""}, "as “Project folder”"),
        ("Review code", {}, "Name files or folders in “Files”. For uncommitted changes, choose “Review the"),
        ("Review code", {"Files": "../compare_to.py"}, "compare_to.py (outside CONFER_ROOTS; pass its content in “P"),
        ("Review code", {"Most to spend": "much"}, "“Most to spend, in dollars”: Input should be a valid number"),
    ]:
        await page.get_by_label("Task").select_option(label=task)
        for label, text in fields.items():
            await page.get_by_label(label).fill(text)
        await page.get_by_role("button", name="Start").click()
        await expect(page.get_by_role("alert")).to_contain_text(said)

    assert ("Nothing yet" in (await http.get("/ui")).text, endpoint.requests) == (True, [])


async def test_a_failed_question_is_shown_as_typed_and_goes_with_the_next(page, team, endpoint):
    endpoint.say(Say(status=500), TYPED)
    await sign_in(page, team, "/ui/new")
    await page.get_by_role("button", name="beta").click()
    await page.get_by_label("Prompt").fill(TYPED)
    await page.get_by_role("button", name="Start").click()
    await expect(page.get_by_role("alert")).to_contain_text("scripted 500")

    await page.goto(team.url + "/ui")
    await page.get_by_role("link", name="Why does /srv/shop/__init__.py").click()
    await page.wait_for_url(re.compile("/ui/threads/"))  # and so for the style, which keeps the white space
    assert await page.locator(".typed").inner_text() == TYPED
    await page.get_by_role("link", name="Continue with a model").click()
    await page.get_by_label("Prompt").fill("go on")
    await page.get_by_role("button", name="Start").click()

    await page.wait_for_url(re.compile("/ui/runs/run_"))
    assert await page.locator(".model .prose").inner_text() == TYPED
    assert (endpoint.last.model, TYPED in endpoint.last.question) == ("beta", True)


async def test_a_patch_run_cancelled_in_round_2_lists_its_files_and_offers_round_1(page, quality_team, endpoint, repo):
    names = ["calc.py", "test_calc.py", "a.py", "b.py", "c.py"]
    for name, text in zip(names, [CALC, CALC_TESTS, "A = 1\n", "B = 1\n", "C = 1\n"], strict=True):
        repo.write(name, text)
    repo.commit()
    endpoint.say("Multiplied.\n" + edit("calc.py", "    return a + b", "    return a*b*1"), Say(gate=asyncio.Event()))
    await sign_in(page, quality_team, "/ui/new?task=refactoring")
    await page.get_by_label("Prompt").fill("Tidy up")
    await page.get_by_label("Files").fill("\n".join(names))
    await page.get_by_role("button", name="Start").click()
    await endpoint.arrivals(2, timeout=120)
    await page.get_by_role("button", name="Cancel").click()

    await expect(page.locator("h1 + .tag")).to_have_text("cancelled")
    await expect(page.get_by_text("The patch FAILS the checks.")).to_be_visible()
    assert set(names) <= set(await page.locator("#sent code").all_text_contents())
    assert "<new>\n    return a*b*1\n</new>" in await page.locator(".model pre").text_content()
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download").click()
    repo.git("apply", str(await (await download.value).path()))
    assert "a*b*1" in (repo.path / "calc.py").read_text(encoding="utf-8")


async def test_the_console_reviews_where_it_was_started_and_says_what_ctrl_c_waits_for(
    page, environment, endpoint, repo, monkeypatch
):
    repo.write("local.py", "uncommitted = True\n")
    endpoint.say(Say(gate=asyncio.Event()))
    monkeypatch.chdir(repo.path)
    async with team_process(environment, "console", "--no-browser", "--json") as local:
        await page.goto(json.loads(await local.process.stdout.readuntil(b"}"))["url"])
        await page.get_by_role("link", name="New run").click()
        await page.get_by_label("Task").select_option(label="Review the uncommitted change")
        await page.get_by_role("button", name="Start").click()
        await expect(page.locator("h1")).to_have_text("Review this change before it is committed.")
        await endpoint.arrivals(1)
        assert "uncommitted = True" in endpoint.last.question

        local.process.send_signal(signal.SIGINT)
        assert b"for 1 call to finish" in await asyncio.wait_for(local.process.stderr.readline(), 30)
        local.process.send_signal(signal.SIGINT)
        assert await local.process.wait() == 0
