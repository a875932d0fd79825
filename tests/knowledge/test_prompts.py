"""Overriding system prompts."""

import asyncio
from contextlib import aclosing

import pytest

from conf.settings import load_settings
from conversation.caller import Caller
from foundation.errors import InputError, NotFoundError, RefusedError
from protocol.opening import open_dispatcher
from storage.base import ConflictError
from tools.services import Services

ADMIN = Caller("admin", permissions=frozenset({"admin"}))


@pytest.fixture
async def dispatcher(environment):
    async with open_dispatcher(load_settings(environment)) as opened:
        yield opened


@pytest.fixture
def save(environment):
    folder = load_settings(environment).folders.config / "prompts"
    folder.mkdir(parents=True)
    return lambda name, text, encoding="utf-8": (folder / name).write_text(text, encoding=encoding)


async def version_used(dispatcher):
    call = dispatcher.begin("chat", ADMIN)
    await dispatcher.run(call, {"prompt": "Hello"})
    return call.log.run.prompt_versions["chat"]


async def test_the_newest_file_is_used_and_recorded_unless_another_is_pinned(save, dispatcher, endpoint):
    save("chat.v9.md", "Ninth.")
    save("chat.v10.md", "Tenth.", "utf-16")
    save("chat.md", "Unnumbered.")
    assert await version_used(dispatcher) == "v10"
    assert endpoint.last.system.startswith("Tenth.\n\n")

    for pin, used in (("v9", "v9"), ("bundled", "bundled-"), (None, "v10")):
        await dispatcher.services.prompts.pin(ADMIN, "chat", pin)
        assert (await version_used(dispatcher)).startswith(used)
    with pytest.raises(NotFoundError, match="v10"):
        await dispatcher.services.prompts.pin(ADMIN, "chat", "v11")


async def test_a_file_that_cannot_be_used_is_a_warning(save, confer):
    save("chatt.v2.md", "A typo in the name.")
    save("chat.v2.md", " \n")
    empty, typo = (await confer("chat", prompt="Hello"))["warnings"]
    assert "chat.v2.md is not used" in empty
    assert "Did you mean chat?" in typo


async def test_an_added_version_reaches_a_running_replica_and_a_later_one(dispatcher, confer, connect, endpoint):
    await confer("chat", prompt="Hello")
    fields = {"type": "chat", "version": 2, "role": "A pirate.", "template": "Answer {input}", "constraints": ["Rhyme"]}

    added = await dispatcher.services.prompts.add(ADMIN, fields | {"output_schema": {"type": "object"}, "tags": None})

    assert (added["version"], added["source"], added["active"]) == ("2", "store", True)
    async with asyncio.timeout(30):
        while "pirate" not in endpoint.last.system:
            await confer("chat", prompt="Hello")
    async with connect() as restarted:
        await restarted("chat", prompt="Hello")
    assert endpoint.last.system.startswith("A pirate.\n\nAnswer (the request in the user's message)\n\n- Rhyme\n\n")
    assert '{"type": "object"}' in endpoint.last.system


async def test_a_repeated_version_is_a_conflict_even_in_a_race(environment, store_url):
    async with aclosing(Services(load_settings(environment | {"CONFER_STORE": store_url}))) as services:
        rivals = [{"type": kind, "version": "v2", "template": kind} for kind in ("code_review", "codereview")]
        outcomes = await asyncio.gather(*(services.prompts.add(ADMIN, r) for r in rivals), return_exceptions=True)
        stored = [each for each in (await services.prompts.listing())["prompts"] if each["source"] == "store"]
    assert [isinstance(each, ConflictError) for each in outcomes].count(True) == 1
    assert stored == [each for each in outcomes if isinstance(each, dict)]


async def test_bad_versions_and_callers_who_are_not_admins_are_refused(dispatcher):
    good = {"type": "chat", "version": "v2", "template": "Fine."}
    for bad in ({"type": "poetry"}, {"version": "../v2"}, {"version": "bundled"}, {"template": ""}, {"colour": "red"}):
        with pytest.raises(InputError):
            await dispatcher.services.prompts.add(ADMIN, good | bad)
    with pytest.raises(RefusedError):
        await dispatcher.services.prompts.add(Caller("agent"), good)
    assert (await version_used(dispatcher)).startswith("bundled-")


async def test_a_template_can_hold_the_projects_memory(save, confer, repo, endpoint):
    save("chat.v2.md", "Lately: {memory}")
    repo.write("AGENTS.md", "Prices are cents.\n")
    await confer("chat", prompt="prices", path=str(repo))
    assert endpoint.last.system.startswith("Lately: - Prices are cents.")


async def test_the_command_adds_lists_shows_and_rolls_back(command, tmp_path):
    (file := tmp_path / "mine.md").write_text("Be [bold]brief.", encoding="utf-8")
    assert "now active" in (await command("prompts", "add", "chat", "v2", file)).out
    listed, shown = await asyncio.gather(command("prompts", "list"), command("prompts", "show", "chat"))
    assert ["chat", "v2", "store", "active"] in [line.split() for line in listed.out.splitlines()]
    assert shown.out == "Be [bold]brief.\n"
    assert "bundled-" in (await command("prompts", "use", "chat", "bundled")).out


async def test_prompt_files_and_design_passages_outlast_a_broken_store(save, connect, repo, endpoint, tmp_path):
    save("chat.v2.md", "Mine.{memory}")
    repo.write("AGENTS.md", "Prices are cents.\n")
    (broken := tmp_path / "broken.db").write_bytes(b"not a database" * 100)

    async with connect(CONFER_STORE=f"sqlite:///{broken}") as confer:
        reply = await confer("chat", prompt="prices", path=str(repo))

    assert endpoint.last.system.startswith("Mine.\n")
    assert reply["files"]["rules"] == [f"{repo}/AGENTS.md"]
    assert any("prompt versions" in warning for warning in reply["warnings"])
