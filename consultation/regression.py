"""For a bug that an earlier version did not have: the commits since then that touched the suspect code."""

from collections.abc import Sequence
from contextlib import suppress

from consultation.history_answers import open_past
from consultation.question import LastGood, Question
from foundation.errors import InputError
from workspace.context import Context, combine
from workspace.excerpt import Excerpt
from workspace.git.command import Git
from workspace.git.commits import Commit, Lines
from workspace.git.past import Past
from workspace.git.sides import ChangeScope, base_of, find_sides
from workspace.project import Project
from workspace.reading import UnreadableError

_MOST_FILES = 8
_MOST_DIFFS = 16
_SMALLEST_DIFF = 150  # tokens

_Suspects = dict[str, list[Lines]]  # by path; no lines stand for the whole file


async def find_last_good(compare_to: str, project: Project) -> LastGood:
    """Resolve the version in which the code still worked. Raises InputError."""
    if project.repository is None:
        raise InputError("compare_to needs a git repository. Give its absolute path as `path`.")
    git = await Git.open(project.repository, project.access, project.access.environment)
    sides = await find_sides(git, ChangeScope(compare_to))
    name = base_of(compare_to)
    return LastGood(name, await git.commit(name) or sides.old, sides.head)


async def commits_since(question: Question, code: Sequence[Excerpt], tokens: int) -> Context:
    """List the commits that touched this code, and add their diffs as far as `tokens` allow. Raises ConferError."""
    good = question.last_good
    assert good
    past = await open_past(question)
    named = {excerpt.path for excerpt in code if excerpt.origin == "named"}
    ranks = {}  # by commit and file
    for file_rank, (path, lines) in enumerate(_suspects(code).items(), 1):
        with suppress(UnreadableError):  # a file of another project, or one whose past stays home
            name = past.name_of(path)
            for commit_rank, commit in enumerate(await _commits_of(past, name, lines, good), 1):
                # The product gives the likelier files more of the room, and a busy one not all of it.
                ranks[commit, name] = (path not in named, file_rank * commit_rank)
    ranked = sorted(ranks, key=ranks.__getitem__)
    if not ranked:
        return await _all_since(past, good)
    listed = list(dict.fromkeys(commit for commit, _ in ranked))
    parts = [past.listing(f"commits since {good.name} that touched this code, likeliest first", listed)]
    room = tokens - parts[0].excerpts[0].tokens
    for commit, name in ranked[:_MOST_DIFFS]:
        if room < _SMALLEST_DIFF:
            break
        with suppress(UnreadableError):
            diffs = await past.diff_of(commit.id, name, follows=True)
            size = sum(excerpt.tokens for excerpt in diffs.excerpts)
            if size <= room:
                parts.append(diffs)
                room -= size
    return combine(parts)


def _suspects(code: Sequence[Excerpt]) -> _Suspects:
    """The files that the caller named, then those that a search or a traceback led to, best first."""
    suspects: _Suspects = {}
    for excerpt in code:
        if excerpt.origin in ("named", "found", "requested") and excerpt.start:
            suspects.setdefault(excerpt.path, []).extend([] if excerpt.whole else [(excerpt.start, excerpt.end)])
    return dict(list(suspects.items())[:_MOST_FILES])


async def _commits_of(past: Past, name: str, lines: Sequence[Lines], good: LastGood) -> list[Commit]:
    """The commits that changed these very lines, and then the others that changed their file."""
    of_file = await past.commits_of(name, [], since=good.commit)
    of_lines = []
    if lines and of_file:
        with suppress(UnreadableError):  # the lines may not be committed yet
            of_lines = await past.commits_of(name, lines, since=good.commit)
    return list(dict.fromkeys([*of_lines, *of_file]))


async def _all_since(past: Past, good: LastGood) -> Context:
    commits = await past.commits_of(past.name_of("."), [], since=good.commit)
    if commits:
        title = f"commits since {good.name}; none touched the code that is shown"
        return past.listing(title, commits)
    text = "There are none, so the cause is in uncommitted work or outside the repository."
    return Context.of(Excerpt(f"commits since {good.name}", text, start=0, origin="history"))
