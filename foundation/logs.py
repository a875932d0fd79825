"""Rotating JSON logs in the per-user folder. They hold events and figures, never prompts, files or keys."""

import json
import logging
import os
import sys
import traceback
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path

from foundation.redaction import redact

_FILE_BYTES = 5 * 1024 * 1024


class _JsonFormatter(logging.Formatter):
    def __init__(self, secrets: tuple[str, ...]) -> None:
        super().__init__()
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        # Other libraries put payloads in a message's arguments, so only their template is kept.
        ours = record.name.startswith("confer")
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "pid": record.process,
            "logger": record.name,
            "event": record.getMessage() if ours else str(record.msg)[:200],
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            # An exception's own text may quote a file or a prompt; its type and frames cannot.
            entry["exception"] = record.exc_info[0].__name__
            entry["frames"] = [f"{at.filename}:{at.lineno}" for at in traceback.extract_tb(record.exc_info[2])]
        line = json.dumps(entry, default=str)
        return line if ours and record.levelno < logging.WARNING else redact(line, self._secrets)[0]


class _SharedFileHandler(RotatingFileHandler):
    """A rotating log that several servers write. A file that another has rotated is reopened."""

    def shouldRollover(self, record: logging.LogRecord) -> bool:
        return self.stream is not None and self.stream.tell() >= self.maxBytes

    def doRollover(self) -> None:
        path = Path(self.baseFilename)
        if self.stream and path.exists() and os.path.samestat(path.stat(), os.fstat(self.stream.fileno())):
            super().doRollover()
        elif self.stream:
            self.stream.close()
            self.stream = self._open()

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk must not fail a call, nor print the record's arguments."""


def start_logging(folder: Path, level: str, secrets: tuple[str, ...]) -> None:
    """Send all logging to `confer.log` in the folder, or to standard error if that cannot be written."""
    handler: logging.Handler
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        handler = _SharedFileHandler(folder / "confer.log", maxBytes=_FILE_BYTES, backupCount=3, encoding="utf-8")
    except OSError:
        handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter(secrets))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("confer").setLevel(level)
