"""allow_code_generation: the one case in which chat writes a file."""

import json
import sys
from pathlib import Path

import pytest

from conf.settings import load_settings
from conversation.caller import Caller
from protocol.opening import open_dispatcher
from tests.support.endpoint import Say

BLOCK = "<GENERATED-CODE>\nprint('new')\n</GENERATED-CODE>"


@pytest.fixture
def saved(environment, endpoint, repo):
    """The file's place, for a user who has opted in for alpha."""
    catalogue = Path(environment["CUSTOM_MODELS_CONFIG_PATH"])
    models = json.loads(catalogue.read_text(encoding="utf-8"))
    models["models"][0]["allow_code_generation"] = True
    catalogue.write_text(json.dumps(models), encoding="utf-8")
    endpoint.default = Say(f"Here it is.\n{BLOCK}")
    return repo.path / "pal_generated.code"


async def test_only_a_model_that_the_user_allowed_writes_the_file(saved, connect, endpoint, repo):
    async with connect() as confer:
        await confer("chat", prompt="Write it", model="beta", path=str(repo))
        assert not saved.exists() and "GENERATED-CODE" not in endpoint.last.system
        assert "no `path`" in (await confer("chat", prompt="Write it"))["warnings"][0]
        reply = await confer("chat", prompt="Write it", working_directory_absolute_path=str(repo))
    assert "GENERATED-CODE" in endpoint.last.system and BLOCK in reply["content"]
    assert (reply["generated_code"], saved.read_text(encoding="utf-8")) == (str(saved), BLOCK + "\n")


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
async def test_it_is_never_written_through_a_link(saved, connect, repo, link):
    precious = Path(repo.write("precious.txt", "mine"))
    link(saved, precious)
    async with connect() as confer:
        reply = await confer("chat", prompt="Write it", path=str(repo))
    assert precious.read_text(encoding="utf-8") == "mine" and BLOCK in reply["content"]
    assert ("it is a link" in str(reply.get("warnings"))) == saved.is_symlink()


async def test_a_remote_caller_writes_nothing(saved, environment, repo):
    async with open_dispatcher(load_settings(environment | {"CONFER_ROOTS": str(repo)})) as dispatcher:
        reply = await dispatcher.call("chat", {"prompt": "Write it", "path": str(repo)}, Caller("guest", remote=True))
    assert BLOCK in reply["content"] and not saved.exists()
