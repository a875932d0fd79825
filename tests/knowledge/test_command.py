"""`confer knowledge`."""

import asyncio
import json
import re

import pytest

from foundation.errors import InputError
from knowledge import archive
from knowledge.model import Knowledge
from tests.knowledge.test_actions import found, shop
from tests.support.clients import run_command
from tests.support.repository import Repository


async def test_an_export_imported_elsewhere_exports_the_same(confer, write, command, environment, redis_url, tmp_path):
    await shop(confer)
    old, new = await write("Tabs\x1b[31m\n\u00e9\U0001f600", task_size="L"), await write("Spaces", scope="shop:api")
    await confer("resolve_knowledge_conflict", active_id=new, suppressed_ids=[old])
    elsewhere, file = environment | {"CONFER_STORE": redis_url}, tmp_path / "knowledge.json"

    await command("knowledge", "export", file)
    imported = await run_command(elsewhere, "knowledge", "import", file, "--json")

    assert imported.json == {"scopes_count": 5, "knowledge_count": 2}
    assert (await run_command(elsewhere, "knowledge", "export")).json == json.loads(file.read_text(encoding="utf-8"))


async def test_an_import_is_all_or_nothing_and_can_replace(confer, write, command):
    await write("Before.")
    good = {"scope": "global:default", "content": "After.", "context": "general"}

    def document(*entries):
        return json.dumps({"confer_knowledge": 1, "entries": entries})

    refused = await command("knowledge", "import", "-", "--replace", stdin=document(good, good | {"scope": "no:such"}))
    assert (refused.code, "no scope no:such" in refused.err) == (2, True)
    assert await found(confer, "general") == ["Before."]

    await command("knowledge", "import", "-", "--replace", stdin=document(good))
    assert await found(confer, "general") == ["After."]


def entry(id, *suppressed_by):
    return {"id": id, "scope": "global:default", "content": "x", "context": "x", "suppressed_by": suppressed_by}


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"confer_knowledge": 2}, "not an export"),
        ({"entries": [entry("a"), entry("a")]}, "same id"),
        ({"entries": [entry("a") | {"task_sise": "M"}]}, "task_sise"),
        ({"entries": [entry("a", "b"), entry("b", "a")]}, "cycle of suppressed"),
        ({"entries": [entry("a", "gone")]}, "gone"),
        ({"scopes": {"global:a": {"description": "A", "parents": ["a"]}}}, "cycle of parents"),
    ],
)
def test_an_edited_export_is_held_to_the_same_rules(document, cause):
    with pytest.raises(InputError, match=cause):
        archive.restore(Knowledge(), archive.parse({"confer_knowledge": 1} | document), replacing=False)


async def test_writing_and_searching_default_to_the_projects_scope(confer, command, repo):
    await shop(confer)
    repo.write(".confer.toml", '[knowledge]\nscope = "shop:api"\n')

    written = await command("knowledge", "write", "-c", "routes", stdin="Version [b]them\x1b[2J.\n", cwd=repo.path)
    searched = await command("knowledge", "search", "route", cwd=repo.path)

    assert searched.out.splitlines()[1].split(None, 2) == [written.out.strip(), "shop:api", "Version [b]them\\x1b[2J."]
    assert "Entries: 1" in (await command("knowledge", "delete-scope", "shop:api")).out


async def test_an_entry_without_a_scope_stays_with_its_project(confer, command, endpoint, repo, tmp_path):
    repo.write("cmd/main.go", "package main\n")
    repo.commit()
    repo.git("worktree", "add", "-q", str(tmp_path / "worktree"))
    namesake = Repository(tmp_path / "elsewhere" / repo.path.name)
    plain = tmp_path / "plain"
    (plain / "src").mkdir(parents=True)
    (plain / "go.mod").touch()
    for place, content in ((repo.path / "cmd", "WRAP them."), (plain / "src", "LOG them."), (tmp_path, "COUNT them.")):
        assert (await command("knowledge", "write", "-c", "errors", content, cwd=place)).code == 0
    await confer("write_knowledge", content="RAISE them.", context="errors", path=str(namesake))

    async def sent(project):
        await confer("chat", prompt="What about errors?", path=str(project))
        return set(re.findall("WRAP|LOG|COUNT|RAISE", endpoint.last.question))

    assert await sent(repo) == await sent(tmp_path / "worktree") == {"WRAP", "COUNT"}
    assert (await sent(namesake), await sent(plain)) == ({"RAISE", "COUNT"}, {"LOG", "COUNT"})
    await shop(confer)
    repo.write(".confer.toml", '[knowledge]\nscope = "shop:api"\n')
    assert await sent(repo) == {"WRAP", "COUNT"}
    searched = await command("knowledge", "search", "errors", cwd=repo.path)
    assert set(re.findall("WRAP|LOG|COUNT|RAISE", searched.out)) == {"WRAP", "COUNT"}
    assert "`path`, or a `scope`" in (await confer.error("write_knowledge", content="x", context="x"))["content"]


async def test_each_action_has_a_command(confer, write, command):
    await shop(confer)
    for name in ("old", "gone"):
        await confer("create_namespace", name=name, description=name)
    kept, hidden, deleted = [await write(content) for content in ("Kept.", "Hidden.", "Deleted.")]
    actions = [
        ("create-namespace", "app", "App"),
        ("update-namespace", "old", "--new-name", "new"),
        ("delete-namespace", "gone"),
        ("create-scope", "shop:pay", "Pay", "--parent", "api"),
        ("update-scope", "shop:cart", "--parent", "default"),
        ("update", kept, "--content", "Changed."),
        ("resolve", kept, hidden),
        ("delete", deleted),
    ]

    finished = await asyncio.gather(*(command("knowledge", *action) for action in actions))

    assert [(each.code, each.err) for each in finished] == [(0, "")] * len(actions)
    namespaces, entries = await asyncio.gather(command("knowledge", "namespaces"), command("knowledge", "list"))
    rows = {name: rest for name, *rest in map(str.split, namespaces.out.splitlines()[1:])}
    assert [name for name in rows if ":" not in name] == ["app", "global", "new", "shop"]
    assert (rows["shop:pay"], rows["shop:cart"]) == (["Pay", "shop:api,", "shop:default"], ["Cart", "shop:default"])
    assert [line.split() for line in entries.out.splitlines()[1:]] == [
        [kept, "global:default", "general", "Changed."],
        [hidden, "global:default", kept, "general", "Hidden."],
    ]


async def test_an_import_undoes_a_later_edit_only_when_told_to(confer, write, command, tmp_path):
    entry = await write("Tabs.")
    file = tmp_path / "knowledge.json"
    await command("knowledge", "export", file)
    file.write_text(file.read_text(encoding="utf-8").replace("Tabs.", "Wide tabs."), encoding="utf-8")
    assert (await command("knowledge", "import", file)).code == 0
    assert await found(confer, "general") == ["Wide tabs."]
    await confer("update_knowledge", id=entry, content="Spaces.")

    refused = await command("knowledge", "import", file)
    assert (refused.code, entry in refused.err) == (2, True)
    assert await found(confer, "general") == ["Spaces."]

    await command("knowledge", "import", file, "--overwrite")
    assert await found(confer, "general") == ["Wide tabs."]
