"""What the author of a change says about it."""

from collections.abc import Sequence

from foundation.decoding import decode
from workspace.git.command import Git
from workspace.git.sides import Sides

_MOST_COMMITS = 200


async def read_messages(git: Git, sides: Sides) -> Sequence[str]:
    """The messages of the latest commits in a change, newest first and not yet masked."""
    if not sides.head or sides.head == sides.old:
        return []
    options = (f"--max-count={_MOST_COMMITS}", "--no-merges", "--no-notes", "--encoding=UTF-8", "--format=%B", "-z")
    output = await git.run("log", *options, f"{sides.old}..{sides.head}", "--")
    decoded = (decode(message) for message in output.split(b"\0"))
    return [message.text.strip() for message in decoded if message and message.text.strip()]
