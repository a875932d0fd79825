"""The team server under load: many clients, two replicas, one Redis, and a model that takes a second.

Then one replica is killed mid-run, and every thread is checked against what its client was told.
Everything runs on loopback, for a fixed number of turns. Run: .venv/bin/python -m benchmarks.team
"""

import argparse
import asyncio
import gc
import json
import os
import re
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import psutil

from conversation.caller import Caller
from tests.support.endpoint import Say, scripted_endpoint
from tests.support.programs import redis_server
from tests.support.team import team_process

MODEL_SECONDS = 1.0
TARGET = 0.1  # added latency at p95, as a share of the model's time
WARM_TURNS, KILL_TURNS = 2, 4
VERSION = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": VERSION, "io.modelcontextprotocol/clientCapabilities": {}}


class Agent:
    """One token, one connection, one thread. It speaks MCP by hand, to leave the cores to the servers."""

    def __init__(self, number, token, ports):
        self.number, self.token, self.ports = number, token, ports
        self.port = ports[number % 2]
        self.connection = self.thread = None
        self.asked, self.acknowledged, self.added = 0, [], []

    async def converse(self, turns, delay):
        await asyncio.sleep(delay)
        goal = len(self.acknowledged) + turns
        while len(self.acknowledged) < goal:
            self.asked += 1
            prompt, start = f"Question {self.number}.{self.asked}", time.perf_counter()
            try:
                reply = await self._call({"prompt": prompt, "continuation_id": self.thread})
            except (ConnectionError, asyncio.IncompleteReadError):
                if self.port == self.ports[1]:
                    raise
                self.port, self.connection = self.ports[1], None
                continue
            assert reply["content"] == f"Answer to {prompt}" and "warnings" not in reply, reply
            self.added.append(time.perf_counter() - start - MODEL_SECONDS)
            self.thread = reply["continuation_id"]
            self.acknowledged.append(prompt)

    async def _call(self, arguments):
        reader, writer = self.connection = self.connection or await asyncio.open_connection("127.0.0.1", self.port)
        params = {"name": "chat", "arguments": arguments, "_meta": META}
        body = json.dumps({"jsonrpc": "2.0", "id": self.asked, "method": "tools/call", "params": params})
        writer.write(
            f"POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {self.token}\r\n"
            f"accept: application/json, text/event-stream\r\ncontent-type: application/json\r\n"
            f"mcp-protocol-version: {VERSION}\r\nmcp-method: tools/call\r\nmcp-name: chat\r\n"
            f"content-length: {len(body)}\r\n\r\n{body}".encode()
        )
        if length := re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
            message = await reader.readexactly(int(length[1]))
        else:  # on an overloaded machine a reply can be late enough to come as a stream
            message = re.findall(rb"(?m)^data: (.*)", await reader.readuntil(b"\r\n0\r\n\r\n"))[-1]
        return json.loads(json.loads(message)["result"]["content"][0]["text"])


async def run(agents, turns):
    """Starts are spread over one answer's time, as independent agents' would be."""
    async with asyncio.timeout(60 + 10 * turns):
        await asyncio.gather(*(agent.converse(turns, MODEL_SECONDS * agent.number / len(agents)) for agent in agents))


def cpu_seconds(replicas):
    return sum(sum(psutil.Process(replica.process.pid).cpu_times()[:2]) for replica in replicas)


async def measure(agents, replicas, turns):
    cpu, start = cpu_seconds(replicas), time.perf_counter()
    await run(agents, WARM_TURNS + turns)
    calls, seconds = len(agents) * (WARM_TURNS + turns), time.perf_counter() - start
    cuts = statistics.quantiles((added for agent in agents for added in agent.added[WARM_TURNS:]), n=100)
    print(f"{len(agents)} clients, {calls} calls in {seconds:.1f} s, ramp included: {calls / seconds:.0f} calls/s")
    print(f"added latency: p50 {cuts[49] * 1000:.0f} ms, p95 {cuts[94] * 1000:.0f} ms, p99 {cuts[98] * 1000:.0f} ms")
    print(f"p95 is {cuts[94] / MODEL_SECONDS:.1%} of the model's time (target: under {TARGET:.0%})")
    print(f"replicas' CPU: {(cpu_seconds(replicas) - cpu) / calls * 1000:.2f} ms a call")
    return cuts[94] / MODEL_SECONDS < TARGET


async def survive_a_kill(agents, doomed, survivor, endpoint):
    running = asyncio.create_task(run(agents, KILL_TURNS))
    await endpoint.arrivals(len(endpoint.requests) + len(agents) * 3 // 2, timeout=60)
    doomed.process.kill()
    await running
    last_seen = {request.question: request.text for request in endpoint.requests}
    lost = doubled = continued = 0
    for agent in agents:
        thread = await survivor.services.threads.load(agent.thread, Caller("benchmark"))
        pairs = [(q.text, a.text) for q, a in zip(thread.turns[::2], thread.turns[1::2], strict=True)]
        counts = [pairs.count((prompt, f"Answer to {prompt}")) for prompt in agent.acknowledged]
        lost, doubled = lost + counts.count(0), doubled + len(pairs) - len(set(pairs))
        history = last_seen[agent.acknowledged[-1]]
        continued += all(f"Answer to {prompt}\n" in history for prompt in agent.acknowledged[:-1])
    cut, turns = sum(a.asked - len(a.acknowledged) for a in agents), sum(len(a.acknowledged) for a in agents)
    print(f"killed one replica: {cut} calls cut off; of {turns} acknowledged turns {lost} lost, {doubled} doubled")
    print(f"{continued} of {len(agents)} threads went on with their whole history")
    return cut > 0 and lost == doubled == 0 and continued == len(agents)


async def main(clients, turns):
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        endpoint = await stack.enter_async_context(scripted_endpoint())
        endpoint.default = lambda request: Say(f"Answer to {request.question}", delay=MODEL_SECONDS)
        models = {"models": [{"model_name": "alpha", "context_window": 200_000, "input_price": 2, "output_price": 10}]}
        (folder / "models.json").write_text(json.dumps(models), encoding="utf-8")
        environment = {
            "PATH": os.environ["PATH"],
            "CONFER_HOME": str(folder),
            "CONFER_ENV_FILE": os.devnull,
            "CONFER_STORE": stack.enter_context(redis_server(folder, "--appendonly", "yes")),
            "CUSTOM_API_URL": endpoint.url,
            "CUSTOM_MODELS_CONFIG_PATH": str(folder / "models.json"),
            "DEFAULT_MODEL": "alpha",
        }
        replicas = [await stack.enter_async_context(team_process(environment)) for _ in range(2)]
        ports = [int(replica.url.rpartition(":")[2]) for replica in replicas]
        agents = [Agent(number, await replicas[0].token(f"agent{number}"), ports) for number in range(clients)]
        gc.disable()  # a pause of the driver would count as the servers' latency
        return all([await measure(agents, replicas, turns), await survive_a_kill(agents, *replicas, endpoint)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=200, choices=range(2, 501), metavar="2..500")
    parser.add_argument("--turns", type=int, default=10, choices=range(1, 61), metavar="1..60")
    options = parser.parse_args()
    sys.exit(0 if asyncio.run(main(options.clients, options.turns)) else 1)
