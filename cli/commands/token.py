"""confer token: make, list and revoke the team server's tokens."""

import re
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar, get_args

import typer

from cli.dispatching import with_dispatcher
from cli.options import JsonFlag
from cli.terminal import note, print_json, say, show_table, utc_time
from conversation.caller import Caller, Permission
from foundation.errors import ConfigError, InputError
from runtime.dispatcher import Dispatcher

if TYPE_CHECKING:
    from protocol.http.tokens import Tokens

T = TypeVar("T")

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
# The names under which the command line and the usual clients store their threads and notes.
_LOCAL_NAMES = (
    "cli",
    "agent",
    "claude-code",
    "claude-ai",
    "codex-mcp-client",
    "gemini-cli-mcp-client",
    "cursor-vscode",
)


def create(
    name: Annotated[str, typer.Argument(help="Who holds it. Tokens of one name share threads, memory and spend.")],
    agent_type: Annotated[str, typer.Option("--agent-type", "--type", help="For agent_only messages.")] = "generic",
    permissions: Annotated[str, typer.Option(help="Any of read, write, admin.")] = "read,write",
    expires: Annotated[str, typer.Option(help="A lifetime such as 30m, 12h, 90d or 1y.")] = "90d",
    rate: Annotated[int | None, typer.Option(min=1, help="Calls a minute.")] = None,
    concurrency: Annotated[int | None, typer.Option(min=1, max=10_000, help="Calls at once.")] = None,
    daily_usd: Annotated[float | None, typer.Option(min=0, help="Spend in a UTC day.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a new token. It cannot be shown again."""
    from protocol.http.tokens import Token

    if daily_usd is not None and not daily_usd < float("inf"):
        raise InputError("--daily-usd must be a number of dollars. Leave it out for the server's default.")
    if name in _LOCAL_NAMES:
        _require_earlier_token(name)
    expires_at = int(time.time() + _seconds(expires))
    token = Token(name, agent_type, _permissions(permissions), expires_at, rate, concurrency, daily_usd)
    signed = _with_tokens(lambda tokens, operator: tokens.issue(token, operator))
    if as_json:
        print_json({"token": signed} | vars(token))
        return
    say(signed)
    note(f"{token.id} for {name}: {', '.join(token.permissions)}, until {utc_time(expires_at)}.")


def listing(as_json: JsonFlag = False) -> None:
    """List tokens, without their secrets."""
    found = _with_tokens(lambda tokens, _: tokens.listing())
    if as_json:
        print_json({"tokens": [vars(token) | {"state": token.state} for token in found]})
        return
    rows = []
    for token in found:
        own = {"{}/min": token.rate, "{} at once": token.concurrency, "${}/day": token.daily_usd}
        limits = ", ".join(form.format(limit) for form, limit in own.items() if limit is not None) or "default"
        grants = ",".join(token.permissions)
        rows.append((token.id, token.name, token.agent_type, grants, token.state, utc_time(token.expires_at), limits))
    if rows:
        show_table(("Id", "Name", "Type", "Permissions", "State", "Expires", "Limits"), rows)
    else:
        say("No tokens yet. Make one with `confer token create NAME`.")


def revoke(
    token: Annotated[str, typer.Argument(help="A token's id, or a name for all its tokens.")], as_json: JsonFlag = False
) -> None:
    """Revoke at once, on every replica."""
    revoked = _with_tokens(lambda tokens, operator: tokens.revoke(token, operator))
    if as_json:
        print_json({"revoked": [each.id for each in revoked]})
        return
    for each in revoked:
        say(f"Revoked {each.id} ({each.name}).")


def _with_tokens(work: Callable[["Tokens", Caller], Awaitable[T]]) -> T:
    from protocol.http.tokens import Tokens

    def begin(dispatcher: Dispatcher, operator: Caller) -> Awaitable[T]:
        if dispatcher.services.settings.store.startswith("memory:"):
            raise ConfigError("No server could see a token kept in memory://. Set CONFER_STORE to SQLite or Redis.")
        return work(Tokens(dispatcher.services), operator)

    return with_dispatcher(begin)


def _require_earlier_token(name: str) -> None:
    """Refuse a local caller's name unless a token already has it.

    A renewal keeps its owner's threads, but a first token would take over the local caller's.
    """
    if not any(token.name == name for token in _with_tokens(lambda tokens, _: tokens.listing())):
        raise InputError(
            f"Local callers work under the name {name}, and a token of that name could read their threads and notes."
            f" Choose another, such as team-{name}."
        )


def _permissions(text: str) -> list[Permission]:
    asked = set(text.lower().replace(",", " ").split())
    known = [permission for permission in get_args(Permission) if permission in asked]
    if not known or len(known) < len(asked):
        raise InputError(f"--permissions cannot be {text!r}. Choose among read, write and admin, with commas.")
    return known


def _seconds(lifetime: str) -> int:
    parsed = re.fullmatch(r"([1-9]\d{0,8}) ?([smhdwy])", lifetime.strip().lower())
    seconds = int(parsed[1]) * _UNITS[parsed[2]] if parsed else 0
    if not 0 < seconds <= 10 * _UNITS["y"]:
        raise InputError(f"--expires cannot be {lifetime!r}. Give a lifetime such as 30m, 12h or 90d, up to 10y.")
    return seconds


def register(app: typer.Typer) -> None:
    token = typer.Typer(help="Make, list and revoke the team server's tokens.", no_args_is_help=True)
    token.command()(create)
    token.command("list")(listing)
    token.command()(revoke)
    app.add_typer(token, name="token")
