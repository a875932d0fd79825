"""On real commits: is a reviewer shown the edit that a change forgot, and does a fix's message lead to its file?

Run: .venv/bin/python -m benchmarks.forgotten CASES CLONES [--kind ripple|locate]

CASES is JSON Lines. Each row has `repo` (owner/name), `language`, `commit`, `file`, `lines` and a `kind`:
- `ripple`: the files in `apply` are taken from the commit, and its edit to `file` is withheld. `lines` holds the first
  and the last line of each range that the edit replaces. A plain search for rare identifiers runs beside Confer.
- `locate`: the commit's message should lead to `file`, in the commit before. Plain BM25 runs beside Confer.

CLONES holds a git clone of each repository, as owner__name, owner/name or name; they are only read.
"""

import argparse
import asyncio
import json
import re
import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from html import unescape
from pathlib import Path

from benchmarks.checkout import Checkout, find_clone
from benchmarks.scene import scene
from tests.support.clients import in_process
from tests.support.endpoint import Say

LEAST = {"forgotten lines": 0.8, "file first": 0.58, "in the top five": 0.85}
LEAST_IN_A_LANGUAGE = 0.6
MOST_PROMPT_CHARS = 30_000
PLAIN_CHARS = 12_000
IDENTIFIER = re.compile(r"[A-Za-z_]\w{3,}")
FILE = re.compile(r'<file path="([^"]+)"[^\n]*>\n(.*?)\n</file>', re.DOTALL)


def judge_lines(case, shown):
    """Whether some, and whether all, of the withheld edit's lines are among these pairs of a path and a number."""
    wanted = {(case["file"], number) for first, last in case["lines"] for number in range(first, last + 1)}
    return {"forgotten lines": bool(wanted & shown), "all of them": wanted <= shown}


def judge_files(case, ranked):
    files = list(dict.fromkeys(ranked))
    return {"file first": case["file"] in files[:1], "in the top five": case["file"] in files[:5]}


def plain_search(checkout, case):
    """The lines of other files that share the rarest identifiers with the changed ones, with two lines each side."""
    changed = re.findall(r"(?m)^[-+](?![-+]{2} ).*", checkout.git("diff", "--cached", "-U0"))
    names = set(IDENTIFIER.findall("\n".join(changed)))
    texts = {path: checkout.text(path) for path in checkout.files(like=case["apply"]) if path not in case["apply"]}
    lines = {(path, number): line for path in texts for number, line in enumerate(texts[path].split("\n"), 1)}
    shared = {place: found for place, line in lines.items() if (found := names.intersection(IDENTIFIER.findall(line)))}
    spread = Counter(name for found in shared.values() for name in found)
    shown = set()
    room = PLAIN_CHARS
    for path, middle in sorted(shared, key=lambda place: -sum(1 / spread[name] for name in sorted(shared[place]))):
        window = {(path, number) for number in range(middle - 2, middle + 3) if (path, number) in lines} - shown
        room -= sum(len(lines[place]) + 1 for place in window)
        if room < 0:
            break
        shown |= window
    return shown


async def indexed(confer, tool, **arguments):
    """The reply to a call, made again for as long as the index is not ready."""
    while True:
        reply = await confer(tool, **arguments)
        if "still being indexed" not in str(reply.get("warnings")):
            return reply


async def ripple(case, checkout, confer, endpoint):
    checkout.git("restore", "--staged", "--worktree", f"--source={case['commit']}", "--", *case["apply"])
    await indexed(confer, "context", prompt="index", path=str(checkout.folder))
    endpoint.requests.clear()
    await confer("precommit", path=str(checkout.folder), model="alpha")
    prompt = endpoint.requests[0].text
    shown = {
        (unescape(path), int(number))
        for path, body in FILE.findall(prompt)
        for number in re.findall(r"(?m)^(\d+)\|", body)
    }
    return judge_lines(case, shown) | {"prompt": len(prompt)}, judge_lines(case, plain_search(checkout, case))


async def locate(case, checkout, confer, _endpoint):
    message = checkout.git("log", "-1", "--format=%B", case["commit"])
    reply = await indexed(confer, "context", prompt=message, path=str(checkout.folder))
    ranked = [item["file"] for item in reply.get("items", [])]
    return judge_files(case, ranked), judge_files(case, checkout.bm25(message, like=[case["file"]]))


KINDS = {"ripple": ripple, "locate": locate}


async def measure(cases, clones, scratch):
    """The results of Confer, of the baselines, and of Confer in each language: a list of values for each figure."""
    sources = {case["repo"]: find_clone(clones, case["repo"]) for case in cases}
    rows = defaultdict(lambda: defaultdict(list))
    async with scene(scratch) as (endpoint, environment), in_process(environment) as confer:
        endpoint.default = Say(json.dumps({"summary": "Fine.", "findings": []}))
        for number, (repo, clone) in enumerate(sources.items()):
            print(repo, file=sys.stderr)
            checkout = Checkout(clone, scratch / str(number))
            own = (case for case in cases if case["repo"] == repo)
            for case in sorted(own, key=lambda case: checkout.time_of(case["commit"])):
                checkout.move_to(f"{case['commit']}^")
                ours, plain = await KINDS[case["kind"]](case, checkout, confer, endpoint)
                for row, figures in (("Plain", plain), ("Confer", ours), (case["language"], ours)):
                    for name, value in figures.items():
                        rows[row][name].append(value)
    return rows


def cell(name, values):
    if not values:
        return ""
    return f"{statistics.median(values):,.0f}" if name == "prompt" else f"{statistics.mean(values):.1%}"


def misses(rows):
    ours = rows["Confer"]
    for name, least in LEAST.items():
        if ours.get(name) and statistics.mean(ours[name]) < least:
            yield f"{name} below {least:.0%}"
    for language, row in rows.items():
        found = row.get("forgotten lines")
        if language not in ("Plain", "Confer") and found and statistics.mean(found) < LEAST_IN_A_LANGUAGE:
            yield f"forgotten lines in {language} below {LEAST_IN_A_LANGUAGE:.0%}"
    if ours.get("prompt") and statistics.median(ours["prompt"]) >= MOST_PROMPT_CHARS:
        yield f"the median prompt is not under {MOST_PROMPT_CHARS:,} characters"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--kind", choices=KINDS, help="measure only these cases")
    options = parser.parse_args()
    try:
        cases = [json.loads(line) for line in options.cases.read_text("utf-8-sig").split("\n") if line.strip()]
        cases = [case for case in cases if options.kind in (None, case["kind"])]
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"{options.cases} cannot be read ({error!r}). See --help for the format.")
    if not cases:
        sys.exit(f"{options.cases} holds no such cases.")
    with tempfile.TemporaryDirectory(prefix="confer-forgotten-") as scratch:
        rows = asyncio.run(measure(cases, options.clones, Path(scratch).resolve()))
    names = sorted(rows["Confer"], key=lambda name: name not in ("forgotten lines", "all of them", "prompt"))
    print(" " * 12 + "".join(f"{name:>17}" for name in names))
    for label, row in rows.items():
        print(f"{label:12}" + "".join(f"{cell(name, row.get(name)):>17}" for name in names))
    missed = list(misses(rows))
    if missed:
        sys.exit("MISSED: " + "; ".join(missed))


if __name__ == "__main__":
    main()
