"""OpenAI's Responses format."""

from providers.http.connection import Connection
from providers.http.wires.base import Json, Rejection, StreamedAnswer, WireRequest, Withheld, present
from providers.http.wires.endings import end_answer
from providers.http.wires.openai_sdk import OpenAIStreams, read_usage
from providers.types import ChatMessage


class ResponsesWire:
    """Sends Responses requests, which OpenAI is told not to store."""

    def __init__(self, connection: Connection) -> None:
        self._streams = OpenAIStreams(connection, _read_event)

    async def stream(self, request: WireRequest, answer: StreamedAnswer) -> None:
        schema = {"type": "json_schema", "name": "answer", "strict": True, "schema": request.schema}
        body = present(
            model=request.model,
            instructions=request.system or None,
            input=[_message(message) for message in request.messages],
            store=False if request.forbid_storing else None,  # or OpenAI keeps the user's code for a month
            temperature=request.temperature,
            reasoning=request.effort and {"effort": request.effort},
            text=request.schema and {"format": schema},
            max_output_tokens=request.output_tokens,
            prompt_cache_key=request.cache_key,
            stream=request.stream or None,
        )
        await self._streams.post("/responses", body, answer)


def _message(message: ChatMessage) -> Json:
    if not message.images:
        return {"role": message.role, "content": message.text}
    images = [{"type": "input_image", "image_url": image.data_url, "detail": "auto"} for image in message.images]
    return {"role": message.role, "content": [{"type": "input_text", "text": message.text}, *images]}


def _read_event(answer: StreamedAnswer, event: Json) -> None:
    match event.get("type"):
        case "response.output_text.delta":
            answer.write(event["delta"])
        case "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" | "response.reasoning.delta":
            answer.think(event.get("delta"))
        case "response.refusal.delta":
            answer.write(event["delta"])
            answer.ending = Withheld("refusal")
        case "response.completed" | "response.incomplete" | "response.failed":
            _finish(answer, {"status": event["type"].removeprefix("response.")} | event["response"])
        case "error":
            raise Rejection(event)
        case None if "output" in event:  # a whole response, from a server that does not stream
            _finish(answer, event)


def _finish(answer: StreamedAnswer, response: Json) -> None:
    read_usage(answer, response.get("usage") or {}, "input_tokens", "output_tokens")
    answer.model = response.get("model")
    status = response.get("status") or "completed"
    if status == "failed":
        raise Rejection(response.get("error") or "the response failed")
    if not answer.parts:
        messages = (item for item in response.get("output") or () if item.get("type") == "message")
        for part in (part for message in messages for part in message["content"]):
            answer.write(part.get("text") or part.get("refusal"))
            if part.get("refusal"):
                answer.ending = Withheld("refusal")
    details = response.get("incomplete_details") or {}
    end_answer(answer, (details.get("reason") or status) if status == "incomplete" else status)
