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


async def test_what_zen_ignores_does_not_cost_the_profile(confer, clis, tmp_path):
    keys = {"_generated_by": "a script", "max_retries": 5, "timeout_seconds": None, "working_dir": "", "command": None}
    roles = {"default": {"role_args": None, "tier": "high"}}
    clis.profile("codex", tmp_path / "home/.zen/cli_clients", additional_args=["-m", "big"], roles=roles, **keys)
    reply = await confer("chat", prompt="Hello", model="cli/codex")
    assert clis.last("codex").args[-2:] == ["-m", "big"]
    assert reply["warnings"] == ["cli/codex ran without its profile's max_retries, tier, which Confer lacks."]


@pytest.mark.parametrize(
    ("name", "editing", "reading"),
    [
        ("claude", "--permission-mode acceptEdits", "--permission-mode plan"),
        ("codex", "--dangerously-bypass-approvals-and-sandbox", "-s read-only"),
        ("gemini", "--yolo", "--approval-mode=plan"),
    ],
)
async def test_a_role_can_take_back_the_right_to_write(confer, clis, repo, name, editing, reading):
    clis.profile(name, additional_args=editing, roles={"planner": {"role_args": reading}})
    reply = await confer("clink", prompt="Hello", cli_name=name, role="planner", path=str(repo.path))
    assert "read-only copy" in clis.last(name).stdin and "warnings" not in reply


async def test_roles_find_their_prompts_as_in_zen(connect, clis, tmp_path):
    zen = tmp_path / "zen"
    (zen / "systemprompts/clink").mkdir(parents=True)
    (zen / "systemprompts/clink/worker.txt").write_text("You are the worker.", encoding="utf-8")
    files = {"worker": "worker.txt", "strict": "codex_codereviewer.txt", "lost": "lost.txt"}
    roles = {role: {"prompt_path": f"systemprompts/clink/{file}"} for role, file in files.items()}
    clis.profile("codex", zen / "conf/cli_clients", roles=roles)
    async with connect(CLI_CLIENTS_CONFIG_PATH=str(zen / "conf/cli_clients")) as confer:
        *_, lost, _ = [await confer("clink", prompt="Hi", cli_name="codex", role=r) for r in (*files, "codereviewer")]
    worker, strict, _, reviewer = clis.runs("codex")
    assert "You are the worker." in worker.stdin and strict.stdin == reviewer.stdin
    assert "lost.txt" in lost["warnings"][0]
