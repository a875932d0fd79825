"""A scratch checkout of a real repository that moves from commit to commit, and plain BM25 over its files."""

import math
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from foundation.decoding import decode

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def find_clone(clones, repo):
    """The clone of owner/name in a folder of clones."""
    for name in (repo.replace("/", "__"), repo, repo.replace("/", "+"), repo.rpartition("/")[2]):
        if (clones / name / ".git").exists():
            return (clones / name).resolve()
    sys.exit(f"{clones} has no clone of {repo}. Clone it there as {repo.replace('/', '__')}.")


class Checkout:
    """A work tree of its own, which borrows a clone's objects and never writes to it."""

    def __init__(self, clone, folder):
        self.clone = clone
        self.folder = folder
        self._words = {}  # by path and object id
        folder.mkdir()
        self.git("clone", "-q", "--shared", "--no-checkout", clone, ".")

    def git(self, *arguments, stdin=b"", check=True):
        command = ["git", "--literal-pathspecs", "-C", self.folder, *arguments]
        ran = subprocess.run(command, input=stdin, capture_output=True, check=False)
        if ran.returncode and check:
            sys.exit(f"git {arguments[0]} failed for {self.clone}. Is its history whole? {os.fsdecode(ran.stderr)}")
        return os.fsdecode(ran.stdout)

    def time_of(self, commit):
        """When a commit was made. Visiting commits in this order rewrites the fewest files."""
        return int(self.git("log", "-1", "--format=%ct", commit, "--"))

    def move_to(self, commit):
        """Check a commit out. Large files that the clone lacks count as unchanged."""
        self.git("checkout", "-q", "--force", "--detach", commit, check=False)
        self.git("update-ref", "--no-deref", "HEAD", commit)
        self.git("update-index", "-z", "--skip-worktree", "--stdin", stdin=os.fsencode(self.git("ls-files", "-dz")))

    def files(self, like):
        """The object id of each file that ends as one of these does."""
        endings = tuple(Path(path).suffix for path in like)
        entries = (entry.split(None, 3) for entry in self.git("ls-files", "-z", "--stage").split("\0") if entry)
        return {path: blob for mode, blob, _, path in entries if mode.startswith("100") and path.endswith(endings)}

    def text(self, path):
        file = self.folder / path
        decoded = decode(file.read_bytes()) if file.is_file() else None
        return decoded.text if decoded else ""

    def bm25(self, question, like):
        """Rank whole files of the fix's own language, with identifiers split into words. k1 is 1.2 and b is 0.75."""
        self._words = {
            file: self._words.get(file) or Counter(map(str.lower, WORD.findall(f"{file[0]} {self.text(file[0])}")))
            for file in self.files(like).items()
        }
        words = {path: counts for (path, _), counts in self._words.items()}
        sizes = {path: counts.total() for path, counts in words.items()}
        usual = sum(sizes.values()) / len(sizes)
        scores = Counter()
        for word, asked in Counter(map(str.lower, WORD.findall(question))).items():
            holders = {path: counts[word] for path, counts in words.items() if word in counts}
            rarity = math.log(1 + (len(words) - len(holders) + 0.5) / (len(holders) + 0.5))
            for path, count in holders.items():
                scores[path] += asked * rarity * count / (count + 1.2 * (0.25 + 0.75 * sizes[path] / usual))
        return [path for path, _ in scores.most_common()]
