"""clink: Zen's arguments, roles and long answers."""

from pathlib import Path

from PIL import Image

from tests.protocol.zen.test_listing import listed, wire_bytes
from tests.providers.cli.conftest import claude


async def test_each_of_zens_arguments_has_its_effect(confer, clis, repo):
    (repo.path / "a.py").write_text("answer = 42\n", encoding="utf-8")
    Image.new("RGB", (4, 4)).save(repo.path / "shot.png")
    clis.script("codex", then="print(open(arguments[-1], 'rb').read(4)[1:].decode())")
    thread = (await confer("chat", prompt="An earlier question"))["continuation_id"]
    reply = await confer(
        "clink",
        prompt="Is it right?",
        cli_name="codex",
        role="codereviewer",
        absolute_file_paths=[str(repo.path / "a.py")],
        images=[str(repo.path / "shot.png")],
        continuation_id=thread,
    )
    run, metadata = clis.last("codex"), reply["metadata"]
    assert all(text in run.stdin for text in ("Is it right?", "role is to review", "answer = 42", "An earlier"))
    assert (run.args[-2], reply["content"]) == ("--image", "PNG")
    assert not Path(run.args[-1]).exists()
    assert (reply["status"], reply["continuation_offer"]["continuation_id"]) == ("continuation_available", thread)
    assert (metadata["cli_name"], metadata["role"], metadata["return_code"]) == ("codex", "codereviewer", 0)
    assert metadata["command"][1:] == run.args and metadata["duration_seconds"] > 0


async def test_it_explores_the_repository_where_the_server_was_started(connect, clis, repo, monkeypatch):
    (repo.path / "a.py").write_text("answer = 42\n", encoding="utf-8")
    monkeypatch.chdir(repo.path)
    clis.script("claude", then="print(open('a.py').read())")
    async with connect() as confer:
        reply = await confer("clink", prompt="Hello", cli_name="Claude", model="opus")
    assert (reply["content"], clis.last("claude").args[-1]) == ("answer = 42", "opus")
    assert not Path(clis.last("claude").cwd).exists()


async def test_any_program_gets_a_copy_without_what_confer_holds_back(confer, clis, repo, tmp_path):
    files = {"a.py": "key = 'ghp_" + "a1B2" * 9 + "'", ".gitignore": "notes.txt", "notes.txt": "x", "prod.tfvars": "x"}
    for name, text in files.items():
        (repo.path / name).write_text(text, encoding="utf-8")
    (tmp_path / "outside.txt").write_text("x", encoding="utf-8")
    for link, target in {"b.py": "a.py", "ignored": "notes.txt", "key": "prod.tfvars", "far": "../outside.txt"}.items():
        (repo.path / link).symlink_to(target)
    clis.script("own", then="print(sorted(os.listdir()), open('b.py').read())")
    clis.profile("own")
    said = (await confer("clink", prompt="Hello", cli_name="own", path=str(repo.path)))["content"]
    assert said.startswith("['.gitignore', 'a.py', 'b.py'] key = '[REDACTED")


async def test_a_cli_that_works_in_a_subfolder_is_told_where_relative_paths_start(confer, clis, repo):
    repo.write("web/a.py", "answer = 42\n")
    clis.script("own", "Done.")
    clis.profile("own", writes=True)
    await confer("clink", prompt="Hello", cli_name="own", path=f"{repo}/web", files=["a.py"])
    told = clis.last("own").stdin
    assert '<file path="web/a.py">' in told and f"Relative paths start at {repo}." in told


async def test_a_profile_may_ask_outright_to_write(confer, clis, repo):
    clis.script("own", "Done.", then="open('made.txt', 'w')")
    clis.profile("own", writes=True)
    reply = await confer("clink", prompt="Hello", cli_name="own", path=str(repo.path))
    assert (repo.path / "made.txt").exists() and "not masked" in reply["warnings"][0]


async def test_a_fallback_does_not_inherit_the_right_to_write(connect, clis, repo):
    clis.script("gemini", then="sys.exit(1)")
    clis.profile("gemini", additional_args="--yolo")
    async with connect(CONFER_FALLBACK_MODELS="cli/claude") as confer:
        await confer("clink", prompt="Hello", cli_name="gemini", path=str(repo.path))
    assert "--tools=" in clis.last("claude").args and clis.last("claude").cwd != str(repo.path)


async def test_a_users_role_brings_its_prompt_and_arguments(confer, clis, repo):
    clis.profile("claude", roles={"fixer": {"prompt_path": "fixer.md", "role_args": ["--permission-mode=acceptEdits"]}})
    (clis.profiles / "fixer.md").write_text("Mend what you find.", encoding="utf-8")
    await confer("clink", prompt="Hello", cli_name="claude", role="fixer", path=str(repo.path))
    await confer("clink", prompt="Hello", cli_name="claude", path=str(repo.path))
    fixer, default = clis.runs("claude")
    assert "Mend what you find." in fixer.stdin and "--tools" not in fixer.args
    assert "Mend what you find." not in default.stdin and "--tools" in default.args


async def test_mistakes_name_the_choices_and_run_nothing(confer, clis):
    assert "planner" in (await confer.error("clink", prompt="Hi", cli_name="claude", role="plan"))["content"]
    assert (
        "Choose from claude, codex, gemini" in (await confer.error("clink", prompt="Hi", cli_name="cluade"))["content"]
    )
    assert "chat" in (await confer.error("clink", prompt="Hi", cli_name="claude", models=["alpha"]))["content"]
    assert clis.runs("claude") == []


async def test_a_long_answer_is_paged_not_cut(connect, clis):
    text = " ".join(map(str, range(12_000)))
    clis.script("claude", claude(text))
    async with connect(CONFER_PAGE_CHARS="20000") as confer:
        pages = [await confer("clink", prompt="Count", cli_name="claude")]
        while "next_page" in pages[-1]:
            pages.append(await confer("job", job_id=pages[0]["job_id"], page=pages[-1]["next_page"]))
    assert len(pages) > 2 and text in "".join(page["content"] for page in pages)


async def test_it_takes_at_most_1000_bytes_of_the_listing(confer):
    assert wire_bytes((await listed(confer))["clink"]) <= 1000


async def test_an_unknown_cli_is_told_the_choices_and_any_skipped_profile(confer, clis):
    clis.profile("cursor", comand="cursor-agent")
    said = (await confer.error("clink", prompt="Hello", cli_name="cursor"))["content"]
    assert "Choose from claude, codex, gemini." in said
    assert "cursor.json was skipped" in said


async def test_a_command_may_start_in_the_home_folder(spawn, clis):
    clis.script("own", "Found at home.")
    clis.profile("own", command="~/bin/own")
    async with spawn(HOME=str(clis.folder.parent)) as confer:
        assert (await confer("clink", prompt="Hello", cli_name="own"))["content"] == "Found at home."
