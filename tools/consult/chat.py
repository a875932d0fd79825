"""chat: a second opinion."""

from pydantic import Field

from providers.types import Category
from tools.arguments import ModelRequest
from tools.base import Reply, SimpleTool
from tools.call import Call
from tools.consultation.inquiry import Inquiry
from tools.consultation.panel import consult


class ChatRequest(ModelRequest):
    prompt: str = Field(pattern=r"\S")


async def chat(request: ChatRequest, call: Call) -> Reply:
    inquiry = Inquiry(prompts=("chat", "_ground_rules", "_requests"), text=request.prompt, category=Category.FAST)
    consultation = await consult(call, request, inquiry)
    await consultation.keep()
    return {"status": "continuation_available"} | consultation.plain_reply()


TOOL = SimpleTool(
    name="chat",
    description="Ask another model for a second opinion, an explanation or ideas. Pass code as files, not pasted.",
    request=ChatRequest,
    answer=chat,
)
