"""OpenTelemetry spans in the GenAI conventions. They hold names and figures: never a prompt, answer or error text."""

import asyncio
from collections.abc import AsyncIterator, Container
from contextlib import asynccontextmanager
from typing import Any

from mcp.server.context import CallNext, HandlerResult
from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from accounting.runs import ModelCall
from conf.version import __version__
from foundation.errors import ConfigError
from protocol.mcp.context import McpContext
from runtime.invocation import Invocation
from tools.services import Services

_PROVIDER_NAMES = {"google": "gcp.gemini", "gemini": "gcp.gemini", "xai": "x_ai", "azure": "azure.ai.openai"}


def exporting_tracer(services: Services) -> Tracer | None:
    """A tracer that exports over OTLP/HTTP, if the standard variables ask for one."""

    def setting(name: str) -> str:
        return services.settings.variable(f"OTEL_{name}") or ""

    base = setting("EXPORTER_OTLP_ENDPOINT").rstrip("/")
    url = setting("EXPORTER_OTLP_TRACES_ENDPOINT") or (base and f"{base}/v1/traces")
    if not url or setting("SDK_DISABLED").lower() == "true" or setting("TRACES_EXPORTER").lower() == "none":
        return None
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise ConfigError("An OTLP endpoint is set, but its exporter is missing. Install confer-mcp[otel].") from None
    from opentelemetry.util.re import parse_env_headers

    headers = setting("EXPORTER_OTLP_TRACES_HEADERS") or setting("EXPORTER_OTLP_HEADERS")
    resource = Resource.create({"service.name": setting("SERVICE_NAME") or "confer", "service.version": __version__})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    exporter = OTLPSpanExporter(endpoint=url, headers=dict(parse_env_headers(headers, liberal=True)))
    provider.add_span_processor(BatchSpanProcessor(exporter))
    services.closing.push_async_callback(asyncio.to_thread, provider.shutdown)
    return provider.get_tracer("confer", __version__)


async def join_trace(ctx: McpContext, call_next: CallNext) -> HandlerResult:
    """MCP middleware: continue the client's trace, from the message's `_meta` or else the HTTP header."""
    parent = (ctx.meta or {}).get("traceparent") or (ctx.request and ctx.request.headers.get("traceparent"))
    attached = context.attach(TraceContextTextMapPropagator().extract({"traceparent": str(parent)}))
    try:
        return await call_next(ctx)
    finally:
        context.detach(attached)


class Tracing:
    """Makes a span for each tool call, with a child for each request to a model."""

    def __init__(self, tracer: Tracer, tools: Container[str]) -> None:
        self._tracer = tracer
        self._tools = tools

    @asynccontextmanager
    async def guard(self, call: Invocation) -> AsyncIterator[None]:
        run = call.log.run
        tool = call.tool if call.tool in self._tools else "unknown"
        span = self._tracer.start_span(f"execute_tool {tool}", kind=SpanKind.SERVER)
        try:
            yield
        finally:
            # A thread's id is a session's key, so the run's id stands in for it.
            span.set_attributes(
                {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.call.id": run.id}
            )
            for record in run.calls:
                self._model_span(span, record)
            _end(span, run.reply.get("code", run.status) if run.status in ("error", "cancelled") else None)

    def _model_span(self, parent: Span, record: ModelCall) -> None:
        attributes: dict[str, Any] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": _PROVIDER_NAMES.get(record.provider, record.provider),
            "gen_ai.request.model": record.model[:100],
        }
        if usage := record.usage:
            attributes["gen_ai.usage.input_tokens"] = usage.input_tokens
            attributes["gen_ai.usage.output_tokens"] = usage.output_tokens
            attributes["gen_ai.usage.cache_read.input_tokens"] = usage.cached_tokens
            if usage.cost_usd is not None:
                attributes["confer.cost_usd"] = usage.cost_usd
        start = int(record.started_at * 1e9)
        within = trace.set_span_in_context(parent)
        name = f"chat {record.model[:100]}"
        span = self._tracer.start_span(name, within, SpanKind.CLIENT, attributes, start_time=start)
        error_type = None if record.outcome in ("ok", "cached") else record.outcome
        _end(span, error_type, start + int(record.seconds * 1e9))


def _end(span: Span, error_type: str | None, at: int | None = None) -> None:
    if error_type:
        span.set_attribute("error.type", error_type)
        span.set_status(StatusCode.ERROR)
    span.end(at)
