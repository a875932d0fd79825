"""chat: a second opinion."""

import re
import secrets
from pathlib import Path

from pydantic import Field

from consultation.consultant import Consultation
from consultation.question import Inquiry
from consultation.system_prompts import system_prompt
from providers.types import Category
from tools.arguments import ModelRequest
from tools.base import Reply, SimpleTool
from tools.call import Call

_CODE_FILE = "pal_generated.code"
_CODE_BLOCK = re.compile(r"<GENERATED-CODE>.*</GENERATED-CODE>", re.DOTALL | re.IGNORECASE)


class ChatRequest(ModelRequest):
    prompt: str = Field(pattern=r"\S")


async def chat(request: ChatRequest, call: Call) -> Reply:
    inquiry = Inquiry(prompts=("chat", "_ground_rules", "_requests"), text=request.prompt, category=Category.FAST)
    consultation = await Consultation.prepare(call, request, inquiry)
    # The user opts in, with allow_code_generation in their catalogue. Nobody else's call writes to their disk.
    generates = consultation.seats[0].model.code_generation and not (request.models or call.caller.remote)
    if generates:
        consultation.system += "\n\n" + await system_prompt(call, "_generated_code")
    answer, *_ = await consultation.ask_all()
    await consultation.keep()
    reply = {"status": "continuation_available"} | consultation.plain_reply()
    if generates and answer.completion.model.code_generation and (block := _CODE_BLOCK.search(answer.text)):
        reply |= await _save_code(call, consultation.project.working_folder(request), block[0])
    return reply


async def _save_code(call: Call, folder: Path | None, code: str) -> Reply:
    if folder is None:
        call.warn(f"{_CODE_FILE} was not written, because the call has no `path`. The code is in content.")
        return {}
    try:
        await call.services.off_loop(_write, folder / _CODE_FILE, code)
    except OSError as error:
        call.warn(f"{folder / _CODE_FILE} was not written: {error.strerror or error}. The code is in content.")
        return {}
    return {"generated_code": str(folder / _CODE_FILE)}


def _write(file: Path, code: str) -> None:
    """By renaming, which cannot write through a hard link, or a symbolic one made after the check."""
    if file.is_symlink():
        raise OSError("it is a link")
    draft = file.with_name(f".{file.name}.{secrets.token_hex(8)}")
    try:
        with draft.open("x", encoding="utf-8") as opened:
            opened.write(code + "\n")
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


TOOL = SimpleTool(
    name="chat",
    description="Ask another model for a second opinion, an explanation or ideas. It cannot see your chat. Name"
    " code in files, or set auto_context.",
    request=ChatRequest,
    read_only=False,  # it may write pal_generated.code
    answer=chat,
)
