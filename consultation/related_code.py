"""Code that the caller did not name."""

from consultation.question import Topic
from retrieval.embeddings import embedder
from retrieval.index import Indexes
from retrieval.search import CodeSearch, Found
from tools.call import Call
from tools.services import Services

DEFAULT_TOKENS = 8000  # for a search that is needed although the budget for found code is 0
_INDEX_SECONDS = 15


def _indexes(services: Services) -> Indexes:
    indexes = Indexes(services.settings, services.off_loop)
    services.closing.push_async_callback(indexes.aclose)
    return indexes


async def find(call: Call, topic: Topic, *, patience: float = _INDEX_SECONDS, stitched: bool = True) -> Found:
    """Excerpts of origin `found`, best first, each with its reason. `patience` is the longest wait for the index."""
    search = CodeSearch(topic.text, call.access, topic.named, topic.changed, call.services.shared(embedder), stitched)
    if topic.cramped:
        await call.services.off_loop(search.within_files, topic.cramped, topic.code_tokens or DEFAULT_TOKENS)
    tokens = topic.code_tokens - sum(excerpt.tokens for excerpt in search.found.excerpts)
    if topic.project and tokens > 0 and not call.access.denial_reason(topic.project):
        snapshot = await call.services.shared(_indexes).snapshot(topic.project, call.access, patience)
        await call.services.off_loop(search.within_project, topic.project, snapshot.outlines, tokens)
        for warning in filter(None, (snapshot.warning, *search.warnings)):
            call.warn(warning)
    return search.found
