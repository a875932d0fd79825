"""The back ends give the same results for any sequence of operations."""

import uuid
from contextlib import AsyncExitStack, aclosing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from storage.backends import open_store
from storage.base import ConflictError, LogInfo, Record

names = st.sampled_from(["a", "ab"]) | st.text("a%_*{}\0é\uffff\U0001f600", max_size=3)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(names, inner), max_leaves=3)
ttls = st.sampled_from([None, 3600, -1])  # the last has expired by the next operation
small = st.integers(0, 4)


def operation(method, *arguments, **options):
    return st.tuples(st.just(method), names, st.tuples(*arguments), st.fixed_dictionaries(options))


operations = st.one_of(
    operation("append", st.lists(values, max_size=3), ttl=ttls, create=st.booleans()),
    operation("append", st.lists(values, min_size=1, max_size=3)),
    operation("put", values, ttl=ttls, version=st.none() | small),
    operation("read", after=small, limit=st.none() | small),
    operation("wait", after=small, timeout=st.just(0)),
    *map(operation, ("length", "logs", "drop", "get", "delete", "scan", "sweep")),
)


def probed(sequence):
    """Each operation, then a look at what it left: drawn at random, a read seldom meets a name that holds anything."""
    for method, name, arguments, options in sequence:
        yield method, name, arguments, options
        yield "get", name, (), {}
        yield "read", name, (), {"after": 1, "limit": 1}
        yield "put", name, (None,), {"version": 0, "ttl": -1}  # it expires, so that a free name stays free


def comparable(result):
    if isinstance(result, LogInfo):
        return result.name, result.length, result.expires_at is None
    if isinstance(result, Record):
        return *result[:3], result.expires_at is None
    return list(map(comparable, result)) if isinstance(result, list) else result


async def outcome(store, method, name, arguments, options):
    try:
        return repr(
            comparable(
                await (store.sweep() if method == "sweep" else getattr(store, method)(name, *arguments, **options))
            )
        )
    except ConflictError as error:
        return str(error)


@pytest.fixture
async def stores(tmp_path, running_redis, running_cluster):
    urls = "memory://", f"sqlite:///{tmp_path / 'store.db'}", running_redis, running_cluster[1]
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(aclosing(open_store(url))) for url in urls]


@settings(max_examples=25)
@given(sequence=st.lists(operations, min_size=10, max_size=30))
async def test_every_back_end_agrees(stores, sequence):
    space = uuid.uuid4().hex
    for method, name, arguments, options in [*probed(sequence), ("logs", "", (), {}), ("scan", "", (), {})]:
        outcomes = [await outcome(store, method, space + name, arguments, options) for store in stores]
        assert outcomes == outcomes[:1] * len(stores)
