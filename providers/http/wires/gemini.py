"""Google's generateContent format, on the Gemini API and on Vertex AI."""

import asyncio
import base64
import math
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
from google import genai
from google.auth.exceptions import GoogleAuthError, TransportError
from google.genai import errors, types

from conf.settings import Settings
from foundation.errors import ConfigError
from providers.http.connection import Connection
from providers.http.network import certificate_authorities, proxy_for, unused_tls
from providers.http.wires.base import Ending, Json, Rejection, StreamedAnswer, WireRequest, Withheld, present
from providers.types import ChatMessage, Usage

_ENDINGS = {"STOP": Ending.FINISHED, "MAX_TOKENS": Ending.CUT_OFF, "CONTINUATION": Ending.CUT_OFF}


class GeminiWire:
    """Sends requests through the google-genai SDK."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        endpoint = connection.endpoint
        project_variable = endpoint.vendor.project_variable
        vertex = project_variable is not None
        options = types.HttpOptions(
            base_url=None if vertex and endpoint.url == endpoint.vendor.url else endpoint.url,  # Vertex's is regional
            api_version="v1" if vertex else "v1beta",
            httpx_async_client=connection,
            client_args={"verify": unused_tls()},  # for the SDK's blocking and WebSocket clients
            async_client_args={"ssl": unused_tls()},
            retry_options=types.HttpRetryOptions(attempts=1),
        )
        with _translated():
            identity: Json = {"api_key": endpoint.key}
            if project_variable and not endpoint.key:
                identity = _cloud_identity(settings, project_variable)
            self._client = genai.Client(vertexai=vertex, http_options=options, **identity)
        self._models = self._client.aio.models
        self._settings = settings
        self._credentials = identity.get("credentials")
        self._signing_in = asyncio.Lock()
        self._tokens_per_request = endpoint.vendor.tokens_per_request or sys.maxsize

    async def stream(self, request: WireRequest, answer: StreamedAnswer) -> None:
        """Send the request, and again with Gemini's continuation token for as long as its output limit allows."""
        token = None
        for requests_left in reversed(range(math.ceil((request.output_tokens or 1) / self._tokens_per_request))):
            earlier = Usage(answer.input_tokens, answer.output_tokens, answer.cached_tokens, answer.reasoning_tokens)
            chunks = self._chunks(request, token)
            token = None
            with _translated():
                async for chunk in chunks:
                    _read_usage(answer, chunk, earlier)
                    _read_event(answer, chunk)
                    if requests_left and (token := token or _continuation_token(chunk)):
                        answer.ending = None
                    answer.report()
            if token is None:
                return

    async def _chunks(self, request: WireRequest, token: bytes | None) -> AsyncIterator[types.GenerateContentResponse]:
        await self._sign_in()
        contents = [_content(message) for message in request.messages]
        arguments: Json = {"model": request.model, "contents": contents, "config": _config(request, token)}
        if not request.stream:
            yield await self._models.generate_content(**arguments)
            return
        async for chunk in await self._models.generate_content_stream(**arguments):
            yield chunk

    async def probe(self, model: str) -> None:
        """Test the credentials by counting tokens, which is free and works with both a key and a sign-in."""
        with _translated():
            await self._sign_in()
            await self._models.count_tokens(model=model, contents="Hello")

    async def _sign_in(self) -> None:
        """Renew Vertex AI's token if that is due. The SDK would do it without a stored proxy or authority."""
        async with self._signing_in:
            if self._credentials and not self._credentials.valid:
                await asyncio.to_thread(self._credentials.refresh, self._sign_in_request)

    def _sign_in_request(self, url: str, *arguments: Any, **options: Any) -> Any:
        from google.auth.transport.requests import Request

        if proxy := proxy_for(url, self._settings):
            options["proxies"] = {"http": proxy, "https": proxy}
        if authorities := certificate_authorities(self._settings):
            options["verify"] = str(authorities)
        return Request()(url, *arguments, **options)


def _config(request: WireRequest, continuation_token: bytes | None) -> types.GenerateContentConfig:
    thinking = present(thinking_level=request.effort, thinking_budget=request.thinking_tokens)
    config = present(
        system_instruction=request.system or None,
        temperature=request.temperature,
        max_output_tokens=request.output_tokens,
        thinking_config=thinking or None,
        response_mime_type=request.schema and "application/json",
        response_json_schema=request.schema,
        continuation_token=continuation_token,
        automatic_continuation=False,  # the SDK would also resend a broken stream, unseen and billed
        automatic_function_calling={"disable": True},
    )
    return types.GenerateContentConfig(**config)


def _cloud_identity(settings: Settings, project_variable: str) -> Json:
    from google import auth

    scopes = ["https://www.googleapis.com/auth/cloud-platform"]
    file = settings.variable("GOOGLE_APPLICATION_CREDENTIALS")
    load: Any = auth.load_credentials_from_file
    credentials, project = load(Path(file).expanduser(), scopes=scopes) if file else auth.default(scopes=scopes)
    project = settings.variable(project_variable) or project
    if not project:
        raise ConfigError(f"Vertex AI needs a project. Set {project_variable}.")
    location = settings.variable("GOOGLE_CLOUD_LOCATION") or "global"
    return {"credentials": credentials, "project": project, "location": location}


@contextmanager
def _translated() -> Iterator[None]:
    """Turn the SDK's errors into those that `diagnose` knows."""
    try:
        yield
    except errors.APIError as error:
        raise Rejection(error.details, error.code, getattr(error.response, "headers", None)) from error
    except TransportError as error:
        raise httpx2.ConnectError(f"Google's sign-in service: {error}") from error
    except GoogleAuthError as error:
        raise ConfigError(
            f"Vertex AI has no usable credentials: {error} "
            "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
        ) from error


def _content(message: ChatMessage) -> types.Content:
    images = [
        types.Part.from_bytes(data=base64.b64decode(image.base64), mime_type=image.media_type)
        for image in message.images
    ]
    role = "model" if message.role == "assistant" else "user"
    return types.Content(role=role, parts=[types.Part(text=message.text), *images])


def _read_usage(answer: StreamedAnswer, chunk: types.GenerateContentResponse, earlier: Usage) -> None:
    """Add this request's figures to those of the earlier requests for the same answer."""
    if usage := chunk.usage_metadata:
        thoughts = usage.thoughts_token_count or 0
        answer.input_tokens = earlier.input_tokens + (usage.prompt_token_count or 0)
        answer.cached_tokens = earlier.cached_tokens + (usage.cached_content_token_count or 0)
        answer.reasoning_tokens = earlier.reasoning_tokens + thoughts
        answer.output_tokens = earlier.output_tokens + (usage.candidates_token_count or 0) + thoughts


def _continuation_token(chunk: types.GenerateContentResponse) -> bytes | None:
    """The token with which to go on, if the chunk ends a request but not the answer."""
    paused = (each for each in chunk.candidates or () if each.finish_reason == types.FinishReason.CONTINUATION)
    return next((candidate.continuation_token for candidate in paused), None)


def _read_event(answer: StreamedAnswer, chunk: types.GenerateContentResponse) -> None:
    answer.model = chunk.model_version or answer.model
    if chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
        answer.ending = Withheld(f"prompt blocked: {chunk.prompt_feedback.block_reason.value}")
    for candidate in chunk.candidates or ():
        for part in (candidate.content and candidate.content.parts) or ():
            if part.thought:
                answer.think(part.text)
            else:
                answer.write(part.text)
        if reason := candidate.finish_reason:
            answer.ending = _ENDINGS.get(reason.value) or Withheld(reason.value)
