"""A model that asks for more code."""

from tests.support.endpoint import Say


async def test_the_server_supplies_files_and_ranges_without_the_caller(confer, endpoint, repo):
    named = repo.write("a.py", "x = 1\n")
    repo.write("lib/b.py", "whole = 1\n")
    repo.write("c.py", "one\ntwo\nthree\n")
    endpoint.say({"need": ["lib/b.py", "c.py:2-2", "a.py"]}, "Now I know.")

    reply = await confer("chat", prompt="?", files=[named])

    supplied = endpoint.last.question
    assert ("1| whole = 1" in supplied, "2| two" in supplied, "three" in supplied) == (True, True, False)
    assert endpoint.last.text.count("x = 1") == 1
    assert (reply["content"], reply["files"]["added"]) == ("Now I know.", [f"{repo}/lib/b.py", f"{repo}/c.py:2-2"])
    assert reply["usage"]["input_tokens"] == 200

    before = endpoint.last.messages
    await confer("chat", prompt="And?", continuation_id=reply["continuation_id"])
    assert endpoint.last.messages[: len(before)] == before


async def test_a_model_gets_nothing_secret_ignored_or_outside_the_repository(confer, endpoint, repo, tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("HIDDEN", encoding="utf-8")
    (repo.path / "link.txt").symlink_to(outside)
    repo.write(".gitignore", "private/\n")
    for name in (".env", "private/notes.txt"):
        repo.write(name, "HIDDEN")
    endpoint.say({"need": [".env", "private/notes.txt", "private", "../outside.txt", str(outside), "link.txt"]})

    reply = await confer("chat", prompt="?", path=str(repo))

    assert (len(endpoint.requests), "HIDDEN" in endpoint.last.text) == (2, False)
    assert {item["reason"] for item in reply["files"]["omitted"]} == {
        "credential file",
        "ignored by git",
        "outside the project",
    }


async def test_the_rounds_are_bounded(confer, endpoint, repo):
    endpoint.default = Say('{"summary": "", "findings": [], "need": ["nowhere.py"]}')

    reply = await confer("codereview", files=[repo.write("a.py", "x = 1\n")])

    assert (reply["status"], reply["files_needed"], len(endpoint.requests)) == ("needs_files", ["nowhere.py"], 3)


async def test_outside_a_repository_or_when_switched_off_the_caller_is_asked(confer, endpoint, repo, tmp_path):
    loose = tmp_path / "loose.py"
    loose.write_text("x = 1\n", encoding="utf-8")
    endpoint.default = Say('{"need": ["b.py"]}')

    first = await confer("chat", prompt="?", files=[str(loose)])
    second = await confer("chat", prompt="?", files=[repo.write("a.py", "x")], auto_context=False)

    assert (first["status"], second["status"], len(endpoint.requests)) == ("needs_files", "needs_files", 2)


async def test_added_code_is_not_sent_again_once_git_ignores_it(confer, endpoint, repo):
    repo.write("notes.txt", "public\n")
    endpoint.say({"need": ["notes.txt"]}, "Read.")
    first = await confer("chat", prompt="?", path=str(repo))
    repo.write(".gitignore", "notes.txt\n")
    repo.write("notes.txt", "HIDDEN\n")

    await confer("chat", prompt="And now?", continuation_id=first["continuation_id"])

    assert "HIDDEN" not in endpoint.last.text
