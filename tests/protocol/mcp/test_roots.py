"""The project of a call that names no folder."""

import pytest
from mcp_types import ErrorData, ListRootsResult, Root

from tests.support.clients import ROOT, in_process, over_pipes
from tests.support.repository import Repository
from tests.support.team import team_server

CLEAN = {"summary": "Fine.", "findings": []}
both_eras = pytest.mark.parametrize("mode", ["legacy", "auto"])


def changed(path):
    """A repository whose uncommitted change names it."""
    repository = Repository(path)
    repository.write("src/app.py", "def needle():\n    return 1\n")
    repository.commit()
    repository.write("src/app.py", f"def needle():\n    return 'changed in {path.name}'\n")
    return path


def offering(folders):
    async def roots(_):
        return ListRootsResult(roots=[Root(uri=folder.as_uri()) for folder in folders])

    return roots


@pytest.fixture(autouse=True)
def clean_reviews(endpoint):
    endpoint.default = lambda _: CLEAN


@both_eras
async def test_the_clients_roots_come_first_and_may_change(environment, endpoint, tmp_path, monkeypatch, mode):
    monkeypatch.chdir(changed(tmp_path / "started"))
    roots = [tmp_path / "gone", tmp_path / "home", changed(tmp_path / "Acme, Inc é%20")]
    async with in_process(environment, list_roots_callback=offering(roots), mode=mode) as confer:
        await confer("precommit")
        assert "changed in Acme, Inc é%20" in endpoint.last.text
        assert (await confer("context", prompt="needle"))["path"] == str(roots[-1])
        await confer("chat", prompt="Why?", files=["src/app.py"])
        assert "changed in Acme" in endpoint.last.text
        roots.append(tmp_path / "started")
        await confer("precommit")
        assert "changed in started" in endpoint.last.text


async def test_a_client_that_refuses_its_roots_is_still_served(environment, endpoint, tmp_path, monkeypatch):
    async def refuse(_):
        return ErrorData(code=-32603, message="No roots today")

    monkeypatch.chdir(changed(tmp_path / "started"))
    async with in_process(environment, list_roots_callback=refuse, mode="legacy") as confer:
        await confer("precommit")
    assert "changed in started" in endpoint.last.text


async def test_without_roots_it_is_the_repository_around_the_start(confer, endpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(changed(tmp_path / "home/.codex/worktrees/started") / "src")
    await confer("precommit")
    assert "changed in started" in endpoint.last.text
    await confer("precommit", path=str(changed(tmp_path / "named")))
    assert "changed in named" in endpoint.last.text


@pytest.mark.parametrize("place", ["home/.codex/plugins/cache/confer", "home/.gemini/extensions/confer", "own", ROOT])
async def test_a_plugins_folder_is_not_the_project(connect, endpoint, tmp_path, monkeypatch, place):
    monkeypatch.chdir(ROOT if place == ROOT else changed(tmp_path / place))
    async with connect(CLAUDE_PLUGIN_ROOT=str(tmp_path / "own")) as confer:
        assert "`path`" in (await confer.error("precommit"))["content"]
        assert "as path" in (await confer.error("context", prompt="needle"))["content"]
    assert not endpoint.requests


async def test_a_home_folder_in_git_is_not_the_project(environment, endpoint, tmp_path):
    home = changed(tmp_path / "home")
    async with over_pipes(environment, cwd=home, list_roots_callback=offering([home]), mode="legacy") as confer:
        assert "`path`" in (await confer.error("precommit"))["content"]
    assert not endpoint.requests


@both_eras
async def test_a_remote_caller_gets_neither_its_roots_nor_the_servers_folder(
    environment, endpoint, tmp_path, monkeypatch, mode
):
    project = changed(tmp_path / "shared" / "project")
    monkeypatch.chdir(project)
    async with (
        team_server(environment | {"CONFER_ROOTS": str(project.parent), "CONFER_DRAIN_SECONDS": "0"}) as team,
        team.connect(list_roots_callback=offering([project]), mode=mode) as confer,
    ):
        assert "`path`" in (await confer.error("precommit"))["content"]
    assert not endpoint.requests
