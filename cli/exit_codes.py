"""The exit codes, and how errors turn into them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import NoReturn

import typer

from cli.replies import show_reply
from cli.terminal import print_json
from foundation.errors import ConferError, InputError


class Exit(IntEnum):
    """What the process exits with."""

    OK = 0
    FOUND = 1  # it worked, and the result is bad news: findings, failing checks, faults
    USAGE = 2
    CONFIGURATION = 3
    FAILED = 4  # a provider or the store
    REFUSED = 5
    INTERRUPTED = 130
    PIPE_CLOSED = 141  # as a shell reports SIGPIPE


def exit_code(error_code: str) -> Exit:
    """The exit code for one of Confer's error codes."""
    if error_code in ("CONFIGURATION", "INTERRUPTED"):
        return Exit[error_code]
    if error_code in ("PERMISSION_DENIED", "BUDGET_EXCEEDED", "RATE_LIMITED", "CONCURRENCY_LIMITED"):
        return Exit.REFUSED
    failed = error_code in ("ERROR", "INTERNAL", "PROVIDER_ERROR", "STORE_UNAVAILABLE", "CANCELLED", "JOB_LOST")
    return Exit.FAILED if failed else Exit.USAGE


@contextmanager
def exit_codes(*, as_json: bool) -> Iterator[None]:
    """Print the errors of a command, and turn them into exit codes.

    Left to itself, typer exits with 1 for an abort or a closed pipe, and here 1 means findings.
    """
    try:
        try:
            yield
        except ConferError as error:
            _fail(error, as_json=as_json)
        except typer.TyperException as error:
            if not as_json:
                raise
            _fail(InputError(error.format_message()), as_json=True)
        finally:
            print(end="", flush=True)
    except (typer.Abort, EOFError):
        raise typer.Exit(Exit.INTERRUPTED) from None
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits
        raise typer.Exit(Exit.PIPE_CLOSED) from None


def _fail(error: ConferError, *, as_json: bool) -> NoReturn:
    show = print_json if as_json else show_reply
    show(error.reply())
    raise typer.Exit(exit_code(error.code))
