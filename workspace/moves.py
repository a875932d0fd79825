"""Following a run of lines through edits to its file."""

from collections import Counter
from functools import cached_property
from statistics import median_low

from workspace.excerpt import Excerpt

_MOST_GROWTH = 100  # lines; a match that is further out of step than this is chance


class Moves:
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
        first, last = (0, 0) if self.file.contains(old) else self._shifts(old)
        start = min(old.start + first, self.file.end)
        return self.file.part(start, max(start, old.end + last))

    def _shifts(self, old: Excerpt) -> tuple[int, int]:
        """How far its first and its last line have moved."""
        marks = self._landmarks
        shifts = [marks[line] - number for number, line in enumerate(old.lines, old.start) if line in marks]
        usual = median_low(shifts or [0])
        in_step = [shift for shift in shifts if abs(shift - usual) <= _MOST_GROWTH]
        # One line alone may be another function's `return result`, unless it is the one that opens the code.
        return (in_step[0], in_step[-1]) if len(in_step) > 1 or (in_step and old.lines[0] in marks) else (0, 0)
