"""Ten thousand mixed calls through one server: memory, threads and descriptors should stay flat."""

import argparse
import asyncio
import json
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
FLAT = 1.1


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

    async def call(tool, **arguments):
        reply, _ = await confer.attempt(tool, **arguments)
        statuses[reply.get("code", reply["status"])] += 1
        return reply

    files = [f"{repo}/shop.py"]
    thread = (await call("chat", prompt=f"Question {number}", files=files))["continuation_id"]
    await call("debug", prompt="Why is total wrong?", continuation_id=thread)
    await call("codereview", files=files, models=["alpha", "beta"])
    await call("consensus", prompt="Ship it?", models=["alpha", "beta"])
    await call("precommit" if number % 10 == 0 else "version", path=str(repo))
    await call("chat", prompt="please fail")
    await call("chat", prompt="please break")
    await call("chat", promt="a typo")
    await call("job", job_id=(await call("chat", prompt="at length"))["job_id"], page=2)
    await call("job", job_id=(await call("chat", prompt="please hang", background=True))["job_id"], cancel=True)
    session = (await call("create_session", purpose=f"Round {number}"))["session_id"]
    await call("add_message", session_id=session, content=f"Note {number}")
    await call("get_messages", session_id=session)
    await call("search_context", session_id=session, query="note")
    await call("set_memory", key=f"key-{number % 50}", value=number)
    await call("get_memory", key=f"key-{number % 50}")
    await call("context", prompt="total of prices", path=str(repo))
    await call("listmodels")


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
                if turn % (rounds // 5) == 0:
                    samples.append((server.memory_info().rss / 2**20, server.num_threads(), server.num_fds()))
                    print(f"{statuses.total():6} calls: %.1f MiB, %d threads, %d descriptors" % samples[-1])
    print(dict(statuses))
    for name, first, last in zip(("Memory", "Threads", "Descriptors"), samples[0], samples[-1], strict=True):
        print(
            f"{name}: {last / first:.2f}x from the first fifth to the end; {'flat' if last <= first * FLAT else 'GREW'}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10_000)
    asyncio.run(main(parser.parse_args().calls))
