"""Keeping a thread's code current: what was sent on an earlier turn goes again if it has changed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from conversation.history import Seen
from tools.call import Call
from workspace.excerpt import Excerpt
from workspace.files import Gathered, gather
from workspace.reach import Reach

_MOST_GROWTH = 100  # lines; a match further away than this is chance


def earlier_code(call: Call, *, unnamed: bool) -> list[Excerpt]:
    """From this caller's turns: the files that it named and, with `unnamed`, the code that was added to them."""
    origins = ("named", "found", "requested") if unnamed else ("named",)
    turns = (turn for turn in call.thread.turns if not call.caller.remote or turn.sender == call.caller.name)
    return [excerpt for turn in turns for excerpt in turn.shown if excerpt.origin in origins]


def what_changed(earlier: Sequence[Excerpt], seen: Seen, reach: Reach, but: Collection[str]) -> Gathered:
    """The present form of the earlier code that is out of date, apart from the paths in `but`. This blocks."""
    wanted = [old for old in earlier if old.path not in but and (old.origin == "named" or old in seen)]
    read = gather((old.path for old in wanted), reach)
    files = {file.path: file for file in read.excerpts}
    changed: list[Excerpt] = []
    wanted.sort(key=lambda old: old.origin == "named")
    for old in reversed(wanted):  # the named first, and of each kind the newest
        # Added code that merely moved is not worth its tokens again.
        if (file := files.get(old.path)) is None or (old.origin != "named" and old.text in f"{file.text}\n"):
            continue
        now = replace(_present_form(old, file), origin=old.origin)
        if now not in seen and not any(other.contains(now) for other in changed):
            changed.append(now)
    return Gathered(changed, redactions={e.path: n for e in changed if (n := read.redactions.get(e.path))})


def _present_form(old: Excerpt, file: Excerpt) -> Excerpt:
    """The same code, wherever edits above and inside it have put its ends."""
    if old.whole or file.contains(old):
        return file if old.whole else old
    *matches, _ = SequenceMatcher(lambda line: not line.strip(), old.lines, file.lines).get_matching_blocks()
    longest = max(matches, key=lambda match: match.size, default=None)
    near = [m for m in matches if longest and abs(m.b - m.a - longest.b + longest.a) <= _MOST_GROWTH]
    above_start, above_end = (near[0].b - near[0].a, near[-1].b - near[-1].a) if near else (old.start - 1,) * 2
    return file.part(min(above_start + 1, file.end), above_end + len(old.lines))
