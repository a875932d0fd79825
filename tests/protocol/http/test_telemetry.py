"""Metrics and spans."""

import asyncio
import json
import re
from contextlib import asynccontextmanager, suppress

import pytest
from mcp import MCPError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.endpoint import Say


async def scrape(team):
    async with team.http(await team.token("prometheus", ["read"])) as http:
        families = text_string_to_metric_families((await http.get("/metrics")).text)
    return {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}


async def test_metrics_count_calls_tokens_cost_and_errors(team, endpoint):
    endpoint.say(Say(status=500), model="beta")
    async with team.connect() as confer:
        await confer("chat", prompt="Hello")
        await confer.error("chat", prompt="Hello", model="beta")
        with pytest.raises(MCPError):
            await confer.attempt("made_up")
    samples = await scrape(team)

    assert samples["confer_calls_total", "chat", "ok"] == 1
    assert samples["confer_call_seconds_count", "chat"] == 2
    assert samples["confer_tokens_total", "alpha", "chat", "input"] == 100
    assert samples["confer_cost_usd_total", "alpha", "chat"] == pytest.approx(0.0004)
    assert samples["confer_model_calls_total", "beta", "chat", "error"] == 1
    assert samples["confer_errors_total", "INVALID_INPUT", "unknown"] == 1
    assert samples["confer_calls_running",] == 0
    assert "made_up" not in str(samples)


async def test_failing_models_cannot_multiply_the_series(serve, endpoint, tmp_path):
    names = [f"model-{number}" for number in range(64)]
    catalogue = tmp_path / "many.json"
    catalogue.write_text(json.dumps({"models": [{"model_name": name} for name in names]}), encoding="utf-8")
    endpoint.default = Say(status=404)
    async with serve(CUSTOM_MODELS_CONFIG_PATH=str(catalogue)) as team, team.connect() as confer:
        for start in range(0, 64, 16):
            await confer.error("chat", prompt="Hello", models=names[start : start + 16])
        endpoint.say("Fine.")
        await confer("chat", prompt="Hello", model=names[-1])
        samples = await scrape(team)
    assert samples["confer_model_calls_total", "chat", "error", "other"] == 14
    assert samples["confer_model_calls_total", "chat", names[-1], "ok"] == 1


@asynccontextmanager
async def collector():
    """Yields an OTLP/HTTP endpoint's URL, and the (head, body) pairs that it has received."""
    received = []

    async def serve(reader, writer):
        with suppress(asyncio.IncompleteReadError):
            head = await reader.readuntil(b"\r\n\r\n")
            received.append((head, await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))))
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", received


async def test_spans_join_the_clients_trace_and_hold_no_text(serve, endpoint):
    trace_id = "0af7651916cd43dd8448eb211c80319c"
    endpoint.say("A confidential answer.", Say(status=400, body={"error": {"message": "bad: confidential plan"}}))
    async with (
        collector() as (url, received),
        serve(OTEL_EXPORTER_OTLP_ENDPOINT=url, OTEL_EXPORTER_OTLP_HEADERS="x-team=blue") as team,
        team.connect() as confer,
    ):
        meta = {"traceparent": f"00-{trace_id}-b7ad6b7169203331-01"}
        await confer.client.call_tool("chat", {"prompt": "A confidential plan"}, meta=meta)
        await confer.error("chat", prompt="A confidential plan")
        with pytest.raises(MCPError):
            await confer.attempt("confidential")

    exports = [ExportTraceServiceRequest.FromString(body).resource_spans[0] for _, body in received]
    model, tool, failed_model, failed_tool, _ = [span for each in exports for span in each.scope_spans[0].spans]
    attributes = {each.key: each.value for each in model.attributes}
    assert (tool.name, model.name) == ("execute_tool chat", "chat alpha")
    assert (tool.trace_id.hex(), model.parent_span_id) == (trace_id, tool.span_id)
    assert attributes["gen_ai.usage.input_tokens"].int_value == 100
    assert [span.status.code for span in (tool, failed_model, failed_tool)] == [0, 2, 2]
    assert b"x-team: blue" in received[0][0]
    assert not any(b"confidential" in body for _, body in received)
