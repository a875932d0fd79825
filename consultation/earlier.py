"""Keeping a thread's code current: what was sent on an earlier turn goes again if it has changed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from conversation.history import Seen
from tools.call import Call
from workspace.excerpt import Excerpt, Omission
from workspace.file_access import FileAccess, repository_of
from workspace.files import Gathered, gather
from workspace.git.command import GitError
from workspace.line_tracker import LineTracker
from workspace.walk import ignored_among


def earlier_code(call: Call, *, unnamed: bool) -> list[Excerpt]:
    """Newest first, from this caller's turns: the files that it named and, with `unnamed`, what was added to them."""
    origins = ("named", "found", "requested") if unnamed else ("named",)
    turns = (turn for turn in reversed(call.thread.turns) if not call.caller.remote or turn.sender == call.caller.name)
    return [excerpt for turn in turns for excerpt in turn.shown if excerpt.origin in origins]


def what_changed(
    earlier: Sequence[Excerpt], seen: Seen, access: FileAccess, but: Collection[str], tokens: int
) -> Gathered:
    """The present form of what is out of date, apart from the paths in `but`. `tokens` is for added code. Blocks."""
    wanted = [old for old in earlier if old.path not in but and (old.origin == "named" or old in seen)]
    wanted = _without_ignored(wanted, access)
    read = gather((old.path for old in wanted), access)
    files = {file.path: LineTracker(file) for file in read.excerpts}

    present = [(old, _has_only_moved(old, files[old.path].file)) for old in wanted if old.path in files]
    changed = Gathered()
    for old, moved in sorted(present, key=lambda pair: (pair[1], pair[0].origin != "named")):
        # That is worth its tokens again only if other code is about to take its line numbers.
        if moved and not any(map(old.contradicts, changed.excerpts)):
            continue
        now = replace(files[old.path].present_form(old), origin=old.origin)
        if (now in seen and not moved) or any(other.contains(now) for other in changed.excerpts):
            continue
        if old.origin != "named" and now.tokens > tokens:
            changed.omitted.append(Omission(now.label, "changed since it was added, and too large to add again"))
            continue
        tokens -= 0 if old.origin == "named" else now.tokens
        changed.add_part(now, read.redactions.get(now.path, 0))
    return changed


def _without_ignored(excerpts: list[Excerpt], access: FileAccess) -> list[Excerpt]:
    """Leave out the code that Confer added from files that git has come to ignore since."""
    added: dict[Path | None, set[Path]] = {}  # by repository
    for excerpt in excerpts:
        if excerpt.origin != "named":
            added.setdefault(repository_of(Path(excerpt.path)), set()).add(Path(excerpt.path))
    ignored: set[Path] = set()
    for repository, paths in added.items():
        try:
            ignored |= ignored_among(paths, repository, access) if repository else set()
        except GitError:
            ignored |= paths
    return [excerpt for excerpt in excerpts if excerpt.origin == "named" or Path(excerpt.path) not in ignored]


def _has_only_moved(old: Excerpt, file: Excerpt) -> bool:
    return old.origin != "named" and old.text in f"{file.text}\n"
