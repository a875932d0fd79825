"""A workflow's steps: their arguments, how they are stored on a thread, and how they are joined again."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import Field, ValidationError

from conf.settings import Settings
from consultation.question import Asker
from conversation.turns import Turn
from foundation.errors import InputError, describe_invalid
from tools.arguments import Mark, ModelRequest, Selection
from workspace.diffs.masking import mask_text
from workspace.file_access import FileAccess, is_credential_path
from workspace.path_names import PathNames

# These describe one call, so they are not carried from step to step.
_PER_CALL = frozenset(
    {"continuation_id", "next_step_required", "step_number", "total_steps", "dry_run", "background"}
    | {"prompt", "findings", "hypothesis", "confidence", "use_assistant_model", "backtrack_from_step"}
)
# Names must still resolve when a stored step is read back, so they are not masked.
_NAMES = frozenset(
    {"files", "images", "path", "compare_to", "model", "select", "style_guide_examples", "test_examples"}
)


class StepRequest(ModelRequest):
    """The arguments of a workflow's step. A tool's own request overrides the methods to say what its arguments mean."""

    findings: str = Field("", description="Your notes")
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

    def prompt_options(self) -> Mapping[str, object]:
        """The tool's own arguments as the model is told of them, by label. Empty ones are left out."""
        return {}

    def skip_reason(self) -> str | None:
        """Why these arguments mean that no model is to be asked, if they do."""
        return None

    def with_implied(self, settings: Settings) -> Self:
        """The request with the shared arguments that the tool's own imply, such as further files to send."""
        return self


RunChecks = Annotated[bool, Mark.QUALITY, Mark.KEPT, Field(description="Lint and test it")]
SelectedTests = Annotated[Selection, Mark.QUALITY, Mark.KEPT]
S = TypeVar("S", bound=StepRequest)


def when_certain(request: StepRequest) -> str | None:
    """The reason to ask no model that several tools share: the caller says that it is certain."""
    return "your confidence is certain" if request.confidence == "certain" else None


@dataclass(frozen=True)
class WorkflowRun(Generic[S]):
    """One run of a workflow: its stored steps and the present call."""

    request: S  # lists are joined across the steps; for anything else the latest value counts
    steps: Sequence[S]  # each call as it came, the present one last
    turn_ids: Sequence[int]  # the recorded steps that a question about this run replaces

    @property
    def present(self) -> S:
        return self.steps[-1]

    @property
    def numbered(self) -> list[tuple[int, S]]:
        return [(step.step_number or position, step) for position, step in enumerate(self.steps, 1)]

    def claims(self, asked: Sequence[str], path_names: PathNames | None = None) -> str:
        """What the caller says that it found, apart from the prompts in `asked`, which are its question."""
        paragraphs = []
        for number, step in self.numbered:
            said = ["" if step.prompt in asked else step.prompt, step.findings]
            said.append(f"Hypothesis: {step.hypothesis}" if step.hypothesis else "")
            text = "\n".join(filter(None, said))
            if text:
                paragraphs.append(f"Step {number}: {text}" if len(self.steps) > 1 else text)
        for issue in self.request.issues_found:
            parts = [issue] if isinstance(issue, str) else [f"{k}: {v}" for k, v in issue.items() if k != "confidence"]
            paragraphs.append(f"Suspected issue: {'; '.join(parts)}")
        if self.request.files_checked:
            files = map((path_names or PathNames()).shorten, self.request.files_checked)
            paragraphs.append(f"Files that the agent has read: {', '.join(files)}")
        return "\n\n".join(paragraphs)


def merge_steps(kind: type[S], request: S, asker: Asker, *, resumes: bool = False) -> WorkflowRun[S]:
    """Join the present call to this tool's open steps. Other tools', other agents' and finished runs stay out.

    With `resumes`, a finished run is taken up again.
    """
    own = [
        turn
        for turn in asker.thread.turns
        if turn.tool == asker.tool
        and turn.role == "user"
        and (turn.sender == asker.caller.name or not asker.thread.is_session)
    ]
    starts_afresh = request.step_number == 1
    turns = [] if starts_afresh else _open_steps(own, resumes=resumes)
    steps: list[S] = []
    for step in (*(_restored(kind, turn) for turn in turns), request):
        if step.backtrack_from_step:
            steps = [kept for n, kept in enumerate(steps, 1) if (kept.step_number or n) < step.backtrack_from_step]
        steps.append(step)
    earlier_options = (turn.data.options for turn in reversed(own) if turn.data.options is not None)
    inherited = {} if starts_afresh else dict(next(earlier_options, {}))
    try:
        joined = kind.model_validate(inherited | _merged(steps, asker.access))
    except ValidationError as error:
        raise InputError(f"The steps are too much together. {describe_invalid(error)}. Start a new thread.") from None
    return WorkflowRun(joined, steps, [turn.id for turn in turns if turn.data.is_recorded_step])


def _open_steps(turns: Sequence[Turn], *, resumes: bool) -> list[Turn]:
    """The steps since the last run ended or began."""
    steps: list[Turn] = []
    for turn in turns:
        if turn.data.unanswered:  # the run is as open as before it
            continue
        if turn.data.step is None or (turn.data.closes and not resumes):
            steps = []
        elif turn.data.step.get("step_number") == 1:
            steps = [turn]
        else:
            steps.append(turn)
    return steps


def _restored(kind: type[S], turn: Turn) -> S:
    """Read a stored step. A model that it asked is dropped, or every later step of a resumed run would ask it again."""
    spent = () if turn.data.is_recorded_step else ("model", "models")
    return kind.model_validate({name: value for name, value in (turn.data.step or {}).items() if name not in spent})


def _merged(steps: Sequence[StepRequest], access: FileAccess) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for step in steps:
        earlier_path = merged.get("path")
        if earlier_path and step.path not in (None, earlier_path):
            merged["files"] = _anchored(merged.get("files", ()), earlier_path, access)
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


def _anchored(names: Sequence[str], path: str, access: FileAccess) -> list[str]:
    """Make names absolute, so that they keep their meaning when a later step gives another `path`."""
    base = access.locate(path)
    is_file = not access.denial_reason(access.resolve(path)) and os.path.isfile(base)  # noqa: PTH113 - never raises
    within = replace(access, base=base.parent if is_file else base)
    return [str(within.locate(name)) for name in names]


def kept_options(request: StepRequest, secrets: Sequence[str]) -> Any:
    """The arguments that a later call of the tool inherits, as the store may hold them."""
    kept = {name for name, declared in type(request).model_fields.items() if Mark.KEPT in declared.metadata}
    return without_secrets(request.model_dump(include=kept, exclude_unset=True), secrets)


def storable(request: StepRequest, secrets: Sequence[str]) -> tuple[dict[str, Any], bool]:
    """A step as the store may hold it, and whether secrets had to be masked for that."""
    step = request.model_dump(exclude_unset=True, exclude={"continuation_id", "background"})
    for file in step.get("inline_files", ()):
        if is_credential_path(file["path"]):
            file["content"] = "-"  # its name alone gets it reported as an omission
    masked = without_secrets(step, secrets)
    for file in masked.get("inline_files", ()):  # some secrets are known only by the kind of file
        file["content"] = mask_text(file["content"], secrets, file["path"])[0]
    return masked, masked != step


def without_secrets(value: Any, secrets: Sequence[str]) -> Any:
    """Mask every text in a value that is made of arguments."""
    if isinstance(value, dict):
        return {key: item if key in _NAMES else without_secrets(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item, secrets) for item in value]
    return mask_text(value, secrets)[0] if isinstance(value, str) else value
