"""The last review's findings outside its subject, such as a caller that the change breaks.

No part of a follow-up holds their code, so it is read again for them.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from consultation.code_requests import read_requested
from consultation.history_answers import confined_access
from consultation.question import Question
from review.finding import Finding
from review.last_review import LastReview
from review.remainder import code_of_findings
from workspace.context import Context, Subject, combine
from workspace.excerpt import SUBJECT_ORIGINS

_REASON = "an earlier finding cites it"


@dataclass(frozen=True)
class OutsideFindings:
    """Open findings in files that were never under review, and those places as they are now."""

    findings: Sequence[Finding] = ()
    code: Context = field(default_factory=Context)


def outside_findings(last: LastReview, subject: Subject, question: Question) -> OutsideFindings:
    """Find them, and read their code under the rules for a model's request. This blocks."""
    reviewed = {each.file for each in (*last.code.excerpts, *subject.excerpts) if each.origin in SUBJECT_ORIGINS}
    findings = [
        finding
        for finding in last.findings
        if not (finding.file in reviewed or finding.is_refuted)
        and (finding.citation == "missing" or os.path.lexists(finding.file))
    ]
    cited = [finding for finding in findings if finding.citation != "missing"]
    if not (cited and question.adds_context and question.project.repository):
        return OutsideFindings(findings)
    read = read_requested([finding.file for finding in cited], confined_access(question), strips_outputs=True)
    places = [place for file in read.excerpts for place in code_of_findings([file], cited) or [file]]
    code = combine(read.narrowed_to(replace(place, origin="found", reason=_REASON)) for place in places)
    return OutsideFindings(findings, code)
