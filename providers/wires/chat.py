"""OpenAI's Chat Completions format, which most other vendors and local servers speak too."""

from urllib.parse import quote

from providers.connection import Connection
from providers.types import Message
from providers.wires.base import CUT_OFF, FINISHED, Answer, Json, Rejection, Request, present
from providers.wires.openai_sdk import OpenAIStreams, take_usage

# The last two are vLLM's and DeepSeek's words for an answer that the server gave up on.
_CUT_OFF_REASONS = ("length", "model_length", "max_tokens", "abort", "insufficient_system_resource")
_ENDINGS = dict.fromkeys(_CUT_OFF_REASONS, CUT_OFF) | {"content_filter": "content_filter"}


class ChatWire:
    def __init__(self, connection: Connection) -> None:
        self._endpoint = connection.endpoint
        self._streams = OpenAIStreams(connection, _take)

    async def stream(self, request: Request, answer: Answer) -> None:
        system = [{"role": "system", "content": request.system}] if request.system else []
        schema = {"name": "answer", "strict": True, "schema": request.schema}
        body = present(
            model=request.model,
            messages=[*system, *map(_message, request.messages)],
            temperature=request.temperature,
            response_format=request.schema and {"type": "json_schema", "json_schema": schema},
            stream_options=request.report_usage and {"include_usage": True},
            **{request.limit_field: request.output_tokens},
        )
        deployment = f"/deployments/{quote(request.model, safe=':')}" if self._endpoint.by_deployment else ""
        await self._streams.post(f"{deployment}/chat/completions", body | self._dialect(request), answer)

    def _dialect(self, request: Request) -> Json:
        vendor = self._endpoint.vendor.name
        if vendor == "openrouter":
            opt_in = request.cache_key and request.model.startswith("anthropic/")
            return present(
                reasoning=request.effort and {"effort": request.effort},
                session_id=request.cache_key,
                cache_control={"type": "ephemeral"} if opt_in else None,
            )
        cache_key = request.cache_key if vendor == "openai" else None
        return present(reasoning_effort=request.effort, prompt_cache_key=cache_key)


def _message(message: Message) -> Json:
    if not message.images:
        return {"role": message.role, "content": message.text}
    images = [{"type": "image_url", "image_url": {"url": image.data_url}} for image in message.images]
    return {"role": message.role, "content": [{"type": "text", "text": message.text}, *images]}


def _reasoning(delta: Json) -> object:
    """The reasoning in a chunk. Vendors name it differently, and some send it under two names at once."""
    if text := delta.get("reasoning_content") or delta.get("reasoning") or delta.get("reasoning_text"):
        return text
    parts = delta.get("reasoning_details") or []
    if isinstance(delta.get("content"), list):  # Mistral
        parts = [inner for part in delta["content"] for inner in part.get("thinking") or ()]
    texts = (part.get("text") or part.get("summary") if isinstance(part, dict) else part for part in parts)
    return "".join(text for text in texts if isinstance(text, str))


def _take(answer: Answer, chunk: Json) -> None:
    if usage := chunk.get("usage"):
        take_usage(answer, usage, "prompt_tokens", "completion_tokens")
    for choice in chunk.get("choices") or ():
        delta = choice.get("delta") or choice.get("message") or {}
        answer.think(_reasoning(delta))
        content = delta.get("content")
        if isinstance(content, list):  # Mistral's reasoning models
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        answer.write(content or delta.get("refusal"))
        finish = choice.get("finish_reason")
        if finish == "error" or choice.get("error"):
            raise Rejection(choice.get("error") or "the answer ended with an error")
        if delta.get("refusal"):
            answer.ending = "refusal"
        elif finish and not answer.ending:
            answer.ending = _ENDINGS.get(finish, FINISHED)
