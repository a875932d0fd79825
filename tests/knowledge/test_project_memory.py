"""The snapshot of what a project's calls have used."""

import asyncio
import time
from contextlib import aclosing

import pytest

from conf.settings import load_settings
from conversation.caller import Caller
from foundation.errors import RefusedError
from tests.knowledge.test_design import ARCHITECTURE
from tools.services import Services

ME = Caller("me")


@pytest.fixture
async def services(environment):
    async with aclosing(Services(load_settings(environment))) as opened:
        yield opened


@pytest.fixture
async def used(confer, repo):
    repo.write("ARCHITECTURE.md", ARCHITECTURE)
    for prompt in ("prices", "prices", "logo", "nothing relevant"):
        await confer("chat", prompt=prompt, path=str(repo))
    await confer("chat", prompt="logging", path=str(repo), dry_run=True)


async def test_passages_rank_by_frequency_and_the_summary_by_recency(used, services, repo):
    snapshot = await services.project_memory.show(ME, repo.path)

    assert [(each["source"], each["frequency"], each["importance"]) for each in snapshot["top_contexts"]] == [
        (f"{repo}/ARCHITECTURE.md:3-5", 2, 1.0),
        (f"{repo}/ARCHITECTURE.md:16-18", 1, 0.7),
    ]
    assert snapshot["summary"].index("teal") < snapshot["summary"].index("cents")
    assert len((await services.project_memory.history(ME, repo.path))["history"]) == 3
    assert await services.project_memory.stats(ME) == {
        "project_count": 1,
        "total_entries": 2,
        "total_history_items": 3,
        "latest_update": snapshot["updated_at"],
    }


async def test_recency_fades_over_a_week(used, services, repo):
    (record,) = await services.store.scan("project-memory/")
    record.value["contexts"][1]["last_seen"] = time.time() - 8 * 86400
    await services.store.put(record.key, record.value)

    snapshot = await services.project_memory.show(ME, repo.path)

    assert [(each["frequency"], each["importance"]) for each in snapshot["top_contexts"]] == [(1, 0.7), (2, 0.6)]


async def test_the_command_refreshes_from_the_documents_and_forgets(used, command, services, repo):
    repo.write("ARCHITECTURE.md", "# Architecture\n\nAn introduction.\n\n## Money\n\nPrices are decimals now.\n")
    repo.write("deep/file.txt", "")

    (context,) = (await command("memory", "refresh", "--json", cwd=repo.path / "deep")).json["top_contexts"]

    assert (context["content"], context["frequency"]) == ("## Money Prices are decimals now.", 2)
    shown, history = await asyncio.gather(command("memory", "show", repo), command("memory", "history", repo))
    assert "ARCHITECTURE.md:5-7" in shown.out
    assert history.out.count("ARCHITECTURE.md:3-5") == 2
    assert "Forgot" in (await command("memory", "forget", repo)).out
    assert (await services.project_memory.refresh(ME, repo.path))["top_contexts"] == []
    assert (await services.project_memory.stats(ME))["project_count"] == 0


async def test_a_caller_needs_the_folder_within_reach_and_write_permission_to_forget(used, services, repo):
    remote = Caller("far", remote=True)
    with pytest.raises(RefusedError, match="CONFER_ROOTS"):
        await services.project_memory.show(remote, repo.path)
    with pytest.raises(RefusedError, match="write permission"):
        await services.project_memory.forget(Caller("reader", permissions=frozenset({"read"})), repo.path)
    assert (await services.project_memory.stats(remote))["project_count"] == 0
