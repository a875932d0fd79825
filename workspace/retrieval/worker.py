"""Outlining a batch of files. A large batch runs as a program of its own, where it cannot hold the server's GIL."""

import pickle
import sys
from pathlib import Path
from typing import NamedTuple

from workspace.files import UnreadableError, read_text
from workspace.reach import Reach
from workspace.retrieval.outline import Outline, digest_of

_MINIFIED = 300  # characters in an average line


class Batch(NamedTuple):
    reach: Reach  # its base is the project
    digests: dict[str, str]  # each file, with the digest of the outline that is already held


def outline_batch(batch: Batch, *, parse: bool = True) -> dict[str, bytes]:
    """Packed outlines, empty for what cannot be indexed. A file whose text is unchanged is left out."""
    packed = {}
    for path, digest in batch.digests.items():
        try:
            text, _ = read_text(Path(batch.reach.base, path), batch.reach)
        except UnreadableError:
            text = ""
        if not text or len(text) > _MINIFIED * (text.count("\n") + 10):
            packed[path] = b""
        elif digest_of(text) != digest:
            packed[path] = Outline.of(path, text, parse=parse).pack()
    return packed


if __name__ == "__main__":
    pickle.dump(outline_batch(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
