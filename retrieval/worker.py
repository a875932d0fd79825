"""Outlining many files in a program of its own, where parsing cannot hold the server's GIL or crash it.

The program is given redacted text and nothing else: it opens no file of the project, and holds no key.
"""

import faulthandler
import json
import logging
import os
import sys
from collections.abc import Mapping

from conf.folders import INSTALL_FOLDER
from foundation.processes import run_program
from retrieval.outline import Outline

log = logging.getLogger("confer.context")

_SECONDS = 120
_MARK = "outline:"  # a site's start-up script may print too
_TO_START_PYTHON = ("PATH", "PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "SYSTEMROOT")


async def outline_in_subprocess(texts: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, bytes]:
    """Outline texts in another process, and return them packed. Raises OSError if it cannot start.

    If it fails, the outlines that it had finished are returned.
    """
    passed = {name: value for name, value in environment.items() if name.upper() in _TO_START_PYTHON}
    finished = await run_program(
        [sys.executable, "-m", __name__],
        # The server's own search path, after the folder that it starts in: never a project's package of the same name.
        environment=passed | {"PYTHONPATH": os.pathsep.join(sys.path)},
        folder=INSTALL_FOLDER,
        stdin=b"\n".join(json.dumps(file).encode() for file in texts.items()),
        seconds=_SECONDS,
    )
    if finished.code:
        log.warning("the indexer failed: %s", finished.stderr[-500:].decode("utf-8", "replace"))
    lines = finished.stdout.decode("ascii", "replace").split("\n")[:-1]
    answers = (line.partition(_MARK)[2] for line in lines if _MARK in line)
    return dict(zip(texts, map(bytes.fromhex, answers), strict=False))


def _main() -> None:
    # A server that was killed cannot end this program. The next line printed does, or this timer if a parser hangs.
    faulthandler.dump_traceback_later(_SECONDS, exit=True)
    for path, text in map(json.loads, sys.stdin.buffer):
        print(_MARK + Outline.of(path, text).pack().hex(), flush=True)


if __name__ == "__main__":
    _main()
