"""Code that the caller did not name."""

from tools.call import Call
from tools.consultation.inquiry import Topic
from workspace.files import Gathered


async def find(call: Call, topic: Topic) -> Gathered:
    """Excerpts of origin `found`, best first, each with its reason."""
    return Gathered()
