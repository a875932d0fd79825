"""A review as Markdown that is safe to post on a forge."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from accounting.spend import dollars
from foundation.text import counted
from publish.inert import code_span, inert, inert_line
from publish.wording import (
    describe_incomplete,
    describe_proof,
    describe_suggestion,
    fenced,
    provenance,
    second_opinions,
)
from review.finding import SEVERITIES, Finding, Proof
from review.review import Review

TITLE = "## Confer review"


@dataclass(frozen=True, kw_only=True)
class RunFacts:
    """What a report says about a review beside its findings."""

    root: Path  # paths are shown from here
    problem: str | None = None  # why the absence of findings proves nothing
    warnings: Sequence[str] = ()
    files: int = 0  # how many were sent
    models: str = ""
    cost_usd: float | None = None  # None if a price is unknown

    @classmethod
    def of_reply(cls, reply: Mapping[str, Any], root: Path, problem: str | None = None) -> Self:
        files = reply.get("files", {})
        omitted = [f"Not sent: {relative_name(o['path'], root)} ({o['reason']})." for o in files.get("omitted", ())]
        return cls(
            root=root,
            problem=problem,
            warnings=[*reply.get("warnings", ()), *omitted],
            files=files.get("sent", 0),
            models=reply.get("metadata", {}).get("model_used", ""),
            cost_usd=reply["usage"].get("cost_usd") if "usage" in reply else 0,
        )


def to_report(review: Review, facts: RunFacts) -> str:
    """The verdict, the summary, each finding, and what the review took."""
    blocks = [TITLE]
    if review.incomplete:
        blocks += incomplete_blocks(review, facts.root)
    elif facts.problem:
        blocks.append(f"**No verdict.** {inert_line(facts.problem)}")
    if review.findings or not facts.problem:
        blocks.append(f"**{count_findings(review.findings)}.**")
    if review.summary != facts.problem:
        blocks.append(inert(review.summary))
    for finding in review.findings:
        blocks += finding_section(finding, facts.root)
    for label, findings in (("set aside", review.set_aside), ("dismissed", review.dismissed_findings)):
        for finding in findings:
            blocks += finding_section(replace(finding, title=f"{finding.title} ({label})"), facts.root)
    blocks += [describe_left_out(review), "\n".join(f"- {inert_line(warning)}" for warning in facts.warnings)]
    if facts.models:
        took = [f"{counted(facts.files, 'file')} sent", inert_line(facts.models), describe_cost(facts.cost_usd)]
        blocks.append(small(took))
    return paragraphs(blocks)


def finding_section(finding: Finding, root: Path) -> list[str]:
    """A finding under a heading of its own, with its place."""
    return [f"### {headline(finding)}", place(finding, root), *finding_blocks(finding, root)]


def finding_blocks(finding: Finding, root: Path, suggestion: str = "") -> list[str]:
    """All that is said of a finding below its title. `suggestion` is a block that the forge can apply."""
    opinions = second_opinions(finding, lambda file: relative_name(file, root))
    return [
        inert(finding.detail),
        inert(f"**Fix:**\n{finding.fix}") if finding.fix else "",
        suggestion or inert(describe_suggestion(finding)),
        *map(inert, opinions),
        *(_proof_blocks(finding.proof) if finding.proof else ()),
        small([inert_line(fact) for fact in provenance(finding)]),
    ]


def _proof_blocks(proof: Proof) -> list[str]:
    label, sentence = describe_proof(proof)
    verdict = f"**{label}:** {inert_line(sentence)}"
    if not proof.patch:
        return [verdict]
    return [
        verdict,
        "<details><summary>The failure, and a patch with the test and the fix</summary>",
        inert(fenced(proof.failure)),
        inert(fenced(proof.patch.removesuffix("\n"), "diff")),
        "</details>",
    ]


def headline(finding: Finding) -> str:
    return f"{finding.severity.capitalize()}: {inert_line(finding.title)}"


def place(finding: Finding, root: Path) -> str:
    """A finding's file and line as inline code; empty if it names no file."""
    line = f":{finding.line}" if finding.line else ""
    return code_span(relative_name(finding.file, root) + line) if finding.file else ""


def count_findings(findings: Sequence[Finding], noun: str = "finding") -> str:
    """Such as "3 findings: 1 high, 2 low"."""
    counts = Counter(finding.severity for finding in findings)
    spread = ", ".join(f"{counts[severity]} {severity}" for severity in SEVERITIES if counts[severity])
    return f"{counted(len(findings), noun)}: {spread}" if findings else f"No {noun}s"


def describe_left_out(review: Review) -> str:
    """A sentence on the findings that are counted and not among `findings`; empty if there are none."""
    counts = {
        "dismissed": review.dismissed,
        "set aside by the cross-check": len(review.set_aside),
        "less severe": review.filtered_out,
    }
    listed = ", ".join(f"{count} {label}" for label, count in counts.items() if count)
    return f"Not counted: {listed}." if listed else ""


def incomplete_blocks(review: Review, root: Path) -> list[str]:
    first, *details = describe_incomplete(review.coverage, lambda file: relative_name(file, root))
    return [f"**{first}**", "\n".join(f"- {inert_line(detail)}" for detail in details)]


def describe_cost(usd: float | None) -> str:
    return "price unknown" if usd is None else f"`{dollars(usd)}`"  # or two amounts would enclose a formula


def small(facts: Sequence[str]) -> str:
    return f"<sub>{' · '.join(facts)}</sub>"


def paragraphs(blocks: Sequence[str]) -> str:
    return "\n\n".join(filter(None, blocks))


def relative_name(file: str, root: Path) -> str:
    """A file's name from the top of the repository, if it lies inside."""
    path = Path(file)
    return path.relative_to(root).as_posix() if file and path.is_relative_to(root) else file
