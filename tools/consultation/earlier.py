"""Keeping a thread's code current: what was sent on an earlier turn goes again if it has changed."""

from collections.abc import Collection, Sequence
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
    earlier = [excerpt for excerpt in earlier if excerpt.path not in but]
    named = gather((excerpt.label for excerpt in earlier if excerpt.origin == "named"), reach)
    changed = [excerpt for excerpt in named.excerpts if excerpt not in seen]
    added = [excerpt for excerpt in earlier if excerpt.origin != "named" and excerpt in seen]
    whole = gather((excerpt.path for excerpt in added), reach, "found")
    files = {file.path: file for file in whole.excerpts}
    for old in reversed(added):
        # Code that merely moved is not worth its tokens again.
        if (file := files.get(old.path)) and old.text not in f"{file.text}\n":
            now = _present_form(old, file)
            if now not in seen and not any(other.contains(now) for other in changed):
                changed.append(now)
    masked = {e.path: count for e in changed if (count := (whole.redactions | named.redactions).get(e.path))}
    return Gathered(changed, redactions=masked)


def _present_form(old: Excerpt, file: Excerpt) -> Excerpt:
    if old.whole:
        return file
    *matches, _ = SequenceMatcher(lambda line: not line.strip(), old.lines, file.lines).get_matching_blocks()
    longest = max(matches, key=lambda match: match.size, default=None)
    near = [m for m in matches if longest and abs(m.b - m.a - longest.b + longest.a) <= _MOST_GROWTH]
    above_start, above_end = (near[0].b - near[0].a, near[-1].b - near[-1].a) if near else (old.start - 1,) * 2
    return file.part(min(above_start + 1, file.end), above_end + len(old.lines))
