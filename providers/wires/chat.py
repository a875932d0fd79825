"""OpenAI's Chat Completions format, which most other vendors and local servers speak too."""

from typing import Any

import openai

from providers.types import Completion, Listener, Message, Model, Prompt, ProviderError, Usage


def _message(message: Message) -> dict[str, Any]:
    if not message.images:
        return {"role": message.role, "content": message.text}
    images = [{"type": "image_url", "image_url": {"url": image.data_url}} for image in message.images]
    return {"role": message.role, "content": [{"type": "text", "text": message.text}, *images]}


async def stream(client: openai.AsyncOpenAI, model: Model, prompt: Prompt, listener: Listener) -> Completion:
    body: dict[str, Any] = {
        "model": model.name,
        "messages": [{"role": "system", "content": prompt.system}, *map(_message, prompt.messages)],
        "stream_options": {"include_usage": True},
    }
    if prompt.temperature is not None:
        body["temperature"] = prompt.temperature
    if prompt.thinking_mode:
        body["reasoning_effort"] = prompt.thinking_mode
    parts, finish, usage = [], None, Usage()
    try:
        async with await client.chat.completions.create(stream=True, **body) as chunks:
            async for chunk in chunks:
                if chunk.usage:
                    tokens = chunk.usage.prompt_tokens, chunk.usage.completion_tokens
                    usage = Usage(*tokens, cost_usd=model.cost(*tokens))
                for choice in chunk.choices or ():
                    finish = choice.finish_reason or finish
                    if choice.delta.content:
                        parts.append(choice.delta.content)
                        listener.write(choice.delta.content)
    except openai.APIError as error:
        raise ProviderError(f"{model.id} failed: {error.message} Retry, or choose another model.") from error
    text = "".join(parts)
    if finish is None:
        raise ProviderError(f"The stream from {model.id} broke before the answer ended. Retry.")
    if not text.strip():
        raise ProviderError(f"{model.id} gave an empty answer. Retry, or choose another model.")
    cut_off = finish == "length"
    warnings = [f"The answer from {model.name} was cut off at its output limit."] if cut_off else []
    return Completion(model, text, usage, warnings, cut_off)
