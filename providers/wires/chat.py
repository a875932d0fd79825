"""OpenAI's Chat Completions format, which most other vendors and local servers speak too."""

from functools import partial
from urllib.parse import quote

from providers.connection import Connection
from providers.types import Message
from providers.wires.base import CUT_OFF, FINISHED, Answer, Json, Rejection, Request, count, present
from providers.wires.openai_sdk import OpenAIStreams

_ENDINGS = {"length": CUT_OFF, "model_length": CUT_OFF, "max_tokens": CUT_OFF, "content_filter": "content_filter"}


class ChatWire:
    def __init__(self, connection: Connection) -> None:
        self._endpoint = connection.endpoint
        self._streams = OpenAIStreams(connection)

    async def stream(self, request: Request, answer: Answer) -> None:
        system = [{"role": "system", "content": request.system}] if request.system else []
        schema = {"name": "answer", "strict": True, "schema": request.schema}
        body = present(
            model=request.model,
            messages=[*system, *map(_message, request.messages)],
            temperature=request.temperature,
            max_tokens=request.output_tokens,
            response_format=request.schema and {"type": "json_schema", "json_schema": schema},
            stream_options=request.report_usage and {"include_usage": True},
        )
        deployment = f"/deployments/{quote(request.model, safe=':')}" if self._endpoint.by_deployment else ""
        await self._streams.post(
            f"{deployment}/chat/completions", body | self._dialect(request), partial(_take, answer)
        )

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


def _take(answer: Answer, chunk: Json) -> None:
    if usage := chunk.get("usage"):
        _take_usage(answer, usage)
    for choice in chunk.get("choices") or ():
        delta = choice.get("delta") or choice.get("message") or {}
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


def _take_usage(answer: Answer, usage: Json) -> None:
    answer.input_tokens, answer.output_tokens = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    answer.cached_tokens = count(usage, "prompt_tokens_details", "cached_tokens")
    answer.cache_write_tokens = count(usage, "prompt_tokens_details", "cache_write_tokens")
    answer.reasoning_tokens = count(usage, "completion_tokens_details", "reasoning_tokens")
    # xAI counts reasoning outside `completion_tokens`, which shows in the total.
    if count(usage, "total_tokens") == answer.input_tokens + answer.output_tokens + answer.reasoning_tokens:
        answer.output_tokens += answer.reasoning_tokens
    if isinstance(cost := usage.get("cost"), int | float):
        answer.cost_usd = cost
