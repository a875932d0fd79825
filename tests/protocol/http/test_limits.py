"""A token's limits, across replicas."""

import asyncio
import time

from tests.support.endpoint import Say
from tests.support.team import team_process


async def test_the_rate_is_counted_over_all_replicas(serve, store_url_shared):
    async with serve(CONFER_STORE=store_url_shared) as one, serve(CONFER_STORE=store_url_shared) as two:
        minute = None
        while minute != time.time() // 60:  # a count that spans two minutes says nothing
            minute, token = time.time() // 60, await one.token(rate=3)
            async with one.connect(token) as here, two.connect(token) as there:
                outcomes = await asyncio.gather(*(confer.attempt("job") for confer in [here, there] * 3))
        async with one.connect(await one.token("bob", rate=3)) as other:
            await other("job")

    refused = [reply for reply, is_error in outcomes if is_error]
    assert [reply["code"] for reply in refused] == ["RATE_LIMITED"] * 3
    assert 0 < refused[0]["retry_after_seconds"] <= 60


async def test_jobs_hold_their_slots_on_every_replica_and_can_still_be_cancelled(serve, endpoint, store_url_shared):
    endpoint.default = Say(gate=asyncio.Event())
    async with serve(CONFER_STORE=store_url_shared) as one, serve(CONFER_STORE=store_url_shared) as two:
        token = await one.token(concurrency=3)
        async with one.connect(token) as here, two.connect(token) as there:
            asked = (confer.attempt("chat", prompt="Slow", background=True) for confer in [here, there] * 4)
            replies = [reply for reply, _ in await asyncio.gather(*asked)]
            jobs = [reply["job_id"] for reply in replies if reply["status"] == "running"]
            refusals = {(r["code"], r["retry_after_seconds"]) for r in replies if r["status"] == "error"}
            assert (len(jobs), refusals) == (3, {("CONCURRENCY_LIMITED", 5)})

            assert (await there("job", job_id=jobs[0], cancel=True))["status"] == "cancelled"
            assert (await there("chat", prompt="Now", background=True))["status"] == "running"
        audited = [entry for entry in await one.services.audit.read(2) if entry["event_type"] == "refused"]
    assert len(audited) == 5


async def test_a_dead_replicas_slots_lapse_and_a_live_ones_do_not(team, environment, endpoint):
    endpoint.default = Say(gate=asyncio.Event())
    token = await team.token(concurrency=2)
    async with team.connect(token) as confer:
        await confer("chat", prompt="Lives", background=True)
        async with team_process(environment) as doomed, doomed.connect(token) as there:
            job = await there("chat", prompt="Dies", background=True)
            assert (await confer.error("version"))["code"] == "CONCURRENCY_LIMITED"

        assert (await confer.error("job", job_id=job["job_id"]))["code"] == "JOB_LOST"
        async with asyncio.timeout(30):
            while (await confer.attempt("chat", prompt="Again", background=True))[1]:
                await asyncio.sleep(0.2)
        assert (await confer.error("version"))["code"] == "CONCURRENCY_LIMITED"


async def test_daily_spend_is_each_holders_own_over_all_replicas(serve, endpoint):
    endpoint.default = Say(usage=(0, 9000))  # nine cents
    async with serve(CONFER_TOKEN_DAILY_USD="0.1") as one, serve(CONFER_TOKEN_DAILY_USD="0.1") as two:
        token = await one.token()
        async with (
            one.connect(token) as here,
            two.connect(token) as there,
            two.connect(await one.token("bob", daily_usd=0.2)) as bob,
        ):
            await here("chat", prompt="First")
            refused = await there.error("chat", prompt="Second")
            await bob("chat", prompt="First")
            await bob("chat", prompt="Second")
    assert (refused["code"], refused["retry_after_seconds"] > 0, len(endpoint.requests)) == ("BUDGET_EXCEEDED", True, 3)
