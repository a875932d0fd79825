"""What one run leaves for the next, hidden in the first line of each comment.

Comments outlive a release, so these fields are never renamed, and a new one needs a default.
"""

import base64
import binascii
import re
import zlib
from dataclasses import replace
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from publish.forges.base import MARKER_START
from review.finding import CrossCheck, Finding, OtherReport, Proof
from review.memory.records import KnownFinding

_MOST_BYTES = 10_000_000  # once unpacked


class _Hidden(BaseModel):
    """A value that is kept in an HTML comment. It is packed, so nothing in it can end that or read as a command."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    label: ClassVar[str]

    def before(self, text: str) -> str:
        """A comment's body: this as its marker, and then the text."""
        packed = zlib.compress(self.model_dump_json(exclude_defaults=True).encode(), 9)
        return f"{MARKER_START}{self.label} {base64.b64encode(packed).decode()} -->\n\n{text}"

    @classmethod
    def marks(cls, body: str) -> bool:
        """Whether a body begins as one of this kind. A marker further on may be a quotation, and never counts."""
        return body.startswith(f"{MARKER_START}{cls.label} ")

    @classmethod
    def of(cls, body: str) -> Self | None:
        """The value in a body's marker, unless it has none or that is damaged."""
        found = re.match(rf"{MARKER_START}{cls.label} (\S+) -->", body)
        if not found:
            return None
        try:
            return cls.model_validate_json(zlib.decompressobj().decompress(base64.b64decode(found[1]), _MOST_BYTES))
        except (binascii.Error, zlib.error, ValidationError, ValueError):
            return None


class Record(_Hidden):
    """A finding that was posted."""

    label = "finding"

    finding: KnownFinding
    surroundings: str  # a digest of the code around it; a fix often lies beside the line that was cited
    status: Literal["open", "fixed", "dismissed"] = "open"  # the last, by a dismissal that was not made on the forge
    quote: str = ""
    suggestion: str = ""
    line_count: int = 0  # that the suggestion replaces
    found_by: list[str] = []
    also: list[OtherReport] = []
    cross_check: CrossCheck | None = None
    pre_existing: bool = False
    proof: Proof | None = None
    # Of a finding that came back: the newest comments then, so that what closed it before does not close it again.
    after_thread: int = 0
    after_comment: int = 0

    def to_finding(self, file: str, line: int | None, *, is_unchanged: bool) -> Finding:
        """The finding at the place to which its code has moved. A suggestion or proof holds only for unchanged code."""
        finding = self.finding.as_finding(file, line, self.quote)
        if line and self.suggestion and is_unchanged:
            finding = replace(finding, suggestion=self.suggestion, end_line=line + self.line_count - 1)
        return replace(
            finding,
            id=self.finding.id,
            found_by=self.found_by,
            also=self.also if is_unchanged and line == self.finding.line else (),  # they name lines
            cross_check=self.cross_check,
            pre_existing=self.pre_existing,
            proof=self.proof if is_unchanged else None,
        )

    def in_brief(self) -> Self:
        """Only what it takes to know the finding again."""
        finding = self.finding.model_copy(update={"title": self.finding.title[:200], "detail": "", "fix": ""})
        dropped: dict[str, object] = {"quote": "", "suggestion": "", "also": [], "cross_check": None, "proof": None}
        return self.model_copy(update={"finding": finding, **dropped})


class LastRun(BaseModel):
    """The last run that asked a model."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    summary: str = ""
    files: int = 0  # in how many it read all that was new
    models: str = ""
    cost_usd: float | None = 0


class State(_Hidden):
    """What the summary comment holds."""

    label = "summary"

    terms: str = ""  # a digest of the options that `read` holds for
    read: dict[str, str] = {}  # by a digest of each file's name, those of its diff's sections
    records: list[Record] = []  # the findings that have no thread
    fixed: int = 0  # how many such were fixed
    last_run: LastRun | None = None
    total_usd: float | None = 0  # None once a price was unknown

    def read_under(self, terms: str) -> dict[str, str]:
        """What a run with these options need not read again."""
        return self.read if terms == self.terms else {}


def without_marker(body: str) -> str:
    """What people see of one of Confer's comments."""
    return body.partition("-->")[2].lstrip()
