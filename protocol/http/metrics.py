"""Prometheus metrics of one replica. No label takes a value that a caller can choose without bound."""

from collections.abc import AsyncIterator, Container
from contextlib import asynccontextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from accounting.runs import ModelCall, Run
from runtime.invocation import Invocation

_SECONDS = (0.01, 0.05, 0.25, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640, 1800)
# A gateway takes any model name. Names that only ever failed get less room, so typos cannot crowd out real ones.
_MODELS = 200
_FAILED_MODELS = 50


class Metrics:
    """Counts tool calls, model requests, tokens and cost."""

    def __init__(self, tools: Container[str]) -> None:
        self._tools = tools
        self._models: set[str] = set()
        registry = CollectorRegistry()
        self.registry = registry
        ProcessCollector(registry=registry)

        def counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(name, description, labels, "confer", registry=registry)

        def seconds(name: str, description: str, *labels: str) -> Histogram:
            return Histogram(name, description, labels, "confer", registry=registry, buckets=_SECONDS)

        self._running = Gauge("confer_calls_running", "Tool calls running now, jobs included.", registry=registry)
        self._calls = counter("calls", "Tool calls that ended.", "tool", "status")
        self._errors = counter("errors", "Tool calls that failed or were refused.", "tool", "code")
        self._call_seconds = seconds("call_seconds", "How long tool calls took.", "tool")
        self._model_calls = counter("model_calls", "Requests to models.", "tool", "model", "outcome")
        self._model_seconds = seconds("model_seconds", "How long models took to answer.", "model")
        self._tokens = counter("tokens", "Tokens used.", "tool", "model", "type")
        self._cost = counter("cost_usd", "Spend on models whose price is known.", "tool", "model")

    @asynccontextmanager
    async def guard(self, call: Invocation) -> AsyncIterator[None]:
        """Count a call as running, and add its figures when it ends."""
        try:
            with self._running.track_inprogress():
                yield
        finally:
            self._count(call.log.run)

    def _count(self, run: Run) -> None:
        tool = run.tool if run.tool in self._tools else "unknown"
        self._calls.labels(tool, run.status if run.status in ("error", "cancelled") else "ok").inc()
        self._call_seconds.labels(tool).observe(run.seconds)
        if run.status == "error":
            self._errors.labels(tool, run.reply.get("code", "ERROR")).inc()
        for record in run.calls:
            model = self._model_label(record)
            self._model_calls.labels(tool, model, record.outcome).inc()
            if record.outcome == "ok":
                self._model_seconds.labels(model).observe(record.seconds)
            if record.usage:
                self._cost.labels(tool, model).inc(record.usage.cost_usd or 0)
                self._tokens.labels(tool, model, "input").inc(record.usage.input_tokens)
                self._tokens.labels(tool, model, "output").inc(record.usage.output_tokens)
                self._tokens.labels(tool, model, "cached").inc(record.usage.cached_tokens)
                self._tokens.labels(tool, model, "reasoning").inc(record.usage.reasoning_tokens)

    def _model_label(self, record: ModelCall) -> str:
        """The model's name while there is room for more labels, and after that `other`."""
        room = _MODELS if record.outcome == "ok" else _FAILED_MODELS
        if len(self._models) < room and len(record.model) <= 100:
            self._models.add(record.model)
        return record.model if record.model in self._models else "other"
