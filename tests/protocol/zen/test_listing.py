"""What a client is told: tools, instructions and prompts."""

import json

import pytest
from jsonschema import Draft7Validator
from mcp import MCPError
from mcp_types import PromptReference

from tests.protocol.zen.test_arguments import ZEN_ARGUMENTS
from tools.toolsets import tools_of

pytestmark = pytest.mark.quick

ZEN_TOOLS = {*ZEN_ARGUMENTS, "clink", "listmodels", "version"}
KEYWORDS = {"type", "description", "enum", "items", "properties", "required"}


async def listed(confer):
    tools = (await confer.client.list_tools()).tools
    return {tool.name: tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools}


def wire_bytes(value):
    return len(json.dumps(value, separators=(",", ":")).encode())


def assert_flat_and_typed(schema, place, *, root=False):
    assert set(schema) <= KEYWORDS and schema["type"] in (
        "string",
        "integer",
        "number",
        "boolean",
        "array",
        "object",
    ), place
    if schema["type"] == "array":
        assert_flat_and_typed(schema["items"], place)
    if schema["type"] == "object":
        assert root or schema["properties"], place
        assert set(schema.get("required", ())) <= set(schema["properties"]), place
        for name, inner in schema["properties"].items():
            assert_flat_and_typed(inner, f"{place}.{name}")


@pytest.mark.parametrize("toolsets", ["consult", "all"])
async def test_zens_tools_fit_in_18000_bytes(connect, toolsets):
    async with connect(CONFER_TOOLSETS=toolsets) as confer:
        tools = await listed(confer)
    assert set(tools) >= ZEN_TOOLS - {"clink", "listmodels"}
    assert wire_bytes([tool for name, tool in tools.items() if name in ZEN_TOOLS]) <= 18_000


async def test_every_toolset_keeps_the_schema_rules(connect):
    async with connect(CONFER_TOOLSETS="all") as confer:
        tools = await listed(confer)
        assert len(confer.client.instructions.encode()) <= 2000
    for name, tool in tools.items():
        schema = tool["inputSchema"]
        Draft7Validator.check_schema(schema)
        assert_flat_and_typed(schema, name, root=True)
        assert wire_bytes(schema) < 4000 and 20 < len(tool["description"]) < 1000, name
        assert "outputSchema" not in tool and "model" not in schema.get("required", ()), name


async def test_zens_spellings_are_not_advertised(confer):
    tools = await listed(confer)
    advertised = {name for tool in tools.values() for name in tool["inputSchema"]["properties"]}
    assert advertised.isdisjoint({"step", "step_number", "relevant_files", "absolute_file_paths", "confidence"})
    seat = tools["consensus"]["inputSchema"]["properties"]["models"]["items"]
    assert list(seat["properties"]) == ["model", "stance", "stance_prompt"]


async def test_each_enabled_tool_has_a_prompt_under_zens_name(connect):
    async with connect(DISABLED_TOOLS="docgen") as confer:
        tools = set(await listed(confer))
        prompts = {prompt.name for prompt in (await confer.client.list_prompts()).prompts}
        consulting = tools & {tool.name for tool in tools_of("consult")} - {"job", "context"}
        assert consulting >= ZEN_TOOLS - {"docgen", "clink"}
        assert prompts == consulting - {"thinkdeep", "codereview"} | {"thinkdeeper", "review", "continue"}
        for name, tool in (("review", "codereview"), ("codereview", "codereview"), ("continue", "chat")):
            (message,) = (await confer.client.get_prompt(name, {"model": "beta", "thinking_mode": "max"})).messages
            assert all(word in message.content.text for word in (f"`{tool}`", "beta", "max"))
        for name in ("docgen", "chat:beta"):
            with pytest.raises(MCPError, match="no prompt"):
                await confer.client.get_prompt(name)


@pytest.mark.parametrize(
    ("name", "typed", "values"), [("model", "b", ["beta"]), ("thinking_mode", "mi", ["minimal"]), ("other", "", [])]
)
async def test_a_prompts_arguments_are_completed(confer, name, typed, values):
    result = await confer.client.complete(PromptReference(name="chat"), {"name": name, "value": typed})
    assert result.completion.values == values
