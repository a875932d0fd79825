"""Replies as text, and long ones as pages.

Each page is a reply of its own. A long string, list or object continues under the same key on the next page.
A list item too long for any page is split likewise: its later parts carry `"continued": true`.
"""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from foundation.text import well_formed

_Reply = dict[str, Any]

_ON_EVERY_PAGE = ("continuation_id", "status")
_PAGING_KEYS = 220  # room for the ids and the note on how to go on
_SHORT = 8  # a value under this fraction of a page goes on the first, so that warnings and usage are never hidden


def _encoded(value: Any) -> bytes:
    try:
        return to_json(value, fallback=str)  # several times faster than json
    except PydanticSerializationError:  # a lone surrogate
        return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)).encode()


def to_text(value: Any) -> str:
    """A value as compact JSON."""
    return _encoded(value).decode()


def size_of(value: Any) -> int:
    """The size of a value as JSON, in bytes, which is what the strictest clients count."""
    return len(_encoded(value))


def paginate(reply: _Reply, job_id: str, size: int) -> list[_Reply]:
    """Split a reply into pages of at most `size` bytes. One that fits is its own only page."""
    if size_of(reply) <= size:
        return [reply]
    ids = {key: reply[key] for key in _ON_EVERY_PAGE if key in reply} | {"job_id": job_id}
    room = size - size_of(ids) - _PAGING_KEYS
    bodies = list(_split_object({key: value for key, value in reply.items() if key not in ids}, room, room))
    pages = []
    for number, body in enumerate(bodies, 1):
        position: _Reply = {"page": number, "pages": len(bodies)}
        if number < len(bodies):
            position |= {
                "next_page": number + 1,
                "more": f"For the rest, call job with this job_id and page={number + 1}.",
            }
        pages.append(ids | position | body)
    return pages


def _split_object(value: _Reply, room: int, later: int) -> Iterator[_Reply]:
    sizes = {key: size_of({key: item}) for key, item in value.items()}
    page: _Reply = {}
    for key in sorted(value, key=lambda key: sizes[key] > later // _SHORT):
        overhead = size_of(key) + 4
        if sizes[key] + 2 > room and room < later // 4:
            yield page
            page = {}
            room = later
        for index, piece in enumerate(_split(value[key], room - overhead, later - overhead)):
            if index:
                yield page
                page = {}
                room = later
            if piece or not value[key]:  # an empty first part of `findings` would read as no findings
                page[key] = piece
                room -= size_of(piece) + overhead
    yield page


def _split(value: Any, first: int, later: int) -> Iterator[Any]:
    """Pieces of a value: the first to fill the rest of this page, the others a page each."""
    if size_of(value) <= first or later < 100:
        yield value
    elif isinstance(value, str):
        yield from _split_text(value, first, later)
    elif isinstance(value, list):
        yield from _split_list(value, first, later)
    elif isinstance(value, dict):
        yield from _split_object(value, first, later)
    else:
        yield value


def _split_text(text: str, room: int, later: int) -> Iterator[str]:
    start = 0
    while start < len(text):
        piece = text[start : start + max(room, 1)]
        size = size_of(piece)
        while len(piece) > 1 and size > room:
            piece = piece[: max(1, min(len(piece) - 1, len(piece) * room // size))]
            size = size_of(piece)
        line_end = piece.rfind("\n")
        if start + len(piece) < len(text) and line_end > len(piece) * 0.8:
            piece = piece[: line_end + 1]
        yield piece
        start = start + len(piece)
        room = later


def _split_list(items: list[Any], room: int, later: int) -> Iterator[list[Any]]:
    batch: list[Any] = []
    for item in items:
        for index, part in enumerate(_split(item, later - 24, later - 24)):
            marked = {"continued": True} | part if index and isinstance(part, dict) else part
            size = size_of(marked) + 1
            if size > room:
                yield batch
                batch = []
                room = later
            batch.append(marked)
            room -= size
    yield batch
