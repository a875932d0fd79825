"""search_context: fuzzy search of one session, or of all."""

import time
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sessions.messages import Filter
from sessions.notes import EVERY_SCOPE
from tools.arguments import Mark
from tools.base import Reply
from tools.call import Call
from tools.sessions.shared import AgentTool, ScopedRequest


def _through_the_day(given: Any) -> Any:
    is_date = isinstance(given, str) and len(given) == len("2026-01-31") and given.count("-") == 2
    return datetime.fromisoformat(given) + timedelta(days=1, milliseconds=-1) if is_date else given


Moment = Annotated[datetime, AfterValidator(lambda moment: moment if moment.tzinfo else moment.replace(tzinfo=UTC))]


class SearchRequest(ScopedRequest):
    """Words, a sender or a span of time to find messages by."""

    query: str = Field("", max_length=500)
    sender: str | None = None
    start_time: Moment | None = Field(None, description="ISO 8601")
    end_time: Annotated[Moment, BeforeValidator(_through_the_day)] | None = None
    limit: int = Field(10, ge=1, le=100)
    fuzzy_threshold: float = Field(60, ge=0, le=100, description="0-100, default 60")
    search_metadata: Annotated[bool, Mark.UNLISTED] = True
    search_scope: Annotated[Literal["all", "public", "private"], Mark.UNLISTED] = "all"

    @model_validator(mode="after")
    def _require_a_criterion(self) -> Self:
        if not (self.query.strip() or self.sender or self.start_time or self.end_time):
            raise ValueError("give a query, a sender or a time")
        if self.start_time and self.end_time and self.start_time > self.end_time:
            raise ValueError("start_time is after end_time")
        return self


async def search_context(request: SearchRequest, call: Call) -> Reply:
    """Search one session's messages, or all that the caller may read."""
    from sessions.search import MessageSearch

    started = time.perf_counter()
    since, until = (moment.timestamp() if moment else None for moment in (request.start_time, request.end_time))
    only = Filter(None if request.search_scope == "all" else request.search_scope, request.sender, since, until)
    search = MessageSearch(
        request.query, threshold=request.fuzzy_threshold, limit=request.limit, metadata=request.search_metadata
    )
    session_id = None if request.session_id == EVERY_SCOPE else request.session_id  # as in list_memory
    results = await search.run(call.services.sessions, call.caller, session_id, only)
    elapsed = round((time.perf_counter() - started) * 1000, 1)
    return {"results": results, "message_count": search.searched, "search_time_ms": elapsed}


TOOL = AgentTool(
    name="search_context",
    description="Fuzzy search of messages and models' answers, however old. Omit session_id to search every thread.",
    request=SearchRequest,
    permission="read",
    answer=search_context,
)
