"""Changing the store behind a server's back."""

from contextlib import aclosing

from conf.settings import load_settings
from conversation.caller import Caller
from conversation.turns import MESSAGE_TOOL, Turn
from tools.services import Services


def other_process(environment):
    return aclosing(Services(load_settings(environment)))


async def seed(environment, session_id, texts, **fields):
    async with other_process(environment) as services:
        thread = await services.threads.load(session_id, Caller("seeder"), turns=False)
        turns = [Turn("user", text, MESSAGE_TOOL, "seeder", "script", **fields) for text in texts]
        await services.threads.append(thread, turns)
