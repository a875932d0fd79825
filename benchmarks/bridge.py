"""What Confer adds to a bare bridge: start-up, one chat, memory, a panel, concurrency and a long thread.

Every server runs as a process of its own against one scripted endpoint on loopback. The servers take turns, so
that a busy moment hits them alike. The client speaks JSON-RPC by hand, so that its own cost dilutes no ratio.
Exits with 1 if Confer misses a target.
"""

import argparse
import asyncio
import itertools
import json
import shlex
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from statistics import linear_regression, median

from benchmarks.scene import peak_mib, scene
from tests.support.clients import SERVER
from tests.support.endpoint import Say

ANSWER = "A scripted answer."
MODELS = [f"model-{number}" for number in range(5)]
CONSENSUS_SECONDS, TWENTY_CHATS = 1.2, 1.14
STEEPENING = 1.5  # of a thread's cost per byte, from its first half to its second; 3 if it were quadratic


class Connection:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder
        self.ids, self.waiting = itertools.count(1), {}
        self.reader = asyncio.create_task(self._read())

    async def _read(self):
        async for line in self.process.stdout:
            message = json.loads(line)
            if message.get("id") in self.waiting:
                self.waiting.pop(message["id"]).set_result(message)

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")

    async def request(self, method, **params):
        number = next(self.ids)
        reply = self.waiting[number] = asyncio.get_running_loop().create_future()
        self.send(id=number, method=method, params=params)
        return (await asyncio.wait_for(reply, 120))["result"]

    async def call(self, tool, **arguments):
        text = (await self.request("tools/call", name=tool, arguments=arguments))["content"][0]["text"]
        assert ANSWER in text, text
        return text

    async def chat(self, prompt="What is a monad?", **more):
        # Zen and its forks require the folder, and a user of Confer would seldom send it.
        extra = {"working_directory_absolute_path": self.folder} if self.folder else {}
        return await self.call("chat", prompt=prompt, model=MODELS[0], **extra, **more)

    async def consensus(self):
        """Step on for as long as the server says that it is not done, as a Zen client does."""
        step = {"step": "Adopt it?", "findings": "None.", "total_steps": 5, "models": [{"model": m} for m in MODELS]}
        if not self.folder:
            reply = json.loads(await self.call("consensus", prompt=step["step"], models=MODELS))
            assert [answer.get("content") for answer in reply["answers"]] == [ANSWER] * len(MODELS), reply
            return reply
        for number in range(1, 6):
            reply = json.loads(await self.call("consensus", **step, step_number=number, next_step_required=number < 5))
            if not reply.get("next_step_required"):
                break
            step["continuation_id"] = reply["continuation_offer"]["continuation_id"]
        return reply


@asynccontextmanager
async def started(command, environment, folder):
    pipe, quiet = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        *command, env=environment, cwd=environment["HOME"], stdin=pipe, stdout=pipe, stderr=quiet, limit=2**26
    )
    connection = Connection(process, folder)
    try:
        client = {"name": "benchmark", "version": "1"}
        await connection.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        connection.send(method="notifications/initialized")
        await connection.request("tools/list")
        yield connection
    finally:
        process.kill()
        await process.wait()


async def seconds(work):
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


def answering(delay):
    message = {"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
    whole = {"choices": [message], "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}}
    whole |= {"id": "c", "object": "chat.completion", "created": 0, "model": MODELS[0]}
    return lambda request: Say(ANSWER, delay=delay, body=None if request.body.get("stream") else whole)


def judged(line, figure, target, unit="x"):
    met = figure <= target
    print(f"{line}; target {target}{unit} {'met' if met else 'MISSED'}")
    return met


def report(title, figures, unit, target):
    cells = [f"{name} {value:.2f} {unit} ({value / figures['floor']:.2f}x)" for name, value in figures.items()]
    return judged(f"{title}: {', '.join(cells)}", figures["confer"] / figures["floor"], target)


async def start_up(servers, rounds):
    times = {name: [] for name in servers}
    for _ in range(rounds + 1):
        for name, start in servers.items():
            begun = time.perf_counter()
            async with start():
                times[name].append(time.perf_counter() - begun)
    medians = {name: median(all_[1:]) * 1000 for name, all_ in times.items()}
    return report("Start to tools/list", medians, "ms", 1.15)


async def one_chat(connections, count):
    times = {name: [] for name in connections}
    for _ in range(count // 20 + 1):
        for name, connection in connections.items():
            times[name] += [await seconds(connection.chat()) for _ in range(20)]
    medians = {name: median(all_[20:]) * 1000 for name, all_ in times.items()}
    peaks = {name: peak_mib(connection.process) for name, connection in connections.items()}
    return all([report("One chat", medians, "ms", 1.35), report("Peak memory", peaks, "MiB", 1.2)])


async def five_models(connections, endpoint):
    endpoint.default, took = answering(1), {}
    for name, connection in connections.items():
        if name != "floor":
            endpoint.requests.clear()
            took[name] = median([await seconds(connection.consensus()) for _ in range(3)])
            assert sorted(request.model for request in endpoint.requests) == sorted(MODELS * 3), name
    cells = ", ".join(f"{name} {value:.2f} s" for name, value in took.items())
    return judged(f"Consensus of five 1 s models: {cells}", took["confer"], CONSENSUS_SECONDS, " s")


async def twenty_chats(connections, endpoint):
    endpoint.default, ratios = answering(0.5), {}
    for name, connection in connections.items():
        one = median([await seconds(connection.chat()) for _ in range(3)])
        twenty = median([await seconds(asyncio.gather(*(connection.chat() for _ in range(20)))) for _ in range(5)])
        ratios[name] = twenty / one
    cells = ", ".join(f"{name} {value:.2f}x" for name, value in ratios.items())
    return judged(f"20 chats at once against one, 0.5 s model: {cells}", ratios["confer"], TWENTY_CHATS)


async def long_thread(confer, endpoint):
    endpoint.default, threads = answering(0), []
    for _ in range(7):
        thread, turns = None, []
        for number in range(100):
            start = time.perf_counter()
            reply = await confer.chat(f"Question {number}. " + "word " * 400, continuation_id=thread)
            turns.append((int(endpoint.last.headers["content-length"]) / 1000, (time.perf_counter() - start) * 1000))
            thread = json.loads(reply)["continuation_id"]
        threads.append(turns)
        endpoint.requests.clear()
    sizes, times = zip(*(map(median, zip(*turn, strict=True)) for turn in zip(*threads, strict=True)), strict=True)
    early, late = (linear_regression(sizes[half], times[half]).slope for half in (slice(1, 50), slice(50, 100)))
    line = (
        f"Question 100 of a thread: {times[-1]:.1f} ms for {sizes[-1]:.0f} kB. Each further 100 kB costs"
        f" {early * 100:.2f} ms in the first half and {late * 100:.2f} ms in the second ({late / early:.2f}x)"
    )
    return judged(line, late / early, STEEPENING)


async def main(options):
    async with AsyncExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        endpoint, environment = await stack.enter_async_context(scene(home, MODELS))
        del environment["CONFER_TOOLSETS"]
        environment["LOG_LEVEL"] = "INFO"  # Zen and its forks default to a debug log, which would slow them unfairly
        endpoint.default = answering(0)
        servers = {
            "floor": lambda: started([sys.executable, str(Path(__file__).with_name("floor.py"))], environment, None),
            "confer": lambda: started(SERVER, environment, None),
        }
        if options.peer:
            servers["peer"] = lambda: started(shlex.split(options.peer), environment, environment["HOME"])
        met = [await start_up(servers, options.starts)]
        connections = {name: await stack.enter_async_context(start()) for name, start in servers.items()}
        met.append(await one_chat(connections, options.chats))
        if not options.quick:
            met += [await five_models(connections, endpoint), await twenty_chats(connections, endpoint)]
            met.append(await long_thread(connections["confer"], endpoint))
        return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", metavar="COMMAND", help="a Zen-compatible server to measure too")
    parser.add_argument("--starts", type=int, default=9)
    parser.add_argument("--chats", type=int, default=600)
    parser.add_argument("--quick", action="store_true", help="only start-up, one chat and memory")
    sys.exit(0 if asyncio.run(main(parser.parse_args())) else 1)
