"""Ranking with embeddings, and without them when they fail."""

import shutil
from pathlib import Path

import pytest

from conf.settings import load_settings
from retrieval.embeddings import FILES, MODEL, Embedder, fuse
from tests.knowledge.model import semantic_variables
from tests.knowledge.test_actions import found
from tests.knowledge.test_design import ARCHITECTURE


async def test_a_paraphrase_is_found_only_with_embeddings(confer, connect, write, repo):
    repo.write("ARCHITECTURE.md", ARCHITECTURE)
    await write("Hash passwords with argon2.", "passwords authentication")
    await write("Deploy on Tuesdays.", "release schedule")
    question = {"prompt": "Which colour is the company emblem?", "path": str(repo)}
    assert await found(confer, "protecting login credentials") == []
    assert "files" not in await confer("chat", **question)

    async with connect(**semantic_variables()) as semantic:
        assert await found(semantic, "protecting login credentials") == ["Hash passwords with argon2."]
        assert await found(semantic, "login credentials -argon2") == []
        assert (await semantic("chat", **question))["files"]["rules"] == [f"{repo}/ARCHITECTURE.md:16-18"]
        assert "files" not in await semantic("chat", prompt="Who won the battle of Hastings?", path=str(repo))


async def test_without_the_model_words_still_rank_and_the_warning_has_the_remedy(connect, write, tmp_path):
    id = await write("Deploy on Tuesdays.")
    async with connect(**semantic_variables() | {"HF_HUB_CACHE": str(tmp_path / "empty")}) as confer:
        for _ in range(2):
            reply = await confer("get_task_context", queries=["deploy"], scope="global:default")
            assert list(reply["global:default"]) == [id]
            assert "hf download" in reply["warnings"][0]


@pytest.mark.parametrize("damaged", FILES)
@pytest.mark.parametrize("kept_bytes", [0, 5000])
async def test_a_damaged_model_is_named_and_words_still_rank(connect, write, tmp_path, damaged, kept_bytes):
    variables, folder = semantic_variables(), f"models--{MODEL.replace('/', '--')}"
    copy = shutil.copytree(Path(variables["HF_HUB_CACHE"], folder), tmp_path / "hub" / folder, symlinks=True)
    for file in copy.glob(f"snapshots/*/{damaged}"):
        start = file.read_bytes()[:kept_bytes]
        file.unlink()  # a link, perhaps out of the copy
        file.write_bytes(start)
    id = await write("Deploy on Tuesdays.")

    async with connect(**variables | {"HF_HUB_CACHE": str(copy.parent)}) as confer:
        reply = await confer("get_task_context", queries=["deploy"], scope="global:default")

    assert list(reply["global:default"]) == [id]
    assert "--force-download" in reply["warnings"][0]


def test_out_of_time_only_the_texts_seen_before_are_compared(bare_environment):
    model = Embedder(load_settings(bare_environment | semantic_variables()))
    (cosine,) = model.similarities("A dog", ["A puppy"])
    assert model.similarities_within(0, "A dog", ["A tax return", "A puppy"]) == {1: cosine}


def test_fusion_prefers_what_both_rankings_hold():
    assert fuse(["a", "b"], ["c", "b"]) == ["b", "a", "c"]
