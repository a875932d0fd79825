"""How long another process's write waits while a store erases or copies a great deal.

Run: .venv/bin/python -m benchmarks.maintenance [--threads 928]
"""

import argparse
import asyncio
import multiprocessing
import sys
import tempfile
import time
from contextlib import aclosing
from pathlib import Path

from storage.backends import open_store
from storage.copying import copy_store
from tests.support.programs import redis_server

TURNS = ["x" * 50_000] * 4
RUN = "x" * 200_000
TARGET_MS = 1000


def write_until(url, ready, stop, results):
    """The other process: one small write every 20 ms. Reports the slowest."""

    async def write():
        slowest = 0
        async with aclosing(open_store(url)) as store:
            await store.append("other", ["turn"])
            ready.set()
            while not stop.is_set():
                start = time.perf_counter()
                await store.append("other", ["turn"])
                slowest = max(slowest, time.perf_counter() - start)
                await asyncio.sleep(0.02)
        return slowest

    try:
        results.put(asyncio.run(write()))
    finally:
        results.put(float("inf"))  # read only if a write failed


async def beside_a_writer(url, work):
    """The seconds that the work took, and those of the slowest write meanwhile."""
    context = multiprocessing.get_context("spawn")
    ready, stop, results = context.Event(), context.Event(), context.Queue()
    writer = context.Process(target=write_until, args=(url, ready, stop, results))
    writer.start()
    ready.wait()
    start = time.perf_counter()
    try:
        await work
    finally:
        stop.set()
    seconds = time.perf_counter() - start
    slowest = results.get()
    writer.join()
    return seconds, slowest


async def fill(store, threads, ttl):
    for number in range(threads):
        await store.append(f"thread/{number}", TURNS, ttl=ttl)
        await store.put(f"run/{number}", RUN, ttl=ttl)


async def measure(url, threads):
    async with aclosing(open_store(url)) as store, aclosing(open_store("memory://")) as source:
        await fill(store, threads, ttl=0.001)
        yield f"sweep of {threads} threads", await beside_a_writer(url, store.sweep())
        for _ in range(threads):
            await store.append("huge", TURNS)
        yield "drop of one huge thread", await beside_a_writer(url, store.drop("huge"))
        await fill(source, threads // 2, ttl=None)
        yield "copy into the store", await beside_a_writer(url, copy_store(source, store))


async def report(threads):
    """Print the table, and return whether every wait was within the target."""
    waits = []
    print(f"{'':40}{'took, s':>10}{'slowest write, ms':>20}{'target':>8}")
    with tempfile.TemporaryDirectory() as folder, redis_server(Path(folder)) as redis_url:
        for name, url in (("SQLite", f"sqlite:///{folder}/store.db"), ("Redis", redis_url)):
            async for work, (seconds, slowest) in measure(url, threads):
                waits.append(slowest * 1000)
                print(f"{f'{name}, {work}':40}{seconds:10.1f}{waits[-1]:20.0f}{TARGET_MS:8}", flush=True)
    return max(waits) < TARGET_MS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=928, help="each holds 400 kB, with its run")
    sys.exit(not asyncio.run(report(parser.parse_args().threads)))


if __name__ == "__main__":
    main()
