"""Following a run of lines through edits to its file."""

from collections import Counter
from functools import cached_property
from statistics import median_low

from workspace.excerpt import Excerpt

_MOST_GROWTH = 100  # lines; a match that is further out of step than this is chance


class LineTracker:
    """Finds where the lines of an earlier excerpt are in the file as it is now."""

    def __init__(self, file: Excerpt) -> None:
        self.file = file

    @cached_property
    def _landmarks(self) -> dict[str, int]:
        """The number of each line that the file holds only once."""
        counts = Counter(self.file.lines)
        return {line: number for number, line in enumerate(self.file.lines, 1) if counts[line] == 1 and line.strip()}

    def present_form(self, old: Excerpt) -> Excerpt:
        """The same code, wherever edits above and inside it have put its ends. In doubt, the same line numbers."""
        if old.whole:
            return self.file
        first, last = (old.start, old.end) if self.file.contains(old) else self._ends(old)
        return self.file.part(min(first, self.file.end), last)

    def _ends(self, old: Excerpt) -> tuple[int, int]:
        marks = self._landmarks
        found = [(marks[line], marks[line] - n) for n, line in enumerate(old.lines, old.start) if line in marks]
        usual = median_low([shift for _, shift in found] or [0])
        in_step = [(place, shift) for place, shift in found if abs(shift - usual) <= _MOST_GROWTH]
        # One line alone may be another function's `return result`, unless it is the one that opens the code.
        if len(in_step) < (1 if old.lines[0] in marks else 2):
            return old.start, old.end
        # The code inside may have changed its order.
        places = [old.start + in_step[0][1], old.end + in_step[-1][1], *(place for place, _ in in_step)]
        return min(places), max(places)
