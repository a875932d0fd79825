"""The patch loop: ask for edits, have them judged, and hand the failures back, for a number of rounds."""

from collections.abc import Sequence
from typing import Final, NamedTuple, Protocol

from checks.edits import ProjectFiles, changes_in
from checks.patch import FileChange
from consultation.result import Answer
from foundation.errors import ConferError, InputError
from foundation.workers import Workers
from workspace.excerpt import Excerpt

AGAIN: Final = "Answer with the whole set of edits again, against the files as you were shown them."


class Feedback(NamedTuple):
    """What the model is told for its next round."""

    text: str
    report: Excerpt | None = None


class Author(Protocol):
    """The model that writes the edits. Either method raises ConferError if it cannot be asked."""

    async def begin(self) -> Answer: ...

    async def revise(self, feedback: Feedback) -> Answer: ...


class Judge(Protocol):
    """Decides whether edits are good enough, and keeps what it learns of them."""

    async def judge(self, answer: str, changes: Sequence[FileChange], round_number: int) -> Feedback | None:
        """Try the edits. Returns what to tell the model, or None to end the loop."""

    def objection(self, changes: Sequence[FileChange]) -> str:
        """Why these edits may not even be tried, if they may not."""


class LoopEnd(NamedTuple):
    """How a loop ended. What came of the edits is with its judge."""

    rounds: int
    last: Answer
    refusals: Sequence[str]  # why a round's edits were not tried
    error: ConferError | None  # what broke it off


async def run_loop(
    author: Author, judge: Judge, tree: ProjectFiles, off_loop: Workers, *, rounds: int, reminder: str = ""
) -> LoopEnd:
    """Ask until the judge is content or the rounds are used. Only a failure of the first request is raised.

    An answer without edits ends the loop, unless it is the first and there is a `reminder` to send.
    """
    answer = await author.begin()
    tried: Sequence[FileChange] = ()
    refusals = []
    number = 1
    try:
        while True:
            feedback = None
            try:
                changes = await _changes_of(answer, judge, tree, off_loop)
            except InputError as error:
                refusals.append(f"The edits of round {number} were refused. {error}")
                feedback = Feedback(f"None of your edits was applied. {error}\n\n{AGAIN}")
            else:
                if changes and changes != tried and not answer.missing_files:
                    tried = changes
                    feedback = await judge.judge(answer.text, changes, number)
                elif reminder and number == 1 and not answer.missing_files:
                    feedback = Feedback(reminder)
            if feedback is None or number == rounds:
                return LoopEnd(number, answer, refusals, None)
            answer = await author.revise(feedback)
            number += 1
    except ConferError as error:
        return LoopEnd(number, answer, refusals, error)


async def _changes_of(answer: Answer, judge: Judge, tree: ProjectFiles, off_loop: Workers) -> list[FileChange]:
    """Work out an answer's edits. Raises InputError for those that may not be applied."""
    if answer.completion.cut_off:
        raise InputError("The answer was cut off. Make the edits shorter.")
    changes = await off_loop(changes_in, answer.text, tree)
    objection = judge.objection(changes) if changes else ""
    if objection:
        raise InputError(objection)
    return changes
