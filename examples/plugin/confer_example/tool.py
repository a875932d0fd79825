"""A tool with counters that live in Confer's store."""

from pydantic import Field

from tools.plugin import Arguments, Call, SimpleTool


class TallyRequest(Arguments):
    name: str = Field(description="The counter", min_length=1, max_length=100)
    add: int = 1


async def tally(request: TallyRequest, call: Call) -> dict[str, int]:
    key = f"confer-example/{call.caller.name}/{request.name}"
    return {"count": await call.services.store.update(key, lambda count: (count or 0) + request.add)}


TOOL = SimpleTool(
    name="tally",
    description="Add to a named counter that outlasts this conversation, and return its value.",
    request=TallyRequest,
    answer=tally,
)
