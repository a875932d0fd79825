"""Finding the changes that a later commit had to fix, by blaming the fixed lines."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from evaluation.edits import Edit, Token
from evaluation.history import ChangedFile, Commit, blame, changed_files, edits_of, read_commits
from evaluation.messages import announces_fix, may_bring_fault
from foundation.errors import InputError
from foundation.text import counted
from workspace.git.command import Git
from workspace.git.sides import DEEPEN, is_shallow
from workspace.roles import FileRole, is_test_path, role_of

_MOST_COMMITS = 10_000
_FIX_FILES = 3
_FIX_LINES = 60  # of source, added and removed
_NEW_TOKENS = 60  # a fix that adds more supplies something that was missing, which no line shows
_FAULTY_LINES = 8  # a fix that touches more is a rewrite, and does not show where the fault was
_CHANGE_FILES = 30
_CHANGE_LINES = 1000
_MOST_SECONDS = 365 * 86400  # code that served for longer was mostly right for its time
_TOOLING = re.compile(
    r"^(?:ci|scripts?|build|packaging|\.\w+)/|^setup\.py$|\.config\.\w+$"
    r"|(?:^|/)(?:brew|formula|test_?(?:suite|utils?|helpers?)|mocks?|fixtures)/",
    re.IGNORECASE,
)


class Place(NamedTuple):
    """A line of a file, as the faulty change left it."""

    path: str
    line: int


@dataclass(frozen=True)
class Case:
    """A change, and the lines of it that had to be fixed."""

    change: Commit
    fixes: Sequence[Commit]
    faulty: frozenset[Place]


class Mined(NamedTuple):
    """The cases of a repository, the most recently fixed first."""

    cases: list[Case]
    warnings: list[str]


async def mine(git: Git, most: int, on_progress: Callable[[int], None]) -> Mined:
    """Find up to `most` cases in the history of HEAD, reporting how many so far. Raises InputError if there is none."""
    head = await git.commit("HEAD")
    if head is None:
        raise InputError(f"{git.top} has no commits yet, so there are no past bugs to measure reviewers on.")
    await _require_contents(git)
    is_cut_off = await is_shallow(git)
    commits = await read_commits(git, head, _MOST_COMMITS)
    # Where a shallow clone ends, a commit seems to have written every line.
    candidates = {each.id: each for each in commits if len(each.parents) == 1 or not (each.parents or is_cut_off)}
    fixes = [commit for commit in commits if len(commit.parents) == 1 and announces_fix(commit.subject)]
    cases: dict[str, Case] = {}
    for fix in fixes:
        case = await _case_behind(git, fix, candidates)
        if case is None:
            continue
        known = cases.get(case.change.id)
        if known:
            case = replace(case, fixes=[*known.fixes, fix], faulty=known.faulty | case.faulty)
        cases[case.change.id] = case
        on_progress(len(cases))
        if len(cases) == most:
            return Mined(list(cases.values()), [])
    shallow = f"This clone is shallow, and holds only {counted(len(commits), 'commit')}. {DEEPEN}"
    if not cases:
        raise InputError(f"No past bug was found to measure reviewers on. {shallow if is_cut_off else _why(fixes)}")
    return Mined(list(cases.values()), [shallow] if is_cut_off else [])


def _why(fixes: Sequence[Commit]) -> str:
    """Why a whole history gave no case."""
    remedy = "Run this in a repository of yours with a longer history."
    if not fixes:
        return f"No commit's subject says that it fixes a bug. {remedy}"
    return (
        f"Of {counted(len(fixes), 'commit')} with a fix in the subject, none corrects a few lines of source that one"
        f" earlier change of moderate size wrote. {remedy}"
    )


async def _require_contents(git: Git) -> None:
    """Refuse a clone that lacks old files: to fetch them would write to it."""
    if await git.lookup("config", "--get-regexp", r"^remote\..*\.partialclonefilter$"):
        raise InputError("This is a partial clone, which lacks the old versions of files. Run this in a full clone.")


async def _case_behind(git: Git, fix: Commit, candidates: Mapping[str, Commit]) -> Case | None:
    """The change that wrote what a fix corrects, if both are fit to measure with."""
    wrong = await _corrected_tokens(git, fix)
    lines = sum(len({token.line for token in tokens}) for tokens in wrong.values())
    if not 0 < lines <= _FAULTY_LINES:
        return None
    blamed: defaultdict[str, defaultdict[Place, set[int]]] = defaultdict(lambda: defaultdict(set))  # by commit
    for path, tokens in wrong.items():
        origins = await blame(git, fix.parents[0], path, {token.line for token in tokens})
        for token in tokens:
            if origin := origins.get(token.line):
                blamed[origin.commit][Place(origin.path, origin.line)].add(token.position)
    if len(blamed) != 1:  # the fault may be in any one of them
        return None
    [(change_id, places)] = blamed.items()
    change = candidates.get(change_id)
    if change is None or not may_bring_fault(change.subject) or fix.time - change.time > _MOST_SECONDS:
        return None
    faulty = await _written_by(git, change, places)
    return Case(change, [fix], faulty) if faulty else None


async def _corrected_tokens(git: Git, fix: Commit) -> dict[str, list[Token]]:
    """The tokens of source that a small fix corrects, by the path that their file had before it."""
    files = [file for file in await changed_files(git, fix) if _is_product(file.path)]
    if len(files) > _FIX_FILES or _size(files) > _FIX_LINES:
        return {}
    wrong = {}
    growth = 0
    for file in files:
        edits = [edit for edit in await edits_of(git, fix, file) if not _is_rewording(edit)]
        wrong[file.old_path] = [] if _is_renaming(edits) else [token for edit in edits for token in edit.touched]
        growth += sum(len(edit.added) - len(edit.removed) for edit in edits)
    if growth > _NEW_TOKENS:
        return {}
    return {path: tokens for path, tokens in wrong.items() if tokens}


def _is_rewording(edit: Edit) -> bool:
    return all(token.is_prose for token in (*edit.removed, *edit.added))


def _is_renaming(edits: Sequence[Edit]) -> bool:
    """Whether the edits do no more than put one name for another, in three places or more."""
    swaps = {tuple(token.text for token in (*edit.removed, *edit.added)) for edit in edits}
    are_names = all(len(swap) == 2 and all(map(str.isidentifier, swap)) for swap in swaps)
    return len(edits) >= 3 and len(swaps) == 1 and are_names


async def _written_by(git: Git, change: Commit, blamed: Mapping[Place, set[int]]) -> frozenset[Place]:
    """The blamed lines in which a change wrote the very tokens that were corrected. There are none in a huge change.

    A change that only touched another part of the line did not bring the fault.
    """
    files = [file for file in await changed_files(git, change) if role_of(file.path) is not FileRole.NOISE]
    if len(files) > _CHANGE_FILES or _size(files) > _CHANGE_LINES:
        return frozenset()
    faulty = set()
    for file in files:
        if _is_product(file.path) and any(place.path == file.path for place in blamed):
            for edit in await edits_of(git, change, file):
                places = ((Place(file.path, token.line), token.position) for token in edit.added)
                faulty |= {place for place, position in places if position in blamed.get(place, ())}
    return frozenset(faulty)


def _is_product(path: str) -> bool:
    """Whether a file is the project's own source, and not a test or a script that builds or ships it."""
    return role_of(path) is FileRole.SOURCE and not (is_test_path(path) or _TOOLING.search(path))


def _size(files: Sequence[ChangedFile]) -> int:
    return sum(file.lines for file in files)
