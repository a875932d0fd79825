import asyncio
import re
import signal

import pytest

from tests.support.clients import SERVER
from tests.support.endpoint import Say

HOSTILE = "[bold red]x[/] List<String> :smile: \x1b]52;c;AAAA\x07 \x1b[2J \x9b2J \u202e &#27;[3J"


async def test_a_pipe_gets_the_markdown_alone(cli, endpoint, repo):
    repo.write("src/cache.py", "lock = None\n")
    answer = "# Yes\n\n" + "**A long line.** " * 20 + "End."
    endpoint.say(answer)
    done = await cli("ask", "Is", "it", "needed?", "-f", "cache.py", "-m", "beta", cwd=repo.path / "src")
    assert (done.code, done.out) == (0, f"{answer}\n")
    assert re.search(r"beta · 1 file · 100 tokens in, 20 out · \$0.0004 · thread \w{8}\n", done.err)
    assert "Is it needed?" in endpoint.last.question
    assert "lock = None" in endpoint.last.question


async def test_piped_input_follows_the_prompt_or_is_the_prompt(cli, endpoint):
    await cli("ask", "Why?", stdin="é failed\r\n".encode("utf-16"))
    assert "Why?\n\né failed" in endpoint.last.question
    await cli("debug", stdin="KeyError: 'user'")
    assert "KeyError: 'user'" in endpoint.last.question


@pytest.mark.parametrize(
    ("stdin", "said"),
    [(b" \n", "no prompt"), (b"\x89PNG\0\0\x01", "not text"), (b"a" * 11_000_000, "MiB")],
    ids=range(3),
)
async def test_unusable_input_asks_nobody(cli, endpoint, stdin, said):
    done = await cli("ask", stdin=stdin)
    assert (done.code, endpoint.requests) == (2, [])
    assert said in done.err


async def test_an_open_silent_pipe_does_not_hang(environment, tmp_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(*SERVER, "ask", "Hello", env=environment, cwd=tmp_path, **pipes)
    out, err = await process.stdout.read(), await process.stderr.read()
    process.stdin.close()
    assert (await process.wait(), out) == (0, b"A scripted answer.\n")
    assert b"Add - to wait" in err


async def test_continue_takes_the_last_command_thread_or_an_id(cli, confer, endpoint):
    assert "No command has made a thread" in (await cli("ask", "--continue", "Hello")).err
    first = (await cli("ask", "First", "--json")).json["continuation_id"]
    second = (await cli("ask", "Second", "--json")).json["continuation_id"]
    await confer("chat", prompt="An agent's question")
    assert (await cli("ask", "--continue", "And", "then?", "--json")).json["continuation_id"] == second
    assert "Second" in endpoint.last.text
    assert "And then?" in endpoint.last.question
    assert (await cli("ask", "-c", first[:8], "More", "--json")).json["continuation_id"] == first
    assert (await cli("ask", "--json", "Again", "-c")).json["continuation_id"] == first


async def test_a_dry_run_shows_the_cost_and_asks_nobody(cli, endpoint, repo):
    repo.write("a.py", "x = 1\n")
    done = await cli("ask", "Hello", "-f", "a.py", "-m", "alpha,beta", "--dry-run", cwd=repo.path)
    assert re.search(r"Total +[\d,]+ +8,000 +\$0\.08", done.out)
    assert "Would send\n  a.py" in done.out
    assert endpoint.requests == []


async def test_exit_codes_tell_failures_apart(cli, endpoint):
    endpoint.say(Say(status=500), Say("Half an answer", finish=None))
    failed = await cli("ask", "Hello", "--json")
    assert (failed.code, failed.json["status"]) == (4, "error")
    assert "Half an answer" in (await cli("ask", "Hello")).out
    assert (await cli("ask", "Hello", "-f", "absent.py")).code == 2
    assert (await cli("ask", "Hello", CONFER_DAILY_BUDGET_USD=0)).code == 5
    broken = await cli("ask", "Hello", "--json", CONFER_RETRIES="many")
    assert (broken.code, broken.json["code"]) == (3, "CONFIGURATION")


async def test_consensus_shows_each_position_and_the_judge(cli, endpoint):
    endpoint.say("Do it.\nPosition: for", model="alpha")
    endpoint.say("Wait.\nPosition: against", model="beta")
    endpoint.say("It is close.", model="gamma")
    done = await cli("consensus", "Move?", "-m", "alpha", "-m", "beta:against", "--judge", "gamma")
    assert re.search(r"── beta · answer . · told to argue against · position: against\n\nWait", done.out)
    assert done.out.endswith("── gamma · judge\n\nIt is close.\n\nPositions: for 1, against 1\n")


async def test_call_reaches_a_tool_of_any_toolset(cli):
    assert "create_session" in (await cli("call")).out
    made = await cli("call", "create_session", '{"purpose": "Plan"}', CONFER_TOOLSETS="consult")
    assert '"session_id": "session_' in made.out
    assert (await cli("call", "chat", "--json", stdin='{"prompt": "Hi"}')).json["content"] == "A scripted answer."


@pytest.mark.parametrize(
    ("arguments", "said"), [(["chat", "{a}"], "not JSON"), (["chat", "[]"], "one JSON object"), (["chta"], "'chat'")]
)
async def test_call_explains_bad_arguments(cli, arguments, said):
    done = await cli("call", *arguments)
    assert done.code == 2
    assert said in done.err


async def test_a_models_escapes_do_not_reach_a_pipe(cli, endpoint):
    endpoint.say(HOSTILE)
    out = (await cli("ask", "Hello")).out
    assert out == "[bold red]x[/] List<String> :smile: \\x1b]52;c;AAAA\\x07 \\x1b[2J \\x9b2J \\u202e &#27;[3J\n"


async def test_a_terminal_sees_the_answer_stream_as_text(terminal, endpoint):
    gate = asyncio.Event()
    endpoint.say(Say(f"**Early** {HOSTILE}\n\n{'word ' * 40}Late.", gate=gate))
    async with terminal("ask", "Hello", NO_COLOR="1") as screen:
        await screen.shows(r"Early \[bold red\]x\[/\] List<String> :smile:")
        assert "Late." not in screen.text
        gate.set()
        assert await screen.exit_code() == 0
    assert "Late." in screen.text
    assert not re.search(r"\x1b\]|\x1b\[[23]J|[\x07\x9b\u202e]", screen.raw)
    assert not re.search(r"\x1b\[(\d+;)*3\d", screen.raw)  # no colour


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
async def test_stopping_a_panel_keeps_what_arrived_and_ends_the_rest(terminal, cli, endpoint, stop):
    endpoint.say("Alpha has finished.", model="alpha")
    endpoint.say(Say("Beta began " * 2, gate=asyncio.Event()), model="beta")
    async with terminal("ask", "Hello", "-m", "alpha,beta") as screen:
        await screen.shows(r"✓ alpha +done[^\n]*\n. beta +answering")
        screen.process.send_signal(stop)
        assert await screen.exit_code() == 130
    await next(request for request in endpoint.requests if request.model == "beta").abandoned.wait()
    assert re.search(r"Alpha has finished.[\s\S]*Beta began[\s\S]*Cancelled", screen.text)
    assert "Traceback" not in screen.text
    assert (await cli("usage", "--json")).json["total"]["calls"] == 2
