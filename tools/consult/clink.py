"""clink: a task for a command-line agent, in one of its roles."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field

from consultation.consultant import consult
from consultation.project import Project, find_project, open_folder, project_at
from consultation.question import Inquiry
from foundation.errors import InputError
from providers.cli.profiles import Profile, load_profiles
from providers.types import Workspace
from tools.arguments import Mark, ModelRequest, Panel
from tools.base import Reply, SimpleTool
from tools.call import Call
from workspace.file_access import CREDENTIAL_GLOBS, is_home_or_drive
from workspace.sendable import copy_sendable_files


class ClinkRequest(ModelRequest):
    prompt: str = Field(pattern=r"\S")
    cli_name: str = Field(description="claude, codex, gemini or the user's own")
    role: str = Field("default", description="planner, codereviewer or the user's own")
    models: Annotated[Panel, Mark.UNLISTED] = []


async def clink(request: ClinkRequest, call: Call) -> Reply:
    if request.models:
        raise InputError('clink asks one CLI. For several, call chat with models=["cli/claude", "cli/codex"].')
    project = await find_project(call, request)
    if not (project.folder or call.caller.remote):  # Zen's clink has no `path`, and runs where the server was started
        here = await call.services.off_loop(project_at, call, project.access.base)
        project = here if here.repository else project
    name = request.cli_name.strip().lower().removeprefix("cli/")
    model = f"cli/{name}" if request.model in (None, "auto") else f"cli/{name}:{request.model}"
    role = request.role.strip()
    with TemporaryDirectory(prefix="confer-copy-", ignore_cleanup_errors=True) as scratch:
        workspace = None
        if call.may_run_programs:  # anyone else is refused below, and learns nothing of the profiles
            profile = await call.services.off_loop(_profile, call, name.partition(":")[0])
            writes = profile.may_write(profile.role(role))
            if not request.dry_run:
                workspace = await _workspace(call, project, profile, Path(scratch).resolve(), writes=writes)
            elif not profile.program(call.settings):
                call.warn(f"The real call would fail: {name} is not on the server's PATH.")
        inquiry = Inquiry(prompts=("clink", "_ground_rules"), text=request.prompt, role=role, workspace=workspace)
        consultation = await consult(call, request.model_copy(update={"model": model}), inquiry, project)
    await consultation.keep()
    return {"status": "continuation_available"} | consultation.plain_reply()


def _profile(call: Call, name: str) -> Profile:
    """The profile of that name. Blocks."""
    profiles, problems = load_profiles(call.settings)
    if name not in profiles:
        raise InputError(" ".join([f"There is no CLI {name[:80]!r}. Choose from {', '.join(profiles)}.", *problems]))
    return profiles[name]


async def _workspace(call: Call, project: Project, profile: Profile, copy: Path, *, writes: bool) -> Workspace | None:
    """What the CLI may explore: the project itself if it is to change it, else what Confer would send of it."""
    if profile.working_dir:
        folder = await call.services.off_loop(open_folder, call, str(profile.working_dir))
    elif project.folder:
        folder = project.folder
    else:
        return None
    if writes:
        return Workspace(folder, None, CREDENTIAL_GLOBS, project.access.private)
    if is_home_or_drive(folder):
        raise InputError(f"{folder} is a whole home folder or drive. Give a project's folder as path.")
    left_out = await call.services.off_loop(copy_sendable_files, folder, project.access, copy)
    for omission in left_out:
        call.warn(f"The CLI could not be shown {omission.path}: {omission.reason}")
    return Workspace(folder, copy, CREDENTIAL_GLOBS, project.access.private)


TOOL = SimpleTool(
    name="clink",
    description="Hand a task to a coding CLI, on the user's login. It explores the project, read-only by default.",
    request=ClinkRequest,
    read_only=False,  # a profile may let the CLI write
    answer=clink,
)
