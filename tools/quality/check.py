"""check: the project's own linter, tests and coverage."""

import json
from typing import Annotated

from pydantic import BeforeValidator, Field

from checks.report import CheckReport
from conf import limits
from foundation.errors import InputError
from tools.arguments import Arguments, InlineFiles, Selection
from tools.base import Reply, SimpleTool
from tools.call import Call
from tools.quality.cases import as_pytest
from workspace.project import Project, open_project


def _as_text(cases: object) -> object:
    return json.dumps(cases) if isinstance(cases, dict | list) else cases


class CheckRequest(Arguments):
    """A project to check, files to lay over it, or both."""

    path: str | None = Field(None, description="Project folder")
    select: Selection = []
    code: str = Field("", description="Python source, saved as app.py", max_length=limits.FILE_BYTES)
    tests: Annotated[str, BeforeValidator(_as_text)] = Field(
        "",
        description='pytest source that imports app, or [{"call": "add", "input": [1, 2], "expected": 3}]',
        max_length=limits.FILE_BYTES,
    )
    inline_files: InlineFiles = Field([], description="Laid over the project's files, or alone")
    background: bool = False


async def check(request: CheckRequest, call: Call) -> Reply:
    """Run the checks of a project, of inline files, or of both."""
    sources = {"app.py": request.code, "test_app.py": as_pytest(request.tests)}
    files = {file.path: file.content for file in request.inline_files}
    files |= {name: text for name, text in sources.items() if text}
    path = request.path or (None if files or call.caller.remote else call.settings.project or call.caller.folder)
    if not (path or files):
        raise InputError("check has nothing to run. Give the project's `path`, or `code` and `tests`.")
    access = call.services.file_access(call.caller)
    project = await call.services.off_loop(open_project, str(path), access) if path else Project(access)
    async with call.services.check_runners.open(
        project, call, files, is_remote=call.caller.remote, written=bool(files), select=request.select
    ) as runner:
        return CheckReport.of(await runner.check(), await runner.changed()).to_json()


TOOL = SimpleTool(
    name="check",
    description="Run a project's own linter, tests and coverage on a sandboxed copy. No model is asked.",
    request=CheckRequest,
    answer=check,
    runs_code=True,
    lengthy=True,
)
