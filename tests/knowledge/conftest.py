import pytest


@pytest.fixture
def environment(environment):
    return environment | {"CONFER_TOOLSETS": "consult,knowledge"}


@pytest.fixture
def write(confer):
    """Write an entry and return its id."""

    async def written(content, context="general", scope="global:default", **more):
        return (await confer("write_knowledge", scope=scope, content=content, context=context, **more))["id"]

    return written
