"""The review at the end of a turn, in the real Claude Code, Codex and Gemini CLI."""

import json
import shlex
import sys

import pytest

from tests.cli.hooks.agent import FAULTY, FIXED, FOUND, SOUND
from tests.providers.cli.real import tool_calls
from tests.review.test_panel_review import review

ONE_TURN = {
    "claude": "claude --print --output-format stream-json --verbose",
    "codex": "codex exec --dangerously-bypass-hook-trust",  # at a terminal, the user trusts the hooks under /hooks
    "gemini": "gemini --yolo --prompt",
}


def writing(name, file, text):
    """The model's turn that gives a file this text."""
    if name == "codex":
        return tool_calls(name, [("exec_command", {"cmd": f"printf %s {shlex.quote(text)} > {file}"})])
    tool = "Write" if name == "claude" else "write_file"
    return tool_calls(name, [(tool, {"file_path": str(file), "content": text})])


@pytest.mark.parametrize("name", ONE_TURN)
async def test_an_edit_a_finding_a_fix_and_a_stop(real, repo, endpoint, checkout, shell, name):
    repo.write("library.py", SOUND)
    repo.commit()
    repo.write("draft.txt", "The user's own uncommitted work.\n")
    shop = repo.path / "shop.py"
    confer = shlex.join([sys.executable, str(checkout / "server.py")])
    installed = await shell(f"{confer} install {'claude-code' if name == 'claude' else name} --review-on-stop")
    assert installed.code == 0, installed.err
    endpoint.say(writing(name, shop, FAULTY), "I have added it.", writing(name, shop, FIXED), "I have fixed it.")
    endpoint.say(*FOUND, review(), model="alpha")

    done = await shell(f"{ONE_TURN[name]} 'Add an average.'")

    assert done.code == 0, done.err
    speakers = ["reviewer" if request.model == "alpha" else "agent" for request in endpoint.requests]
    assert speakers == ["agent", "agent", "reviewer", "reviewer", "agent", "agent", "reviewer"], done
    _, before, first_review, _, sent_back, _, second_review = endpoint.requests
    assert ["Division by zero" in json.dumps(request.body) for request in (before, sent_back)] == [False, True]
    assert "def average" in first_review.question
    assert "uncommitted work" not in first_review.text
    assert "if numbers else 0" in second_review.question
    assert shop.read_text(encoding="utf-8") == FIXED
    if name != "codex":  # which has no hook of the user's here, and whose `exec` prints no hook's message
        assert "Confer let the agent stop" in done.out + done.err
        assert (real.traces / f"{name}-hook").exists()
