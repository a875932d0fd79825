"""What a reviewer is shown beside a change."""

import os
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.retrieval.shop import FILES, filler, shown, spans, write_shop

PADDING = "".join(f"    total += {n}\n" for n in range(40))


def reasons(request):
    """Why each file was added, by path."""
    tags = re.findall(r'<file path="([^"]+)"[^>]* why="([^"]*)">', request.question)
    return {path: "; ".join(why for other, why in tags if other == path) for path, _ in tags}


def edit(repo, name, old, new):
    text = (repo.path / name).read_text(encoding="utf-8")
    assert old in text
    repo.write(name, text.replace(old, new))


@pytest.fixture
def review(confer, endpoint, repo):
    """Commit some files beside the shop, edit the first, and return the request that the reviewer gets."""

    async def run(files, old, new):
        write_shop(repo)
        for name, content in files.items():
            repo.write(name, content)
        repo.commit()
        edit(repo, next(iter(files)), old, new)
        await confer("precommit", path=str(repo))
        return endpoint.last

    return run


async def test_the_other_copy_of_a_fix_comes_as_a_short_window_with_its_reason(review):
    line = "    if retry_count > max_retries:\n        give_up(job)\n"
    files = {"a.py": f"def fetch(job):\n{line}", "b.py": f"def upload(job):\n{PADDING}{line}{PADDING}"}

    request = await review(files, "count > max", "count >= max")

    assert reasons(request) == {"b.py": "upload is like a line that the change replaces in a.py"}
    assert 42 in (numbers := [number for _, number, _ in shown(request)])
    assert len(numbers) < 12


FORGOTTEN = {
    "signature": (
        {
            "Mail.cs": "class Mail {\n  void Deliver(string to) {\n  }\n}\n",
            "x/Job.cs": "mail.Deliver(to);\n",
        },
        ("string to", "string to, int tries"),
        "uses Deliver, whose definition changed",
    ),
    "constant": (
        {"limits.go": "package a\n\nconst MaxBody = 10\n", "x/read.go": "package x\n\nvar size = a.MaxBody * 1024\n"},
        ("= 10", "= 10240"),
        "uses MaxBody, whose definition changed",
    ),
    "field": (
        {"User.kt": "class User {\n  val nickName = 1\n}\n", "x/Card.kt": "fun show(u: User) = print(u.nickName)\n"},
        ("nickName", "alias"),
        "uses nickName",
    ),
    "string": (
        {"emit.js": "bus.emit('order:paid');\n", "x/listen.rb": "on('order:paid') { ship }\n"},
        ("order:paid", "order:settled"),
        "has a string that changed in emit.js",
    ),
    "implementation": (
        {
            "Store.java": "interface Store {\n  void evictAll(int age);\n}\n",
            "x/Disk.java": "class Disk implements Store {\n  public void evictAll(int days) {\n  }\n}\n",
        },
        ("int age", "long age"),
        "defines evictAll, of which a definition changed in Store.java",
    ),
    "key of a configuration": (
        {"app.yaml": "pool_size: 4\n", "x/db.php": "<?php\n$pool = open($config['pool_size']);\n"},
        ("pool_size", "connections"),
        "uses pool_size, as a removed line did",
    ),
    "value of a configuration": (
        {"app.toml": "idle_timeout = 30\n", "x/db.swift": 'let wait = config["idle_timeout"] * 1000\n'},
        ("30", "30000"),
        "uses idle_timeout, as a changed line does",
    ),
    "shell function": (
        {"lib.sh": "push_image() {\n  :\n}\n", "x/deploy.sh": "push_image latest\n"},
        ("push_image", "publish"),
        "still uses push_image, which the change removes",
    ),
}


@pytest.mark.parametrize("kind", FORGOTTEN)
async def test_the_users_of_what_changed_are_shown(review, kind):
    files, (old, new), reason = FORGOTTEN[kind]
    request = await review(files, old, new)
    assert reason in reasons(request)[list(files)[1]]


async def test_the_users_of_a_deleted_file_are_shown(confer, endpoint, repo):
    write_shop(repo)
    repo.commit()
    (repo.path / "shop/money.py").unlink()

    await confer("precommit", path=str(repo))

    assert "still uses round_cents, which the change removes" in reasons(endpoint.last)["shop/pricing.py"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.py", f"def apply_all(total):\n    # recieve from apply_discount\n{PADDING}"),
        ("a.py", f'def apply_all(total):\n    """We recieve from apply_discount."""\n{PADDING}'),
        ("a.py", f'def apply_all(total):\n    log("could not recieve it", apply_discount)\n{PADDING}'),
        ("a.md", "We recieve the price from `apply_discount`.\n"),
    ],
    ids=["comment", "docstring", "message", "document"],
)
async def test_a_typo_brings_nothing(review, name, content):
    assert shown(await review({name: content}, "recieve", "receive")) == []


async def test_a_file_that_nearly_always_changes_too_is_shown(review, repo):
    for version in range(4):
        repo.write("schema.py", f"COLUMNS = {version}\n")
        repo.write("db/layout.sql", f"-- revision {version}\n")
        repo.commit()

    request = await review({"schema.py": "COLUMNS = 3\n"}, "3", "4")

    assert reasons(request) == {"db/layout.sql": "changed with schema.py in 3 of its last 3 commits"}


@pytest.mark.parametrize("is_applied", [True, False])
async def test_a_piped_diff_gets_context_whichever_side_the_disk_has(command, endpoint, repo, is_applied):
    write_shop(repo)
    repo.commit()
    edit(repo, "shop/pricing.py", "(price, tier)", "(price, tier, day)")
    diff = repo.git("diff")
    if not is_applied:
        repo.git("checkout", ".")

    await command("review", "-", stdin=diff, cwd=repo.path)

    assert "uses apply_discount, whose definition changed" in reasons(endpoint.last)["shop/checkout.py"]


@pytest.mark.parametrize("name", ["local.py", "link.py", "sub/../local.py"])
async def test_a_pasted_diff_cannot_bring_a_file_that_git_ignores(confer, repo, name):
    (repo.path / "link.py").symlink_to("local.py")
    repo.write("sub/a.txt", "")
    repo.write(".gitignore", "local.py\n")
    repo.write("local.py", f"def hidden(total):\n{PADDING}")
    diff = f"--- a/{name}\n+++ b/{name}\n@@ -2 +2 @@\n-    total += 9\n+    total += 0\n"
    assert spans(await confer("context", prompt=diff, path=str(repo))) == []


def delete(file):
    file.unlink()


def spoil(file):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE files SET outline = x'0102'")


@pytest.mark.parametrize("damage", [None, delete, spoil])
async def test_a_later_process_finds_the_same_through_the_cache(connect, endpoint, repo, environment, damage):
    for path in (*write_shop(repo).values(), repo.write("other.py", filler(3))):
        os.utime(path, (time.time() - 60,) * 2)
    repo.commit()
    repo.write("shop/pricing.py", FILES["shop/pricing.py"].replace("apply_discount", "reduce_price"))
    async with connect() as confer:
        await confer("precommit", path=str(repo))
    first = shown(endpoint.last)

    async with connect() as confer:
        await confer("precommit", path=str(repo))
        if damage:
            damage(next(Path(environment["CONFER_HOME"], "cache", "index").iterdir()))
        await confer("precommit", path=str(repo))

    assert "shop/checkout.py" in reasons(endpoint.last)
    assert shown(endpoint.last) == first
