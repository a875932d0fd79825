"""The openai SDK, as its two wire formats use it."""

from collections.abc import Callable
from typing import cast

import openai

from providers.connection import Connection
from providers.wires.base import Json, Rejection


class OpenAIStreams:
    """Events come as plain JSON: that is quicker than the SDK's classes, and compatible servers bend their shapes."""

    def __init__(self, connection: Connection) -> None:
        # The connection sets the real credentials. A key here keeps the SDK from looking for OpenAI's.
        self._client = openai.AsyncOpenAI(
            base_url=connection.endpoint.url, api_key="unused", http_client=connection, max_retries=0
        )

    async def post(self, path: str, body: Json, take: Callable[[Json], None]) -> None:
        try:
            events = await self._client.post(
                path, body=body | {"stream": True}, cast_to=object, stream=True, stream_cls=openai.AsyncStream[object]
            )
            async with events:
                if "json" in events.response.headers.get("content-type", ""):  # an error, or a server that won't stream
                    await events.response.aread()
                    whole = events.response.json()
                    if not (whole.get("choices") or whole.get("output")):
                        raise Rejection(whole)
                    take(whole)
                    return
                async for event in events:
                    take(cast(Json, event))
        except openai.APIStatusError as error:
            raise Rejection(error.body, error.status_code, error.response.headers) from error
        except openai.APIError as error:
            raise error.__cause__ or Rejection(error.body) from None
