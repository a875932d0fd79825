"""confer hook: what a client runs when an agent's turn begins, and when it is about to end."""

import asyncio
import json
import logging
import sys
from collections.abc import Callable, Coroutine

import typer

from cli.hooks.messages import HookEvent, HookReply
from cli.hooks.stop import end_turn
from cli.hooks.turns import begin_turn
from conf.settings import Settings, load_settings
from foundation.errors import ConferError, unexpected
from providers.cli.launch import is_started_by_confer

logger = logging.getLogger("confer.hook")

hook = typer.Typer(
    no_args_is_help=True,
    help="Review an agent's turn. A client runs these, once you have run `confer install CLIENT --review-on-stop`.",
)


@hook.command()
def start() -> None:
    """Record the work tree as the turn begins. The client's event comes on standard input."""
    _run(begin_turn, "Confer cannot review this turn.")


@hook.command()
def stop() -> None:
    """Review the turn's edits, and send the agent back with any checked findings."""
    _run(end_turn, "Confer let the agent stop: the review failed.")


def _run(handle: Callable[[HookEvent, Settings], Coroutine[None, None, HookReply]], on_failure: str) -> None:
    """Answer the client, and exit with 0 whatever happens: clients take some other codes for a refusal to go on."""
    secrets: tuple[str, ...] = ()
    try:
        event = HookEvent.parse(sys.stdin.buffer.read() if sys.stdin and not sys.stdin.isatty() else b"")
        settings = load_settings()
        secrets = settings.secrets
        # An agent that Confer asked, perhaps for this very review, must not start another.
        reply = HookReply() if is_started_by_confer(settings) else asyncio.run(handle(event, settings))
    except ConferError as error:
        reply = HookReply(f"{on_failure} {error.reply(secrets)['content']}")
    except OSError as error:
        reply = HookReply(f"{on_failure} {error}. Check that file's permissions, and the space on its disk.")
    except Exception as error:
        logger.exception("The hook failed")
        reply = HookReply(f"{on_failure} {unexpected('The hook', error)}")
    if reply != HookReply():
        print(json.dumps(reply.to_json()))


def register(app: typer.Typer) -> None:
    app.add_typer(hook, name="hook")
