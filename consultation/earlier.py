"""What a thread's earlier turns add to a question: files that have changed since, and steps that no model saw."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from consultation.question import Asker, InlineText
from conversation.history import Seen
from conversation.turns import MESSAGE_TOOL
from workspace.context import Context, combine
from workspace.excerpt import Excerpt, Omission
from workspace.file_access import FileAccess, repository_of
from workspace.files import gather
from workspace.git.command import GitError
from workspace.line_tracker import LineTracker
from workspace.notebooks import is_raw_notebook
from workspace.walk import ignored_among


@dataclass(frozen=True)
class StepFiles:
    """The files that recorded steps named."""

    path: str | None  # where their relative names start
    files: Sequence[str]
    inline_files: Sequence[InlineText]


def files_of_unsent_steps(asker: Asker) -> StepFiles | None:
    """The files of other tools' steps since this caller's last question. No model was asked, so none saw them."""
    thread = asker.thread
    is_shared = asker.caller.remote or thread.is_session
    own = (
        turn
        for turn in reversed(thread.turns)
        if turn.role == "user" and turn.tool != MESSAGE_TOOL and (turn.sender == asker.caller.name or not is_shared)
    )
    recorded = takewhile(lambda turn: turn.data.is_recorded_step, own)
    steps = [turn.data.step for turn in recorded if turn.tool != asker.tool and turn.data.step]  # newest first
    if not steps:
        return None
    inline = {file["path"]: file["content"] for step in reversed(steps) for file in step.get("inline_files", ())}
    return StepFiles(
        path=next((step["path"] for step in steps if step.get("path")), None),
        files=[name for step in steps for name in step.get("files", ())],
        inline_files=[InlineText(*file) for file in inline.items()],
    )


def earlier_code(asker: Asker, *, with_added: bool) -> list[Excerpt]:
    """The files that this caller named on earlier turns, newest first; `with_added`, also what Confer added."""
    origins = ("named", "found", "requested") if with_added else ("named",)
    caller = asker.caller
    turns = (turn for turn in reversed(asker.thread.turns) if not caller.remote or turn.sender == caller.name)
    return [excerpt for turn in turns for excerpt in turn.shown if excerpt.origin in origins]


def what_changed(
    earlier: Sequence[Excerpt], seen: Seen, access: FileAccess, skipped: Collection[str], tokens: int
) -> Context:
    """Read again the earlier excerpts that are out of date. `tokens` limits those that Confer added. This blocks."""
    wanted = [old for old in earlier if old.path not in skipped and (old.origin == "named" or old in seen)]
    wanted = _without_ignored(wanted, access)
    read = gather((old.path for old in wanted), access, strips_outputs=not any(map(is_raw_notebook, wanted)))
    files = {file.path: LineTracker(file) for file in read.excerpts}
    present = [(old, _has_only_moved(old, files[old.path].file)) for old in wanted if old.path in files]
    parts = []
    renewed: list[Excerpt] = []
    for old, only_moved in sorted(present, key=lambda pair: (pair[1], pair[0].origin != "named")):
        # Code that has only moved is worth its tokens again only if other code is about to take its line numbers.
        if only_moved and not any(map(old.contradicts, renewed)):
            continue
        now = replace(files[old.path].present_form(old), origin=old.origin)
        if (now in seen and not only_moved) or any(other.contains(now) for other in renewed):
            continue
        if old.origin != "named" and now.tokens > tokens:
            parts.append(Context.without(Omission(now.label, "changed since it was added, and too large to add again")))
            continue
        if old.origin != "named":
            tokens -= now.tokens
        renewed.append(now)
        parts.append(read.narrowed_to(now))
    return combine(parts)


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
