"""Reading one member's answer: its findings, with their citations checked, and whether it is a judgement at all."""

from collections.abc import Sequence
from dataclasses import dataclass

from consultation.result import Answer
from review.citations import CitationChecker
from review.finding import SEVERITIES, Finding
from review.parsing import ParsedAnswer, parse_review
from review.suggestions import check_suggestion

_MOST_FINDINGS = 200  # from one reviewer; beyond that it is looping


@dataclass(frozen=True)
class MemberReview:
    """What one member of the panel found."""

    answer: Answer
    parsed: ParsedAnswer
    findings: Sequence[Finding]  # checked against the code that it was shown
    code: CitationChecker

    @property
    def shortcoming(self) -> str | None:
        """Why this answer is no judgement of the code, if it is not."""
        if self.answer.missing_files:
            return "asked for code that it did not get"
        if not self.parsed.parsed:
            return "gave an answer that could not be read as a whole list of findings"
        return None if self.parsed.judged else "did not judge the code"

    @property
    def warning(self) -> str | None:
        """The same, for the reply."""
        label = self.answer.label
        if self.answer.missing_files:
            return f"{label} did not finish; it asked for {', '.join(self.answer.missing_files)}."
        if not self.parsed.parsed:
            return f"{label} did not give a whole list of findings in the form asked for; its answer is in `content`."
        return None if self.parsed.judged else f"{label} did not judge the code."


def read_answer(answer: Answer) -> MemberReview:
    """Parse an answer, and check each of its citations. This blocks."""
    parsed = parse_review(answer.text, answer.label)
    if answer.completion.cut_off or len(parsed.findings) > _MOST_FINDINGS:
        worst_first = sorted(parsed.findings, key=lambda finding: SEVERITIES.index(finding.severity))
        parsed = ParsedAnswer(answer.text, worst_first[:_MOST_FINDINGS])
    is_last_word = parsed.judged and not answer.missing_files
    findings = parsed.findings if parsed.findings or is_last_word else _found_before_asking(answer)
    code = CitationChecker(answer.seen)
    checked = [check_suggestion(code.check(finding), code) for finding in findings]
    return MemberReview(answer, parsed, checked, code)


def _found_before_asking(answer: Answer) -> Sequence[Finding]:
    """The findings that came with a member's latest request for code. They stand until it gives a last word."""
    for earlier in reversed(answer.draft.fitted.question.rounds):
        findings = parse_review(earlier.request, answer.label).findings
        if findings:
            return findings[:_MOST_FINDINGS]
    return ()
