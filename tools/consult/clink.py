"""clink: a task for a command-line agent, in one of its roles."""

from typing import Annotated

from pydantic import Field

from conf.errors import InputError
from providers.cli.profiles import load_profiles
from tools.arguments import Mark, ModelRequest, Panel
from tools.base import Reply, SimpleTool
from tools.call import Call
from tools.consultation.inquiry import Inquiry
from tools.consultation.panel import consult
from tools.consultation.project import find_project, project_at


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
        here = await call.services.off_loop(project_at, call, project.reach.base)
        project = here if here.repository else project
    name = request.cli_name.strip().lower().removeprefix("cli/")
    if call.may_run_programs:  # anyone else is refused below, and learns nothing of the profiles
        profiles, problems = await call.services.off_loop(load_profiles, call.settings)
        if name.partition(":")[0] not in profiles:
            raise InputError(
                " ".join([f"There is no CLI {name[:80]!r}. Choose from {', '.join(profiles)}.", *problems])
            )
        if request.dry_run and not profiles[name.partition(":")[0]].program(call.settings):
            call.warn(f"The real call would fail: {name} is not on the server's PATH.")
    model = f"cli/{name}" if request.model in (None, "auto") else f"cli/{name}:{request.model}"
    inquiry = Inquiry(prompts=("clink", "_ground_rules"), text=request.prompt, role=request.role.strip())
    consultation = await consult(call, request.model_copy(update={"model": model}), inquiry, project)
    await consultation.keep()
    return {"status": "continuation_available"} | consultation.plain_reply()


TOOL = SimpleTool(
    name="clink",
    description="Hand a task to a coding CLI, on the user's login. It explores the project, read-only by default.",
    request=ClinkRequest,
    read_only=False,  # a profile may let the CLI write
    answer=clink,
)
