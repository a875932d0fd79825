"""Reviews of real changes between two tags, by a panel of two scripted models that take 2 s to answer.

Give a clone and its ranges, the smallest first:
    .venv/bin/python -m benchmarks.large_review HONO v4.12.0..v4.12.4 v4.12.0..v4.13.0
"""

import argparse
import asyncio
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.scene import peak_mib, scene
from tests.support.clients import over_pipes, server_process
from tests.support.endpoint import Say
from workspace.roles import family_of

MODELS = ["alpha", "beta"]
MODEL_SECONDS = 2
RUNS = 3
AT_ONCE = 8  # parts
MOST_TIMES_ONE_REQUEST = 2.3
NUMBERED = re.compile(r"^\d+\|(.*)", re.MULTILINE)


def git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True, text=True).stdout


def source_hunks(project, span):
    """The added and removed lines of each hunk in a source file, read without Confer's parser."""
    hunks = []
    for patch in git(project, "diff", "-U0", "-M", span).split("\ndiff --git "):
        name = patch.partition("\n")[0].rpartition(" b/")[2]
        if family_of(name):
            bodies = (hunk.split("\n")[1:] for hunk in patch.split("\n@@ ")[1:])
            hunks += [(name, [line for line in body if line.startswith(("+", "-"))]) for body in bodies]
    return hunks


def unread(hunks, requests):
    """The hunks with a line that these requests lack. A line in which a secret was masked counts as there."""
    shown = {line for request in requests for line in NUMBERED.findall(request.text)}
    before_masks = tuple(line.partition("[REDACTED")[0] for line in shown if "[REDACTED" in line)
    return [name for name, lines in hunks if not all(line in shown or line.startswith(before_masks) for line in lines)]


async def timed(confer, tool, **arguments):
    started = time.perf_counter()
    reply = await confer(tool, **arguments)
    return time.perf_counter() - started, reply


async def measure(clone, span, folder):
    project = folder / "project"
    git(folder, "clone", "-q", clone, project)
    git(project, "checkout", "-q", span.rpartition("..")[2])
    async with scene(folder) as (endpoint, environment):
        endpoint.default = Say(json.dumps({"summary": "Fine.", "findings": []}), delay=MODEL_SECONDS)
        review = {"path": str(project), "compare_to": span, "models": MODELS}
        async with over_pipes(environment) as confer:
            await confer("context", prompt="request", path=str(project))  # warms the index
            await confer("chat", prompt="Hello.", model="alpha")
            one_request, _ = await timed(confer, "chat", prompt="Hello.", model="alpha")
            times = []
            for _ in range(RUNS):
                endpoint.requests.clear()
                seconds, reply = await timed(confer, "precommit", **review)
                times.append(seconds)
            memory = peak_mib(server_process())
    hunks = source_hunks(project, span)
    by_model = [[request for request in endpoint.requests if request.model == model] for model in MODELS]
    return {
        "files": len(git(project, "diff", "--name-only", span).splitlines()),
        "diff, kB": len(git(project, "diff", span).encode()) / 1000,
        "parts": reply.get("parts", 1),
        "source hunks": len(hunks),
        "hunks that a member lacked": sum(len(unread(hunks, requests)) for requests in by_model),
        "incomplete": int("incomplete" in reply),
        "prompts of one member, kB": sum(len(request.text.encode()) for request in by_model[0]) / 1000,
        "time, s": statistics.median(times),
        "times one request": statistics.median(times) / one_request,
        "peak memory, MiB": memory,
    }


def misses(results):
    """The targets that were missed. Growth is against the first range."""
    first = next(iter(results.values()))
    for span, result in results.items():
        if result["hunks that a member lacked"] or result["incomplete"]:
            yield f"{span}: not every source hunk was read by every member"
        if result["parts"] <= AT_ONCE and result["times one request"] > MOST_TIMES_ONE_REQUEST:
            yield f"{span}: more than {MOST_TIMES_ONE_REQUEST} times one request"
        for figure in ("prompts of one member, kB", "time, s", "peak memory, MiB"):
            if result[figure] / first[figure] > result["diff, kB"] / first["diff, kB"]:
                yield f"{span}: {figure} grew faster than the diff"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("ranges", nargs="+", metavar="OLD..NEW")
    arguments = parser.parse_args()
    results = {}
    for span in arguments.ranges:
        with tempfile.TemporaryDirectory(prefix="confer-large-review-") as folder:
            results[span] = asyncio.run(measure(arguments.clone.resolve(), span, Path(folder)))
    print(" " * 28 + "".join(f"{span:>22}" for span in results))
    for figure in next(iter(results.values())):
        print(f"{figure:28}" + "".join(f"{round(result[figure], 2):>22}" for result in results.values()))
    missed = list(misses(results))
    if missed:
        sys.exit("MISSED: " + "; ".join(missed))


if __name__ == "__main__":
    main()
