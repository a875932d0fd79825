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
import io
import json
import math
import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from foundation.decoding import decode
from foundation.errors import ConferError
from foundation.text import estimate_tokens
from tests.support.clients import in_process
from workspace.file_access import FileAccess
from workspace.git.command import Git

IDS = Path(__file__).with_name("localise_ids.txt").read_text(encoding="utf-8").split()
TARGETS = {"first": 0.55, "top 5": 0.82}
BUDGETS = {"lines in 8k": 8000, "lines in 32k": 32000}
COLUMNS = ("first", "top 5", "top 10", *BUDGETS)
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def fixed_lines(patch, texts):
    """By file, the old lines that a patch removes or replaces; for a mere insertion, the line before it."""
    fixed = defaultdict(set)
    for path, hunks in re.findall(r"(?ms)^--- a/([^\t\n]+)(.*?)(?=^diff --git |\Z)", patch):
        lines = texts[path].split("\n")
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


class Tree:
    """One repository's files in a scratch folder. Moving to another commit rewrites only those that differ."""

    def __init__(self, git, folder):
        self.git, self.folder = git, folder
        self.blobs, self.texts, self.words = {}, {}, {}

    async def move_to(self, commit):
        if not (found := await self.git.commit(commit)):
            raise ConferError(f"{self.git.top} lacks the commit {commit}. Fetch its whole history.")
        listed = (entry.split(None, 3) for entry in await self.git.names("ls-tree", "-r", "-z", found))
        blobs = {path: blob for mode, _, blob, path in listed if mode.startswith("100") and ".." not in path.split("/")}
        for path in self.blobs.keys() - blobs.keys():
            (self.folder / path).unlink()
            del self.texts[path]
        changed = [path for path in blobs if blobs[path] != self.blobs.get(path)]
        for start in range(0, len(changed), 50):
            paths = changed[start : start + 50]
            wanted = "".join(f"{blobs[path]}\n" for path in paths).encode()
            output = io.BytesIO(await self.git.run("cat-file", "--batch", stdin=wanted))
            for path in paths:
                size = output.readline().split()[-1]
                self._write(path, output.read(int(size) + 1)[:-1] if size.isdigit() else b"")  # else: a partial clone
        self.blobs = blobs

    def _write(self, path, content):
        file = self.folder / path
        if file.is_dir():
            os.removedirs(file)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        decoded = decode(content)
        self.texts[path] = decoded.text if decoded else ""
        self.words.pop(path, None)

    def bm25(self, question, suffixes):
        """Whole files of the fix's own language, with identifiers split into words. k1 is 1.2 and b is 0.75."""
        files = [path for path in self.texts if path.endswith(suffixes)]
        for path in files:
            if path not in self.words:
                self.words[path] = Counter(map(str.lower, WORD.findall(f"{path} {self.texts[path]}")))
        sizes = {path: self.words[path].total() for path in files}
        usual, scores = sum(sizes.values()) / len(files), Counter()
        for word, asked in Counter(map(str.lower, WORD.findall(question))).items():
            holders = {path: self.words[path][word] for path in files if word in self.words[path]}
            rarity = math.log(1 + (len(files) - len(holders) + 0.5) / (len(holders) + 0.5))
            for path, count in holders.items():
                scores[path] += asked * rarity * count / (count + 1.2 * (0.25 + 0.75 * sizes[path] / usual))
        return [path for path, _ in scores.most_common()]

    def fill(self, paths, tokens):
        """Files in order, numbered as they would be sent, until the budget ends."""
        items = []
        for path in paths:
            for number, line in enumerate(self.texts[path].split("\n"), 1):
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


async def open_clone(clones, repo):
    for name in (repo.replace("/", "__"), repo, repo.replace("/", "+"), repo.rpartition("/")[2]):
        if (clones / name / ".git").exists():
            return await Git.open((clones / name).resolve(), FileAccess(clones), os.environ)
    raise ConferError(f"{clones} has no clone of {repo}. Clone it there as {repo.replace('/', '__')}.")


async def measure(cases, clones, scratch, semantic):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CONFER_")} | {
        "CONFER_HOME": str(scratch / "home"),
        "CONFER_ENV_FILE": os.devnull,
        "CONFER_PAGE_CHARS": "10000000",
        "CONFER_WAIT_SECONDS": "3600",
    }
    gits = {repo: await open_clone(clones, repo) for repo in sorted({case["repo"] for case in cases})}
    results = defaultdict(list)
    async with in_process(environment) as plain, in_process(environment | {"CONFER_SEMANTIC": "true"}) as fused:
        engines = {"Confer": plain} | ({"Confer, semantic": fused} if semantic else {})
        for number, (repo, git) in enumerate(gits.items()):
            tree = Tree(git, scratch / str(number))
            for case in (case for case in cases if case["repo"] == repo):
                await tree.move_to(case["base_commit"])
                if "gold_lines" not in case:
                    case |= fixed_lines(case["patch"], tree.texts)
                ranked = tree.bm25(case["problem_statement"], tuple(Path(file).suffix for file in case["gold_files"]))
                filled = {name: tree.fill(ranked, tokens) for name, tokens in BUDGETS.items()}
                results["BM25"].append(judge(case, ranked, filled) | {"repo": repo})
                for name, confer in engines.items():
                    results[name].append(await ask(confer, case, tree.folder) | {"repo": repo})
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
