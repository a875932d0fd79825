"""A fault that a reviewer reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal, NamedTuple, Self, get_args

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: Final[tuple[Severity, ...]] = get_args(Severity)  # the worst first
Citation = Literal["exact", "moved", "missing"]
Verdict = Literal["upheld", "refuted", "unsure"]
ProofStatus = Literal["reproduced", "not_reproduced", "not_attempted"]

_SHOWN = ("id", "file", "line", "end_line", "severity", "title", "detail", "fix", "suggestion", "quote")
_REMEMBERED = ("id", "title", "severity", "file", "line", "quote", "detail", "fix", "citation", "kind", "found_by")


class CrossCheck(NamedTuple):
    """What a checker made of a finding when it tried to refute it."""

    model: str
    verdict: Verdict
    reason: str
    # Of a refutation: the code that prevents the fault, as Confer found it in what the checker was shown.
    file: str = ""
    line: int | None = None
    quote: str = ""

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value or name == "reason"}


class OtherReport(NamedTuple):
    """Another reviewer's report of a finding, as far as it differs. It stays, so that a wrong merge hides nothing."""

    model: str
    title: str
    detail: str = ""
    fix: str = ""
    line: int | None = None
    end_line: int | None = None
    suggestion: str = ""

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value}


class Proof(NamedTuple):
    """What came of trying to show a finding with a test. All of its text is a model's or a test run's."""

    status: ProofStatus
    reason: str = ""  # why it is not reproduced
    model: str = ""  # that wrote the test
    test_file: str = ""  # from the project's top
    test: str = ""
    failure: str = ""  # of the test, on the code as it is
    patch: str = ""  # the test and the fix, for `git apply` in the project's top folder; only if reproduced

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value}


class Dismissed(NamedTuple):
    """Who dismissed a finding, and why."""

    by: str
    reason: str


@dataclass(frozen=True)
class Finding:
    """One fault, where it is, and who reported it."""

    title: str
    severity: Severity = "medium"
    file: str = ""
    line: int | None = None
    quote: str = ""
    detail: str = ""
    fix: str = ""
    found_by: Sequence[str] = ()
    citation: Citation = "missing"  # until the quote has been found
    kind: str = ""  # as the reviewer classed it
    also: Sequence[OtherReport] = ()
    cross_check: CrossCheck | None = None
    since_last: Literal["new", "still_there"] | None = None
    suggestion: str = ""  # the exact replacement for the lines from `line` to `end_line`
    end_line: int | None = None
    pre_existing: bool = False  # the change under review neither touched its line nor had to
    id: str = ""  # given after merging; older threads hold findings without one
    dismissed: Dismissed | None = None
    proof: Proof | None = None  # of the code as it was then, so a later review does not take it over

    @property
    def is_reproduced(self) -> bool:
        """Whether a test of it failed, and passed with a fix."""
        return bool(self.proof and self.proof.status == "reproduced")

    @property
    def is_refuted(self) -> bool:
        """Whether a checker quoted code that prevents it. Older threads hold refutations without a quote."""
        return bool(self.cross_check and self.cross_check.verdict == "refuted" and self.cross_check.quote)

    @property
    def identity(self) -> tuple[str, int | None, str, str]:
        """What tells it from the other findings of its review."""
        return self.file, self.line, self.title, self.detail

    @property
    def rank(self) -> tuple[bool, bool, int, int, str, int]:
        """The key to sort by: reproduced findings first, then cited ones, the worst, and those most often made."""
        return (
            not self.is_reproduced,
            self.citation == "missing",
            SEVERITIES.index(self.severity),
            -len(self.found_by),
            self.file,
            self.line or 0,
        )

    def reaches(self, level: Severity) -> bool:
        """Whether this is of that severity, or worse."""
        return SEVERITIES.index(self.severity) <= SEVERITIES.index(level)

    def to_json(self) -> dict[str, Any]:
        """The finding as a reply has it, without empty keys."""
        fields = vars(self)
        shown = {name: fields[name] for name in _SHOWN} | {
            "found_by": list(self.found_by),
            "citation": self.citation,
            "pre_existing": self.pre_existing,
            "cross_check": self.cross_check and self.cross_check.to_json(),
            "proof": self.proof and self.proof.to_json(),
            "since_last": self.since_last,
            "dismissed": self.dismissed and self.dismissed._asdict(),
            "also": [other.to_json() for other in self.also],
        }
        return {name: value for name, value in shown.items() if value}

    def to_remembered(self) -> dict[str, Any]:
        """The finding as a thread stores it for the next review to be compared with."""
        remembered = {name: vars(self)[name] for name in _REMEMBERED}
        if self.cross_check and self.is_refuted:
            remembered["cross_check"] = self.cross_check.to_json()
        return remembered

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Self:
        """Read either of the two forms."""
        fields = dict(value)
        fields["also"] = [OtherReport(**other) for other in value.get("also", ())]
        if "cross_check" in value:
            fields["cross_check"] = CrossCheck(**value["cross_check"])
        if "dismissed" in value:
            fields["dismissed"] = Dismissed(**value["dismissed"])
        if "proof" in value:
            fields["proof"] = Proof(**value["proof"])
        return cls(**fields)
