"""The system prompt of a call."""

from systemprompts.bundled import bundled
from tools.call import Call


async def system_prompt(call: Call, *names: str) -> str:
    """The named prompts in order, with the version of each noted in the run."""
    prompts = [bundled(name) for name in names]
    call.run.prompt_versions |= {prompt.name: prompt.version for prompt in prompts}
    parts = [prompt.text for prompt in prompts]
    if call.settings.locale:
        parts.append(f"Write your prose in {call.settings.locale}. Leave code, JSON keys and fixed values as they are.")
    return "\n\n".join(parts)
