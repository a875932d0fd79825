"""A review as Markdown."""

from foundation.text import counted
from publish.wording import describe_incomplete, describe_suggestion, provenance, second_opinions
from review.finding import Finding
from review.review import Review


def to_markdown(review: Review) -> str:
    """The summary, each finding, and what was not reviewed."""
    blocks = [review.summary, *(block for finding in review.findings for block in _finding_blocks(finding))]
    if review.set_aside:
        blocks.append("**Set aside, because the cross-check found code that prevents them:**")
        blocks += [block for finding in review.set_aside for block in _finding_blocks(finding)]
    if review.dismissed:
        blocks.append(
            f"**{counted(review.dismissed, 'dismissed finding')}{':' if review.dismissed_findings else '.'}**"
        )
        blocks += [block for finding in review.dismissed_findings for block in _finding_blocks(finding)]
    if review.incomplete:
        headline, *details = describe_incomplete(review.coverage)
        blocks += [f"**{headline}**", "\n".join(f"- {detail}" for detail in details)]
    return "\n\n".join(filter(None, blocks))


def _finding_blocks(finding: Finding) -> list[str]:
    place = f" (`{finding.file}:{finding.line or '?'}`)" if finding.file else ""
    return [
        f"**{finding.severity}: {finding.title}**{place}",
        finding.detail,
        f"Fix:\n{finding.fix}" if finding.fix else "",
        describe_suggestion(finding),
        *second_opinions(finding),
        f"*{' · '.join(provenance(finding))}*",
    ]
