"""Finding code that the caller did not name."""

import asyncio
from collections.abc import Callable

from consultation.context_query import ContextQuery
from consultation.resources import Resources
from retrieval.cache import CacheLostError
from retrieval.search import CodeSearch, SearchResult

DEFAULT_TOKENS = 8000  # for a search that is needed although the budget for found code is 0
_INDEX_SECONDS = 15


async def find_related_code(
    query: ContextQuery,
    resources: Resources,
    warn: Callable[[str], None],
    *,
    index_seconds: float = _INDEX_SECONDS,
    stitched: bool = True,
) -> SearchResult:
    """Search for excerpts, best first, each with its reason. `index_seconds` is the longest wait for the index."""
    search = CodeSearch(query.text, query.access, query.named, query.changed, resources.embedder, stitched)
    if query.oversized_files:
        await resources.off_loop(search.within_files, query.oversized_files, query.code_tokens or DEFAULT_TOKENS)
    tokens = query.code_tokens - sum(excerpt.tokens for excerpt in search.result.context.excerpts)
    if query.repository and tokens > 0 and not query.access.denial_reason(query.repository):
        project = query.repository
        indexes = resources.code_indexes
        is_lazy = await resources.off_loop(search.is_about_a_change)
        index, commits = await asyncio.gather(
            indexes.snapshot(project, query.access, index_seconds, lazy=is_lazy),
            indexes.recent_commits(project, query.access),
        )
        try:
            await resources.off_loop(search.within_project, project, index, commits, tokens)
        except CacheLostError:
            index = await indexes.snapshot(project, query.access, index_seconds)  # which makes again what was lost
            await resources.off_loop(search.within_project, project, index.in_memory(), commits, tokens)
        for warning in filter(None, (index.warning, *search.warnings)):
            warn(warning)
    return search.result
