"""Ollama's own chat format. Its OpenAI-style route cuts a long prompt silently; this one can be told to refuse it."""

import json
from contextlib import aclosing

from providers.http.connection import Connection, lines
from providers.http.wires.base import Json, Rejection, StreamedAnswer, WireRequest, count, present
from providers.http.wires.endings import end_answer


class OllamaWire:
    """Sends requests to /api/chat, with truncation forbidden."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._url = connection.endpoint.url.removesuffix("/v1") + "/api/chat"

    async def stream(self, request: WireRequest, answer: StreamedAnswer) -> None:
        system = [{"role": "system", "content": request.system}] if request.system else []
        messages = [
            present(role=message.role, content=message.text, images=[image.base64 for image in message.images] or None)
            for message in request.messages
        ]
        body = present(
            model=request.model,
            messages=[*system, *messages],
            think=request.effort,
            format=request.schema,
            options=present(temperature=request.temperature, num_predict=request.output_tokens),
            stream=None if request.stream else False,
            truncate=False,
            shift=False,
        )
        async with self._connection.stream("POST", self._url, json=body) as response:
            if not response.is_success:
                await response.aread()
                raise Rejection(response.text, response.status_code, response.headers)
            async with aclosing(lines(response)) as reply:
                async for line in reply:
                    _read_event(answer, json.loads(line or b"{}"))
                    answer.report()


def _read_event(answer: StreamedAnswer, event: Json) -> None:
    if "error" in event:
        raise Rejection(event)
    answer.think(event.get("message", {}).get("thinking"))
    answer.write(event.get("message", {}).get("content"))
    if event.get("done"):
        answer.model = event.get("model")
        answer.input_tokens = count(event, "prompt_eval_count")
        answer.output_tokens = count(event, "eval_count")
        end_answer(answer, event.get("done_reason") or "stop")
