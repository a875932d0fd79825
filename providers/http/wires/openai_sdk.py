"""The openai SDK, as its two wire formats use it.

The SDK sends the request, but the reply is read here: the SDK's reader hides `[DONE]`, and fails on the ways in which
compatible servers bend the format.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import aclosing, suppress

import openai

from providers.http.connection import LONGEST_LINE_BYTES, Connection, lines
from providers.http.wires.base import Ending, Json, Rejection, StreamedAnswer, count

_SSE_FIELDS = (b":", b"event:", b"id:", b"retry:")
_SPLIT_EVENT_BYTES = 100_000  # each further line of an event costs another attempt to parse it
_LINGER_SECONDS = 5  # for the usage report, from a server that leaves a finished stream open
_TICKS_PER_USD = 10**10  # xAI's unit of cost
_DRAIN_SECONDS = 0.2  # reading to the end lets the connection be used again


class OpenAIStreams:
    """Posts a request through the openai SDK, and hands each event of the reply to `read_event`."""

    def __init__(self, connection: Connection, read_event: Callable[[StreamedAnswer, Json], None]) -> None:
        self._connection = connection
        self._read_event = read_event
        # The connection sets the real credentials. A key here keeps the SDK from looking for OpenAI's.
        self._client = openai.AsyncOpenAI(
            base_url=connection.endpoint.url, api_key="unused", http_client=connection, max_retries=0
        )

    async def post(self, path: str, body: Json, answer: StreamedAnswer, headers: dict[str, str] | None = None) -> None:
        """Send a body and read the reply, whether it comes as a stream or as one JSON object."""
        try:
            events = await self._client.post(
                path,
                body=body,
                options={"headers": headers or {}},
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
        except openai.APIStatusError as error:
            raise Rejection(error.body, error.status_code, error.response.headers) from error
        except openai.APIError as error:
            raise error.__cause__ or Rejection(error.body) from None
        data = bytearray()  # of an event that goes on in the next line
        unstreamed = bytearray()  # told by its look, since simple servers give any content type
        with suppress(TimeoutError):
            async with events, aclosing(lines(events.response)) as reply, asyncio.timeout(None) as time_limit:
                async for line in reply:
                    if line.startswith(b"data:") or (data and not line):
                        data += line.removeprefix(b"data:").strip()
                        try:
                            seconds = self._read_data(answer, data)
                        except json.JSONDecodeError as error:
                            # Simple servers omit the blank line, so an event is taken as soon as it is whole.
                            if line and error.pos == len(error.doc) and len(data) < _SPLIT_EVENT_BYTES:
                                continue
                            raise
                        data.clear()
                        if seconds:
                            time_limit.reschedule(asyncio.get_running_loop().time() + seconds)
                    elif not line.startswith(_SSE_FIELDS) and len(unstreamed) < LONGEST_LINE_BYTES:
                        unstreamed += line
        if unstreamed and not answer.ending:
            whole = json.loads(unstreamed)
            if not (whole.get("choices") or whole.get("output")):
                raise Rejection(whole)
            self._read_event(answer, whole)
            answer.ending = answer.ending or Ending.FINISHED
            answer.report()

    def _read_data(self, answer: StreamedAnswer, data: bytearray) -> float | None:
        """Read one event. Once the answer is complete, return how much longer the stream is worth reading."""
        if data == b"[DONE]":
            if self._connection.endpoint.vendor.custom:  # a vendor always gives a finish reason; a small server may not
                answer.ending = answer.ending or Ending.FINISHED
            return _DRAIN_SECONDS
        if data:
            event = json.loads(data)
            if event.get("error"):
                raise Rejection(event)
            self._read_event(answer, event)
            answer.report()
        return min(_LINGER_SECONDS, self._connection.silence_seconds) if data and answer.ending else None


def read_usage(answer: StreamedAnswer, usage: Json, read: str, written: str) -> None:
    """Copy a usage report into the answer. `read` and `written` are the format's names for the token counts."""
    answer.input_tokens = count(usage, read)
    # xAI and Google count reasoning outside the tokens written, which shows in the total.
    answer.output_tokens = max(count(usage, written), count(usage, "total_tokens") - answer.input_tokens)
    answer.cached_tokens = count(usage, f"{read}_details", "cached_tokens")
    answer.cache_write_tokens = count(usage, f"{read}_details", "cache_write_tokens")
    answer.reasoning_tokens = count(usage, f"{written}_details", "reasoning_tokens")
    ticks = usage.get("cost_in_usd_ticks")
    if ticks and isinstance(ticks, int):
        answer.cost_usd = ticks / _TICKS_PER_USD
    cost = usage.get("cost")
    if isinstance(cost, int | float):
        # With the user's own vendor key, OpenRouter's `cost` is only its fee.
        upstream = usage.get("is_byok") and (usage.get("cost_details") or {}).get("upstream_inference_cost")
        answer.cost_usd = cost + (upstream or 0)
