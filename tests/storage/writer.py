"""Writers in processes of their own. They fork from one small interpreter, so that hundreds are cheap."""

import asyncio
import os
import random
import signal
import sys
import time
from contextlib import aclosing
from itertools import count

from storage.backends import open_store
from storage.base import StoreError

PADDING = "x" * 5000  # more than one page, so that a torn write is possible


async def write(url, name, rounds, acknowledge, updates=0):
    async with aclosing(open_store(url)) as store:
        for number in rounds:
            turns = [[name, number, part, PADDING] for part in ("question", "answer")]
            acknowledge(f"{name} {number} {await store.append('thread', turns)}\n")
        for _ in range(updates):
            await store.update("count", lambda value: (value or 0) + 1)


def tell(line):
    os.write(1, line.encode())


def fork(work):
    if pid := os.fork():
        return pid
    try:
        asyncio.run(work())
    except StoreError as error:
        tell(f"{error}\n")
    finally:
        os._exit(0)


def race(url):
    """Six processes meet at a store that does not exist yet."""
    for pid in [fork(lambda: write(url, os.getpid(), range(40), tell, updates=20)) for _ in range(6)]:
        os.waitpid(pid, 0)


def kill(url):
    """Each of 200 writers is killed at a random moment: most after their first write, some while they open."""
    chance = random.Random(1)
    for life in range(200):
        heard, ready = os.pipe()
        pid = fork(
            lambda life=life, ready=ready: write(url, life, count(), lambda line: (tell(line), os.write(ready, b".")))
        )
        os.close(ready)
        if life % 5:
            os.read(heard, 1)
        time.sleep(chance.uniform(0, 0.003))
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(heard)


def unprivileged(url):
    """File modes mean nothing to root."""
    if os.getuid() == 0:
        os.setuid(65534)
    os.waitpid(fork(lambda: write(url, "nobody", range(1), tell)), 0)


if __name__ == "__main__":
    scenario, url = sys.argv[1:]
    open_store(url)  # imports the back end once, before any fork
    {"race": race, "kill": kill, "unprivileged": unprivileged}[scenario](url)
