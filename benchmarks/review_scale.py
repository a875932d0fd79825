"""The CPU time of `confer review` for a one-line change, with a warm index, in 40,000 files against 4,000.

It counts the command and all that it starts, such as git. Run: .venv/bin/python -m benchmarks.review_scale
"""

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from benchmarks.scene import scene
from tests.support.clients import in_process, run_command
from tests.support.endpoint import Say

SIZES = (4000, 40_000)
FILES_IN_A_FOLDER = 20
RUNS = 7
MOST_RATIO = 1.5
WORDS = ["".join(letters) for letters in product("bdfklmprst", "aeiou", "dglmnrt", "aeo")]
MODULE = """from {folder} import {helper}


def {name}({first}, {second}):
    if {first} > {second}:
        return {helper}({first}, 1)
    return {first} + {second}
"""


def build(project, files):
    """Commit small modules, each of which calls another, and edit a line of one. Returns the name of its caller."""
    chance = random.Random(0)
    names = [f"{chance.choice(WORDS)}_{chance.choice(WORDS)}_{number}" for number in range(files)]
    folders = [f"area{number // 500}/part{number // FILES_IN_A_FOLDER}" for number in range(files)]
    paths = [project / folder / f"{name}.py" for folder, name in zip(folders, names, strict=True)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        first, second = chance.sample(WORDS, 2)
        helper = {"folder": folders[number - 1].replace("/", "."), "helper": names[number - 1]}
        path.write_text(MODULE.format(name=names[number], first=first, second=second, **helper), encoding="utf-8")
    settings = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0")
    for arguments in (("init", "-q"), ("add", "."), ("commit", "-qm", "Start")):
        subprocess.run(["git", "-C", project, *settings, *arguments], check=True)
    paths[0].write_text(paths[0].read_text(encoding="utf-8").replace(" > ", " >= "), encoding="utf-8")
    return names[1]


async def warm(environment, project):
    async with in_process(environment) as confer:
        while "still being indexed" in str(await confer("context", prompt="index", path=str(project))):
            pass


async def cpu_seconds(environment, project):
    before = os.times()
    finished = await run_command(environment, "review", "--model", "alpha", cwd=project)
    after = os.times()
    assert finished.code == 0, finished.err
    return after.children_user + after.children_system - before.children_user - before.children_system


async def measure(scratch):
    seconds = {size: [] for size in SIZES}
    callers = {size: build(scratch / str(size), size) for size in SIZES}
    async with scene(scratch) as (endpoint, environment):
        endpoint.default = Say(json.dumps({"summary": "Fine.", "findings": []}))
        for size in SIZES:
            await warm(environment, scratch / str(size))
        for _, size in product(range(RUNS), SIZES):  # in turns, so that other load weighs on both alike
            seconds[size].append(await cpu_seconds(environment, scratch / str(size)))
            assert callers[size] in endpoint.last.text, "The changed function's caller was not found."
    return {size: statistics.median(times) for size, times in seconds.items()}


def main():
    with tempfile.TemporaryDirectory(prefix="confer-review-scale-") as scratch:
        seconds = asyncio.run(measure(Path(scratch).resolve()))
    for size, median in seconds.items():
        print(f"{size:7,} files: {median:.2f} s of CPU")
    ratio = seconds[SIZES[1]] / seconds[SIZES[0]]
    print(f"ratio {ratio:.2f}, target {MOST_RATIO}")
    sys.exit(ratio > MOST_RATIO)


if __name__ == "__main__":
    main()
