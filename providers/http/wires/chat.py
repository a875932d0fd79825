"""OpenAI's Chat Completions format, which most other vendors and local servers speak too."""

from urllib.parse import quote

from providers.http.connection import Connection
from providers.http.wires.base import Json, Rejection, StreamedAnswer, WireRequest, Withheld, present
from providers.http.wires.endings import end_answer, is_known_failure
from providers.http.wires.openai_sdk import OpenAIStreams, read_usage
from providers.types import ChatMessage


class ChatWire:
    """Sends Chat Completions requests, in the vendor's dialect."""

    def __init__(self, connection: Connection) -> None:
        self._endpoint = connection.endpoint
        self._streams = OpenAIStreams(connection, _read_event)

    async def stream(self, request: WireRequest, answer: StreamedAnswer) -> None:
        system = [{"role": "system", "content": request.system}] if request.system else []
        schema = {"name": "answer", "strict": True, "schema": request.schema}
        body = present(
            model=request.model,
            messages=[*system, *map(_message, request.messages)],
            temperature=request.temperature,
            response_format=request.schema and {"type": "json_schema", "json_schema": schema},
            stream_options=request.report_usage and {"include_usage": True},
            stream=request.stream or None,
        )
        if request.output_tokens is not None:
            body[request.limit_field] = request.output_tokens
        deployment = f"/deployments/{quote(request.model, safe=':')}" if self._endpoint.by_deployment else ""
        header = self._endpoint.vendor.cache_key_header
        headers = {header: request.cache_key} if header and request.cache_key else {}
        await self._streams.post(f"{deployment}/chat/completions", body | self._dialect(request), answer, headers)

    def _dialect(self, request: WireRequest) -> Json:
        """The fields for effort and prompt caching, which vendors spell differently."""
        vendor = self._endpoint.vendor
        fields: Json = {}
        if request.effort and vendor.nests_effort:
            fields["reasoning"] = {"effort": request.effort}
        elif request.effort:
            fields["reasoning_effort"] = request.effort
        if request.cache_key and vendor.cache_key_field:
            fields[vendor.cache_key_field] = request.cache_key
        if request.writes_cache and request.model.startswith(vendor.cache_opt_in_prefixes):
            fields["cache_control"] = {"type": "ephemeral"}
        return fields


def _message(message: ChatMessage) -> Json:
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


def _read_event(answer: StreamedAnswer, chunk: Json) -> None:
    answer.model = chunk.get("model") or answer.model
    if usage := chunk.get("usage"):
        read_usage(answer, usage, "prompt_tokens", "completion_tokens")
    for choice in chunk.get("choices") or ():
        delta = choice.get("delta") or choice.get("message") or {}
        answer.think(_reasoning(delta))
        content = delta.get("content")
        if isinstance(content, list):  # Mistral's reasoning models
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        answer.write(content or delta.get("refusal"))
        if choice.get("error"):
            raise Rejection(choice["error"])
        if delta.get("refusal"):
            answer.ending = Withheld("refusal")
        if finish := choice.get("finish_reason"):
            # OpenRouter reports a word that it does not know as "stop".
            native = choice.get("native_finish_reason") or ""
            end_answer(answer, native if finish == "stop" and is_known_failure(native) else finish)
