"""Calls to a tool that is not listed."""

import pytest
from mcp import MCPError
from mcp_types import INVALID_PARAMS


async def test_an_unknown_tool_is_a_protocol_error_that_names_the_nearest(confer):
    with pytest.raises(MCPError, match="Did you mean 'codereview'") as raised:
        await confer.attempt("code_review")
    assert raised.value.code == INVALID_PARAMS


async def test_a_tool_that_is_switched_off_tells_the_model_the_remedy(confer):
    assert "CONFER_TOOLSETS" in (await confer.error("check"))["content"]
