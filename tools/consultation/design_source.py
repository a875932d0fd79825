"""The project's rules that bear on a call."""

from tools.call import Call
from tools.consultation.inquiry import Topic
from workspace.files import Gathered


async def find(call: Call, topic: Topic) -> Gathered:
    """Excerpts of origin `design` and `knowledge`, best first."""
    return Gathered()
