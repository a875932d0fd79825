"""Counting what a review says about each model's findings, for `confer usage`."""

from collections.abc import Iterable

from accounting.outcomes import Event, Outcomes
from consultation.consultant import Consultant
from consultation.result import Answer
from review.review import Review


async def record_outcomes(review: Review, answers: Iterable[Answer], consultant: Consultant) -> None:
    """Note who made each finding, and which were refuted, dismissed or gone."""
    model_of = {answer.label: answer.completion.model.name for answer in answers}
    events = []
    for finding in (*review.findings, *review.set_aside, *review.dismissed_findings):
        models = [model_of[label] for label in finding.found_by if label in model_of]
        events.append(Event(finding.id, "reported", models))
        if finding.cross_check and finding.cross_check.verdict == "refuted":
            events.append(Event(finding.id, "refuted"))
        if finding.dismissed:
            events.append(Event(finding.id, "dismissed"))
    if review.since_last:
        events += [Event(gone.id, "gone") for gone in review.since_last.gone if gone.id]
    await Outcomes(consultant.resources.store).record(events, consultant.log.warn)
