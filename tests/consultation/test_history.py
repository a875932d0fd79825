"""A model that asks for history, and a bug that an earlier version did not have."""

import os

import pytest

from tests.support.repository import Repository

FILLER = "".join(f"setting_{number} = {number}\n" for number in range(20))
TOKEN = "ghp_" + "a1B2" * 9


def commit(repo, message, files=None):
    """Write the files, delete those whose content is None, commit, and return the short id."""
    for name, content in (files or {}).items():
        if content is None:
            (repo.path / name).unlink()
        else:
            repo.write(name, content)
    repo.git("add", "-A")
    repo.git("commit", "-q", "--allow-empty", "-m", message)
    return repo.git("rev-parse", "--short=10", "HEAD").strip()


@pytest.fixture
def need(confer, endpoint, repo):
    """What a model is given for these requests."""

    async def given(*requests, tool="chat", **more):
        endpoint.say({"need": list(requests)}, {"summary": "Fine", "findings": []})
        await confer(tool, **{"prompt": "Why?", "path": str(repo)} | more)
        assert "Now answer." in endpoint.last.question
        return endpoint.last.question

    return given


@pytest.fixture
def shop(repo):
    """The ids of four commits, in which pay.py is renamed and then has each of its ends changed."""
    first = commit(repo, "Begin", {"old.py": f"rate = 1\n{FILLER}limit = 1\n", "other.py": "x = 1\n"})
    repo.git("tag", "v1.0")
    repo.git("mv", "old.py", "pay.py")
    renamed = commit(repo, "Rename")
    rate = commit(
        repo, "Raise the rate\n\nFinance asked.", {"pay.py": f"rate = 2\n{FILLER}limit = 1\n", "other.py": ""}
    )
    limit = commit(repo, "Raise the limit", {"pay.py": f"rate = 2\n{FILLER}limit = 9\n"})
    return first, renamed, rate, limit


async def test_a_log_follows_a_file_across_renames_or_only_some_lines(need, shop):
    for request in ("log: pay.py", "git log --oneline -n 5 --follow -- pay.py", "git log"):
        given = await need(request)
        assert all(f"\n{each} " in given for each in shop) and "Test: Raise the rate\n    Finance asked." in given
    for request in ("log: pay.py:1-2", "git log -L 1,2:pay.py"):
        given = await need(request)
        assert [f"\n{each} " in given for each in shop] == [True, False, True, False]
    given = await need("git log HEAD~2..HEAD pay.py")
    assert [f"\n{each} " in given for each in shop] == [False, False, True, True]


async def test_blame_finds_lines_that_uncommitted_edits_have_moved(need, repo, shop):
    repo.write("pay.py", "import os\n" * 5 + f"rate = 2\n{FILLER}limit = 9\n")

    for request in ("blame: pay.py:6-7", "git blame -L6,+2 pay.py"):
        given = await need(request)
        assert f"Test: Raise the rate\n1| rate = 2\n{shop[0]}" in given and "Raise the limit" not in given


async def test_a_file_at_a_revision_and_a_commits_diff(need, confer, endpoint, repo, shop):
    assert "1| rate = 1\n2| setting_0 = 0\n</material>" in await need("v1.0:old.py:1-2")
    assert "22| limit = 1" in await need("git show HEAD~1:pay.py")
    assert "no such file in" in await need("v1.0:pay.py")
    given = await need(f"commit: {shop[2]}")
    assert all(each in given for each in ("Finance asked.", "-rate = 1\n+rate = 2", "-x = 1"))
    assert "x = 1" not in await need(f"git show {shop[2]} -- pay.py")
    assert "+rate = 1" in await need("commit: v1.0")
    given = await need("git diff v1.0..HEAD -- pay.py")
    assert "+rate = 2" in given and "+limit = 9" in given

    endpoint.say({"need": ["v1.0:old.py", "pay.py:rate"]})
    files = (await confer("chat", prompt="Why?", path=str(repo)))["files"]
    assert (files["added"], files["omitted"][0]["reason"]) == ([f"{repo}/old.py (at {shop[0]})"], "not found")


async def test_every_use_of_a_name_but_none_in_what_stays_home(need, repo):
    repo.write(".gitignore", "private/\n")
    commit(repo, "Begin", {"a.py": f"def charge():\n{FILLER}charge()\n", "b.py": "recharge()\n", ".env": "charge=1\n"})
    repo.write("new.rb", f"charge 3\npassword = '{TOKEN}'\n")
    repo.write("private/c.py", "charge()\n")
    repo.write("wide.cs", "charge(a[0]);\r\n".encode("utf-16"))

    given = await need("uses: charge")

    assert "4 lines in 3 files:\na.py: 1, 22\nnew.rb: 1\nwide.cs: 1\n" in given and "22| charge()" in given
    assert not any(word in given for word in ("private", ".env", "recharge", TOKEN))
    assert "1 line in 1 file:\nwide.cs: 1" in await need("uses: charge(a[0]")
    assert "no file that may be sent holds it" in await need(f"uses: {TOKEN}")


async def test_many_uses_come_with_their_code_and_within_the_room_that_other_requests_leave(need, repo):
    callers = {f"shop/m{n}.py": f"def pay_{n}():\n    charge()\n{FILLER}" * 30 for n in range(8)}
    tables = {f"docs/{n}.md": f"| charge | takes money |\n{FILLER}" * 10 for n in range(3)}
    examples = {"_examples/a.py": "charge()\n"}
    commit(repo, "Begin", callers | tables | examples | {"big.py": FILLER * 22})

    given = await need("uses: charge", "big.py")

    assert '<material kind="search" name="uses of charge">\n271 lines in 12 files:\nshop/m0.py' in given
    assert all(f"1| def pay_{n}():\n2|     charge()\n3| setting_0" in given for n in range(8))
    assert '<file path="big.py">' in given and "Not supplied" not in given
    assert (await need("uses: takes money")).count("| charge | takes money |") == 1


def everything_about(names, commits):
    requests = [f"commit: {each}" for each in commits] + [f"git diff {commits[0]} {commits[-1]}"]
    for name in names:
        requests += [f"{each}:{name}" for each in commits]
        requests += [f"git blame {each} -- {name}" for each in commits]
        requests += [f"git log -p -L1,1:{name} {commits[0]}", f"commit: {commits[0]} {name}"]
    return requests


@pytest.mark.parametrize(
    ("first_name", "later_name"),
    [
        (".env", None),
        ("local.cfg", None),
        ("private/notes.txt", None),
        (".env", "notes.txt"),
        ("notes.txt", ".env"),
        ("notes.txt", "private/notes.txt"),
        ("notes.txt", "vault.txt"),
    ],
)
async def test_no_version_of_a_file_that_stays_home_comes_back(need, repo, first_name, later_name):
    commits = [commit(repo, "Begin", {first_name: f"HIDDEN\n{FILLER}", "a.py": "shown = 1\n"})]
    if later_name:
        commits.append(commit(repo, "Move", {first_name: None, later_name: f"HIDDEN\n{FILLER}more = 1\n"}))
    marks = {".gitignore": "private/\nlocal.cfg\n", ".gitattributes": "vault.txt filter=git-crypt\n"}
    commits.append(commit(repo, "Remove", {later_name or first_name: None} | marks))
    requests = everything_about(filter(None, (first_name, later_name)), commits)

    given = "".join([await need(*requests[start : start + 12]) for start in range(0, len(requests), 12)])

    assert "+shown = 1" in given and "HIDDEN" not in given and "setting_1" not in given


async def test_a_copy_a_merge_and_a_staged_rename_hide_nothing_from_the_rules(need, repo):
    first = commit(repo, "Begin", {".env": "HIDDEN=1\n", "a.txt": f"HIDDEN\n{FILLER}", "b.txt": "HIDDEN too\n"})
    repo.git("checkout", "-q", "-b", "side")
    copied = commit(repo, "Copy", {"env.bak": "HIDDEN=1\n"})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "--no-commit", "side")
    repo.git("mv", "a.txt", "secrets.yaml")
    merged = commit(repo, "Merge")
    repo.git("mv", "b.txt", "server.key")

    for request in (f"{copied}:env.bak", f"{first}:a.txt", f"{first}:b.txt", f"commit: {merged}"):
        given = await need(request)
        assert "HIDDEN" not in given and "credential file" in given


async def test_source_that_left_a_folder_which_is_now_ignored_keeps_its_history(need, repo):
    first = commit(repo, "Begin", {"lib/a.js": FILLER})
    commit(repo, "Move", {"lib/a.js": None, "src/a.js": FILLER, ".gitignore": "lib/\n"})

    assert f"{first} " in await need("blame: src/a.js:1-2")


async def test_secrets_are_masked_in_every_kind_of_answer(need, confer, endpoint, repo):
    manifest = "kind: Secret\nmetadata:\n" + "".join(f"  label{n}: x\n" for n in range(9)) + "data:\n  db: {}\n"
    key = "-----BEGIN RSA PRIVATE KEY-----\nHIDDEN\n-----END RSA PRIVATE KEY-----\n"
    files = {"a.py": f"x = '{TOKEN}'\n", "k8s.yaml": manifest.format("SElEREVOMQ=="), "deploy": key}
    first = commit(repo, f"Use {TOKEN}", files)
    second = commit(repo, "Rotate", {"a.py": "x = 1\n", "k8s.yaml": manifest.format("SElEREVOMg==")})
    commit(repo, "Remove", {"k8s.yaml": None, "deploy": None})

    given = await need(
        *("log: a.py", f"{first}:a.py", f"{first}:deploy", f"git blame {first} a.py"),
        *(f"commit: {first}", f"commit: {second}", "commit: HEAD"),
    )

    assert given.count("[REDACTED") >= 8 and not any(word in given for word in (TOKEN, "SElEREVO", "HIDDEN"))


async def test_only_commits_that_lead_to_what_is_under_review_can_be_seen(need, repo, shop):
    later = commit(repo, "LATER", {"pay.py": "LATER = 1\n"})
    repo.git("tag", "v2.0")
    repo.write("pay.py", "LATER = 2\n")
    repo.git("stash")
    dangling = commit(repo, "LATER again", {"pay.py": "LATER = 3\n"})
    blob = repo.git("rev-parse", "HEAD:pay.py").strip()
    repo.git("reset", "-q", "--hard", later)
    repo.git("notes", "add", "-m", "LATER note", shop[3])
    repo.git("replace", shop[2], dangling)
    names = ("v2.0", "main", "main~1", later, dangling, blob, "stash", "stash@{0}", "HEAD@{1}", "ORIG_HEAD", ":/LATER")
    review = {"tool": "precommit", "compare_to": f"{shop[2]}..{shop[3]}"}

    for form in ("commit: {}", "{}:pay.py"):
        given = await need(*map(form.format, names), **review)
        assert "<material" not in given and given.count("Not supplied") == len(names)
    given = await need("git log --all --reflog", "blame: pay.py", "HEAD:pay.py", f"commit: {shop[2]}", **review)
    assert given.count("<material") == 6 and "LATER" not in given


async def test_a_request_is_never_an_option_and_never_leaves_the_repository(need, repo, shop, tmp_path):
    for other in (Repository(tmp_path / "other"), Repository(repo.path / "nested")):
        commit(other, "HIDDEN", {"a.py": "HIDDEN\n"})
    (repo.path / "link.py").symlink_to(tmp_path / "other" / "a.py")
    commit(repo, "Link")
    written = tmp_path / "written"
    repo.git("config", "blame.ignoreRevsFile", str(tmp_path / "other" / "a.py"))
    repo.git("config", "diff.shout.textconv", f"touch {written}")
    repo.write(".gitattributes", "*.py diff=shout\n")

    given = await need(
        *(f"git log --output={written}", f"log: -- --output={written}", f"--output={written}:pay.py"),
        *(f"git blame --contents={tmp_path}/other/a.py pay.py", f"uses: --open-files-in-pager=touch {written}"),
        *("log: ../other/a.py", "HEAD:../other/a.py", "HEAD:nested/a.py", "blame: nested/a.py", "HEAD:link.py"),
        *("log: pay.py:1-2", f"commit: {shop[2]}"),
    )

    assert "blame at" in given and "HIDDEN" not in given and not os.path.lexists(written)


async def test_a_blind_review_gets_history_without_the_messages(need, repo, shop):
    given = await need("log: pay.py", "commit: HEAD", tool="codereview", files=["pay.py"], blind=True)

    assert shop[2] in given and "+limit = 9" in given and "Raise" not in given


async def test_a_repository_without_commits_has_no_history(need, repo):
    repo.write("a.py", "x = 1\n")

    given = await need("git log", "uses: x")

    assert "the repository has no commits" in given and "a.py: 1" in given


async def test_a_shallow_clone_blames_nothing_on_its_oldest_commit(need, repo, shop, tmp_path):
    repo.git("clone", "-q", "--depth=1", repo.path.as_uri(), str(tmp_path / "shallow"))

    given = await need("blame: pay.py:1-2", "commit: HEAD", path=str(tmp_path / "shallow"))

    assert "Raise the limit (or an earlier commit" in given and "lacks the commit before it" in given
    assert "+rate" not in given


async def test_debug_gets_the_commits_that_touched_the_suspect_code(confer, endpoint, repo, shop):
    unrelated = commit(repo, "Unrelated", {"README": "Hello\n"})

    reply = await confer("debug", prompt="Too dear", path=str(repo), files=["pay.py:1-2"], compare_to="v1.0")

    asked = endpoint.last.question
    assert "It still worked in: v1.0" in asked and "-rate = 1\n+rate = 2" in asked
    assert asked.index("Raise the rate") < asked.index("Raise the limit")
    assert shop[0] not in asked and unrelated not in asked
    assert f"{repo}/pay.py (diff of {shop[2]})" in reply["files"]["added"]

    await confer("debug", prompt="Sure?", continuation_id=reply["continuation_id"])
    assert endpoint.last.text.count("+rate = 2") == 1


async def test_debug_puts_the_commits_of_a_named_file_before_those_of_found_ones(confer, endpoint, repo, shop):
    commit(repo, "Add the refund", {"refund.py": "def refund_order():\n    return 1\n"})

    await confer("debug", prompt="refund_order is too dear", path=str(repo), files=["pay.py"], compare_to="v1.0")

    asked = endpoint.last.question
    assert asked.index("Raise the limit") < asked.index("Raise the rate") < asked.index("Add the refund")


async def test_debug_finds_the_suspect_code_from_a_traceback(command, endpoint, repo, shop):
    traceback = f'Traceback (most recent call last):\n  File "{repo}/pay.py", line 22, in <module>\nValueError'

    await command("debug", "--compare-to", "v1.0", stdin=traceback, cwd=repo.path)

    assert "-limit = 1\n+limit = 9" in endpoint.last.question


async def test_debug_says_when_no_commit_touched_the_code_and_refuses_an_unknown_version(confer, endpoint, repo, shop):
    arguments = {"prompt": "Odd", "path": str(repo), "files": ["other.py"], "auto_context": False}
    assert "names no commit" in (await confer.error("debug", compare_to="v9", **arguments))["content"]
    assert not endpoint.requests

    await confer("debug", compare_to=shop[2], **arguments)

    assert "none touched the code" in endpoint.last.question and "Raise the limit" in endpoint.last.question
