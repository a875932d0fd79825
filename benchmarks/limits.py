"""Input at its usual size, at ten times that, and past the limit, under a cap on the server's memory. Linux only.

Time and memory are what a call adds to a warm server; each size gets a server of its own, since a peak never falls.
"""

import asyncio
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
from PIL import Image

from benchmarks.scene import peak_mib, scene
from conf import limits
from tests.support.clients import over_pipes

CAP_MIB = 1024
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


CASES = {
    "prompt, characters": (prompt, 20_000, limits.PROMPT_CHARS * 5),
    "file, bytes": (file, 200_000, 4096 * limits.MIB),
    "folder, files": (tree, 200, limits.FOLDER_FILES * 4),
    "image, pixels": (image, 2_000_000, limits.IMAGE_PIXELS * 3 // 2),
    "panel, members": (panel, 1, 1000),
    "nesting, levels": (nesting, 5, limits.NESTING * 2),
}


async def measure(build, size):
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("warm", "real"):
            Path(scratch, name).mkdir()
        arguments = build(Path(scratch, "real"), size)
        async with scene(scratch) as (_, environment), over_pipes(environment | {"MALLOC_ARENA_MAX": "2"}) as confer:
            (server,) = psutil.Process().children()
            server.rlimit(psutil.RLIMIT_DATA, (CAP_MIB * 2**20,) * 2)
            call = partial(confer.attempt, "debug", prompt="Why?")
            await call(**tree(Path(scratch, "warm"), 1), **image(Path(scratch, "warm"), 100))
            before, times = peak_mib(server), []
            for _ in range(3):
                start = time.perf_counter()
                reply, failed = await call(**arguments)
                times.append((time.perf_counter() - start) * 1000)
            omitted = [item["reason"] for item in reply.get("files", {}).get("omitted", [])]
            said = reply["content"] if failed else "; ".join(dict.fromkeys(omitted))
            return min(times), peak_mib(server) - before, said.replace(scratch + os.sep, "")


async def main():
    for name, (build, usual, excessive) in CASES.items():
        (ms, mib, _), (ten_ms, ten_mib, trouble), (past_ms, past_mib, said) = [
            await measure(build, size) for size in (usual, usual * 10, excessive)
        ]
        print(f"{name}\n  {usual:>13,}: {ms:6.0f} ms, +{mib:.0f} MiB")
        print(f"  {usual * 10:>13,}: {ten_ms:6.0f} ms ({ten_ms / ms:.1f}x), +{ten_mib:.0f} MiB {trouble}")
        print(f"  {excessive:>13,}: {past_ms:6.0f} ms, +{past_mib:.0f} MiB: {said[:150]}")


if __name__ == "__main__":
    asyncio.run(main())
