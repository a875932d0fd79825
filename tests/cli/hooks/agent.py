"""An agent's side of the hooks, and the fault that it makes."""

import json

from tests.review.test_panel_review import finding, review

SOUND = "def total(numbers):\n    return sum(numbers)\n"
FAULTY = SOUND + "\n\ndef average(numbers):\n    return sum(numbers) / len(numbers)\n"
FIXED = SOUND + "\n\ndef average(numbers):\n    return sum(numbers) / len(numbers) if numbers else 0\n"
FAULT = finding("Division by zero", 6, "return sum(numbers) / len(numbers)", "high")
UPHELD = {"verdicts": [{"id": 1, "verdict": "upheld", "reason": "An empty list gets there."}]}
FOUND = (review(FAULT), UPHELD)  # the reviewer's answer, then the checker's


class Agent:
    """Runs the hooks as a client does. Keyword arguments in capitals are variables; others join the event."""

    def __init__(self, cli, folder):
        self._cli = cli
        self._folder = folder

    async def start(self, **given):
        return await self._hook("start", {"prompt": "Add an average."} | given)

    async def stop(self, **given):
        return await self._hook("stop", given)

    async def stop_again(self, **given):
        return await self.stop(stop_hook_active=True, **given)

    async def _hook(self, name, given):
        variables = {key: given.pop(key) for key in list(given) if key.isupper()}
        event = {"session_id": "one", "cwd": str(self._folder)} | given
        done = await self._cli("hook", name, stdin=json.dumps(event), **variables)
        assert done.code == 0, done.err
        return done.json if done.out else {}
