"""Changing the stored knowledge, with an entry in the audit log."""

from collections.abc import Callable

from conversation.caller import Caller
from knowledge.model import Knowledge
from tools.base import R, Reply, SimpleTool
from tools.call import Call
from tools.services import Services

# The audit log says what was touched, never what it said.
_AUDITED = ("name", "scope", "id", "active_id", "suppressed_ids", "knowledge_count", "knowledge_deleted")


async def change_knowledge(
    services: Services, caller: Caller, event: str, edit: Callable[[Knowledge], Reply], **noted: object
) -> Reply:
    """Apply `edit` atomically, and audit it."""
    reply = await services.knowledge.change(edit)
    touched = {key: reply[key] for key in _AUDITED if key in reply}
    await services.audit.record(event, caller.name, None, **touched, **noted)
    return reply


def writing_tool(
    name: str, description: str, request: type[R], edit: Callable[[Knowledge, R, Caller], Reply]
) -> SimpleTool[R]:
    """Declare a tool that applies `edit` to the stored knowledge."""

    async def answer(arguments: R, call: Call) -> Reply:
        before = arguments.model_dump(include={"name", "scope"})  # after a rename, the reply has only the new name
        renamed = {"was": next(iter(before.values()))} if arguments.model_fields_set & {"new_name", "new_scope"} else {}
        return await change_knowledge(
            call.services, call.caller, name, lambda knowledge: edit(knowledge, arguments, call.caller), **renamed
        )

    return SimpleTool(name=name, description=description, request=request, answer=answer, read_only=False)
