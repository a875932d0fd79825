"""The index: how it follows edits, and how it is kept."""

import asyncio
import os
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from conf.limits import MIB
from conf.settings import load_settings
from retrieval.index import CodeIndexes
from tests.retrieval.shop import files, filler, spans
from workspace.file_access import FileAccess


@pytest.fixture
def cache(environment):
    return Path(environment["CONFER_HOME"], "cache", "index")


def write_settled(repo, name, content):
    """A file that was saved a while ago, so that its stamp is trusted."""
    os.utime(repo.write(name, content), (time.time() - 60,) * 2)


def write_large(repo):
    for n in range(3):
        repo.write(f"m{n}.py", f"# {'padding ' * 20}\n" * 1500 + f"\ndef needle_{n}():\n    pass\n")


async def test_edits_additions_deletions_and_new_ignore_rules_are_picked_up(confer, repo):
    async def found(word):
        return spans(await confer("context", prompt=word, path=str(repo)))

    path = Path(repo.write("a.py", "def apple():\n    pass\n"))
    assert await found("apple") == [("a.py", 1, 2)]

    before = path.stat()
    repo.write("a.py", "\ndef melon():\n    pass")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (await found("apple"), await found("melon")) == ([], [("a.py", 2, 3)])

    path.rename(repo.path / "b.py")
    assert await found("melon") == [("b.py", 2, 3)]

    repo.write(".gitignore", "b.py\n")
    assert await found("melon") == []


async def test_a_later_process_writes_only_what_changed(connect, repo, cache):
    async def rows():
        async with connect() as confer:
            assert len(files(await confer("context", prompt="value", path=str(repo)))) == 2
        with closing(sqlite3.connect(next(cache.iterdir()))) as database:
            return dict(database.execute("SELECT path, rowid FROM files"))  # a rewritten row gets a new id

    for name in ("a.py", "b.py"):
        write_settled(repo, name, filler(1))
    before = await rows()
    write_settled(repo, "b.py", filler(2))
    after = await rows()

    assert [path for path in after if after[path] != before[path]] == [b"b.py"]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
async def test_the_cache_is_private_and_the_project_untouched(confer, repo, cache):
    repo.write("a.py", filler(1))

    await confer("context", prompt="value", path=str(repo))

    assert [path.stat().st_mode & 0o777 for path in (cache, *cache.iterdir())] == [0o700, 0o600]
    assert repo.git("status", "--porcelain", "--ignored") == "?? a.py\n"


def overwrite(file):
    file.write_bytes(b"not a database" * 500)


def truncate(file):
    file.write_bytes(file.read_bytes()[:5000])


def spoil_a_row(file):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE files SET outline = x'0102'")


@pytest.mark.parametrize("damage", [overwrite, truncate, spoil_a_row])
async def test_a_damaged_cache_is_rebuilt(connect, repo, cache, damage):
    write_settled(repo, "a.py", filler(1))
    async with connect() as confer:
        first = await confer("context", prompt="value", path=str(repo))
    (file,) = cache.iterdir()
    damage(file)

    async with connect() as confer:
        assert spans(await confer("context", prompt="value", path=str(repo))) == spans(first) == [("a.py", 1, 2)]
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("SELECT count(*) FROM files WHERE length(outline) > 2").fetchone() == (1,)


async def test_a_cache_that_cannot_be_written_is_done_without(confer, repo, cache):
    cache.parent.mkdir(parents=True, exist_ok=True)
    cache.write_bytes(b"a file where the folder should be")
    repo.write("a.py", filler(1))
    assert files(await confer("context", prompt="value", path=str(repo))) == ["a.py"]


async def test_a_cache_unused_for_a_month_is_deleted(confer, repo, cache):
    cache.mkdir(parents=True)
    for name, days in (("old.db", 31), ("recent.db", 29)):
        (cache / name).touch()
        os.utime(cache / name, (time.time() - days * 86400,) * 2)

    await confer("context", prompt="value", path=str(repo))

    assert [(cache / name).exists() for name in ("old.db", "recent.db")] == [False, True]


async def test_servers_and_calls_can_build_one_index_at_once(connect, repo):
    write_large(repo)
    async with connect() as one, connect() as other:
        calls = [confer("context", prompt="needle_1", path=str(repo)) for confer in (one, one, other)]
        assert [spans(reply)[0] for reply in await asyncio.gather(*calls)] == [("m1.py", 1502, 1503)] * 3


@pytest.fixture
def at_start(tmp_path, monkeypatch):
    """A script that Python runs as the indexing program starts."""
    (folder := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(folder)
    return lambda script: (folder / "sitecustomize.py").write_text(script, encoding="utf-8")


async def test_if_the_indexing_program_fails_files_are_indexed_as_paragraphs(confer, repo, at_start):
    write_large(repo)
    at_start("import os; os._exit(1)")
    reply = await confer("context", prompt="needle_1", path=str(repo))
    assert (files(reply)[0], reply["items"][0]["reason"][:7]) == ("m1.py", "matches")


async def test_the_indexing_program_is_given_no_key(connect, repo, tmp_path, at_start):
    key, given = "an-ordinary-looking-value", tmp_path / "given"
    write_large(repo)
    repo.write("client.py", f"login('{key}')\n")
    at_start(
        f"import os, sys, pathlib; pathlib.Path({str(given)!r}).write_text(f'{{os.environ}} {{sys.stdin.read()}}')"
    )

    async with connect(CUSTOM_API_KEY=key) as confer:
        await confer("context", prompt="needle_1", path=str(repo))

    assert "login(" in given.read_text(encoding="utf-8")
    assert key not in given.read_text(encoding="utf-8")


async def test_a_caller_does_not_wait_beyond_its_patience_and_indexing_goes_on(environment, repo):
    write_large(repo)
    indexes = CodeIndexes(load_settings(environment), asyncio.to_thread)

    early = await indexes.snapshot(repo.path, FileAccess(repo.path), seconds=0)
    await asyncio.gather(*indexes.tasks)
    later = await indexes.snapshot(repo.path, FileAccess(repo.path), seconds=0)
    await indexes.aclose()

    assert "still being indexed" in early.warning
    assert (len(early.outlines), len(later.outlines)) == (0, 3)


async def test_a_changed_function_is_sent_although_the_index_is_not_ready(confer, endpoint, repo, at_start):
    write_large(repo)
    body = "def total(basket):\n" + "    basket.check()\n" * 9
    repo.write("z.py", f"{body}    return 1\n")
    repo.commit()
    repo.write("z.py", f"{body}    return 2\n")
    at_start("import threading; threading.Event().wait(100)")

    reply = await confer("precommit", path=str(repo))

    assert "still being indexed: 0 files" in str(reply["warnings"])
    assert 'why="total has changed lines">\n1| def total(basket):' in endpoint.last.question


async def test_the_indexing_program_never_imports_the_project(connect, repo, tmp_path):
    write_large(repo)
    for package in ("workspace", "conf", "tree_sitter"):
        repo.write(f"{package}/__init__.py", "raise SystemExit(1)\n")

    async with connect(PYTHONSAFEPATH="1", PYTHONPATH=str(repo.path)) as confer:
        reply = await confer("context", prompt="needle_1", path=str(repo))

    assert reply["items"][0]["reason"] == "defines needle_1"


async def test_a_project_beyond_the_cap_keeps_its_source_and_says_so(confer, repo):
    for n in range(128):
        os.truncate(repo.write(f"examples/{n}.py", ""), MIB)
    repo.write("a.md", "needle\n")
    repo.write("z.py", "needle = 1\n")

    reply = await confer("context", prompt="needle", path=str(repo))

    assert files(reply) == ["z.py"]
    assert "too large to index whole" in reply["warnings"][0]


async def test_the_project_used_longest_ago_leaves_memory(environment, tmp_path):
    indexes = CodeIndexes(load_settings(environment), asyncio.to_thread)

    async def outline(number):
        project = tmp_path / str(number)
        return (await indexes.snapshot(project, FileAccess(project), seconds=60)).outlines["a.py"]

    for number in range(9):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "a.py").write_text(filler(1), encoding="utf-8")
    first, second, *_ = [await outline(number) for number in (0, 1, 2, 3, 4, 5, 6, 7, 0, 8)]

    assert await outline(0) is first
    assert (reloaded := await outline(1)) is not second
    assert reloaded == second


async def test_binary_minified_and_lock_files_are_passed_over(confer, repo):
    repo.write("blob.py", b"needle\0\0\x01" * 50)
    repo.write("bundle.js", "needle();" * 5000)
    repo.write("package-lock.json", '{"needle": 1}\n')
    repo.write("a.py", "needle = 1\n")
    assert files(await confer("context", prompt="needle", path=str(repo))) == ["a.py"]


async def test_a_project_over_the_size_limit_is_searched_in_part(confer, repo):
    repo.write("a.py", "def needle():\n    pass\n")
    for number in range(130):
        with (repo.path / f"test_{number}.py").open("wb") as sparse:
            sparse.truncate(1024 * 1024)

    reply = await confer("context", prompt="needle", path=str(repo))

    assert [item["file"] for item in reply["items"]] == ["a.py"]
    assert "too large to index whole" in reply["warnings"][0]
