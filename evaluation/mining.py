"""Finding the changes that a later commit had to fix, by blaming the fixed lines."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from evaluation.edits import Edit, Token, edits_between
from evaluation.history import ChangedFile, Commit, blame, changed_files, read_commits, versions_of
from evaluation.messages import announces_fix, may_bring_fault
from foundation.errors import InputError
from foundation.text import counted
from workspace.git.command import Git, GitError
from workspace.git.sides import DEEPEN, is_shallow
from workspace.roles import FileRole, is_test_path, role_of

_MOST_COMMITS = 10_000
_FIX_FILES = 3
_FIX_LINES = 60  # of source, added and removed
_NEW_TOKENS = 60  # a fix that adds more supplies something that was missing, which no line shows
_FAULTY_LINES = 8  # a fix that touches more is a rewrite, and does not show where the fault was
_CHANGE_FILES = 30
_CHANGE_LINES = 1000
_MOST_SECONDS = 180 * 86400  # code that served for longer was mostly right for its time
_OWN_SHARE = 2 / 3  # of the corrected tokens; a change that wrote fewer mostly kept a fault that was there before
_TOOLING = re.compile(
    r"^(?:ci|scripts?|build|packaging|\.\w+)/|^setup\.py$|\.conf(?:ig)?\.[cm]?[jt]s$"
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
    corrected: Mapping[str, Sequence[str]]  # the tokens that the latest fix touched, by file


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
    warnings = []
    for fix in fixes:
        try:
            case = await _case_behind(git, fix, candidates)
        except GitError as error:  # such as a file that the clone lacks
            warnings.append(f"The fix {fix.id[:10]} could not be traced: {error}")
            continue
        if case is None or await _is_backport(git, case, cases.values()):
            continue
        known = cases.get(case.change.id)
        if known:
            case = replace(known, fixes=[*known.fixes, fix], faulty=known.faulty | case.faulty)
        cases[case.change.id] = case
        on_progress(len(cases))
        if len(cases) == most:
            return Mined(list(cases.values()), warnings)
    if is_cut_off:
        warnings.append(f"This clone is shallow, and holds only {counted(len(commits), 'commit')}. {DEEPEN}")
    if not cases:
        raise InputError(f"No past bug was found to measure reviewers on. {warnings[-1] if warnings else _why(fixes)}")
    return Mined(list(cases.values()), warnings)


async def _is_backport(git: Git, case: Case, found: Iterable[Case]) -> bool:
    """Whether the same fault was already found on another branch. To count it again would narrow the intervals."""
    for other in found:
        if other.corrected == case.corrected and other.change != case.change:
            apart = await git.run("merge-base", "--independent", case.change.id, other.change.id)
            if len(apart.split()) == 2:  # neither follows from the other
                return True
    return False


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
    corrected = {path: [token.text for token in tokens] for path, tokens in wrong.items()}
    return Case(change, [fix], faulty, corrected) if faulty else None


async def _corrected_tokens(git: Git, fix: Commit) -> dict[str, list[Token]]:
    """The tokens of source that a small fix corrects, by the path that their file had before it."""
    files = [file for file in await changed_files(git, fix) if _is_product(file.path)]
    if len(files) > _FIX_FILES or _size(files) > _FIX_LINES:
        return {}
    edits = {}
    for file in files:
        before, after = await versions_of(git, fix, file)
        own = [edit for edit in edits_between(file.path, before, after) if not _is_rewording(edit)]
        edits[file.old_path] = [] if _is_renaming(own) else own
    every = [edit for own in edits.values() for edit in own]
    if sum(len(edit.added) - len(edit.removed) for edit in every) > _NEW_TOKENS:
        return {}
    # A line that was moved is the fault only if moving it was the whole fix. Otherwise it just made room.
    only_moves = all(token.is_moved for edit in every for token in edit.added)
    wrong = {
        path: [token for edit in own for token in edit.touched if only_moves or not token.is_moved]
        for path, own in edits.items()
    }
    return {path: tokens for path, tokens in wrong.items() if tokens}


def _is_rewording(edit: Edit) -> bool:
    """Whether an edit changes only a message or a version number."""
    return all(token.is_prose or token.is_version for token in (*edit.removed, *edit.added))


def _is_renaming(edits: Sequence[Edit]) -> bool:
    """Whether the edits do no more than put one name for another, in three places or more."""
    swaps = {tuple(token.text for token in (*edit.removed, *edit.added)) for edit in edits}
    are_names = all(len(swap) == 2 and all(map(str.isidentifier, swap)) for swap in swaps)
    return len(edits) >= 3 and len(swaps) == 1 and are_names


async def _written_by(git: Git, change: Commit, blamed: Mapping[Place, set[int]]) -> frozenset[Place]:
    """The blamed lines, if the change is not huge, and wrote most of the very tokens that were corrected.

    A change that only touched another part of a line did not bring its fault.
    """
    files = [file for file in await changed_files(git, change) if role_of(file.path) is not FileRole.NOISE]
    if len(files) > _CHANGE_FILES or _size(files) > _CHANGE_LINES:
        return frozenset()
    corrected = {(place, position) for place, positions in blamed.items() for position in positions}
    written = set()
    for file in files:
        if _is_product(file.path) and any(place.path == file.path for place in blamed):
            before, after = await versions_of(git, change, file)
            # Undoing a change touches what it added, and also the places in a line where it only took something out.
            tokens = (token for edit in edits_between(file.path, after, before) for token in edit.touched)
            written |= {(Place(file.path, token.line), token.position) for token in tokens if not token.is_moved}
    own = corrected & written
    return frozenset(place for place, _ in own) if len(own) >= _OWN_SHARE * len(corrected) else frozenset()


def _is_product(path: str) -> bool:
    """Whether a file is the project's own source, and not a test or a script that builds or ships it."""
    return role_of(path) is FileRole.SOURCE and not (is_test_path(path) or _TOOLING.search(path))


def _size(files: Sequence[ChangedFile]) -> int:
    return sum(file.lines for file in files)
