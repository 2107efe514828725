import pytest

from .terminal import Terminal


@pytest.fixture
def terminal(project):
    return Terminal(project)
