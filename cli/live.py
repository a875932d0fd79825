"""A running call on the terminal: the answer as it streams, or a line for each member of a panel."""

import asyncio
import sys
from contextlib import suppress
from typing import Any

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.segment import Segment
from rich.spinner import Spinner
from rich.table import Table

from cli.terminal import console, markdown, reading_width, styled
from consultation.progress import Progress, Stream
from conversation.caller import Caller
from foundation.errors import ConferError
from runtime.dispatcher import Dispatcher
from runtime.signals import stop_signals
from tools.base import Reply

_FRAME_SECONDS = 0.1
_TAIL_CHARS = 4000
_ENDINGS = {"done": ("✓", "green"), "failed": ("✗", "red")}


class _ProgressView:
    """What the terminal shows while a call runs.

    It is erased when the call ends, because a retry or a request for more code voids the text so far.
    """

    def __init__(self, progress: Progress, *, with_text: bool) -> None:
        self._progress = progress
        self._with_text = with_text
        self._spinner = Spinner("dots", style="cyan")
        self._ended: dict[str, float] = {}

    def __rich_console__(self, screen: Console, options: ConsoleOptions) -> RenderResult:
        streams = self._progress.streams
        # JSON is a review or a request for code, and is not for reading.
        if self._with_text and len(streams) == 1 and not streams[0].text.lstrip().startswith(("{", "```json")):
            page = options.update(width=reading_width(screen), height=None)
            lines = screen.render_lines(markdown(_tail(streams[0].text)), page, pad=False)
            for line in lines[3 - screen.height :]:
                yield from (*line, Segment.line())
        rows = Table.grid(padding=(0, 1))
        for stream in self._progress.listed:
            rows.add_row(*self._row(stream, screen.width))
        if self._progress.parts > 1 or all(stream.state in _ENDINGS for stream in streams):
            rows.add_row(self._spinner, styled((self._progress.heading, "dim")))
        yield rows

    def _row(self, stream: Stream, width: int) -> list[Any]:
        seconds = self._progress.seconds
        ending = _ENDINGS.get(stream.state)
        if ending:
            seconds = self._ended.setdefault(stream.label, seconds)
        else:
            self._ended.pop(stream.label, None)
        size = sum(map(len, stream.parts))
        detail = f"{size:,} characters" if size and stream.state != "failed" else " ".join(stream.note.split())
        state = styled((" · ".join(filter(None, [stream.state, f"{seconds:.0f} s", detail])), "dim"))
        state.truncate(max(20, width - len(stream.label) - 16), overflow="ellipsis")
        return [styled(ending) if ending else self._spinner, styled((stream.label, "bold")), state]


def _tail(text: str) -> str:
    """The end of the text, about a screenful, so that a frame costs the same however long the answer grows."""
    cut = text.rfind("\n", 0, max(0, len(text) - _TAIL_CHARS)) + 1
    return ("```\n" if text.count("```", 0, cut) % 2 else "") + text[cut:]


async def watch(dispatcher: Dispatcher, caller: Caller, tool: str, arguments: dict[str, Any]) -> Reply:
    """Run a call, showing its progress if stderr is a terminal. Ctrl-C raises a ConferError with the text so far."""
    call = dispatcher.begin(tool, caller)
    work = asyncio.create_task(dispatcher.run(call, arguments))
    loop = asyncio.get_running_loop()
    signals = stop_signals()
    with suppress(NotImplementedError, RuntimeError):  # Windows has none to catch, nor has a worker thread
        for number in signals:
            loop.add_signal_handler(number, work.cancel)
    try:
        if sys.stderr.isatty():
            await _show_until_done(call.log.progress, work)
        return await work
    except asyncio.CancelledError:
        work.cancel()
        await asyncio.wait([work])  # it stops the providers and records what was spent
        stopped = dispatcher.interrupted_reply(call, ConferError("Cancelled."))
        kept = {key: value for key, value in stopped.items() if key not in ("status", "content", "code")}
        raise ConferError("Cancelled.", code="INTERRUPTED", **kept) from None
    finally:
        if work.cancel():  # the terminal went away under the display
            await asyncio.wait([work])
        with suppress(NotImplementedError, RuntimeError):
            for number in signals:
                loop.remove_signal_handler(number)


async def _show_until_done(progress: Progress, work: asyncio.Task[Reply]) -> None:
    view = _ProgressView(progress, with_text=sys.stdout.isatty())
    with Live(view, console=console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:
        await asyncio.wait([work], timeout=_FRAME_SECONDS)
        while not work.done():
            live.refresh()
            await asyncio.wait([work], timeout=_FRAME_SECONDS)
