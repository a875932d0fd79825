"""What a checked project can and cannot touch. Every target is the test's own folder or listener."""

import asyncio
import socket
from pathlib import Path

import psutil
import pytest

from tests.checks.projects import configure, scripted
from tests.support.clients import SERVER
from tests.support.team import team_server

TOKEN = "ghp_" + "a1B2" * 9


async def output_of(confer, repo, environment, script, table=""):
    repo.write("probe.sh", f"{script}\nexit 1\n")
    configure(repo, environment, f'lint = "sh probe.sh"\n{table}')
    return (await confer("check", path=str(repo)))["lint"]["detail"]


@pytest.mark.parametrize("sandboxed", [True, False])
async def test_only_the_sandbox_keeps_code_from_the_network_and_other_folders(
    calc, connect, environment, broken_sandbox, tmp_path, sandboxed
):
    note, mark = Path(environment["HOME"]) / "note.txt", tmp_path / "mark.txt"
    note.write_text("private", encoding="utf-8")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        calc.write(
            "tests/test_calc.py",
            f"import socket\n\ndef test_network(): socket.create_connection({listener.getsockname()!r})\n"
            f"def test_home(): open({str(note)!r})\n"
            f"def test_write(): open({str(mark)!r}, 'w')\n"
            f"def test_environment(): open({str(calc.path / '.venv/planted')!r}, 'w')\n",
        )
        async with connect(**({} if sandboxed else {"PATH": broken_sandbox})) as confer:
            reply = await confer("check", path=str(calc))
    failed = {failure["test"].partition("::")[2] for failure in reply["test"].get("failures", ())}
    assert failed - {"test_write"} == ({"test_network", "test_home", "test_environment"} if sandboxed else set())
    assert mark.exists() is not sandboxed
    if not sandboxed:
        assert reply["isolation"] == "none"
        assert "bubblewrap cannot start (bwrap: No permissions" in reply["warnings"][0]


@pytest.mark.parametrize("sandboxed", [True, False])
async def test_commands_get_none_of_the_users_variables(repo, connect, environment, broken_sandbox, sandboxed):
    async with connect(CUSTOM_API_KEY="a-key-of-mine", **({} if sandboxed else {"PATH": broken_sandbox})) as confer:
        names = (await output_of(confer, repo, environment, "env | cut -d= -f1")).split()
    assert "HOME" in names and not [name for name in names if name.startswith(("CUSTOM_", "CONFER_"))]
    assert "NO_COLOR" not in names  # it would fail a project's tests of its coloured output


async def test_the_copy_has_what_git_has_without_credentials_or_links_that_leave(repo, confer, environment, tmp_path):
    (tmp_path / "beside.txt").write_text("beside", encoding="utf-8")
    for name in ("ignored.log", "forced.log", ".env", "deleted.txt", "sub/new.txt"):
        repo.write(name, name)
    repo.write(".gitignore", "*.log\n")
    repo.git("add", "-f", "forced.log", ".env", "deleted.txt")
    (repo.path / "deleted.txt").unlink()
    (repo.path / "leaves").symlink_to(tmp_path / "beside.txt")
    (repo.path / "stays").symlink_to(repo.path / "sub/new.txt")
    listing = await output_of(confer, repo, environment, "LC_ALL=C ls -A; cat stays")
    assert listing.split()[3:] == [
        ".confer.toml",
        ".gitignore",
        "forced.log",
        "probe.sh",
        "stays",
        "sub",
        "sub/new.txt",
    ]
    (warning,) = (await confer("check", path=str(repo)))["warnings"]
    assert ".env (credential file), leaves (a link that leaves the project)" in warning


async def test_a_folder_shown_on_request_is_read_only_and_hides_confers_own(repo, confer, environment):
    home = Path(environment["HOME"])
    (home / "cache.txt").write_text("cached", encoding="utf-8")
    script = f"cd {home}; cat cache.txt; echo; ls confer/config | wc -l; touch new"
    output = await output_of(confer, repo, environment, script, 'read = ["~/"]')
    assert "cached\n0\n" in output and "Read-only" in output
    assert any((home / "confer/config").iterdir())


async def test_an_environment_cannot_name_a_private_folder_as_its_interpreter(calc, confer, environment, tmp_path):
    (tmp_path / "other/lib").mkdir(parents=True)
    (tmp_path / "other/lib/note.txt").write_text("private", encoding="utf-8")
    with (calc.path / ".venv/pyvenv.cfg").open("a", encoding="utf-8") as config:
        config.write(f"home = {tmp_path}/other/bin\n")
    assert "No such file" in await output_of(confer, calc, environment, f"cat {tmp_path}/other/lib/note.txt")


async def test_a_program_in_the_home_folder_is_shown_without_its_neighbours(repo, connect, environment):
    folder = Path(environment["HOME"]) / "bin"
    folder.mkdir()
    (folder / "note.txt").touch()
    (folder / "mylint").write_text(f"#!/bin/sh\nls {folder}; exit 1\n", encoding="utf-8")
    (folder / "mylint").chmod(0o755)
    configure(repo, environment, 'lint = "mylint"')
    async with connect(PATH=f"{folder}:{environment['PATH']}") as confer:
        assert (await confer("check", path=str(repo)))["lint"]["detail"] == "Exit code 1. mylint"


async def test_output_is_redacted_and_free_of_terminal_codes(repo, confer, environment):
    output = await output_of(confer, repo, environment, rf"printf '\033[31mleaked {TOKEN}\033[0m'")
    assert output == "Exit code 1. leaked [REDACTED]"


async def test_memory_is_limited(calc, connect):
    calc.write("tests/test_calc.py", "def test_small(): bytearray(10**7)\ndef test_large(): bytearray(6 * 10**8)\n")
    async with connect(CONFER_CHECK_MEMORY_MB="500") as confer:
        (failure,) = (await confer("check", path=str(calc)))["test"]["failures"]
    assert "test_large" in failure["test"] and "MemoryError" in failure["detail"]


@pytest.mark.parametrize("sandboxed", [True, False])
async def test_cancelling_ends_every_process_and_removes_the_copy(
    repo, connect, environment, broken_sandbox, sandboxed
):
    scripted(repo, environment, "sleep 271 & sleep 271")

    def sleepers():
        children = psutil.Process().children(recursive=True)
        return [child for child in children if child.as_dict(["cmdline"])["cmdline"] == ["sleep", "271"]]

    async with connect(**({} if sandboxed else {"PATH": broken_sandbox})) as confer, asyncio.timeout(60):
        job = await confer("check", path=str(repo), background=True)
        while len(running := sleepers()) < 2:
            await asyncio.sleep(0.05)
        folders = (Path(child.cwd()) for child in psutil.Process().children())
        copy = next(folder for folder in folders if "confer-check-" in str(folder))
        await confer.attempt("job", job_id=job["job_id"], cancel=True)
        while copy.exists() or any(p.is_running() and p.as_dict(["cmdline"])["cmdline"] for p in running):
            await asyncio.sleep(0.05)


async def test_written_code_is_refused_without_a_sandbox(calc, connect, endpoint, broken_sandbox):
    async with connect(PATH=broken_sandbox) as confer:
        refusals = [
            await confer.error("check", code="x = 1"),
            await confer.error("implement", prompt="Go", path=str(calc)),
        ]
    assert all("CONFER_ALLOW_UNSANDBOXED" in refusal["content"] for refusal in refusals)
    assert not endpoint.requests


async def test_a_remote_caller_needs_the_operators_leave_and_stays_within_the_roots(repo, environment, tmp_path):
    scripted(repo, environment)
    variables = environment | {"CONFER_ROOTS": str(repo)}
    async with team_server(variables) as team, team.connect(await team.token("ana", ["read", "write"])) as confer:
        assert "CONFER_REMOTE_EXECUTION" in (await confer.error("check", path=str(repo)))["content"]
    variables["CONFER_REMOTE_EXECUTION"] = "true"
    async with team_server(variables) as team, team.connect(await team.token("ana", ["read", "write"])) as confer:
        assert (await confer("check", path=str(repo)))["verdict"] == "passed"
        assert "outside CONFER_ROOTS" in (await confer.error("check", path=str(tmp_path)))["content"]
        assert (await confer("check", inline_files={"notes.txt": ""}))["verdict"] == "incomplete"


async def test_only_a_tracked_credential_file_among_the_tests_is_a_fixture(calc, confer):
    tracked = ("tests/fixtures/.netrc", "tests/.ssh/a.pem", "deploy.pem", "test-deploy.pem", "tests/.env", "prod.env")
    for name in (*tracked, "tests/untracked.pem"):
        calc.write(name, "text\n")
    (calc.path / "tests" / "link.pem").symlink_to("../deploy.pem")
    calc.git("add", "-f", *tracked, "tests/link.pem")
    names = [*tracked, "tests/untracked.pem", "tests/link.pem"]
    seen = ["tests/fixtures/.netrc", "tests/.env"]
    test = f"import os\n\n\ndef test_it():\n    assert [n for n in {names} if os.path.lexists(n)] == {seen}\n"
    calc.write("tests/test_seen.py", test)

    assert (await confer("check", path=str(calc)))["test"]["summary"] == {"passed": 2, "failed": 0, "skipped": 0}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_a_fixture_keeps_its_plain_values_and_loses_its_secrets(repo, confer, environment, encoding):
    plain = "HAM=火腿\r\nURL=http://localhost:5000/api\r\n"
    secret = f"DB_PASSWORD=hunter2\r\nX=q8Zr3kVb71LmXw0p\r\n# was {TOKEN}\r\n"
    repo.write("tests/.env", (plain + secret).encode(encoding))
    repo.write("spec/secrets.yaml", "user: ana\npassword: hunter2\n")
    repo.commit()
    repo.write("tests/.env", f"{plain}{secret}MINE=unstaged\r\n".encode(encoding))

    # Reversed, since a report's own redaction would otherwise hide what the copy holds.
    script = f"iconv -f {encoding} -t utf-8 tests/.env | cat - spec/secrets.yaml | LC_ALL=C.UTF-8 rev"
    lines = (await output_of(confer, repo, environment, script)).removeprefix("Exit code 1. ").split("\n")

    masked = ["DB_PASSWORD=REDACTED", "X=REDACTED", "# was REDACTED", "user: ana", "password: REDACTED"]
    assert [line[::-1] for line in lines] == [*plain.split(), *masked]
    assert "tests/.env without secrets" in (await confer("check", path=str(repo)))["warnings"][0]


async def test_the_copy_of_a_killed_check_is_removed_and_that_of_a_running_one_is_not(
    repo, environment, command, tmp_path
):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    environment["TMPDIR"] = str(temporary)
    scripted(repo, environment, "mkdir locked; touch locked/a; chmod 0 locked; touch started; sleep 271")
    other = await asyncio.create_subprocess_exec(*SERVER, "check", cwd=repo.path, env=environment)
    try:
        async with asyncio.timeout(60):
            while not (started := list(temporary.glob("*/tree/*/started"))):
                await asyncio.sleep(0.05)
        scripted(repo, environment)
        assert (await command("check", cwd=repo.path)).code == 0
        assert started[0].exists()
    finally:
        other.kill()
        await other.wait()

    assert (await command("check", cwd=repo.path)).code == 0
    assert list(temporary.iterdir()) == []
