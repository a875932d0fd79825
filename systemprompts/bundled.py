"""The prompts that ship with Confer. A name that starts with `_` is a part that several tools share."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

_FOLDER = Path(__file__).parent


class SystemPrompt(NamedTuple):
    """The text of a prompt, and the version that a run records."""

    name: str
    version: str
    text: str


def names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.md"))


@cache
def bundled(name: str) -> SystemPrompt:
    """The prompt of this name that ships with Confer. Its version is a hash of its text."""
    text = (_FOLDER / f"{name}.md").read_text(encoding="utf-8").strip()
    return SystemPrompt(name, f"bundled-{hashlib.sha256(text.encode()).hexdigest()[:8]}", text)
