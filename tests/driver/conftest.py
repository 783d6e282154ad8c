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
    """A small classifier, not yet compiled."""
    x = g.Relu(g.conv(g.input(1, 3, 12, 12, name="image"), 8, 3, 3, 3, pads=[1] * 4))
    x = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    g.Gemm(g.Flatten(x), g.weights(5, 288), g.normal(5), transB=1)
    return Project(g, tmp_path)
