"""Confer outside its checkout. Dependencies come from the test environment, so nothing is downloaded."""

import os
import signal
import subprocess
import sys
import zipfile

import pytest

from tests.support.clients import over_pipes

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_an_installed_copy_answers_a_chat(checkout, environment, tmp_path, source):
    wanted, target = f"git+{checkout.as_uri()}", tmp_path / "installed"
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, checkout], check=True)
        (wanted,) = tmp_path.glob("*.whl")
        with zipfile.ZipFile(wanted) as wheel:
            assert {name.split("/")[0] for name in wheel.namelist() if ".dist-info" not in name} == {"confer_mcp"}
    subprocess.run([*PIP, "install", *OFFLINE, "--no-compile", "--target", target, wanted], check=True)

    installed = environment | {"PYTHONPATH": str(target)}
    async with over_pipes(installed, command=[str(target / "bin" / "confer")], cwd=tmp_path) as confer:
        assert (await confer("chat", prompt="Hello"))["content"] == "A scripted answer."
        assert str(target) in (await confer("version"))["content"]


async def test_the_script_sets_up_once_and_keeps_stdout_for_the_protocol(checkout, environment, tmp_path, uv_calls):
    script = str(checkout / "run-server.sh")

    first = subprocess.run([script, "--version"], env=environment, cwd=tmp_path, capture_output=True, check=True)
    async with over_pipes(environment, command=[script], cwd=tmp_path) as confer:
        assert (await confer("chat", prompt="Hello"))["content"] == "A scripted answer."

    assert (first.stdout.split()[0], b"noise" in first.stderr) == (b"confer", True)
    assert [call[0] for call in uv_calls()] == ["venv", "pip"]


@pytest.fixture
def start(checkout, environment, uv_calls):
    def started(**variables):
        command, pipes = [checkout / "run-server.sh", "--version"], dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, env=environment | variables, start_new_session=True, **pipes)

    return started


async def test_a_set_up_that_outlives_its_script_is_waited_for(start, uv_calls, tmp_path):
    os.mkfifo(hold := tmp_path / "hold")
    with start(HOLD=hold) as first, hold.open("wb") as holding:
        first.kill()
        first.wait()
        with start() as second:
            assert b"Waiting" in second.stderr.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                second.wait(2)  # it looks for an abandoned lock each second
            holding.close()
            assert second.communicate()[0].startswith(b"confer ")
    assert [call[0] for call in uv_calls()] == ["venv", "pip"]


async def test_an_installation_that_was_killed_is_done_afresh(start, uv_calls, tmp_path):
    os.mkfifo(hold := tmp_path / "hold")
    with start(HOLD=hold) as first, hold.open("wb"):
        os.killpg(first.pid, signal.SIGKILL)
    with start() as second:
        assert second.communicate()[0].startswith(b"confer ")
    assert ["--force-reinstall" in call for call in uv_calls()] == [False, False, True]
