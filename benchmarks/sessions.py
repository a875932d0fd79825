"""Shared sessions through the official MCP client and real server processes, on SQLite and Redis.

Each p95 is printed beside a no-op call's from the same run. Exits with 1 if a target is missed.
Run: .venv/bin/python -m benchmarks.sessions
"""

import argparse
import asyncio
import gc
import os
import random
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack, ExitStack, aclosing
from itertools import accumulate, count
from pathlib import Path

import psutil

from conf.settings import load_settings
from conversation.caller import Caller
from sessions.sessions import compose
from tests.support.clients import ROOT, over_pipes
from tests.support.programs import redis_server
from tools.services import Services

CLIENT = "claude-code"  # takes 50 messages in one page
AGENTS, WRITES_TARGET, GROWTH_TARGET = 20, 500, 1.1
SEARCH_TARGETS = {1000: 20, 10_000: 100}  # milliseconds, by the messages in the session


class Prose:
    """Sentences of the system prompts' words, the common ones more often."""

    def __init__(self):
        self.chance = random.Random(6)
        text = " ".join(page.read_text(encoding="utf-8") for page in sorted(ROOT.glob("systemprompts/*.md")))
        self.words = list(dict.fromkeys(word for word in text.split() if word.isalpha()))
        self.weights = list(accumulate(1 / (rank + 5) for rank in range(len(self.words))))

    def message(self):
        return " ".join(self.chance.choices(self.words, cum_weights=self.weights, k=self.chance.randint(10, 60)))

    def query(self, messages):
        """Three words of a message with one letter dropped, so that no exact match cuts the search short."""
        words = self.chance.choice(messages).split()
        start = self.chance.randrange(len(words) - 3)
        phrase = " ".join(words[start : start + 3])
        return phrase[: len(phrase) // 2] + phrase[len(phrase) // 2 + 1 :]


async def seed(environment, texts):
    """One session with the texts, a tenth of them private, among a tenth as many other sessions."""
    async with aclosing(Services(load_settings(environment))) as services:
        for number in range(len(texts) // 10):
            thread = await services.sessions.create(Caller("seeder"), f"Task {number}", {})
        turns = [
            compose(Caller(f"agent-{number % 7}"), text, (), visibility="public" if number % 10 else "private")
            for number, text in enumerate(texts)
        ]
        await services.threads.append(thread, turns)
        return thread.id


async def p95(call, samples):
    times = []
    for _ in range(samples + 5):
        start = time.perf_counter()
        await call()
        times.append((time.perf_counter() - start) * 1000)
    return statistics.quantiles(times[5:], n=20)[-1]


async def latencies(environment, size, samples):
    """Rows of name, p95 and target. The first is the no-op."""
    prose = Prose()
    texts = [prose.message() for _ in range(size)]
    public = [text for number, text in enumerate(texts) if number % 10]
    session = {"session_id": await seed(environment, texts)}
    async with over_pipes(environment, CLIENT) as confer, over_pipes(environment, CLIENT) as other:

        async def read():
            assert len((await confer("get_messages", **session, offset=size // 2))["messages"]) == 50

        async def search():
            reply = await confer("search_context", **session, query=prose.query(public), fuzzy_threshold=60)
            assert reply["message_count"] >= len(public) and reply["results"], reply
            assert reply["results"][0]["score"] >= 80, reply  # one message differs from the query by a letter

        async def add():
            await confer("add_message", **session, content=prose.message())

        rows = [
            ("no-op (version)", await p95(lambda: confer("version"), samples), None),
            ("read 50 messages", await p95(read, samples), 5),
            (f"search {size:,} messages", await p95(search, samples // 4), SEARCH_TARGETS[size]),
            ("list 20 sessions", await p95(lambda: confer("list_sessions"), samples // 4), None),
            ("add", await p95(add, samples), 3),
            ("create", await p95(lambda: confer("create_session", purpose="Measure"), samples), 3),
        ]
        async with other.client.listen(resource_subscriptions=[f"session://{session['session_id']}"]) as events:

            async def notified():
                await asyncio.gather(add(), anext(events))

            return [*rows, ("add, until another process is told", await p95(notified, samples // 4), 50)]


def footprint(servers):
    descriptors = sum(server.num_handles() if os.name == "nt" else server.num_fds() for server in servers)
    return sum(server.memory_info().rss for server in servers), descriptors


async def crowd(environment, processes, writes):
    """Writes a second, and how memory and descriptors grew after a first round. Raises if a write is lost."""
    prose, numbers, acknowledged = Prose(), count(), {}
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(over_pipes(environment, CLIENT)) for _ in range(processes)]
        servers = [child for child in psutil.Process().children() if child.cmdline()[-1].endswith("server.py")]
        session = {"session_id": (await clients[0]("create_session", purpose="Crowd"))["session_id"]}

        async def agent(number, times):
            for _ in range(times):
                text = f"{next(numbers)} {prose.message()}"
                added = await clients[number % processes]("add_message", **session, content=text, agent=f"a{number}")
                acknowledged[added["message_id"]] = text

        await asyncio.gather(*(agent(number, writes // 4) for number in range(AGENTS)))
        before, start = footprint(servers), time.perf_counter()
        await asyncio.gather(*(agent(number, writes) for number in range(AGENTS)))
        rate, after = AGENTS * writes / (time.perf_counter() - start), footprint(servers)
        stored = {}
        while page := (await clients[0]("get_messages", **session, after=len(stored), limit=80))["messages"]:
            stored |= {message["id"]: message["content"] for message in page}
    assert stored == acknowledged and len(stored) == next(numbers), "a write was lost or doubled"
    return rate, after[0] / before[0], after[1] / before[1]


def report(name, figure, target, met):
    print(f"  {name:<36}{figure:<28}{target:<12}{'' if met else 'MISSED'}".rstrip())
    return met


async def measure(store, options):
    results = []
    for size in SEARCH_TARGETS:
        with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
            environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
            environment |= {"CONFER_HOME": home, "CONFER_ENV_FILE": os.devnull}
            if store == "redis":
                environment["CONFER_STORE"] = stack.enter_context(redis_server(Path(home), "--appendonly", "yes"))
            print(f"{store}, {size:,} messages in one of {size // 10:,} sessions (p95, and target)")
            rows = await latencies(environment, size, options.samples)
            for name, ms, target in rows:
                figure = f"{ms:6.2f} ms {ms / rows[0][1]:5.1f}x no-op"
                results.append(report(name, figure, f"{target} ms" if target else "", not target or ms <= target))
            rate, *growths = await crowd(environment, options.processes, options.samples)
            name = f"{AGENTS} agents, {options.processes} processes, none lost"
            results.append(report(name, f"{rate:6.0f} writes/s", f"{WRITES_TARGET}/s", rate >= WRITES_TARGET))
            for name, growth in zip(("memory", "descriptors"), growths, strict=True):
                results.append(
                    report(f"{name} meanwhile", f"{growth:6.2f}x", f"{GROWTH_TARGET}x", growth <= GROWTH_TARGET)
                )
    return all(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=("sqlite", "redis"), action="append")
    parser.add_argument("--samples", type=int, default=200, help="calls for each figure, and writes for each agent")
    parser.add_argument("--processes", type=int, default=4, help="servers that the agents are spread over")
    options = parser.parse_args()
    gc.freeze()  # the client's own collections are not the server's latency
    results = [asyncio.run(measure(store, options)) for store in options.store or ("sqlite", "redis")]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
