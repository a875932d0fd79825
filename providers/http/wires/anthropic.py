"""Anthropic's Messages format."""

from typing import cast

import anthropic

from providers.http.connection import Connection
from providers.http.wires.base import Ending, Json, Rejection, StreamedAnswer, WireRequest, Withheld, count, present
from providers.types import ChatMessage

_ENDINGS = {
    "end_turn": Ending.FINISHED,
    "stop_sequence": Ending.FINISHED,
    "max_tokens": Ending.CUT_OFF,
    "model_context_window_exceeded": Ending.CUT_OFF,
    "schema_enforcement_failed": Ending.CUT_OFF,  # the text is incomplete, but paid for
}
_OUTPUT_TOKENS = 32_000  # the API requires a figure


class AnthropicWire:
    """Sends requests through the anthropic SDK."""

    def __init__(self, connection: Connection) -> None:
        self._client = anthropic.AsyncAnthropic(
            base_url=connection.endpoint.url, api_key="unused", http_client=connection, max_retries=0
        )

    async def stream(self, request: WireRequest, answer: StreamedAnswer) -> None:
        usage: Json = {}
        try:
            if not request.stream:
                _read_whole(
                    answer, cast(Json, await self._client.post("/v1/messages", body=_body(request), cast_to=object))
                )
                return
            events = await self._client.post(
                "/v1/messages",
                body=_body(request),
                cast_to=object,
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
            async with events:
                async for event in events:
                    _read_event(answer, cast(Json, event), usage)
                    answer.report()
        except anthropic.APIStatusError as error:
            raise Rejection(error.body, error.status_code, error.response.headers) from error
        except anthropic.APIError as error:
            raise error.__cause__ or Rejection(error.body) from None


def _body(request: WireRequest) -> Json:
    system: list[Json] = [{"type": "text", "text": request.system}] if request.system else []
    messages = [_message(message) for message in request.messages]
    if request.writes_cache:
        for block in (*system, messages[-1]["content"][-1]):
            block["cache_control"] = {"type": "ephemeral"}
    output_tokens = request.output_tokens or _OUTPUT_TOKENS
    thinking: Json | None = {"type": "adaptive"} if request.effort else None
    if request.thinking_tokens:
        thinking = {"type": "enabled", "budget_tokens": max(1024, min(request.thinking_tokens, output_tokens * 3 // 4))}
    output = present(effort=request.effort, format=request.schema and {"type": "json_schema", "schema": request.schema})
    return present(
        model=request.model,
        system=system or None,
        messages=messages,
        max_tokens=output_tokens,
        thinking=thinking,
        output_config=output or None,
        stream=request.stream or None,
    )


def _message(message: ChatMessage) -> Json:
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}
        for image in message.images
    ]
    return {"role": message.role, "content": [*images, {"type": "text", "text": message.text}]}


def _read_whole(answer: StreamedAnswer, message: Json) -> None:
    """Read a message that was not streamed. It has the fields of a stream's events."""
    for block in message["content"]:
        _read_event(answer, {"delta": block}, {})
    _read_event(answer, {"message": message, "delta": message}, {})
    answer.report()


def _read_event(answer: StreamedAnswer, event: Json, usage: Json) -> None:
    answer.model = event.get("message", {}).get("model") or answer.model
    delta = event.get("delta") or {}
    answer.think(delta.get("thinking"))
    answer.write(delta.get("text"))
    if reported := event.get("message", event).get("usage"):
        usage |= present(**reported)
        answer.cached_tokens = count(usage, "cache_read_input_tokens")
        answer.cache_write_tokens = count(usage, "cache_creation_input_tokens")
        answer.input_tokens = count(usage, "input_tokens") + answer.cached_tokens + answer.cache_write_tokens
        answer.output_tokens = count(usage, "output_tokens")
        answer.reasoning_tokens = count(usage, "output_tokens_details", "thinking_tokens")
    if reason := delta.get("stop_reason"):
        category = (delta.get("stop_details") or {}).get("category")
        answer.ending = _ENDINGS.get(reason) or Withheld(f"{reason}: {category}" if category else reason)
