"""chat: a second opinion."""

from dataclasses import replace
from pathlib import Path

from pydantic import Field

from consultation.consultant import Consultant
from providers.types import Category
from tools.arguments import ModelRequest
from tools.base import ModelTool, Reply
from tools.call import Call
from tools.questions import question_from
from tools.replies import answers_reply, dry_run_reply
from workspace.generated_code import CODE_FILE, generated_code, save_generated_code


class ChatRequest(ModelRequest):
    """The shared arguments, with a prompt that must be given."""

    prompt: str = Field(pattern=r"\S")


async def chat(request: ChatRequest, call: Call, consultant: Consultant) -> Reply:
    """Put the prompt to one model, or to several side by side."""
    question = await question_from(request, consultant, ("chat", "_ground_rules", "_requests"))
    prepared = await consultant.prepare(replace(question, category=Category.FAST))
    # The user opts in, with allow_code_generation in their catalogue. Nobody else's call writes to their disk.
    generates = prepared.panel[0].model.code_generation and not (request.models or call.caller.remote)
    if generates:
        instructions = await consultant.system_prompt("_generated_code", project=question.project.folder)
        prepared = replace(prepared, system=f"{prepared.system}\n\n{instructions}")
    plan = await consultant.plan(prepared)
    if request.dry_run:
        return dry_run_reply(plan, consultant)
    result = await consultant.ask(plan)
    await consultant.record(result)
    reply = {"status": "continuation_available"} | answers_reply(result, consultant)
    answer = result.answers[0]
    code = generated_code(answer.text) if generates and answer.completion.model.code_generation else None
    return reply | await _save_code(code, question.project.working_folder, call) if code else reply


async def _save_code(code: str, folder: Path | None, call: Call) -> Reply:
    if folder is None:
        call.warn(f"{CODE_FILE} was not written, because the call has no `path`. The code is in content.")
        return {}
    try:
        await call.services.off_loop(save_generated_code, folder / CODE_FILE, code)
    except OSError as error:
        call.warn(f"{folder / CODE_FILE} was not written: {error.strerror or error}. The code is in content.")
        return {}
    return {"generated_code": str(folder / CODE_FILE)}


TOOL = ModelTool(
    name="chat",
    description="Ask another model for a second opinion, an explanation or ideas. It cannot see your chat. Name"
    " code in files, or set auto_context.",
    request=ChatRequest,
    read_only=False,  # it may write pal_generated.code
    answer=chat,
)
