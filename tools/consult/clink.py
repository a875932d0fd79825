"""clink: a task for a command-line agent, in one of its roles."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field

from consultation.consultant import Consultant
from foundation.errors import InputError
from providers.cli.profiles import CliProfile, load_profiles
from providers.types import CliWorkspace
from tools.arguments import Mark, ModelRequest, Panel
from tools.base import ModelTool, Reply
from tools.call import Call
from tools.questions import question_from
from tools.replies import answers_reply, dry_run_reply
from workspace.file_access import CREDENTIAL_GLOBS, is_home_or_drive
from workspace.project import Project, open_folder, project_at
from workspace.sendable import copy_sendable_files


class ClinkRequest(ModelRequest):
    """A task, the CLI to hand it to, and the role that it is to take."""

    prompt: str = Field(pattern=r"\S")
    cli_name: str = Field(description="claude, codex, gemini or the user's own")
    role: str = Field("default", description="planner, codereviewer or the user's own")
    models: Annotated[Panel, Mark.UNLISTED] = []


async def clink(request: ClinkRequest, call: Call, consultant: Consultant) -> Reply:
    """Hand the prompt to a CLI, with a view of the project to explore."""
    if request.models:
        raise InputError('clink asks one CLI. For several, call chat with models=["cli/claude", "cli/codex"].')
    question = await question_from(request, consultant, ("clink", "_ground_rules"))
    project = question.project
    working = None if call.caller.remote else call.settings.project or call.caller.folder
    if working and not project.folder:  # a CLI explores the project even if the named files lie elsewhere
        here = await call.services.off_loop(project_at, working, consultant.asker.access)
        project = here if here.repository else project
    name = request.cli_name.strip().lower().removeprefix("cli/")
    model = f"cli/{name}" if request.model in (None, "auto") else f"cli/{name}:{request.model}"
    role = request.role.strip()
    with TemporaryDirectory(prefix="confer-copy-", ignore_cleanup_errors=True) as scratch:
        workspace = None
        if consultant.asker.may_run_programs:  # anyone else is refused below, and learns nothing of the profiles
            profile = await call.services.off_loop(_profile, call, name.partition(":")[0])
            writes = profile.may_write(profile.role(role))
            if not request.dry_run:
                workspace = await _workspace(call, project, profile, Path(scratch).resolve(), writes=writes)
            elif not profile.program(call.settings):
                call.warn(f"The real call would fail: {name} is not on the server's PATH.")
        question = replace(question, project=project, model=model, role=role, workspace=workspace)
        plan = await consultant.plan(await consultant.prepare(question))
        if request.dry_run:
            return dry_run_reply(plan, consultant)
        result = await consultant.ask(plan)
    await consultant.record(result)
    return {"status": "continuation_available"} | answers_reply(result, consultant)


def _profile(call: Call, name: str) -> CliProfile:
    """The profile of that name. Blocks."""
    profiles, problems = load_profiles(call.settings)
    if name not in profiles:
        raise InputError(" ".join([f"There is no CLI {name[:80]!r}. Choose from {', '.join(profiles)}.", *problems]))
    return profiles[name]


async def _workspace(
    call: Call, project: Project, profile: CliProfile, copy: Path, *, writes: bool
) -> CliWorkspace | None:
    """What the CLI may explore: the project itself if it is to change it, else what Confer would send of it."""
    if profile.working_dir:
        folder = await call.services.off_loop(
            open_folder, str(profile.working_dir), call.services.file_access(call.caller)
        )
    elif project.folder:
        folder = project.folder
    else:
        return None
    if writes:
        return CliWorkspace(folder, None, CREDENTIAL_GLOBS, project.access.private)
    if is_home_or_drive(folder):
        raise InputError(f"{folder} is a whole home folder or drive. Give a project's folder as path.")
    left_out = await call.services.off_loop(copy_sendable_files, folder, project.access, copy)
    for omission in left_out:
        call.warn(f"The CLI could not be shown {omission.path}: {omission.reason}")
    return CliWorkspace(folder, copy, CREDENTIAL_GLOBS, project.access.private)


TOOL = ModelTool(
    name="clink",
    description="Hand a task to a coding CLI, on the user's login. It explores the project, read-only by default.",
    request=ClinkRequest,
    read_only=False,  # a profile may let the CLI write
    answer=clink,
)
