"""Input past each limit on files. On Linux the server's memory is capped, so reading before refusing would fail."""

import os

import psutil
import pytest
from PIL import Image

from conf.clients import client_limits
from conf.settings import load_settings
from tests.support.clients import server_process

MIB = 2**20
NINE_MIB = ("." * 1023 + "\n") * 9 * 1024


@pytest.fixture
async def capped(spawn):
    async with spawn(MALLOC_ARENA_MAX="2") as confer:  # each arena reserves memory, and their number follows the cores
        if hasattr(psutil, "RLIMIT_DATA"):
            server_process().rlimit(psutil.RLIMIT_DATA, (1024 * MIB,) * 2)
        yield confer


def reasons(reply):
    return {item["path"]: item["reason"] for item in reply["files"].get("omitted", [])}


async def test_a_folder_is_cut_off_after_5000_files(capped, tmp_path):
    folder = tmp_path / "many"
    folder.mkdir()
    for number in range(5001):
        (folder / f"{number}.py").touch()

    reply = await capped("chat", prompt="?", files=[str(folder)])

    unfitting = [item.get("count", 1) for item in reply["files"]["omitted"] if "window" in item["reason"]]
    assert reply["files"]["sent"] + sum(unfitting) == 5000
    assert reasons(reply)[str(folder)] == "files beyond the first 5000; name a smaller folder"


async def test_no_file_is_read_once_a_call_holds_32_mib(capped, repo):
    large = [repo.write(f"{number}.txt", NINE_MIB) for number in range(5)]

    reply = await capped("chat", prompt="?", files=[repo.write("small.py", "a = 1\n"), *large])

    assert [path for path, reason in reasons(reply).items() if "32 MiB" in reason] == large[4:]
    assert reply["files"]["sent"] == 1


async def test_images_over_50_mib_or_100_megapixels_are_left_out(capped, endpoint, tmp_path):
    heavy, wide, small = (str(tmp_path / f"{name}.png") for name in ("heavy", "wide", "small"))
    for path, side in ((heavy, 1), (wide, 10_001), (small, 1)):
        Image.new("1", (side, side)).save(path)
    os.truncate(heavy, 4096 * MIB)

    reply = await capped("chat", prompt="?", images=[heavy, wide, small])

    assert {path: reason.partition(";")[0] for path, reason in reasons(reply).items()} == {
        heavy: "larger than 50 MiB",
        wide: "over 100 megapixels",
    }
    assert str(endpoint.last.body).count("data:image/") == 1


async def test_a_diff_over_32_mib_is_refused_before_any_spend(capped, endpoint, repo):
    for number in range(4):
        repo.write(f"{number}.txt", NINE_MIB)
    repo.git("add", "--intent-to-add", ".")

    content = (await capped.error("precommit", path=str(repo)))["content"]

    assert "more than one call can hold" in content and "smaller change" in content
    assert endpoint.requests == []


@pytest.mark.parametrize(("tokens", "page"), [("", 48_000), ("100000", 48_000), ("10000", 24_000)])
def test_no_token_limit_raises_claude_codes_page_above_its_limit_in_characters(bare_environment, tokens, page):
    settings = load_settings(bare_environment | {"MAX_MCP_OUTPUT_TOKENS": tokens})
    assert client_limits("claude-code", settings, is_remote=False).page_chars == page
