"""Zen's words for the state of each step tool."""

from typing import Final, NamedTuple


class ZenStatuses(NamedTuple):
    """The status values and key names that Zen's clients expect of one tool."""

    nouns: tuple[str, ...]  # each N gives the keys N_status, N_complete and complete_N
    paused: str
    without_expert: str = "local_work_complete"
    skipped_due_to: str = ""
    required: str = ""  # the key that is set while paused, if it is not the tool's name with _required
    unfinished: str = ""  # the status when the tool refuses to end


ZEN_STATUSES: Final = {
    "debug": ZenStatuses(
        ("investigation",),
        "pause_for_investigation",
        "certain_confidence_proceed_with_fix",
        "certain_confidence",
        required="investigation_required",
    ),
    "thinkdeep": ZenStatuses(
        ("thinkdeep", "thinking"),
        "pause_for_thinkdeep",
        "deep_thinking_complete_ready_for_implementation",
        "certain_thinking_confidence",
    ),
    "codereview": ZenStatuses(
        ("code_review",),
        "pause_for_code_review",
        "code_review_complete_ready_for_implementation",
        "internal_analysis_type",
    ),
    "precommit": ZenStatuses(
        ("validation",), "pause_for_validation", "validation_complete_ready_for_commit", "internal_analysis_type"
    ),
    "analyze": ZenStatuses(("analysis",), "pause_for_analysis"),
    "refactor": ZenStatuses(
        ("refactoring",),
        "pause_for_refactoring_analysis",
        "refactoring_analysis_complete_ready_for_implementation",
        "complete_refactoring_confidence",
    ),
    "testgen": ZenStatuses(
        ("test_generation",),
        "pause_for_test_analysis",
        "test_generation_complete_ready_for_implementation",
        "certain_test_confidence",
    ),
    "secaudit": ZenStatuses(
        ("security_audit",), "pause_for_security_audit", "security_analysis_complete", "certain_audit_confidence"
    ),
    "planner": ZenStatuses(("planner",), "pause_for_planning", "planning_complete"),
    "tracer": ZenStatuses(("tracer",), "pause_for_tracing", "tracing_complete", unfinished="mode_selection_required"),
    "docgen": ZenStatuses(
        ("documentation_analysis",),
        "pause_for_documentation_analysis",
        "documentation_analysis_complete",
        required="documentation_analysis_required",
        unfinished="documentation_analysis_required",
    ),
}
