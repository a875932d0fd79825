"""The twelve knowledge actions, through a real client."""

import asyncio

import pytest


async def found(confer, *queries, scope="global:default", **more):
    reply = await confer("get_task_context", queries=list(queries), scope=scope, **more)
    return [content for name, entries in reply.items() if ":" in name for content in entries.values()]


async def shop(confer):
    await confer("create_namespace", name="shop", description="The shop")
    await confer("create_scope", scope="shop:api", description="API")
    await confer("create_scope", scope="shop:web", description="Web")
    await confer("create_scope", scope="shop:cart", description="Cart", parents=["shop:api", "web"])


class TestOnEveryStore:
    @pytest.fixture
    def environment(self, environment, store_url):
        return environment | {"CONFER_STORE": store_url}

    async def test_a_scope_sees_its_ancestors_and_no_others(self, confer, write):
        await shop(confer)
        scopes = ["global:default", "shop:default", "shop:api", "shop:web", "shop:cart"]
        ids = [await write(scope, "caching", scope) for scope in scopes]

        reply = await confer("get_task_context", queries=["cached"], scope="shop:cart")

        assert reply == {"status": "complete"} | {scope: {id: scope} for scope, id in zip(scopes, ids, strict=True)}
        assert await found(confer, "cache", scope="shop:api") == scopes[:3]

    async def test_renames_keep_entries_and_parents(self, confer, write):
        await shop(confer)
        await confer("create_namespace", name="app", description="App")
        await confer("create_scope", scope="app:ios", description="iOS", parents=["shop:api"])
        id = await write("Version every route.", "routes", "shop:api")

        await confer("update_scope", scope="shop:api", new_scope="shop:rest")
        renamed = await confer("update_namespace", name="shop", new_name="store")

        assert (renamed["description"], list(renamed["scopes"])) == ("The shop", ["cart", "default", "rest", "web"])
        reply = await confer("get_task_context", queries="route", scope="app:ios")
        assert reply["store:rest"] == {id: "Version every route."}
        details = (await confer("get_namespaces", style="details"))["namespaces"]
        assert list(details) == ["app", "global", "store"]
        assert details["store"]["scopes"]["cart"]["parents"] == ["store:rest", "store:web", "store:default"]

    async def test_deletes_cascade_and_restore_what_was_suppressed(self, confer, write):
        await shop(confer)
        old, new = await write("Use tabs.", "indent"), await write("Use spaces.", "indent", "shop:api")
        await write("Other.", scope="shop:web")
        await confer("resolve_knowledge_conflict", active_id=new, suppressed_ids=[old])
        assert await found(confer, "indent") == []

        assert (await confer("delete_scope", scope="shop:api"))["knowledge_deleted"] == 1
        assert await found(confer, "indent", scope="shop:cart") == ["Use tabs."]
        deleted = await confer("delete_namespace", name="shop")

        assert deleted == {"status": "complete", "name": "shop", "scopes_count": 3, "knowledge_count": 1}
        await confer("create_namespace", name="shop", description="Again")
        assert await found(confer, "general", scope="shop:default") == []

    async def test_keywords_outrank_content_and_ties_go_by_age(self, confer, write):
        await write("Retry failed payments twice.", "billing")
        await write("First.", "payment retries")
        await write("Second.", "payment retries")
        await write("Payments are in cents.", "money")

        assert await found(confer, "retrying payments") == ["First.", "Second.", "Retry failed payments twice."]


async def test_results_have_the_documented_keys(confer, write):
    created = await confer("create_namespace", name="Shop", description="The shop")
    scope = await confer("create_scope", scope="shop:api", description="API")
    id = await write("A rule.")

    assert (created["name"], list(created["scopes"])) == ("shop", ["default"])
    assert scope == {"status": "complete", "scope": "shop:api", "description": "API", "parents": ["shop:default"]}
    assert (await confer("get_namespaces", namespace="shop"))["namespaces"] == {"shop": {"description": "The shop"}}
    long = await confer("get_namespaces", style="long")
    assert long["namespaces"]["shop"]["scopes"]["api"] == {"description": "API"}
    moved = await confer("update_knowledge", id=id, scope="shop:api", content="New.")
    assert (moved["id"], moved["scope"]) == (id, "shop:api")
    assert await found(confer, "general", scope="shop:api") == ["New."]
    assert await confer("delete_knowledge", id=id) == {"status": "complete", "id": id}


async def test_a_scope_moves_to_another_namespace_and_can_drop_its_parents(confer):
    await shop(confer)
    moved = await confer("update_scope", scope="shop:cart", new_scope="global:cart")
    assert moved["parents"] == ["shop:api", "shop:web", "global:default"]
    assert (await confer("update_scope", scope="global:cart", parents=[]))["parents"] == ["global:default"]


async def test_each_refusal_names_its_cause_and_changes_nothing(confer, write):
    await shop(confer)
    id = await write("Kept.")
    before = await confer("get_namespaces", style="details")
    entry = {"scope": "shop:api", "content": "x", "context": "general"}
    refusals = [
        ("update_scope", {"scope": "shop:api", "description": "New", "parents": ["shop:cart"]}, "cycle"),
        ("update_scope", {"scope": "shop:default", "parents": ["shop:api"]}, "cycle"),
        ("create_scope", {"scope": "shop:me", "description": "x", "parents": ["shop:me"]}, "shop:me -> shop:me"),
        ("create_scope", {"scope": "shop:new", "description": "x", "parents": ["shop:apy"]}, "Did you mean shop:api"),
        ("create_scope", {"scope": "none:new", "description": "x"}, "no namespace none"),
        ("create_scope", {"scope": "shop:api", "description": "x"}, "already exists"),
        ("create_scope", {"scope": "no colon", "description": "x"}, "namespace:scope"),
        ("create_namespace", {"name": "a:b", "description": "x"}, "not a namespace name"),
        ("update_scope", {"scope": "shop:api", "new_scope": "shop:web"}, "already exists"),
        ("update_scope", {"scope": "shop:api", "new_scope": "none:api"}, "no namespace none"),
        ("update_scope", {"scope": "shop:default", "new_scope": "shop:main"}, "default scope"),
        ("update_scope", {"scope": "global:default", "parents": ["shop:api"]}, "cannot have parents"),
        ("update_namespace", {"name": "global", "new_name": "all"}, "cannot be renamed"),
        ("update_namespace", {"name": "shop", "new_name": "global"}, "already exists"),
        ("delete_namespace", {"name": "global"}, "cannot be deleted"),
        ("delete_scope", {"scope": "shop:default"}, "cannot be deleted"),
        ("write_knowledge", entry | {"content": "x" * 20_001}, "limit is 20,000"),
        ("write_knowledge", entry | {"content": " "}, "content is empty"),
        ("update_knowledge", {"id": id, "content": "Lost.", "scope": "shop:none"}, "no scope shop:none"),
        ("delete_knowledge", {"id": "kn_none"}, "no knowledge entry 'kn_none'"),
        ("resolve_knowledge_conflict", {"active_id": id, "suppressed_ids": [id]}, "cannot suppress itself"),
        ("resolve_knowledge_conflict", {"active_id": "kn_none", "suppressed_ids": [id]}, "kn_none"),
        ("get_task_context", {"scope": "shop:none", "queries": ["x"]}, "no scope shop:none"),
    ]
    for tool, arguments, cause in refusals:
        assert cause in (await confer.error(tool, **arguments))["content"]

    assert await confer("get_namespaces", style="details") == before
    assert await found(confer, "general", scope="shop:api") == ["Kept."]


async def test_a_task_size_keeps_that_size_larger_ones_and_the_unsized(confer, write):
    small = await write("small", task_size="S")
    await write("medium", task_size="m")
    await write("huge", task_size="XL")
    await write("unsized")
    assert await found(confer, "general", task_size="M") == ["medium", "huge", "unsized"]

    await confer("update_knowledge", id=small, task_size="none")

    assert await found(confer, "general", task_size="XL") == ["small", "huge", "unsized"]


async def test_a_reversed_conflict_never_hides_both_entries(confer, write):
    first, second = await write("First."), await write("Second.")
    await confer("resolve_knowledge_conflict", active_id=first, suppressed_ids=[second])
    await confer("resolve_knowledge_conflict", active_id=second, suppressed_ids=first)
    assert await found(confer, "general") == ["Second."]

    await confer("delete_knowledge", id=second)

    assert await found(confer, "general") == ["First."]


async def test_queries_take_phrases_alternatives_and_exclusions(confer, write):
    a, b, c = "Pool PostgreSQL connections.", "A connection pool for Redis.", "在数据库中使用事务"
    for content in (a, b, c):
        await write(content)

    assert await found(confer, "postgresql redis") == []
    assert {*await found(confer, "postgresql or redis")} == {*await found(confer, "postgresql", "redis")} == {a, b}
    assert await found(confer, '"connection pools"') == [b]
    assert await found(confer, "pool -redis") == [a]
    assert await found(confer, "数据库") == [c]
    assert await found(confer, "the", "-redis", '"') == []


async def test_a_search_that_is_cut_at_fifty_says_so(confer, write):
    await asyncio.gather(*(write(f"Rule {number}") for number in range(53)))
    reply = await confer("get_task_context", queries=["rule"], scope="global:default")
    assert len(reply["global:default"]) == 50
    assert "50 of 53" in reply["warnings"][0]


async def test_only_the_reading_tools_are_marked_read_only(connect):
    async with connect(CONFER_TOOLSETS="knowledge") as confer:
        tools = [tool for tool in (await confer.client.list_tools()).tools if tool.name != "job"]
    assert len(tools) == 12
    assert {tool.name for tool in tools if tool.annotations.read_only_hint} == {"get_namespaces", "get_task_context"}


async def test_a_star_lists_all_and_an_empty_result_says_why(confer, write):
    await write("Deploy on Tuesdays.")
    await write("Hash passwords.")

    assert await found(confer, "*") == ["Hash passwords.", "Deploy on Tuesdays."]
    reply = await confer("get_task_context", queries=["deploy bug"], scope="global:default")
    assert "among the 2 entries" in reply["warnings"][0]
    missing = await confer.error("write_knowledge", scope="shop:default", content="A rule.", context="rule")
    assert "create_namespace" in missing["content"]
