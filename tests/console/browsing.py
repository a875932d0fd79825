"""Ways into the console, for a test that has a page."""

from playwright.async_api import expect

expect.set_options(timeout=30_000)


async def sign_in(page, team, path="/ui", **token):
    await page.goto(team.url + path)
    await page.get_by_label("Token").fill(await team.token(**token))
    await page.keyboard.press("Enter")
    await page.wait_for_url(team.url + path)


async def open_run(page, team, reply):
    await sign_in(page, team, f"/ui/runs/{reply['metadata']['run_id']}")
