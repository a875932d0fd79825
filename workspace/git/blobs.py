"""The content of files whose lines git leaves out of a diff: UTF-16, text marked `-diff`, and real binaries."""

from collections.abc import Iterable
from dataclasses import replace
from difflib import unified_diff

from conf import limits
from workspace.diffs.parser import FileDiff, file_diffs
from workspace.git.command import Git

_BATCH_BYTES = 2 * limits.FILE_BYTES  # within what one command may write


async def read_blobs(git: Git, object_ids: Iterable[str]) -> dict[str, bytes]:
    """The blobs with these ids. Those that are missing, or larger than a file may be, are left out."""
    wanted = list(dict.fromkeys(object_ids))
    if not wanted:
        return {}
    listing = await git.run("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(wanted).encode() + b"\n")
    batches: list[dict[str, int]] = [{}]
    for object_id, size in zip(wanted, listing.splitlines(), strict=True):
        if size.isdigit() and int(size) <= limits.FILE_BYTES:
            if sum(batches[-1].values()) + int(size) > _BATCH_BYTES:
                batches.append({})
            batches[-1][object_id] = int(size)
    blobs = {}
    for sizes in filter(None, batches):
        output = await git.run("cat-file", "--batch=%(objectsize)", stdin="\n".join(sizes).encode() + b"\n")
        end = -1
        for object_id, length in sizes.items():
            start = output.index(b"\n", end + 1) + 1
            end = start + length
            blobs[object_id] = output[start:end]
    return blobs


def with_hunks(diff: FileDiff, old: str, new: str) -> FileDiff:
    """A diff that git called binary, with the hunks between these two texts."""
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    made = file_diffs("\n".join(unified_diff(before, after, "old", "new", lineterm="")))
    header = [line for line in diff.header if not line.startswith("Binary files ")]
    return replace(diff, header=header, hunks=made[0].hunks if made else ())
