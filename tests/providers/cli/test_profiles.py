"""The user's own profiles, and Zen's."""

import pytest


async def test_a_user_defines_another_cli(connect, clis, tmp_path):
    clis.script("helper", "The answer.")
    clis.profile("mine", command="helper run --quiet", pass_env=["MINE_*"], env={"MODE": "x"}, working_dir="..")
    async with connect(MINE_KEY="its-own-key") as confer:
        reply = await confer("chat", prompt="Hello", model="cli/mine")
        assert "model_args" in (await confer.error("chat", prompt="Hello", model="cli/mine:big"))["content"]
    run = clis.last("helper")
    assert reply["content"] == "The answer." and "cost_usd" not in reply["usage"]
    assert (run.args, run.env["MINE_KEY"], run.env["MODE"]) == (["run", "--quiet"], "its-own-key", "x")
    assert run.cwd == str(clis.profiles.parent)


@pytest.mark.parametrize(
    ("name", "zens", "lifted"),
    [
        ("gemini", "--yolo", "--approval-mode"),
        ("codex", "--json --dangerously-bypass-approvals-and-sandbox", "default_permissions='confer'"),
        ("claude", "--permission-mode acceptEdits --model sonnet", "--tools"),
    ],
)
async def test_zens_profiles_keep_their_meaning(confer, clis, repo, tmp_path, name, zens, lifted):
    roles = {"planner": {"prompt_path": "systemprompts/clink/default_planner.txt", "role_args": []}}
    folder = tmp_path / "home" / ".pal" / "cli_clients"
    clis.profile(name, folder, command=name, additional_args=zens.split(), env={}, roles=roles)
    await confer("clink", prompt="Hello", cli_name=name, role="planner", path=str(repo.path))
    run = clis.last(name)
    assert all(run.args.count(word) == 1 for word in zens.split()) and lifted not in run.args
    assert f"The project is in {repo.path}." in run.stdin and "Your role is to plan" in run.stdin


async def test_later_files_win_key_by_key(connect, clis, tmp_path):
    clis.profile("claude", tmp_path / "extra", additional_args=["--max-turns=3"], env={"A": "1", "B": "1"})
    clis.profile("claude", env={"B": "2"})
    async with connect(CLI_CLIENTS_CONFIG_PATH=str(tmp_path / "extra" / "claude.json")) as confer:
        await confer("chat", prompt="Hello", model="cli/claude")
    run = clis.last("claude")
    assert {"--max-turns=3", "--tools="} <= set(run.args)
    assert [run.env[name] for name in ("A", "B", "CLAUDE_CODE_DISABLE_ATTACHMENTS")] == ["1", "2", "1"]


@pytest.mark.parametrize("cleanup", [True, False])
async def test_the_answer_may_come_in_a_file(confer, clis, tmp_path, cleanup):
    clis.script("mine", "Working...", then="open(arguments[1], 'w').write('From the file.')")
    clis.profile("mine", output_to_file={"flag_template": "--out {path}", "cleanup": cleanup})
    assert (await confer("chat", prompt="Hello", model="cli/mine"))["content"] == "From the file."
    assert (tmp_path / clis.last("mine").args[1]).exists() is not cleanup


@pytest.mark.parametrize("text", ["{", "[]", '{"name": "codex", "timeout": 5}', '{"name": "x", "command": "\'"}'])
async def test_a_faulty_profile_is_reported_and_skipped(confer, clis, text):
    clis.profiles.mkdir(parents=True)
    (clis.profiles / "bad.json").write_text(text, encoding="utf-8")
    assert "bad.json was skipped" in (await confer("chat", prompt="Hello", model="cli/codex"))["warnings"][0]


async def test_doctor_shows_the_clis_and_their_faults(command, clis):
    assert "cli/claude, cli/codex, cli/gemini installed" in (await command("doctor", "--json")).out
    clis.profile("codex", timeout_seconds=-1)
    assert "timeout_seconds" in (await command("doctor", "--json")).out


async def test_a_missing_folder_is_a_clear_error(confer, clis):
    clis.profile("codex", working_dir="gone")
    assert "gone" in (await confer.error("clink", prompt="Hello", cli_name="codex"))["content"]
