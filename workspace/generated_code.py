"""Saving the code that a model marked as generated, in the file where Zen's users expect it."""

import re
import secrets
from pathlib import Path

CODE_FILE = "pal_generated.code"
_CODE_BLOCK = re.compile(r"<GENERATED-CODE>.*</GENERATED-CODE>", re.DOTALL | re.IGNORECASE)


def generated_code(answer: str) -> str | None:
    """The marked block of an answer, with its marks, if it has one."""
    block = _CODE_BLOCK.search(answer)
    return block[0] if block else None


def save_generated_code(file: Path, code: str) -> None:
    """Write the file by renaming, which cannot write through a link. Raises OSError, and blocks."""
    if file.is_symlink():
        raise OSError("it is a link")
    draft = file.with_name(f".{file.name}.{secrets.token_hex(8)}")
    try:
        with draft.open("x", encoding="utf-8") as opened:
            opened.write(code + "\n")
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
