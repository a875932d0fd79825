"""Any replica serves any request; one that stops, or loses its store, loses nothing that was paid for."""

import asyncio
import itertools
import json
import signal
from contextlib import ExitStack, asynccontextmanager

import httpx2
import pytest

from tests.storage.servers import redis_cluster
from tests.support.endpoint import Say
from tests.support.programs import free_port, listening, redis_server, require
from tests.support.team import team_process


@asynccontextmanager
async def balanced(replicas, token, **options):
    """A client whose every HTTP request goes to the next replica."""
    ports = itertools.cycle(httpx2.URL(replica.url).port for replica in replicas)

    async def route(request):
        request.url = request.url.copy_with(port=next(ports))

    async with replicas[0].connect(token, hooks={"request": [route]}, **options) as confer:
        yield confer


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_threads_jobs_and_cancellation_need_no_sticky_routing(serve, endpoint, redis_url, mode):
    gate = asyncio.Event()
    endpoint.say("First.", Say("Second.", gate=gate), Say(gate=asyncio.Event()))
    async with (
        serve(CONFER_STORE=redis_url) as one,
        serve(CONFER_STORE=redis_url) as two,
        balanced([one, two], await one.token(), mode=mode) as confer,
    ):
        thread = (await confer("chat", prompt="One"))["continuation_id"]
        job = await confer("chat", prompt="Two", continuation_id=thread, background=True)
        gate.set()
        assert (await confer("job", job_id=job["job_id"]))["content"] == "Second."
        assert ("assistant", "First.") in endpoint.last.messages

        asking = asyncio.create_task(confer("chat", prompt="Three"))
        await endpoint.arrivals(3)
        asking.cancel()
        await asyncio.wait_for(endpoint.last.abandoned.wait(), 30)


async def test_a_legacy_cancellation_reaches_another_replica_but_only_from_its_own_token(serve, endpoint):
    endpoint.default = Say(gate=asyncio.Event())
    headers = {"accept": "application/json, text/event-stream", "mcp-session-id": "abc"}

    def post(http, method, params, **more):
        return http.post("/mcp", json={"jsonrpc": "2.0", "method": method, "params": params} | more, headers=headers)

    async with serve() as one, serve() as two:
        token = await one.token()
        async with one.http(token) as here, two.http(token) as there, two.http(await two.token("bob")) as bob:
            call = {"name": "chat", "arguments": {"prompt": "Slow"}}
            spared, cancelled = (asyncio.create_task(post(here, "tools/call", call, id=n)) for n in (1, 2))
            await endpoint.arrivals(2)
            await post(bob, "notifications/cancelled", {"requestId": 1})
            assert (await post(there, "notifications/cancelled", {"requestId": 2})).status_code == 202
            assert "-32800" in (await cancelled).text
            endpoint.default.gate.set()
            assert "A scripted answer." in (await spared).text


async def test_a_legacy_clients_name_sets_its_page_size(serve, endpoint):
    endpoint.default = Say("word " * 4000)
    async with serve(CONFER_PAGE_CHARS="") as team:
        for name, paged in [("claude-code", False), ("codex \u2603", True)]:
            async with team.connect(client_name=name, mode="legacy") as confer:
                assert ("next_page" in await confer("chat", prompt="Go on")) == paged


async def _port_closed(team):
    async with asyncio.timeout(30), team.http() as http:
        while True:
            try:
                await http.get("/health")
            except httpx2.TransportError:
                return
            await asyncio.sleep(0.05)


async def test_a_stop_signal_drains_calls_and_jobs(team, environment, endpoint):
    call_gate, job_gate = asyncio.Event(), asyncio.Event()
    endpoint.say(Say("For the job.", gate=job_gate), Say(gate=call_gate), Say(gate=call_gate))
    async with team_process(environment) as leaving, leaving.connect() as new, leaving.connect(mode="legacy") as old:
        for confer in (new, old):
            await confer.client.list_tools()  # or the client would, after the answer
        job = await new("chat", prompt="Job", background=True)
        await endpoint.arrivals(1)
        calls = asyncio.gather(new("chat", prompt="New"), old("chat", prompt="Old"))
        await endpoint.arrivals(3)
        leaving.process.send_signal(signal.SIGTERM)
        await _port_closed(leaving)
        call_gate.set()
        assert [reply["content"] for reply in await calls] == ["A scripted answer."] * 2
        job_gate.set()
        assert await leaving.process.wait() == 0
    async with team.connect() as confer:
        assert (await confer("job", job_id=job["job_id"]))["content"] == "For the job."


async def test_a_second_signal_ends_running_calls_with_what_had_arrived(environment, endpoint):
    endpoint.say(Say("Half and half", gate=asyncio.Event()))
    async with team_process(environment, "serve", "--http", "--json") as team, team.connect() as confer:
        assert json.loads(await team.process.stdout.readuntil(b"}"))["url"] == f"{team.url}/mcp"
        progressed = asyncio.Event()

        async def on_progress(*_):
            progressed.set()

        call = asyncio.create_task(confer.client.call_tool("chat", {"prompt": "Slow"}, progress_callback=on_progress))
        await progressed.wait()
        await endpoint.arrivals(1)
        team.process.send_signal(signal.SIGINT)
        await _port_closed(team)
        team.process.send_signal(signal.SIGINT)
        reply = json.loads((await call).content[0].text)
        assert (reply["code"], reply["partial"][0]["content"], await team.process.wait()) == ("CANCELLED", "Half a", 0)


async def test_an_outage_admits_nobody_returns_the_paid_answer_and_heals(serve, endpoint, tmp_path):
    gate, port = asyncio.Event(), free_port()
    endpoint.say(Say("Paid for.", gate=gate))
    with ExitStack() as redis:

        def start():
            return redis.enter_context(redis_server(tmp_path, "--appendonly", "yes", port=port))

        async with serve(CONFER_STORE=start()) as team:
            token = await team.token(daily_usd=5)
            async with team.connect(token) as confer, team.http(token) as http:
                await confer.client.list_tools()
                call = asyncio.create_task(confer("chat", prompt="Hello"))
                await endpoint.arrivals(1)
                redis.close()

                refused = await http.get("/ready")
                assert (refused.status_code, refused.json()["code"]) == (503, "STORE_UNAVAILABLE")
                assert (await http.post("/mcp", json={})).headers["retry-after"] == "5"
                assert (await http.get("/health")).status_code == 200
                gate.set()
                reply = await call
                assert (reply["content"], "not saved" in reply["warnings"][0]) == ("Paid for.", True)

                start()
                async with asyncio.timeout(30):
                    while (await http.get("/ready")).status_code != 200:
                        await asyncio.sleep(0.1)
                assert "warnings" not in await confer("chat", prompt="Again")


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="freezes a process")
async def test_a_store_that_hangs_admits_nobody_and_still_returns_the_paid_answer(serve, endpoint, tmp_path):
    gate, port = asyncio.Event(), free_port()
    endpoint.say(Say("Paid for.", gate=gate))
    command = [require("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--dir", str(tmp_path)]
    with listening(command, port) as redis:
        async with serve(CONFER_STORE=f"redis://127.0.0.1:{port}") as team:
            token = await team.token()
            async with team.connect(token) as confer, team.http(token) as http:
                await confer.client.list_tools()
                call = asyncio.create_task(confer("chat", prompt="Hello"))
                await endpoint.arrivals(1)
                redis.send_signal(signal.SIGSTOP)
                gate.set()
                assert (await http.get("/ready")).status_code == 503
                assert (await call)["content"] == "Paid for."
                redis.send_signal(signal.SIGCONT)


async def test_tokens_limits_and_threads_work_on_a_redis_cluster(serve, endpoint, tmp_path):
    with redis_cluster(tmp_path) as urls:
        async with (
            serve(CONFER_STORE=urls[0]) as one,
            serve(CONFER_STORE=urls[1]) as two,
            balanced([one, two], await one.token(concurrency=1, daily_usd=1)) as confer,
        ):
            thread = (await confer("chat", prompt="One"))["continuation_id"]
            await confer("chat", prompt="Two", continuation_id=thread)
    assert ("user", "One") in endpoint.last.messages
