"""The console in Chromium."""

import asyncio
import json
import re

from playwright.async_api import expect

from tests.console.browsing import sign_in
from tests.support.endpoint import Say
from tests.support.team import team_process

HOSTILE = (
    "<script>document.title='owned'</script><img src=x onerror=\"document.title='owned'\">"
    " ![leak](http://127.0.0.1:1/?secret) [run](javascript:alert(1)) </textarea> {{ 7 * 7 }} **bold**\n\n"
    "| a |\n|--:|\n| b |"
)


def review(title, line, quote):
    finding = {"file": "cart.py", "line": line, "quote": quote, "severity": "high", "title": title, "detail": title}
    return {"summary": f"I saw: {title}", "findings": [finding | {"fix": "Change it."}]}


async def test_a_run_shows_its_answers_side_by_side_findings_on_their_code_and_the_exact_prompt(
    page, team, ada, endpoint, repo
):
    file = repo.write("cart.py", "def total(items):\n    return sum(items) - 1\n\n\ndef pay(card):\n    print(card)\n")
    endpoint.say(review("The total is off by one", 2, "return sum(items) - 1"), model="alpha")
    endpoint.say(review("Card numbers are printed", 6, "print(card)"), model="beta")
    files = [file, repo.write(".env", "A=1")]
    await ada("codereview", prompt="Review the cart", files=files, models=["alpha", "beta"])
    repo.write("cart.py", "rewritten since\n")

    await sign_in(page, team)
    await page.get_by_role("link", name="Review the cart").click()
    await expect(page.locator(".answer h2")).to_have_text(["alpha", "beta", "Findings"])
    await page.get_by_role("link", name="See the run in full").click()

    await expect(page.locator(".model")).to_contain_text(["I saw: The total", "I saw: Card numbers"])
    left, right = [await card.bounding_box() for card in await page.locator(".model").all()]
    assert left["y"] == right["y"] and left["x"] < right["x"]
    await expect(page.locator(".finding .code .warn")).to_have_text(["return sum(items) - 1", "print(card)"])
    await expect(page.locator("#sent")).to_contain_text("cart.py")
    await expect(page.locator("#omitted")).to_contain_text(".env credential file")

    await page.get_by_label("Exact prompt of beta").click()
    await expect(page.get_by_role("heading", name="What beta saw")).to_be_visible()
    sent = next(request for request in endpoint.requests if request.model == "beta")
    assert await page.locator("pre").all_text_contents() == [text for _, text in sent.messages]


async def test_messages_arrive_live_without_the_hidden_ones_and_can_be_searched(page, team, ada):
    await sign_in(page, team)
    session = (await ada("create_session", purpose="Plan the release"))["session_id"]
    await page.get_by_role("link", name="Plan the release").click()
    async with team.connect(await team.token("bob")) as bob:
        await bob("add_message", session_id=session, content="The changelog is ready", metadata={"step": 1})
        await page.get_by_text("Metadata").click()
        await bob("add_message", session_id=session, content="The changelog is a secret", visibility="private")
        await bob("add_message", session_id=session, content="Tagged")

    await expect(page.locator("article .prose")).to_have_text(["The changelog is ready", "Tagged"])
    await expect(page.locator("details[open] summary")).to_be_focused()

    await page.goto(team.url + "/ui")
    await page.keyboard.press("/")
    await page.keyboard.type("changelog\n")
    await expect(page.locator("article p")).to_have_text(["The changelog is ready"])
    await expect(page.locator("article h3")).to_have_text(["Plan the release"])


async def test_a_long_thread_opens_at_its_end_and_follows_it(page, team, ada):
    session = (await ada("create_session", purpose="Long"))["session_id"]
    for number in range(20):
        await ada("add_message", session_id=session, content=f"Message {number}.")
    await sign_in(page, team, f"/ui/threads/{session}")
    await expect(page.get_by_text("Message 19.")).to_be_in_viewport()

    await ada("add_message", session_id=session, content="A long one." + "\nMore." * 20 + "\nThe end.")
    await expect(page.get_by_text("The end.")).to_be_in_viewport(ratio=1)
    await page.goto(f"{team.url}/ui?q=Message 0.")
    await page.get_by_role("link", name="Long").first.click()
    await expect(page.get_by_text("Message 0.")).to_be_in_viewport()


async def test_forget_asks_first_and_a_pin_is_shown_and_lifted(page, team, ada, http, repo):
    repo.write("ARCHITECTURE.md", "# Money\n\nMoney is kept in integer cents, never in floats.\n")
    await ada("chat", prompt="How is money kept, in cents or floats?", path=str(repo))
    await sign_in(page, team, "/ui/memory", name="root", permissions=["admin"])
    await page.get_by_role("button", name="Forget").click()  # a dialog that nothing handles is declined
    assert "integer cents" in (await http.get("/ui/memory")).text
    page.once("dialog", lambda dialog: dialog.accept())
    await page.get_by_role("button", name="Forget").click()
    await expect(page.get_by_text("Nothing yet.")).to_be_visible()

    await page.get_by_role("link", name="Prompts").click()
    await page.locator("summary").last.click()
    await page.get_by_role("button", name="Pin this version").click()
    await expect(page.locator("section").first).to_contain_text("stays in use")
    await page.get_by_role("button", name="Unpin").click()
    await expect(page.get_by_text("stays in use")).to_have_count(0)
    assert not any(version["pinned"] for version in (await http.get("/prompts")).json())


async def test_hostile_text_stays_text_on_every_page(page, team, ada, endpoint, repo):
    repo.write("cart.py", f"# {HOSTILE}\n")
    endpoint.say(HOSTILE, model="alpha")
    endpoint.say(review(HOSTILE, 1, HOSTILE.split("\n")[0]), model="beta")
    await ada("write_knowledge", scope="global:default", content=HOSTILE, context="script onerror")
    inline = [{"path": "<img src=x>.py", "content": HOSTILE}]
    reply = await ada("codereview", prompt=HOSTILE, files=["cart.py"], inline_files=inline, models=["alpha", "beta"])
    run, requested = reply["metadata"]["run_id"], []
    await sign_in(page, team)
    page.on("request", lambda request: requested.append(request.url))

    paths = ["", "?q=script", "/runs", f"/runs/{run}/prompt", f"/threads/{reply['continuation_id']}", "/knowledge"]
    for path in [*paths, "/memory", f"/runs/{run}"]:
        await page.goto(f"{team.url}/ui{path}")
        await expect(page.locator("main")).to_contain_text("<script>document.title='owned'</script>")
        assert await page.locator("main :is(script, img, [href^=javascript])").count() == 0
        assert await page.title() != "owned"
    await expect(page.locator(".model strong").first).to_have_text("bold")
    assert all(url.startswith(team.url) for url in requested)


async def test_a_run_is_started_by_keyboard_watched_and_deleted(page, team, endpoint):
    gate = asyncio.Event()
    endpoint.say(Say("First half, second half", gate=gate))
    await sign_in(page, team, "/ui/new")
    await page.get_by_label("Models").fill(",".join(["alpha"] * 17))
    await page.get_by_label("Content").evaluate("area => area.closest('details').open = true")
    await page.get_by_label("Content").fill("\nanswer = 42")
    await page.get_by_label("Prompt").fill("Is this right?")
    await page.get_by_label("Prompt").press("Control+Enter")
    await expect(page.get_by_role("alert")).to_contain_text("at most 16")

    await page.get_by_label("Models").fill("beta")
    await page.keyboard.press("Enter")
    await expect(page.locator(".model .prose")).to_have_text("First half,")
    gate.set()
    await expect(page.locator(".model .prose")).to_have_text("First half, second half")
    await page.wait_for_url(re.compile("/ui/runs/run_"))
    assert (endpoint.last.model, "2| answer = 42" in endpoint.last.question) == ("beta", True)

    page.once("dialog", lambda dialog: dialog.accept())
    await page.get_by_role("button", name="Delete this run").click()
    await expect(page.get_by_text("No runs to show.")).to_be_visible()
    await page.get_by_role("link", name="Threads").click()
    await page.get_by_role("link", name="Is this right?").click()
    await expect(page.get_by_text("has expired or was deleted")).to_be_visible()
    await expect(page.get_by_role("link", name="See the run")).to_have_count(0)


async def test_a_running_job_is_listed_and_can_be_cancelled(page, team, ada, endpoint):
    endpoint.say(Say(gate=asyncio.Event()))
    await ada("chat", prompt="Slow", background=True)
    await endpoint.arrivals(1)
    await sign_in(page, team, "/ui/runs")
    await page.get_by_role("link", name="chat").click()
    await page.get_by_role("button", name="Cancel").click()
    await expect(page.locator("h1 + .tag")).to_have_text("cancelled")
    await asyncio.wait_for(endpoint.last.abandoned.wait(), 30)


async def test_an_agents_call_is_listed_while_it_runs_although_it_is_no_job(page, team, ada, endpoint):
    gate = asyncio.Event()
    endpoint.say(Say("At last.", gate=gate))
    await sign_in(page, team, "/ui/runs")
    call = asyncio.create_task(ada("chat", prompt="Still there?"))

    await expect(page.get_by_role("row", name="Still there?")).to_contain_text("running")
    await page.get_by_role("link", name="Still there?").click()
    await expect(page.locator(".model .tag")).to_have_text("running")
    gate.set()
    await call
    await expect(page.locator(".model .prose")).to_have_text("At last.")


async def test_charts_are_drawn_to_scale_in_light_and_dark_and_on_a_phone(page, team, ada, endpoint):
    endpoint.say(Say(usage=(0, 30_000)), model="alpha")
    endpoint.say(Say(usage=(0, 10_000)), model="beta")
    await ada("chat", prompt="Hello", models=["alpha", "beta", "tiny"])
    await sign_in(page, team, "/ui/usage")

    await expect(page.locator(".figures")).to_contain_text("$0.40+")
    await expect(page.get_by_role("row", name="tiny")).to_contain_text("unknown")
    tall, short = [(await bar.bounding_box())["height"] for bar in await page.locator("rect").all()]
    assert round(tall / short, 1) == 3
    backgrounds = set()
    for scheme in ("light", "dark"):
        await page.emulate_media(color_scheme=scheme)
        backgrounds.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    await page.set_viewport_size({"width": 375, "height": 700})
    assert await page.evaluate("document.documentElement.scrollWidth") == 375
    await page.get_by_role("link", name="Runs").click()
    await expect(page.get_by_role("cell", name="$0.40+")).to_be_in_viewport(ratio=1)


async def test_confer_console_signs_one_browser_in_and_reads_local_files(page, environment, endpoint, repo, tmp_path):
    file = repo.write("local.py", "on_this_machine = True\n")
    async with team_process(environment, "console", "--no-browser", "--json") as local:
        link = json.loads(await local.process.stdout.readuntil(b"}"))["url"]
        assert link in local.greeting
        await page.goto(link)
        await page.get_by_role("link", name="New run").click()
        await page.get_by_label("Prompt").fill("Read it")
        await page.get_by_label("Files").fill(file)
        await page.get_by_role("button", name="Start").click()
        await expect(page.locator("#sent")).to_contain_text("local.py")

        await page.context.clear_cookies()
        await page.goto(link)
        await expect(page.get_by_role("alert")).to_contain_text("has been used")
        local.process.terminate()
        assert await local.process.wait() == 0
    code = link.partition("code=")[2]
    assert "on_this_machine" in endpoint.last.question
    assert code not in page.url + (tmp_path / "home/confer/logs/confer.log").read_text(encoding="utf-8")
