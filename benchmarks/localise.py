"""Given only a bug report, does the `context` tool find the code that the fix changed? Plain BM25 runs beside it.

Run: .venv/bin/python -m benchmarks.localise CASES CLONES [--semantic]

CASES is JSON Lines. Each row has `repo` (owner/name), `base_commit` and `problem_statement`, and either:
- `instance_id` and `patch`, as in the test split of SWE-bench Lite (Jimenez et al.). Only the 62 rows named in
  localise_ids.txt are measured, and all must be there. The targets are for these.
- `gold_files`, a list of paths, and `gold_lines`, from each path to its fixed lines at that commit.

CLONES holds a git clone of each repository, as owner__name, owner/name or name; they are only read.
"""

import argparse
import asyncio
import json
import math
import os
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.checkout import Checkout, find_clone
from foundation.errors import ConferError
from foundation.text import estimate_tokens
from tests.support.clients import in_process

IDS = Path(__file__).with_name("localise_ids.txt").read_text(encoding="utf-8").split()
TARGETS = {"first": 0.55, "top 5": 0.82}
BUDGETS = {"lines in 8k": 8000, "lines in 32k": 32000}
COLUMNS = ("first", "top 5", "top 10", *BUDGETS)


def fixed_lines(patch, checkout):
    """By file, the old lines that a patch removes or replaces; for a mere insertion, the line before it."""
    fixed = defaultdict(set)
    for path, hunks in re.findall(r"(?ms)^--- a/([^\t\n]+)(.*?)(?=^diff --git |\Z)", patch):
        lines = checkout.text(path).split("\n")
        for start, body in re.findall(r"(?m)^@@ -(\d+).*\n((?:[-+ \\].*\n?)*)", hunks):
            old = re.findall(r"(?m)^[- ](.*)", body)
            # Some hunks state the wrong line, so each is placed as `git apply` would: at the nearest match.
            places = [at for at in range(len(lines)) if lines[at : at + len(old)] == old]
            last = min(places, key=lambda at: abs(at + 1 - int(start)), default=int(start) - 1)
            for mark in re.findall(r"(?m)^[-+ ]", body):
                last += mark != "+"
                if mark != " ":
                    fixed[path].add(max(last, 1))
    return {"gold_files": list(fixed), "gold_lines": fixed}


def read_cases(file):
    rows = [json.loads(line) for line in file.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
    if all("gold_lines" in row for row in rows):
        return rows
    published = {row.get("instance_id"): row for row in rows if "patch" in row}
    if missing := [name for name in IDS if name not in published]:
        sys.exit(f"{file} lacks {len(missing)} of the cases, such as {missing[0]}. See --help for the format.")
    return [published[name] for name in IDS]


def fill(checkout, paths, tokens):
    """Files in order, numbered as they would be sent, until the budget ends."""
    items = []
    for path in paths:
        for number, line in enumerate(checkout.text(path).split("\n"), 1):
            if (tokens := tokens - estimate_tokens(f"{number}| {line}")) < 0:
                return items
            items.append({"file": path, "start_line": number, "end_line": number})
    return items


def judge(case, files, selections):
    """A case's lines count as found if any fixed line is sent."""
    place = next((place for place, file in enumerate(dict.fromkeys(files), 1) if file in case["gold_files"]), math.inf)
    sent = {
        name: any(
            item["start_line"] <= line <= item["end_line"]
            for item in items
            for line in case["gold_lines"].get(item["file"], ())
            if item.get("sent", True)
        )
        for name, items in selections.items()
    }
    return {"first": place == 1, "top 5": place <= 5, "top 10": place <= 10} | sent


async def ask(confer, case, folder):
    selections = {}
    for name, tokens in BUDGETS.items():
        reply = {"warnings": ["still being indexed"]}
        while "still being indexed" in str(reply.get("warnings")):
            reply = await confer("context", prompt=case["problem_statement"], path=str(folder), max_tokens=tokens)
        if reply.get("warnings"):
            raise ConferError(" ".join(reply["warnings"]))
        selections[name] = reply.get("items", [])
    return judge(case, [item["file"] for item in selections["lines in 8k"]], selections)


async def measure(cases, clones, scratch, semantic):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CONFER_")} | {
        "CONFER_HOME": str(scratch / "home"),
        "CONFER_ENV_FILE": os.devnull,
        "CONFER_PAGE_CHARS": "10000000",
        "CONFER_WAIT_SECONDS": "3600",
    }
    sources = {repo: find_clone(clones, repo) for repo in sorted({case["repo"] for case in cases})}
    results = defaultdict(list)
    async with in_process(environment) as plain, in_process(environment | {"CONFER_SEMANTIC": "true"}) as fused:
        engines = {"Confer": plain} | ({"Confer, semantic": fused} if semantic else {})
        for number, (repo, clone) in enumerate(sources.items()):
            checkout = Checkout(clone, scratch / str(number))
            own = (case for case in cases if case["repo"] == repo)
            for case in sorted(own, key=lambda case: checkout.time_of(case["base_commit"])):
                checkout.move_to(case["base_commit"])
                if "gold_lines" not in case:
                    case |= fixed_lines(case["patch"], checkout)
                ranked = checkout.bm25(case["problem_statement"], like=case["gold_files"])
                filled = {name: fill(checkout, ranked, tokens) for name, tokens in BUDGETS.items()}
                results["BM25"].append(judge(case, ranked, filled) | {"repo": repo})
                for name, confer in engines.items():
                    results[name].append(await ask(confer, case, checkout.folder) | {"repo": repo})
                print(f"\r{len(results['BM25'])} of {len(cases)}", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    return results


def share(results, column):
    return sum(result[column] for result in results) / len(results)


def report(results):
    rows = dict(results)
    for repo in dict.fromkeys(result["repo"] for result in results["Confer"]):
        rows[f"Confer on {repo}"] = [result for result in results["Confer"] if result["repo"] == repo]
    print(f"{'':36}{'cases':>6}" + "".join(f"{column:>14}" for column in COLUMNS))
    for name, row in rows.items():
        print(f"{name:36}{len(row):6}" + "".join(f"{share(row, column):14.1%}" for column in COLUMNS))
    missed = [f"{c} below {target:.0%}" for c, target in TARGETS.items() if share(results["Confer"], c) < target]
    print(f"Missed: {', '.join(missed)}." if missed else "Both targets are met.")
    return bool(missed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--semantic", action="store_true", help="also rank with embeddings (the semantic extra)")
    options = parser.parse_args()
    try:
        if not (cases := read_cases(options.cases)):
            sys.exit(f"{options.cases} holds no cases.")
        with tempfile.TemporaryDirectory() as scratch:
            results = asyncio.run(measure(cases, options.clones, Path(scratch).resolve(), options.semantic))
    except (ConferError, OSError, json.JSONDecodeError) as error:
        sys.exit(str(error))
    sys.exit(report(results))


if __name__ == "__main__":
    main()
