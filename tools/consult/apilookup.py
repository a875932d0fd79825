"""apilookup: a method for finding current documentation."""

from datetime import date

from tools.base import Reply, SimpleTool
from tools.call import Call
from tools.consult.challenge import Statement, method_text


async def apilookup(request: Statement, call: Call) -> Reply:
    instructions = f"Today is {date.today().isoformat()}. {await method_text('apilookup', call)}"
    return {"status": "web_lookup_needed", "instructions": instructions, "user_prompt": request.prompt}


TOOL = SimpleTool(
    name="apilookup",
    description="Use when an API, SDK or version may have changed since your training. Returns a method for finding"
    " the current docs; it does not search.",
    request=Statement,
    permission="read",
    answer=apilookup,
)
