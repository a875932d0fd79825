"""OpenAI's Responses format."""

from functools import partial

from providers.connection import Connection
from providers.types import Message
from providers.wires.base import CUT_OFF, FINISHED, Answer, Json, Rejection, Request, count, present
from providers.wires.openai_sdk import OpenAIStreams


class ResponsesWire:
    def __init__(self, connection: Connection) -> None:
        self._streams = OpenAIStreams(connection)

    async def stream(self, request: Request, answer: Answer) -> None:
        schema = {"type": "json_schema", "name": "answer", "strict": True, "schema": request.schema}
        body = present(
            model=request.model,
            instructions=request.system or None,
            input=[_message(message) for message in request.messages],
            store=False,  # or OpenAI keeps the user's code for a month
            temperature=request.temperature,
            reasoning=request.effort and {"effort": request.effort},
            text=request.schema and {"format": schema},
            max_output_tokens=request.output_tokens,
            prompt_cache_key=request.cache_key,
        )
        await self._streams.post("/responses", body, partial(_take, answer))


def _message(message: Message) -> Json:
    if not message.images:
        return {"role": message.role, "content": message.text}
    images = [{"type": "input_image", "image_url": image.data_url, "detail": "auto"} for image in message.images]
    return {"role": message.role, "content": [{"type": "input_text", "text": message.text}, *images]}


def _take(answer: Answer, event: Json) -> None:
    match event.get("type"):
        case "response.output_text.delta":
            answer.write(event["delta"])
        case "response.refusal.delta":
            answer.write(event["delta"])
            answer.ending = "refusal"
        case "response.completed" | "response.incomplete" | "response.failed":
            _finish(answer, event["response"])
        case "error":
            raise Rejection(event)
        case None if "output" in event:  # a whole response, from a server that does not stream
            _finish(answer, event)


def _finish(answer: Answer, response: Json) -> None:
    usage = response.get("usage") or {}
    answer.input_tokens, answer.output_tokens = count(usage, "input_tokens"), count(usage, "output_tokens")
    answer.cached_tokens = count(usage, "input_tokens_details", "cached_tokens")
    answer.cache_write_tokens = count(usage, "input_tokens_details", "cache_write_tokens")
    answer.reasoning_tokens = count(usage, "output_tokens_details", "reasoning_tokens")
    if response.get("status") == "failed":
        raise Rejection(response.get("error") or "the response failed")
    if not answer.parts:
        for message in (item for item in response.get("output") or () if item.get("type") == "message"):
            answer.write("".join(part.get("text", "") for part in message["content"]))
    if response.get("status") == "incomplete":
        reason = (response.get("incomplete_details") or {}).get("reason") or "max_output_tokens"
        answer.ending = CUT_OFF if reason == "max_output_tokens" else reason
    answer.ending = answer.ending or FINISHED
