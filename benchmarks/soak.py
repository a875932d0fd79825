"""Ten thousand mixed calls through one server. Exits with 1 on an unexpected reply, or if the server grows.

Memory and descriptors must stay flat after the first fifth. Pools start their threads on demand, so threads may
grow, but only to the pools' sizes.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import psutil

from benchmarks.scene import scene
from tests.support.clients import over_pipes
from tests.support.endpoint import Say
from tests.support.repository import Repository

FINDING = {"file": "shop.py", "line": 2, "quote": "return sum(prices)", "severity": "low", "title": "No rounding"}
REVIEW = json.dumps({"summary": "Fine.", "findings": [FINDING]})
AGENTS = 4
LEAST_CALLS = 5 * 20 * AGENTS
FLAT = 1.1
MOST_THREADS = 1 + 1 + 8 + min(32, os.cpu_count() + 4)  # the loop, SQLite, Services.off_loop and asyncio.to_thread


def answer(request):
    if "please fail" in request.question:
        return Say(status=400)
    if "please break" in request.question:
        return Say(finish=None)
    if "please hang" in request.question:
        return Say(gate=asyncio.Event())
    return Say("word " * 4000 if "at length" in request.question else REVIEW)


async def one_round(confer, repo, number, statuses):
    """Twenty calls."""

    async def call(expected, tool, **arguments):
        reply, _ = await confer.attempt(tool, **arguments)
        status = reply["code"] if reply["status"] == "error" else reply["status"]
        assert status == expected, f"{tool} should give {expected}: {reply}"
        statuses[status] += 1
        return reply

    files, answered, done = [f"{repo}/shop.py"], "continuation_available", "complete"
    thread = (await call(answered, "chat", prompt=f"Question {number}", files=files))["continuation_id"]
    await call(done, "debug", prompt="Why is total wrong?", continuation_id=thread)
    await call(done, "codereview", files=files, models=["alpha", "beta"])
    await call(done, "consensus", prompt="Ship it?", models=["alpha", "beta"])
    await call(*(done, "precommit") if number % 10 == 0 else ("success", "version"), path=str(repo))
    await call("PROVIDER_ERROR", "chat", prompt="please fail")
    await call("PROVIDER_ERROR", "chat", prompt="please break")
    await call("INVALID_INPUT", "chat", promt="a typo")
    paged = await call(answered, "chat", prompt="at length")
    await call(answered, "job", job_id=paged["job_id"], page=2)
    hanging = await call("running", "chat", prompt="please hang", background=True)
    await call("cancelled", "job", job_id=hanging["job_id"], cancel=True)
    session = (await call(done, "create_session", purpose=f"Round {number}"))["session_id"]
    await call(done, "add_message", session_id=session, content=f"Note {number}")
    await call(done, "get_messages", session_id=session)
    await call(done, "search_context", session_id=session, query="note")
    await call(done, "set_memory", key=f"key-{number % 50}", value=number)
    await call(done, "get_memory", key=f"key-{number % 50}")
    await call(done, "context", prompt="total of prices", path=str(repo))
    await call("success", "listmodels")


async def main(calls):
    with tempfile.TemporaryDirectory() as folder:
        repo = Repository(Path(folder) / "project")
        repo.write("shop.py", "def total(prices):\n    return sum(prices)\n")
        async with scene(folder) as (endpoint, environment), over_pipes(environment) as confer:
            (server,) = psutil.Process().children()
            endpoint.default, statuses, samples = answer, Counter(), []
            rounds = calls // 20 // AGENTS
            for turn in range(1, rounds + 1):
                await asyncio.gather(*(one_round(confer, repo, turn * AGENTS + n, statuses) for n in range(AGENTS)))
                endpoint.requests.clear()
                if turn in [rounds * fifth // 5 for fifth in range(1, 6)]:
                    samples.append((server.memory_info().rss / 2**20, server.num_threads(), server.num_fds()))
                    print(f"{statuses.total():6} calls: %.1f MiB, %d threads, %d descriptors" % samples[-1])
    print(dict(statuses))
    memory, threads, descriptors = zip(*samples, strict=True)
    verdicts = [
        ("Memory at the end, MiB", memory[-1], memory[0] * FLAT),
        ("Descriptors at the end", descriptors[-1], descriptors[0] * FLAT),
        ("Most threads", max(threads), MOST_THREADS),
    ]
    for name, figure, bound in verdicts:
        print(f"{name}: {figure:.0f}; bound {bound:.0f} {'met' if figure <= bound else 'MISSED'}")
    return all(figure <= bound for _, figure, bound in verdicts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10_000)
    calls = parser.parse_args().calls
    if calls < LEAST_CALLS:
        parser.error(f"five samples need at least {LEAST_CALLS} calls")
    sys.exit(0 if asyncio.run(main(calls)) else 1)
