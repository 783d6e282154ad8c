import pytest

pytest.register_assert_rewrite("harness")

from harness import Graph, Project  # noqa: E402


@pytest.fixture
def g():
    return Graph()


@pytest.fixture
def check(tmp_path):
    """Asserts that a graph is close to ONNX Runtime, and bit-exact on the NPU of every target."""
    return lambda graph, **options: Project(graph, tmp_path).check(**options)


@pytest.fixture
def cnn(g, tmp_path):
    """Not yet compiled."""
    return Project(g.classifier(), tmp_path)
