"""A test module that imports this fixture makes the guard raise what it would swallow, in child processes too."""

import pytest

from inbounds._runtime.swallowed import STRICT


@pytest.fixture(autouse=True)
def strict_guard(monkeypatch):
    monkeypatch.setenv(STRICT, "1")
