"""A scripted model endpoint on loopback. It speaks real HTTP and SSE, so the real SDKs run against it."""

import asyncio
import json
from collections import deque
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from tests.support.wire_scripts import script_for


@dataclass
class Say:
    """One scripted response."""

    text: str = "A scripted answer."
    finish: str | None = "stop"  # None ends the stream without a finish reason
    gate: asyncio.Event | None = None  # after half the text, the stream waits for this
    delay: float = 0
    status: int = 200
    body: object = None  # sent as JSON instead of a stream
    headers: dict = field(default_factory=dict)
    usage: tuple[int, int] = (100, 20)
    cached: int = 0  # of the input tokens
    reasoning: int = 0  # of the output tokens
    tail: str | None = None  # raw text that replaces all that would follow the first half
    drop: bool = False  # hang up after half the text
    endless: str | None = None  # raw text to repeat after the first half, until the client hangs up


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: dict
    abandoned: asyncio.Event = field(default_factory=asyncio.Event)  # the client hung up before the end

    @property
    def model(self):
        return self.body.get("model") or self.route.rpartition("/")[2].partition(":")[0]

    @property
    def route(self):
        return unquote(urlsplit(self.path).path)

    @property
    def messages(self):
        """(role, text) pairs, the system prompt first."""
        return [(message["role"], _text_of(message["content"])) for message in self.body["messages"]]

    @property
    def system(self):
        return self.messages[0][1]

    @property
    def question(self):
        return self.messages[-1][1]

    @property
    def text(self):
        return "\n".join(text for _, text in self.messages)


def _text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class Endpoint:
    """Answers with what `say` queued for the model, else what it queued for any model, else `default`."""

    def __init__(self, on_request):
        self.requests = []
        self.default = Say()  # or a function of the request
        self.url = ""
        self.pages = {}  # other routes, such as /v1/models: a JSON body, a Say, or a function of the request
        self.visits = []  # the requests that were not for an answer
        self.absent = ()  # prefixes of routes that give 404
        self._on_request = on_request
        self._scripts = {}
        self._arrived = asyncio.Condition()

    def say(self, *responses, model=None):
        """Queue responses: a Say, plain text, a dict to answer as JSON text, or a function of the request."""
        self._scripts.setdefault(model, deque()).extend(responses)

    @property
    def origin(self):
        return self.url.removesuffix("/v1")

    @property
    def last(self):
        return self.requests[-1]

    async def arrivals(self, count, timeout=30):
        async with asyncio.timeout(timeout), self._arrived:
            await self._arrived.wait_for(lambda: len(self.requests) >= count)
        return self.requests

    def _next(self, request):
        script = self._scripts.get(request.model) or self._scripts.get(None)
        response = script.popleft() if script else self.default
        response = response(request) if callable(response) else response
        if isinstance(response, Say):
            return response
        return Say(response if isinstance(response, str) else json.dumps(response))

    async def serve(self, reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while await self._exchange(reader, writer):
                pass
        writer.close()

    async def _exchange(self, reader, writer):
        start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        raw = await reader.readexactly(int(headers.get("content-length", 0)))
        request = Request(*start.split()[:2], headers, json.loads(raw) if raw.startswith(b"{") else {})
        if self._on_request:
            self._on_request(request)
        script = script_for(request.route)
        if script is None or request.route.startswith(self.absent):
            writer.write(_json_response(await self._page(request)))
            return True
        response = self._next(request)
        async with self._arrived:
            self.requests.append(request)
            self._arrived.notify_all()
        if response.delay:
            await asyncio.sleep(response.delay)
        if response.status != 200 or response.body is not None:
            writer.write(_json_response(response))
            return True
        head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
        opening, closing = script(request, response)
        closing = closing if response.tail is None else response.tail
        if response.drop or response.endless:
            writer.write(head + _chunk(opening + (response.tail or "")))
            await _repeat(response.endless, request, reader, writer)
            return False
        if response.gate is None:
            writer.write(head + _chunk(opening + closing) + _chunk(""))
            return True
        writer.write(head + _chunk(opening))
        hung_up, opened = asyncio.ensure_future(reader.read(1)), asyncio.ensure_future(response.gate.wait())
        await asyncio.wait([hung_up, opened], return_when=asyncio.FIRST_COMPLETED)
        abandoned = hung_up.done()
        hung_up.cancel()
        opened.cancel()
        await asyncio.gather(hung_up, opened, return_exceptions=True)
        if abandoned:
            request.abandoned.set()
        else:
            writer.write(_chunk(closing) + _chunk(""))
        return not abandoned

    async def _page(self, request):
        self.visits.append(request)
        page = self.pages.get(request.route, Say(status=404, body={"error": {"message": "no such route"}}))
        page = page(request) if callable(page) else page
        page = page if isinstance(page, Say) else Say(body=page)
        if page.gate:
            await page.gate.wait()
        return page


async def _repeat(text, request, reader, writer):
    try:
        while text and not reader.at_eof():
            writer.write(_chunk(text))
            await writer.drain()
            await asyncio.sleep(0.005)
    finally:
        request.abandoned.set()


def _chunk(text):
    data = text.encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


def _json_response(response):
    data = json.dumps(response.body or {"error": {"message": f"scripted {response.status}"}}).encode()
    headers = {"content-type": "application/json", "content-length": len(data), **response.headers}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {response.status} Scripted\r\n{lines}\r\n".encode() + data


@asynccontextmanager
async def scripted_endpoint(on_request=None):
    """Serve an Endpoint. Tests use `checked_endpoint`, which also checks what it is sent; benchmarks use this."""
    endpoint = Endpoint(on_request)
    server = await asyncio.start_server(endpoint.serve, "127.0.0.1", 0, backlog=1024)
    endpoint.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    try:
        yield endpoint
    finally:
        server.close()
