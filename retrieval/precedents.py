"""What a project's recent commits say about where a question leads."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from retrieval.terms import stems_in
from workspace.git.together import RecentCommits

_RECENT = 20  # commits; one that is this old counts half as much as the last
_USUAL_WORDS = 3  # added to a subject's own, so that a subject of one word is no perfect match


def by_similar_commits(history: RecentCommits, terms: Mapping[int, float]) -> dict[str, float]:
    """Score files by the commits that changed them under a subject with these weighted terms.

    A subject speaks of a file in the words of its users, which its code may lack.
    """
    subjects = [stems_in(commit.subject) for commit in history.commits]
    spread = Counter(term for subject in subjects for term in subject if term in terms)
    weights = {term: terms[term] * math.log(len(subjects) / count) for term, count in spread.items()}
    squares: defaultdict[str, float] = defaultdict(float)
    for commit, subject in zip(history.commits, subjects, strict=True):
        match = sum(weights.get(term, 0) for term in subject)
        for path in commit.files if match else ():
            squares[path] += match**2 / (len(subject) + _USUAL_WORDS) / math.sqrt(len(commit.files))
    return {path: math.sqrt(square) for path, square in squares.items()}


def by_recent_work(history: RecentCommits) -> dict[str, float]:
    """Score files by how often and how lately they changed, since faults gather where work is done."""
    work: defaultdict[str, float] = defaultdict(float)
    for age, commit in enumerate(history.commits):
        for path in commit.files:
            work[path] += 1 / (1 + age / _RECENT) / math.sqrt(len(commit.files))
    return {path: math.log1p(3 * amount) for path, amount in work.items()}
