"""A workflow's steps: their arguments, how they are stored on a thread, and how they are joined again."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, ValidationError

from conversation.turns import Turn
from foundation.errors import InputError, describe_invalid
from tools.arguments import Mark, ModelRequest, Selection
from tools.call import Call
from workspace.diffs.masking import mask_text
from workspace.file_access import FileAccess, is_credential_path

# These describe one call, so they are not carried from step to step.
_PER_CALL = frozenset(
    {"continuation_id", "next_step_required", "step_number", "total_steps", "dry_run", "background"}
    | {"prompt", "findings", "hypothesis", "confidence", "use_assistant_model", "backtrack_from_step"}
)
# Names must still resolve when a stored step is read back, so they are not redacted.
_NAMES = frozenset(
    {"files", "images", "path", "compare_to", "model", "select", "style_guide_examples", "test_examples"}
)


class StepRequest(ModelRequest):
    findings: str = Field("", description="Your notes so far")
    next_step_required: bool = Field(False, description="Only record this step")
    hypothesis: Annotated[str, Mark.UNLISTED] = ""
    confidence: Annotated[str, Mark.UNLISTED] = ""  # never sent: a reviewer who is told that code is fine finds less
    files_checked: Annotated[list[str], Mark.UNLISTED] = []
    relevant_context: Annotated[list[str], Mark.UNLISTED] = []
    issues_found: Annotated[list[dict[str, Any] | str], Mark.UNLISTED] = []
    use_assistant_model: Annotated[bool, Mark.UNLISTED] = True
    step_number: Annotated[int | None, Mark.UNLISTED] = Field(None, ge=1)
    total_steps: Annotated[int | None, Mark.UNLISTED] = Field(None, ge=1)
    backtrack_from_step: Annotated[int | None, Mark.UNLISTED] = Field(None, ge=1)  # forget that step and later ones


RunChecks = Annotated[bool, Mark.QUALITY, Mark.KEPT, Field(description="Lint and test it")]
SelectedTests = Annotated[Selection, Mark.QUALITY, Mark.KEPT]
S = TypeVar("S", bound=StepRequest)


@dataclass(frozen=True)
class WorkflowRun(Generic[S]):
    """One run of a workflow: its stored steps and the present call."""

    request: S  # lists are joined across the steps; for anything else the latest value counts
    steps: Sequence[S]  # each call as it came, the present one last
    turn_ids: Sequence[int]  # the recorded steps that a question about this run replaces

    @property
    def numbered(self) -> list[tuple[int, S]]:
        return [(step.step_number or position, step) for position, step in enumerate(self.steps, 1)]


def merge_steps(kind: type[S], request: S, call: Call, *, resumes: bool = False) -> WorkflowRun[S]:
    """Join the present call to this tool's open steps. Other tools', other agents' and finished runs stay out."""
    own = [
        turn
        for turn in call.thread.turns
        if turn.tool == call.tool
        and turn.role == "user"
        and (turn.sender == call.caller.name or not call.thread.is_session)
    ]
    turns: list[Turn] = []
    for turn in own:
        if "step" not in turn.data or (turn.data.get("closes") and not resumes):
            turns = []
        else:
            turns = [turn] if turn.data["step"].get("step_number") == 1 else [*turns, turn]
    if request.step_number == 1:
        turns = []
    steps: list[S] = []
    for step in (*(_restored(kind, turn) for turn in turns), request):
        if step.backtrack_from_step:
            steps = [kept for n, kept in enumerate(steps, 1) if (kept.step_number or n) < step.backtrack_from_step]
        steps.append(step)
    inherited: dict[str, Any] = next((turn.data["options"] for turn in reversed(own) if "options" in turn.data), {})
    try:
        joined = kind.model_validate(({} if request.step_number == 1 else inherited) | _merged(steps, call.access))
    except ValidationError as error:
        raise InputError(f"The steps are too much together. {describe_invalid(error)}. Start a new thread.") from None
    return WorkflowRun(joined, steps, [turn.id for turn in turns if not _was_asked(turn)])


def _was_asked(turn: Turn) -> bool:
    return "closes" not in turn.data


def _restored(kind: type[S], turn: Turn) -> S:
    """A model that was asked once is not asked again by every later step of a resumed run."""
    spent = ("model", "models") if _was_asked(turn) else ()
    return kind.model_validate({name: value for name, value in turn.data["step"].items() if name not in spent})


def _merged(steps: Sequence[StepRequest], access: FileAccess) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for step in steps:
        if (earlier := merged.get("path")) and step.path not in (None, earlier):  # names keep the meaning they had
            base = access.locate(earlier)
            is_file = not access.denial_reason(access.resolve(earlier)) and os.path.isfile(base)  # noqa: PTH113 - never raises
            within = replace(access, base=base.parent if is_file else base)
            merged["files"] = [str(within.locate(name)) for name in merged.get("files", ())]
        if step.model:
            merged.pop("models", None)
        elif step.models:
            merged.pop("model", None)
        for name, value in step.model_dump(exclude_unset=True).items():
            if name == "inline_files":  # a later copy of a file replaces the earlier
                merged[name] = list({file["path"]: file for file in (*merged.get(name, []), *value)}.values())
            elif isinstance(value, list) and name != "models":
                merged[name] = list({repr(item): item for item in (*merged.get(name, []), *value)}.values())
            elif step is steps[-1] or name not in _PER_CALL:
                merged[name] = value
    return merged | {"prompt": next((step.prompt for step in steps if step.prompt.strip()), "")}


def claims_of(work: WorkflowRun[S], asked: Sequence[str]) -> str:
    lines = []
    for number, step in work.numbered:
        prefix = f"Step {number}: " if len(work.steps) > 1 else ""
        said = ["" if step.prompt in asked else step.prompt, step.findings]
        said.append(step.hypothesis and f"Hypothesis: {step.hypothesis}")
        if any(said):
            lines.append(prefix + "\n".join(filter(None, said)))
    for issue in work.request.issues_found:
        parts = [issue] if isinstance(issue, str) else [f"{k}: {v}" for k, v in issue.items() if k != "confidence"]
        lines.append(f"Suspected issue: {'; '.join(parts)}")
    if work.request.files_checked:
        lines.append(f"Files that the agent has read: {', '.join(work.request.files_checked)}")
    return "\n\n".join(lines)


def kept_options(request: StepRequest, call: Call) -> Any:
    kept = {name for name, declared in type(request).model_fields.items() if Mark.KEPT in declared.metadata}
    return without_secrets(request.model_dump(include=kept, exclude_unset=True), call)


def storable(request: StepRequest, call: Call) -> Any:
    """A step as the store may hold it: without secrets."""
    step = request.model_dump(exclude_unset=True, exclude={"continuation_id", "background"})
    for file in step.get("inline_files", ()):
        if is_credential_path(file["path"]):
            file["content"] = "-"  # its name alone gets it reported as an omission
    redacted = without_secrets(step, call)
    for file in redacted.get("inline_files", ()):  # some secrets are known only by the kind of file
        file["content"] = mask_text(file["content"], call.services.secrets, file["path"])[0]
    if redacted != step:
        call.warn("Secrets were redacted before this step was recorded.")
    return redacted


def summary_of(work: WorkflowRun[S], call: Call) -> Any:
    bulky = {"inline_files", "images"}
    steps = [step.model_dump(exclude_unset=True, exclude=bulky) for step in work.steps]
    whole = work.request.model_dump(exclude=bulky) | {"images": len(work.request.images), "steps": steps}
    return without_secrets(whole, call)


def without_secrets(value: Any, call: Call) -> Any:
    if isinstance(value, dict):
        return {key: item if key in _NAMES else without_secrets(item, call) for key, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item, call) for item in value]
    return mask_text(value, call.services.secrets)[0] if isinstance(value, str) else value


def when_certain(request: StepRequest) -> str | None:
    """The reason to ask no expert that several of Zen's tools share."""
    return "your confidence is certain" if request.confidence == "certain" else None
