"""Fixtures for the tests of providers."""

from contextlib import asynccontextmanager

import pytest

from conf.settings import load_settings
from foundation.plugins import Plugins
from providers.registry import Registry
from tests.providers.vendors import WIRE_MODELS, as_ollama, only


@pytest.fixture
def registry(environment):
    @asynccontextmanager
    async def open_registry(**variables):
        models = Registry(load_settings(environment | variables), Plugins())
        yield models
        await models.aclose()

    return open_registry


@pytest.fixture
def over(connect, endpoint):
    """`async with over("gemini") as confer`: a session whose default model speaks that wire format."""

    def open_session(wire, **variables):
        if wire == "ollama":
            return connect(**as_ollama(endpoint) | variables)
        endpoint.absent = ("/v1/responses", "/responses") if wire == "chat" else ()
        vendor, model = WIRE_MODELS[wire]
        return connect(**only(endpoint, vendor) | {"DEFAULT_MODEL": model} | variables)

    return open_session
