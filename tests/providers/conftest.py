"""Fixtures for the tests of providers."""

from contextlib import asynccontextmanager

import pytest

from conf.settings import load_settings
from foundation.plugins import Plugins
from providers.registry import Registry


@pytest.fixture
def registry(environment):
    @asynccontextmanager
    async def open_registry(**variables):
        models = Registry(load_settings(environment | variables), Plugins())
        yield models
        await models.aclose()

    return open_registry
