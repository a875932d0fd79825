"""Input at its usual size, at ten times that, and past the limit, under a cap on the server's memory. Linux only.

Time is the median of three calls, and memory the peak that they add to a warm server; each size gets a server of
its own, since a peak never falls. Exits with 1 unless the first two sizes succeed with nothing left out, the second
costs at most fifteen times the first, and the third is refused for its own cause.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil
from PIL import Image

from benchmarks.scene import peak_mib, scene
from benchmarks.team import META, VERSION
from conf import limits
from tests.support.clients import over_pipes, server_process
from tests.support.team import team_process

CAP_MIB = 1024
GROWTH = 15  # for ten times the input: linear, with room for noise
NOISE_MIB = 2  # a smaller rise is lost in what the allocator already holds
LINE = "    total = total + price * quantity  # keep the running sum\n"


def prompt(_, chars):
    return {"prompt": (LINE * (chars // len(LINE) + 1))[:chars]}


def file(folder, size):
    with (folder / "big.py").open("w", encoding="utf-8") as written:
        written.write(LINE * (min(size, limits.FILE_BYTES) // len(LINE)))
        written.truncate(max(written.tell(), size * (size > limits.FILE_BYTES)))
    return {"files": [str(folder / "big.py")]}


def tree(folder, count):
    for number in range(count):
        (folder / f"d{number // 100}").mkdir(exist_ok=True)
        (folder / f"d{number // 100}" / f"f{number}.py").write_text(LINE * 10, encoding="utf-8")
    return {"files": [str(folder)]}


def image(folder, pixels):
    side = int(pixels**0.5)
    Image.linear_gradient("L").resize((side, side)).save(folder / "a.png", compress_level=1)
    return {"images": [str(folder / "a.png")]}


def panel(_, members):
    return {"models": ["alpha"] * members}


def nesting(_, depth):
    value = []
    for _ in range(depth):
        value = [value]
    return {"findings": "Odd.", "issues_found": [{"description": value}]}


def request(_, size):
    """In files of 200 kB, so that no limit but the request's is met."""
    content = LINE * (200_000 // len(LINE))
    return {"inline_files": [{"path": f"f{number}.py", "content": content} for number in range(size // 200_000)]}


@asynccontextmanager
async def on_stdio(environment):
    """Yields the server's process, and a function from arguments to the reply."""
    async with over_pipes(environment) as confer:

        async def call(**arguments):
            return (await confer.attempt("debug", **arguments))[0]

        yield server_process(), call


@asynccontextmanager
async def on_http(environment):
    """By hand, since the official client hides the body of a 413."""
    headers = {"mcp-protocol-version": VERSION, "mcp-method": "tools/call", "mcp-name": "debug"}
    async with team_process(environment) as team, team.http(await team.token()) as http:

        async def call(**arguments):
            params = {"name": "debug", "arguments": arguments, "_meta": META}
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            response = await http.post("/mcp", json=message, headers=headers)
            if response.status_code != 200:
                return {"status": "error", "content": f"{response.status_code}: {response.text}"}
            answer = json.loads(response.text.rpartition("\ndata: ")[2])  # a late reply comes as a stream
            return json.loads(answer["result"]["content"][0]["text"])

        yield psutil.Process(team.process.pid), call


CASES = {
    "prompt, characters": (prompt, 20_000, limits.PROMPT_CHARS * 5, "the limit is 2,000,000"),
    "file, bytes": (file, 200_000, 4096 * limits.MIB, "larger than 10 MiB"),
    "folder, files": (tree, 200, limits.FOLDER_FILES * 4, "beyond the first 5000"),
    "image, pixels": (image, 2_000_000, limits.IMAGE_PIXELS * 3 // 2, "over 100 megapixels"),
    "panel, members": (panel, 1, 1000, "at most 16"),
    "nesting, levels": (nesting, 5, limits.NESTING * 2, "nested more than 64"),
    "HTTP request, bytes": (request, 200_000, limits.REQUEST_BYTES * 4, "413: "),
}


class Cost(NamedTuple):
    ms: float
    mib: float
    trouble: str  # the errors, and why anything was left out


def troubles(reply):
    omitted = [item["reason"] for item in reply.get("files", {}).get("omitted", [])]
    return omitted if reply["status"] == "complete" else [reply.get("content") or reply["status"]]


async def measure(build, size):
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("warm", "real"):
            Path(scratch, name).mkdir()
        arguments = build(Path(scratch, "real"), size)
        serve, variables = on_http if build is request else on_stdio, {"MALLOC_ARENA_MAX": "2", "CONFER_ROOTS": scratch}
        async with scene(scratch) as (_, environment), serve(environment | variables) as (server, ask):
            server.rlimit(psutil.RLIMIT_DATA, (CAP_MIB * 2**20,) * 2)
            call = partial(ask, prompt="Why?")
            warm = await call(**tree(Path(scratch, "warm"), 1), **image(Path(scratch), 100))
            assert not troubles(warm), warm
            before, times, said = peak_mib(server), [], []
            for _ in range(3):
                start = time.perf_counter()
                said += troubles(await call(**arguments))
                times.append((time.perf_counter() - start) * 1000)
            trouble = "; ".join(dict.fromkeys(said)).replace(scratch + os.sep, "")
            return Cost(median(times), peak_mib(server) - before, trouble)


def report(size, cost, met, note=""):
    figures = f"{size:>13,}: {cost.ms:6.0f} ms, +{cost.mib:.0f} MiB"
    print(" ", *filter(None, [figures, note, cost.trouble[:150], "" if met else "MISSED"]))
    return met


async def main():
    print(f"The median time of three calls, and the peak memory that they add, under a cap of {CAP_MIB} MiB")
    met = []
    for name, (build, usual, excessive, refusal) in CASES.items():
        one, ten, past = [await measure(build, size) for size in (usual, usual * 10, excessive)]
        slower, larger = ten.ms / one.ms, ten.mib / max(one.mib, NOISE_MIB)
        growth = f"({slower:.1f}x the time, {larger:.1f}x the memory; bound {GROWTH}x)"
        print(name)
        met += [
            report(usual, one, not one.trouble),
            report(usual * 10, ten, not ten.trouble and max(slower, larger) <= GROWTH, growth),
            report(excessive, past, refusal in past.trouble),
        ]
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
