"""What the searches for related code and for rules are told about a question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workspace.context import LineRanges
from workspace.excerpt import Excerpt
from workspace.file_access import FileAccess
from workspace.git.sides import Base
from workspace.screening.scope import ReviewScope


@dataclass(frozen=True, kw_only=True)
class ContextQuery:
    """The words and the code that added context must bear on."""

    text: str
    access: FileAccess
    repository: Path | None  # where to look for code
    folder: Path | None  # where to look for rules: the repository, or else the plain folder given as `path`
    code_tokens: int  # 0 when code is not to be looked for
    named: Sequence[Excerpt] = ()  # what the model is shown anyway
    changed: Mapping[str, LineRanges] = field(default_factory=dict)
    oversized_files: Sequence[str] = ()  # named files that are too large to send whole
    rules_from: Sequence[Base] = ()  # the commits whose rules hold in place of those on the disk
    review: ReviewScope | None = None  # None unless the question is a review
    dry_run: bool = False
