"""Searching years of history, and what a call adds to the store.

Real calls make one chat and one review. Copies of what they stored, each with words of its own, then make the history.
Exits with 1 if a target is missed.
"""

import argparse
import asyncio
import json
import random
import sys
import sysconfig
import tempfile
import time
import uuid
from contextlib import aclosing
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median

from benchmarks.scene import scene
from conf.settings import load_settings
from storage.base import encode
from tests.support.clients import over_pipes
from tests.support.endpoint import Say
from tests.support.programs import redis_server
from tools.services import Services

PARAGRAPHS = [text for page in topics.values() for text in page.split("\n\n") if 100 < len(text) < 600]
SOURCES = ("argparse.py", "pathlib.py", "configparser.py")  # about 200 kB
NEEDLE = "We keep the zanzibar ledger in integer cents."
SEARCHES = {
    "a rare word": ("search_context", "zanzibar"),
    "a typo": ("search_context", "zanzibr ledger"),
    "a common word": ("search_context", "object"),
    "common words, never as this phrase": ("search_context", "class value returned exception method"),
    "list_sessions": ("list_sessions", "zanzibar ledger"),
}
SECONDS, GROWTH, OVERHEAD = 0.5, 10, 1.2
REVIEW_EVERY = 5


def prose(chance, chars):
    text = ""
    while len(text) < chars:
        text += f"{chance.choice(PARAGRAPHS)} name_{chance.getrandbits(24):x}\n\n"
    return text[:chars]


async def stored_bytes(store):
    values = [record.value for record in await store.scan("")]
    values += [entry.value for log in await store.logs("") for entry in await store.read(log.name)]
    return sum(len(encode(value)) for value in values)


async def real_calls(environment, endpoint, store):
    """Make the chat and the review. Returns what each stored, and the review's bytes for a byte of its text."""
    chance = random.Random(0)
    library = Path(sysconfig.get_path("stdlib"))
    project = Path(environment["HOME"], "project")
    project.mkdir()
    code = sum((project / name).write_bytes((library / name).read_bytes()) for name in SOURCES)
    findings = [
        {"file": SOURCES[0], "line": line, "severity": "low", "title": f"Fault {line}", "detail": prose(chance, 400)}
        for line in (100, 200, 300)
    ]
    calls = {
        "chat": (prose(chance, 4000), 0, {"prompt": "Why?"}),
        "codereview": (json.dumps({"summary": "Three faults.", "findings": findings}), code, {"files": [str(project)]}),
    }
    stored = []
    async with over_pipes(environment, "benchmark") as confer:
        for tool, (answer, sent, arguments) in calls.items():
            endpoint.default = Say(answer)
            endpoint.requests.clear()
            before = await stored_bytes(store)
            reply = await confer(tool, model="alpha", **arguments)
            size = await stored_bytes(store) - before
            text = sent + len(answer) * len(endpoint.requests)
            print(f"  {tool}: {text / 1000:.0f} kB of text, {size / 1000:.0f} kB stored, {size / text:.2f}x")
            thread = [entry.value for entry in await store.read(f"thread/{reply['continuation_id']}")]
            stored.append((thread, (await store.get(f"run/{reply['metadata']['run_id']}")).value))
    return stored, size / text


async def add_copies(store, originals, numbers):
    async def copy(number):
        chance = random.Random(number)
        (header, question, answer), run = originals[number % REVIEW_EVERY == REVIEW_EVERY - 1]
        asked = NEEDLE if number == 0 else prose(chance, 300)
        thread = [header | {"purpose": asked[:100]}, question | {"text": asked}, answer | {"text": prose(chance, 4000)}]
        name = uuid.uuid4()
        await store.append(f"thread/{name}", thread)
        await store.put(f"run/run_{name.hex[:20]}", run | {"thread": str(name)})

    await copy(numbers[0])
    for start in range(1, len(numbers), 10):
        await asyncio.gather(*map(copy, numbers[start : start + 10]))


async def search_times(environment):
    """For each search, the seconds of its first use in a new server, and the median of five more."""
    times = {}
    for label, (tool, query) in SEARCHES.items():
        async with over_pipes(environment, "benchmark") as confer:
            await confer("list_sessions")
            took = []
            for _ in range(6):
                start = time.perf_counter()
                reply = await confer(tool, query=query)
                took.append(time.perf_counter() - start)
            assert NEEDLE in str(reply) or ("zanzib" not in query and reply["results"]), (label, reply)
        times[label] = took[0], median(took[1:])
    return times


async def measure(folder, sizes, url):
    async with scene(folder) as (endpoint, environment):
        environment["CONFER_STORE"] = url
        async with aclosing(Services(load_settings(environment))) as services:
            originals, overhead = await real_calls(environment, endpoint, services.store)
            times = []
            for done, size in zip([0, *sizes], sizes, strict=False):
                await add_copies(services.store, originals, range(done, size))
                start = time.perf_counter()
                await services.sessions.index.catch_up()  # as each server does in the background
                print(f"  {size - done:,} more runs were indexed in {time.perf_counter() - start:.1f} s")
                times.append(await search_times(environment))
    small, large = times
    met = overhead <= OVERHEAD
    for label in SEARCHES:
        (first_small, again_small), (first_large, again_large) = small[label], large[label]
        is_met = again_large < SECONDS and again_large <= GROWTH * again_small
        met &= is_met
        print(
            f"  {label}: {again_small:.3f} s and {again_large:.3f} s ({again_large / again_small:.1f}x)"
            f"{'' if is_met else ', MISSED'}; a server's first takes {first_small:.2f} s and {first_large:.2f} s"
        )
    return met


async def main(sizes):
    with tempfile.TemporaryDirectory() as folder:
        print("SQLite")
        on_sqlite = await measure(folder, sizes, f"sqlite:///{folder}/store.db")
        print(f"  the file has {Path(folder, 'store.db').stat().st_size / 1e6:,.0f} MB")
    with tempfile.TemporaryDirectory() as folder, redis_server(folder) as url:
        print("Redis")
        return await measure(folder, sizes, url) and on_sqlite


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs=2, default=[2000, 20_000], metavar=("FEW", "MANY"))
    sys.exit(0 if asyncio.run(main(parser.parse_args().runs)) else 1)
