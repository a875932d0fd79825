"""What is kept of a finding, and of its dismissal, in the store and in the team's files."""

from typing import Annotated, Final

from pydantic import BaseModel, ConfigDict, Field

from review.finding import Finding, Severity
from review.memory.anchors import Anchor

ID_CHARS: Final = 8
ID_PATTERN: Final = f"[0-9a-f]{{{ID_CHARS}}}"
REASON_CHARS: Final = 1000


class KnownFinding(BaseModel):
    """A finding that has an id: enough to know it again in other words and at another place."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: Annotated[str, Field(pattern=f"^{ID_PATTERN}$")]
    file: str  # from the top of the repository, with forward slashes
    line: int | None = None
    severity: Severity
    title: str
    detail: str = ""
    fix: str = ""
    kind: str = ""
    anchor: Anchor

    def as_finding(self, file: str, line: int | None, quote: str) -> Finding:
        """The finding as if it had been reported at that place."""
        citation: Final = "missing" if self.anchor.of == "file" else "exact"
        return Finding(
            self.title, self.severity, file, line, quote, self.detail, self.fix, citation=citation, kind=self.kind
        )


class Dismissal(BaseModel):
    """Someone's word that a finding is wrong, or not worth mending."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    reason: Annotated[str, Field(min_length=1, max_length=REASON_CHARS)]
    by: str
    on: str  # the day, in UTC
    finding: KnownFinding
    earlier_titles: list[str] = []  # under which it was dismissed before, with the same code
