"""CLIs as ordinary models: answers, costs and failures."""

import asyncio
import json

import psutil
import pytest

from tests.providers.cli.conftest import claude, codex, gemini

NAMES = ["claude", "codex", "gemini"]


@pytest.mark.parametrize("name", NAMES)
async def test_the_last_message_is_the_answer_and_costs_nothing(confer, name):
    reply = await confer("chat", prompt="Hello", model=f"cli/{name}")
    assert reply["content"] == f"{name.title()}'s answer." and "warnings" not in reply
    assert reply["usage"] == {"input_tokens": 100, "output_tokens": 20, "cached_tokens": 30, "cost_usd": 0}


async def test_clis_sit_on_a_panel_with_api_models(confer, clis):
    finding = {"file": "a.py", "line": 1, "quote": "1 / 0", "severity": "high", "title": "Division by zero"}
    clis.script("codex", codex(json.dumps({"summary": "One fault.", "findings": [finding]})))
    files = [{"path": "a.py", "content": "1 / 0\n"}]
    reply = await confer("codereview", prompt="Review", inline_files=files, models=["cli/codex", "cli/claude", "alpha"])
    assert reply["findings"][0]["found_by"] == ["codex"] and "1 / 0" in clis.last("claude").stdin


async def test_a_thread_passes_from_an_api_model_to_a_cli_and_stays(confer, clis):
    thread = (await confer("chat", prompt="First"))["continuation_id"]
    await confer("chat", prompt="Second", model="cli/codex", continuation_id=thread)
    await confer("chat", prompt="Third", continuation_id=thread)
    places = [clis.last("codex").stdin.index(text) for text in ("First", "A scripted", "Second", "Codex's", "Third")]
    assert places == sorted(places)


async def test_a_user_without_keys_gets_the_installed_clis(connect, clis):
    (clis.folder / "claude").unlink()
    async with connect(CUSTOM_API_URL="", DEFAULT_MODEL="auto") as confer:
        assert (await confer("chat", prompt="Hello"))["content"] == "Codex's answer."
        listed = (await confer("listmodels"))["content"]
        assert "cli/gemini" in listed and "cli/claude" not in listed
        assert "not on the server's PATH" in (await confer.error("chat", prompt="Hi", model="cli/claude"))["content"]


async def test_a_model_and_a_thinking_mode_become_flags(confer, clis):
    clis.profile("claude", additional_args=["--model", "sonnet"])
    await confer("chat", prompt="Hello", model="cli/Claude:opus:max")
    assert clis.last("claude").args[-4:] == ["--model", "opus", "--effort", "max"]
    assert "sonnet" not in clis.last("claude").args
    await confer.error("chat", prompt="Hello", model="cli/claude:--version")
    reply = await confer("chat", prompt="Hello", model="cli/gemini", thinking_mode="low", temperature=1)
    assert ["temperature" in reply["warnings"][0], "thinking_mode" in reply["warnings"][1]] == [True, True]


@pytest.mark.parametrize("text", ["Plain wörds.\nTwo lines.", '{"type": "opinion", "text": "yes"}', "42"])
async def test_plain_text_is_an_answer(confer, clis, text):
    clis.script("claude", text)
    reply = await confer("chat", prompt="Hello", model="cli/claude")
    assert (reply["content"], reply["metadata"]["parser"], reply["usage"]["estimated"]) == (text, "text", True)


async def test_a_finished_answer_survives_noise_and_a_bad_exit(confer, clis):
    events = "\n".join(map(json.dumps, [*gemini()[:-1], {"type": "result", "status": "success"}]))
    clis.script("gemini", f"Loaded cached credentials.\n{events}", then="sys.exit(1)")
    assert (await confer("chat", prompt="Hello", model="cli/gemini"))["content"] == "Gemini's answer."


async def test_an_answer_without_its_ending_is_marked(confer, clis):
    clis.script("gemini", gemini()[:-1])
    assert "may be incomplete" in (await confer("chat", prompt="Hello", model="cli/gemini"))["warnings"][0]


@pytest.mark.parametrize(
    ("name", "output", "then", "cause"),
    [
        ("claude", claude("Not logged in", is_error=True), "", "Not logged in"),
        ("codex", [*codex()[:3], {"type": "turn.failed", "error": {"message": "Limit hit"}}], "", "Limit hit"),
        ("gemini", [*gemini()[:3], {"type": "result", "status": "error", "error": {"message": "Quota"}}], "", "Quota"),
        ("gemini", "", "sys.exit('Bad key a-private-value')", "exit code 1. Bad key [REDACTED]"),
        ("gemini", "", "sys.exit('IneligibleTierError: migrate to Antigravity' + ' at' * 900)", "personal logins"),
        ("codex", "Usage: codex", "sys.exit(2)", "Usage: codex"),
        ("codex", codex()[:1], "", "no answer"),
        ("codex", "", "while True: print('x' * 2**20)", "too much"),
    ],
)
async def test_a_failure_is_an_error_with_its_cause_and_is_not_retried(connect, clis, name, output, then, cause):
    clis.script(name, output, then=then)
    clis.profile(name, env={"OWN_KEY": "a-private-value"})
    async with connect(CONFER_RETRIES="2") as confer:
        assert cause in (await confer.error("chat", prompt="Hello", model=f"cli/{name}"))["content"]
    assert len(clis.runs(name)) == 1


@pytest.mark.parametrize("ending", ["cancel", "time-out"])
async def test_the_whole_process_group_is_ended(confer, clis, ending):
    connected = asyncio.Queue()
    async with await asyncio.start_server(lambda *ends: connected.put_nowait(ends), "127.0.0.1", 0) as server:
        then = (
            "import socket, time\nif not os.fork():\n"
            f"    link = socket.create_connection({server.sockets[0].getsockname()})\n"
            "    link.sendall(b'%d\\n' % os.getpid())\ntime.sleep(120)"
        )
        clis.script("codex", codex()[:3], then=then)
        clis.profile("codex", timeout_seconds=3 if ending == "time-out" else 120)
        call = asyncio.create_task(confer.error("chat", prompt="Hello", model="cli/codex"))
        async with asyncio.timeout(60):
            reader, writer = await connected.get()
            grandchild = int(await reader.readline())
            if ending == "cancel":
                assert psutil.pid_exists(grandchild)
                call.cancel()
            else:
                reply = await call
                assert "timeout_seconds" in reply["content"] and "Let me look." in json.dumps(reply)
            assert await reader.read() == b""
        writer.close()


@pytest.mark.parametrize(
    "noise", ["\x1b[?1004l", "\x1b]0;{title}\x07", "\x1b]9;4;0;\x1b\\\x1b(B\x1b[>4;2m", "\ufeff", "Starting...\r"]
)
@pytest.mark.parametrize("events", [claude, codex, gemini])
async def test_events_are_read_behind_what_was_meant_for_a_terminal(confer, clis, events, noise):
    name = events.__name__
    clis.script(name, "".join(f"{noise}{json.dumps(event)}\x1b[0m\r\n" for event in events()))
    reply = await confer("chat", prompt="Hello", model=f"cli/{name}")
    assert (reply["content"], reply["usage"]["output_tokens"]) == (f"{name.title()}'s answer.", 20)


async def test_colours_are_not_part_of_a_plain_answer(confer, clis):
    clis.script("claude", "\x1b[?25l\x1b[1mYes\x1b[0m, a[0].")
    assert (await confer("chat", prompt="Hello", model="cli/claude"))["content"] == "Yes, a[0]."
