"""The index at 500,000 lines and at a tenth of that, through a server of its own over stdio.

The project is made of real code: the Python files of this interpreter's library and installed packages, or the
source files of --source. Run: .venv/bin/python -m benchmarks.index_scale [--source FOLDER]
"""

import argparse
import asyncio
import os
import re
import statistics
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.clients import over_pipes
from workspace.roles import family_of

LINES = 500_000
QUERIES = 20
TARGETS = {"first index, s": 20, "warm query, median, ms": 300, "edit picked up, ms": 1000, "peak memory, MB": 400}


def build(project, sources, lines):
    """Copy files until there are enough lines. Returns the copies."""
    copies = []
    for number, source in enumerate(sources):
        for file in sorted(source.rglob("*")):
            relative = file.relative_to(source)
            if "site-packages" in relative.parts or not family_of(file.name) or not file.is_file():
                continue
            copies.append(project / f"part{number}" / relative)
            copies[-1].parent.mkdir(parents=True, exist_ok=True)
            copies[-1].write_bytes(content := file.read_bytes())
            os.utime(copies[-1], (time.time() - 60,) * 2)
            if (lines := lines - content.count(b"\n")) <= 0:
                return copies
    sys.exit(f"The source is {lines:,} lines short. Give a larger --source.")


def questions(files):
    """Each is different, and as long as a bug report: 150 words from the middle of a file."""
    texts = (re.findall(r"\w+", file.read_text("utf-8", "replace")) for file in files[:: len(files) // 40 or 1])
    return [" ".join(words[len(words) // 2 :][:150]) for words in texts if len(words) > 300][:QUERIES]


async def timed(confer, tool, **arguments):
    start = time.perf_counter()
    reply = await confer(tool, **arguments)
    assert "warnings" not in reply, reply["warnings"]
    return time.perf_counter() - start, reply


async def watch_memory(samples):
    """The server and its indexing processes together."""
    while True:
        try:
            samples.append(sum(child.memory_info().rss for child in psutil.Process().children(recursive=True)))
        except psutil.Error:
            continue  # one of them has just ended
        await asyncio.sleep(0.1)


async def measure(scratch, sources, lines):
    project = scratch / "project"
    files = build(project, sources, lines)
    first_question, *others = questions(files)
    environment = {name: value for name, value in os.environ.items() if name in ("PATH", "SYSTEMROOT")}
    environment |= {"CONFER_HOME": str(scratch / "home"), "CONFER_ENV_FILE": os.devnull, "CONFER_WAIT_SECONDS": "600"}
    memory, beside, edits = [], [], []
    watcher = asyncio.create_task(watch_memory(memory))
    async with over_pipes(environment) as confer:
        idle = [(await timed(confer, "version"))[0] for _ in range(20)]
        first = asyncio.create_task(timed(confer, "context", prompt=first_question, path=str(project)))
        while not first.done():
            beside.append((await timed(confer, "version"))[0])
            await asyncio.sleep(0.05)
        warm = [(await timed(confer, "context", prompt=question, path=str(project)))[0] for question in others]
        for number, file in enumerate(files[:: len(files) // 5][:5]):
            name = f"freshly_added_{number}"
            file.write_bytes(file.read_bytes() + f"\n\ndef {name}():\n    return {number}\n".encode())
            seconds, reply = await timed(confer, "context", prompt=name, path=str(project))
            assert any(project / item["file"] == file for item in reply["items"]), reply
            edits.append(seconds)
    async with over_pipes(environment) as confer:
        restarted, _ = await timed(confer, "context", prompt=first_question, path=str(project))
    watcher.cancel()
    return {
        "files": len(files),
        "first index, s": first.result()[0],
        "warm query, median, ms": statistics.median(warm) * 1000,
        "warm query, slowest, ms": max(warm) * 1000,
        "edit picked up, ms": max(edits) * 1000,
        "first query after a restart, ms": restarted * 1000,
        "another call when idle, median, ms": statistics.median(idle) * 1000,
        "another call meanwhile, median, ms": statistics.median(beside) * 1000,
        "another call meanwhile, slowest, ms": max(beside) * 1000,
        "peak memory, MB": max(memory) / 1e6,
        "cache, MB": sum(file.stat().st_size for file in (scratch / "home" / "cache").rglob("*.db")) / 1e6,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--source", type=Path, help="a folder with at least 500,000 lines of code")
    source = parser.parse_args().source
    sources = [source] if source else [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")]
    results = []
    for lines in (LINES // 10, LINES):
        with tempfile.TemporaryDirectory() as scratch:
            results.append(asyncio.run(measure(Path(scratch).resolve(), sources, lines)))
    small, large = results
    print(f"{'lines':38}{LINES // 10:10,}{LINES:10,}{'ratio':>8}{'target':>8}")
    for name in large:
        print(
            f"{name:38}{small[name]:10.1f}{large[name]:10.1f}{large[name] / small[name]:8.1f}{TARGETS.get(name, ''):>8}"
        )
    sys.exit(any(large[name] >= target for name, target in TARGETS.items()))


if __name__ == "__main__":
    main()
