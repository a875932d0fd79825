"""Arguments in: from a validated request to the `Question` that the pipeline starts with."""

from collections.abc import Sequence

from consultation.consultant import Consultant
from consultation.project import find_project
from consultation.question import InlineText, Invitation, Question
from tools.arguments import ModelRequest


async def question_from(request: ModelRequest, consultant: Consultant, prompts: Sequence[str]) -> Question:
    """The question that the shared arguments describe. A tool then replaces whatever is particular to it."""
    asker = consultant.asker
    resources = consultant.resources
    project = await find_project(asker, resources, path=request.path, files=request.files, text=request.prompt)
    adds_context = request.auto_context is not False
    tokens = resources.settings.context_tokens if request.context_tokens is None else request.context_tokens
    return Question(
        asker=asker,
        project=project,
        prompts=prompts,
        text=request.prompt,
        dry_run=request.dry_run,
        files=request.files or ([str(project.file)] if project.file else []),
        inline_files=[InlineText(file.path, file.content) for file in request.inline_files],
        images=request.images,
        adds_context=adds_context,
        finds_code=bool(request.auto_context or request.context_tokens),
        code_tokens=tokens if adds_context else 0,
        model=request.model,
        panel=[Invitation(member.model, member.stance, member.stance_prompt or "") for member in request.models],
        thinking_mode=request.thinking_mode,
        temperature=request.temperature,
    )
