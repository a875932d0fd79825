"""Threads and history, as the model receives them."""


async def test_a_thread_survives_a_restart_and_a_change_of_tool(spawn, endpoint, repo):
    file = repo.write("add.py", "def add(a, b):\n    return a - b\n")
    endpoint.say("It subtracts.")
    async with spawn() as confer:
        first = await confer("chat", prompt="What does add do?", files=[file])
    async with spawn() as confer:
        second = await confer("debug", prompt="Why is add(1, 1) zero?", continuation_id=first["continuation_id"])

    assert second["continuation_id"] == first["continuation_id"]
    assert [role for role, _ in endpoint.last.messages] == ["system", "user", "assistant", "user"]
    assert endpoint.last.text.count("2|     return a - b") == 1
    assert endpoint.last.messages[2] == ("assistant", "It subtracts.")


async def test_steps_are_folded_into_one_question(confer, endpoint, repo):
    file = repo.write("add.py", "def add(a, b):\n    return a - b\n")
    step = await confer("codereview", prompt="Check add", files=[file], findings="The sign?", next_step_required=True)
    assert (step["status"], endpoint.requests) == ("paused", [])

    await confer("codereview", findings="No tests", continuation_id=step["continuation_id"])

    assert [endpoint.last.text.count(said) for said in ("Check add", "The sign?", "No tests", "a - b")] == [1] * 4
