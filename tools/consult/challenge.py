"""challenge: a claim, handed back for scrutiny."""

from pydantic import ConfigDict, Field

from tools.arguments import Arguments
from tools.base import Reply, SimpleTool
from tools.call import Call


class Statement(Arguments):
    """A claim or a question that is handed back to the caller with a method."""

    model_config = ConfigDict(extra="ignore")  # as in Zen, whose clients add `model` to every call

    prompt: str = Field(pattern=r"\S")


async def method_text(name: str, call: Call) -> str:
    """The system prompt of that name, which here goes to the calling agent and not to a model."""
    composed = await call.services.prompts.compose([name])
    for warning in composed.warnings:
        call.warn(warning)
    return composed.text()


async def challenge(request: Statement, call: Call) -> Reply:
    return {
        "status": "challenge_accepted",
        "original_statement": request.prompt,
        "challenge_prompt": f"Is this true?\n\n{request.prompt}",
        "instructions": await method_text("challenge", call),
    }


TOOL = SimpleTool(
    name="challenge",
    description="Use when the user disputes your answer or asserts something doubtful, before you agree. Returns a"
    " method for testing the claim. Asks no model.",
    request=Statement,
    permission="read",
    answer=challenge,
)
