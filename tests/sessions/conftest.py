import pytest


@pytest.fixture
def environment(environment):
    return environment | {"CONFER_TOOLSETS": "consult,sessions,memory"}


@pytest.fixture
async def session_id(confer):
    return (await confer("create_session", purpose="Plan the cache"))["session_id"]


@pytest.fixture
def say(confer, session_id):
    async def post(content, **options):
        return (await confer("add_message", session_id=session_id, content=content, **options))["message_id"]

    return post
