"""A review as it may be posted: with no secret that a reviewer came by, and no path of the machine that it ran on."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from foundation.redaction import redact
from foundation.text import well_formed
from publish.report import relative_name

_CODE = ("quote", "suggestion", "test", "patch")  # where a path is the author's own, and stays
_LOGGED = ("warnings", "files_needed")  # on stderr, where a new line could begin a workflow command
_NAMES = ("id", "continuation_id", "run_id", "reading")


def for_posting(reply: Mapping[str, Any], root: Path, secrets: Sequence[str]) -> dict[str, Any]:
    """A reply with its files named from the top of the repository, and all of its text masked."""
    prefix = re.compile(rf"(?<![\w./-]){re.escape(f'{root}{os.sep}')}")

    def masked(value: Any, key: str) -> Any:
        if key in _NAMES:
            return value
        if isinstance(value, Mapping):
            return {name: masked(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [masked(each, key) for each in value]
        if not isinstance(value, str):
            return value
        text = relative_name(value, root) if key in ("file", "path") else value
        text = " ".join(text.split()) if key in _LOGGED else text
        text = redact(well_formed(text if key in _CODE else prefix.sub("", text)), secrets)[0]
        return "" if key == "suggestion" and text != value else text  # someone would commit the mask

    return {name: masked(value, name) for name, value in reply.items()}
