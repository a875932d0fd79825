"""What has left the subject since the last review. A diff has no trace of what was added and then taken back."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from review.across_parts import defined_names
from review.last_review import LastReview, ReviewProgress
from review.sections import sections_of
from workspace.excerpt import SUBJECT_ORIGINS, Excerpt
from workspace.path_names import PathNames
from workspace.roles import family_of, module_of
from workspace.screening.scope import ReviewScope


@dataclass(frozen=True)
class Withdrawn:
    """What the last review read and this one lacks. Code that has not changed may still depend on it."""

    files: Sequence[str] = ()  # whose whole change was taken back
    names: Collection[str] = ()  # of those modules, and of the definitions that are gone

    def describe(self, path_names: PathNames) -> str:
        """The same for a reviewer; empty if there is nothing."""
        lists = {"Files": [path_names.shorten(file) for file in self.files], "Names": sorted(self.names)}
        return "\n".join(f"{title}: {', '.join(items)}" for title, items in lists.items() if items)


def find_withdrawn(
    subject: Sequence[Excerpt], last: LastReview, progress: ReviewProgress, scope: ReviewScope
) -> Withdrawn:
    """Compare a subject with the last review's. A file that is outside `scope` is not gone. This blocks."""
    present = {excerpt.file for excerpt in subject}
    read = {*progress.files, *progress.missed}
    then = [each for each in last.code.current() if each.origin in SUBJECT_ORIGINS and each.file in read]
    gone = [each for each in then if each.origin == "diff" and each.file not in present]
    gone = [each for each in gone if scope.includes(Path(each.file))]
    edited = {excerpt.file for excerpt in subject if excerpt not in last.code}
    files = list(dict.fromkeys(each.file for each in gone))
    names = _definitions([*gone, *(each for each in then if each.file in edited)])
    names -= _definitions(excerpt for excerpt in subject if excerpt.file in edited)
    return Withdrawn(files, names | {module_of(Path(file).as_posix()) for file in files if family_of(file)})


def _definitions(excerpts: Iterable[Excerpt]) -> set[str]:
    return {name for each in excerpts for section in sections_of(each) for name in defined_names(section.changed)}
