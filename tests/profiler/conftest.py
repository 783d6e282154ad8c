import pytest

pytest.register_assert_rewrite("harness", "profiling")

from browser import firefox  # noqa: E402
from harness import Graph  # noqa: E402


@pytest.fixture
def g():
    return Graph()


@pytest.fixture(scope="session")
def browser():
    with firefox() as running:
        yield running
